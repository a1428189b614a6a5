"""Each series' model runs, kept while its study is open and for as long as they hold."""

from collections.abc import Callable

from core.readers.series import Series
from core.review.notebook import Notebook
from core.review.work import Work
from gui.reading import Run


class Answers:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[Series, object, list[Run]]] = {}

    def clear(self) -> None:
        self._kept.clear()

    def are_stale(self, series: Series, work: Callable[[str], Work]) -> bool:
        """Whether the reader has corrected the series since its `runs` were last given out."""
        key = series.info.key
        return key in self._kept and self._kept[key][1] != Notebook(work).corrections(key)

    def runs(self, series: Series, work: Callable[[str], Work]) -> list[Run]:
        """The list to keep up to date. An answer that may no longer hold is owed again."""
        key = series.info.key
        read, _, runs = self._kept.get(key, (series, None, []))
        if read is not series:  # Catalogued afresh: the files may have changed.
            runs = [run.owed() for run in runs if run.place_mm and not run.saved]
        elif self.are_stale(series, work):
            runs = [run.owed() for run in runs]
        self._kept[key] = series, Notebook(work).corrections(key), runs
        return runs

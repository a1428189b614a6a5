"""Every series that has been catalogued, and every file that could not be."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from core.errors import CapsightError, UnreadableError
from core.progress import Progress
from core.readers.series import Series
from gui.jobs import JobRunner, Lane

if TYPE_CHECKING:
    from core.readers.catalogue import Catalogue

type Paths = tuple[Path, ...]


class Library(QObject):
    changed = Signal()

    def __init__(self, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self.series: dict[str, Series] = {}
        self.failures: dict[Path, str] = {}
        """The cause, by file."""
        self._jobs = jobs
        self._finished: dict[Paths, Catalogue] = {}
        self._growing: dict[Paths, Catalogue] = {}
        self._unopened: dict[Path, str] = {}

    def scan(self, paths: Sequence[Path], on_end: Callable[[Catalogue | None], object]) -> None:
        """A scan that is cancelled ends with `None` and adds nothing: its series may be partial."""
        paths = tuple(paths)
        end = partial(self._end, paths, on_end)
        self._jobs.start(
            partial(_scan, paths),
            self,
            Lane.READ,
            title="Looking for images",
            on_partial=partial(self._grow, paths),
            on_done=end,
            on_cancelled=partial(end, None),
            on_failed=partial(self._fail, end),
        )

    def record_opening(self, series: Series, error: CapsightError | None) -> None:
        """A series that is catalogued may still fail when its pixels are read."""
        source = series.info.source
        if isinstance(error, UnreadableError) and error.path == source:
            self._unopened[source] = error.cause
        elif error:
            self._unopened[source] = str(error)
        elif self._unopened.pop(source, None) is None:
            return
        self._merge()

    def clear(self) -> None:
        self._jobs.cancel_owned(self)
        self._finished, self._growing, self._unopened = {}, {}, {}
        self._merge()

    def _grow(self, paths: Paths, catalogue: Catalogue) -> None:
        self._growing[paths] = catalogue
        self._merge()

    def _end(
        self,
        paths: Paths,
        on_end: Callable[[Catalogue | None], object],
        catalogue: Catalogue | None,
    ) -> None:
        self._growing.pop(paths, None)
        if catalogue is not None:
            self._finished.pop(paths, None)
            self._finished[paths] = catalogue
        self._merge()
        on_end(catalogue)

    def _fail(self, end: Callable[[None], None], error: CapsightError) -> None:
        self._jobs.failed.emit(str(error))
        end(None)

    def _merge(self) -> None:
        catalogues = [*self._finished.values(), *self._growing.values()]
        self.series = {s.info.key: s for catalogue in catalogues for s in catalogue.series}
        self.failures = {f.path: f.cause for catalogue in catalogues for f in catalogue.failures}
        self.failures |= self._unopened
        self.changed.emit()


def _scan(paths: Paths, progress: Progress) -> Catalogue:
    from core.readers.catalogue import scan

    return scan(paths, progress)

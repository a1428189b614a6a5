"""From paths to the series that goes on screen."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from core.cohort import STATE
from core.export.formats import FINDINGS_JSON
from core.readers.series import SeriesInfo
from gui.asked import Asked
from gui.jobs import Lane
from gui.library import Library
from gui.models import Models
from gui.preferences import Preferences
from gui.stage import NOTHING_ASKED, Stage
from gui.worklist.bar import WorklistBar

if TYPE_CHECKING:
    from core.analyses.partners import Cast
    from core.readers.catalogue import Catalogue

FAILURES_IN_MESSAGE = 5


class Opener:
    def __init__(
        self,
        stage: Stage,
        library: Library,
        models: Models,
        preferences: Preferences,
        worklist: WorklistBar,
    ) -> None:
        self._stage, self._library, self._models = stage, library, models
        self._preferences, self._worklist = preferences, worklist
        self._awaited: object = None

    def open_paths(
        self, paths: Sequence[Path], asked: Asked = NOTHING_ASKED, *, remember: bool = True
    ) -> None:
        """Add these to the browser and open their main series; or list a run's results."""
        paths = [path.absolute() for path in paths]
        scan = partial(self._scan, paths, asked, remember)
        if asked.models or asked.places_mm or not (file := _results_file(paths)):
            scan()
            return
        self._awaited = None
        if remember and file.exists():
            self._preferences.add_recent(paths)
        # A study's folder may hold another program's file of that name.
        is_sure = file in paths or file.with_name(STATE).exists()
        self._worklist.open(file, None if is_sure else scan)

    def open_series(self, key: str, asked: Asked = NOTHING_ASKED) -> None:
        series, self._awaited = self._library.series[key], None
        if series is not self._stage.series or not self._stage.workspace:
            self._stage.open(series, asked)

    def _scan(self, paths: Sequence[Path], asked: Asked, remember: bool) -> None:
        self._awaited = awaited = object()
        self._worklist.leave()
        self._stage.say("", "Looking for images…")
        self._library.scan(paths, partial(self._scanned, awaited, asked, paths, remember))

    def _scanned(
        self,
        awaited: object,
        asked: Asked,
        paths: Sequence[Path],
        remember: bool,
        found: Catalogue | None,
    ) -> None:
        if found and found.series and remember:
            self._preferences.add_recent([path for path in paths if path.exists()])
        if awaited is not self._awaited:
            self._reopen_if_grown()
        elif found is None:
            self._stage.say("Cancelled", "Nothing was opened.")
        elif found.series:
            fitting = (series for series in found.series if series.info.kind in asked.kinds)
            first = next(fitting, found.series[0]).info
            if not asked.models:
                self.open_series(first.key, asked)
                return

            def cast(answer: tuple[SeriesInfo | None, dict[str, Cast]]) -> None:
                if awaited is self._awaited:
                    self.open_series((answer[0] or first).key, replace(asked, casts=answer[1]))

            choose = partial(self._models.first_series, asked.models, found.series, paths)
            self._stage.jobs.start(lambda _: choose(), self._library, Lane.READ, on_done=cast)
        else:
            causes = "\n\n".join(map(str, found.failures[:FAILURES_IN_MESSAGE]))
            self._stage.fail("Nothing could be opened", causes or "No images were found.")

    def _reopen_if_grown(self) -> None:
        """A series that was opened while its files were still being found may lack some."""
        if not (shown := self._stage.series):
            return
        whole = self._library.series.get(shown.info.key)
        if whole is None:
            self._stage.say("", "Choose a series.")
        elif whole.info != shown.info:
            self._stage.open(whole)


def _results_file(paths: Sequence[Path]) -> Path | None:
    """If they are one folder of results, finished or not, or one JSON file."""
    if len(paths) != 1:
        return None
    if paths[0].suffix.lower() == ".json" and os.path.isfile(paths[0]):  # noqa: PTH113
        return paths[0]
    is_run = any(os.path.exists(paths[0] / name) for name in (FINDINGS_JSON, STATE))  # noqa: PTH110
    return paths[0] / FINDINGS_JSON if is_run else None

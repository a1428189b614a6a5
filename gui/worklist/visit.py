"""Opening one row's study as the run analysed it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from core.analyses.findings import Status
from core.cohort import revisit
from core.cohort.worklist import Row, Worklist
from core.errors import CapsightError
from core.progress import Progress
from core.readers.catalogue import Catalogue
from core.readers.series import Kind, Series
from core.review.slide_notes import PIXEL_SIZE, PixelSize
from core.runtime.runtime import Runtime
from gui.asked import Asked, Given
from gui.jobs import Lane
from gui.library import Library
from gui.models import Models
from gui.saving import Saving
from gui.stage import Stage
from gui.worklist.rows import said, status

OTHER_WEIGHTS = "The weights that the run used are not at hand, so the findings here may differ."
OTHER_FINDINGS = "The findings here are not those in the worklist, which has “{}”."
SAME_PROBABILITY = 0.03


class Visit(QObject):
    """Once it has ended, nothing more of it reaches the stage."""

    def __init__(
        self,
        row: Row,
        worklist: Worklist,
        stage: Stage,
        library: Library,
        saving: Saving,
        models_for: Callable[[Row], Models | None],
    ) -> None:
        """`models_for` runs on a worker thread, and gives those with the row's weights."""
        super().__init__(stage)
        self.row = row
        self.notices: list[str] = []
        self._worklist, self._stage, self._library = worklist, stage, library
        self._saving, self._models_for = saving, models_for
        self._main: Series | None = None
        self._has_ended = False
        if row.status is Status.FAILED and not row.model:  # What ended a worker would end us.
            stage.say("This could not be analysed", said(row, row.reason or ""))
            return
        stage.say("", "Looking for the study…")
        self._start(lambda _: revisit.paths_of(row, worklist), self._scan)

    def end(self) -> None:
        self._has_ended = True
        self._stage.jobs.cancel_owned(self)
        self.deleteLater()

    def _start(self, work: Callable[[Progress], object], then: Callable[..., object]) -> None:
        self._stage.jobs.start(work, self, Lane.READ, on_done=then, on_failed=self._fail)

    def _fail(self, error: CapsightError) -> None:
        self._stage.fail("This study cannot be opened", said(self.row, str(error)))

    def _scan(self, paths: Sequence[Path]) -> None:
        self._library.scan(paths, partial(self._scanned, paths))

    def _scanned(self, paths: Sequence[Path], found: Catalogue | None) -> None:
        if self._has_ended:
            return
        if found is None:
            self._stage.say("Cancelled", "Nothing was opened.")
        else:
            self._start(lambda _: self._prepare(paths, found.series), self._open)

    def _prepare(
        self, paths: Sequence[Path], found: Sequence[Series]
    ) -> tuple[Series, Asked, Given, list[str]]:
        row, worklist = self.row, self._worklist
        main, warning = revisit.recognise(row, worklist, found)
        models, notices = self._models_for(row), [warning]
        if row.status is not Status.OK:
            notices.append(f"{status(row).capitalize()} in the run. {row.reason}")
        elif not models:
            notices.append(OTHER_WEIGHTS)
        answered = [
            one
            for one in worklist.rows
            if one.status is Status.OK and one.model and is_same_series(one, row)
        ]
        ids = tuple(dict.fromkeys(str(one.model) for one in answered))
        places_mm = next(filter(None, map(worklist.places_mm, answered)), ())
        casts = {}
        if models and len(row.sources) > 1 and not main.info.is_dicom:
            casts = models.first_series(ids, found, paths)[1]
        if (microns := worklist.run.microns_per_px) and _may_be_tissue(main, ids, models):
            sizes = self._saving.load(main).records(PIXEL_SIZE)
            if not sizes:  # The reader's own stands.
                sizes.put("supplied", PixelSize(microns))
        asked = Asked(ids, places_mm, casts=casts, fields={"view_px": None})
        given = Given({str(one.model): one.settings for one in answered}, models)
        return main, asked, given, list(filter(None, notices))

    def _open(self, prepared: tuple[Series, Asked, Given, list[str]]) -> None:
        main, asked, given, notices = prepared
        if self._stage.series:  # The reader has not waited.
            return
        self._main = main
        self._stage.given.update(dict.fromkeys(self._library.series, given))
        self._stage.open(main, asked)
        for text in notices:
            self._notify(text)
        if self.row.status is Status.OK and self.row.model:
            self._stage.changed.connect(self._answered)

    def _answered(self) -> None:
        """Once: go to the listed finding. No difference from the list goes unsaid."""
        reading, row = self._stage.reading, self.row
        if self._has_ended or not reading or self._stage.series is not self._main:
            return
        runs = reading.runs_of(str(row.model))
        if not runs or not all(run.finished for run in runs):
            return
        self._stage.changed.disconnect(self._answered)
        scores = {
            f.id: f.probability or 0 for run in runs if run.result for f in run.result.findings
        }
        listed = {one.id: one.probability or 0 for one in row.findings}
        apart = abs(max(scores.values(), default=0) - max(listed.values(), default=0))
        is_placed = bool(self._worklist.places_mm(row))  # A search may have joined the places.
        differs = len(scores) != len(listed) or apart > SAME_PROBABILITY
        if differs and not (is_placed or self.notices):
            self._notify(OTHER_FINDINGS.format(row.verdict))
        if row.top:
            self._stage.finding_suggested.emit(row.top.id)

    def _notify(self, text: str) -> None:
        self.notices.append(said(self.row, text))
        self._stage.notify(self.notices[-1])


def is_same_series(one: Row, other: Row) -> bool:
    keys = one.details.keys[:1], other.details.keys[:1]
    alike = (one.sources[0], one.series[:1]) == (other.sources[0], other.series[:1])
    return alike and (keys[0] == keys[1] or not all(keys))


def own_models(worklist: Worklist, window: Models) -> Models | None:
    """With the weights that the run was given, if they are still there."""
    try:
        weights = worklist.run.weights
        return Models(window.registry, Runtime(weights.store())) if weights else None
    except CapsightError:
        return None


def _may_be_tissue(series: Series, ids: Sequence[str], models: Models | None) -> bool:
    kinds = {models.registry[one].kind for one in ids if one in models.registry} if models else ()
    return series.info.kind is Kind.SLIDE or Kind.SLIDE in kinds

"""One open series and the analyses of it. Closing it cuts off every result still to come."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from core.analyses.findings import Finding, Result, Status
from core.errors import CapsightError
from core.images.geometry import PointMm
from core.readers.series import Kind, OpenSeries
from core.review import places
from core.review.places import Place
from core.review.work import Work
from gui.jobs import Job, JobRunner, Lane
from gui.models import Models, Offer
from gui.preferences import Preferences

STOPPED = "Stopped before the end. The rest is not analysed."


@dataclass(frozen=True)
class Asked:
    """What the command line wants run."""

    models: tuple[str, ...] = ()
    places_mm: tuple[PointMm, ...] = ()
    kinds: frozenset[Kind] = frozenset()
    """The kinds of series that those are for."""


@dataclass(eq=False)
class Run:
    """One request to one model, and its answer so far."""

    model: str
    place_mm: PointMm | None
    saved: bool = False
    """The place is in the saved work. One from the command line is not."""
    restored: bool = False
    """The place was marked earlier, so it stays marked whatever becomes of this run."""
    result: Result | None = None
    finished: bool = False
    job: Job | None = field(default=None, repr=False)

    def owed(self) -> "Run":
        """The same request, to be answered afresh."""
        return Run(self.model, self.place_mm, self.saved, restored=True)


class Reading(QObject):
    offered = Signal()
    """`offers` has been filled."""
    changed = Signal()
    """A run has started, advanced or ended."""
    answered = Signal(str)
    """The id of the finding at a place that the user has just pointed at."""
    failed = Signal(str)

    def __init__(
        self,
        series: OpenSeries,
        work: Work,
        runs: list[Run],
        fields: Callable[[str], Mapping[str, object]],
        jobs: JobRunner,
        models: Models,
        parent: QObject,
    ) -> None:
        """`runs` holds this series' earlier runs, and is kept up to date for the next time.

        `fields` gives what joins every request to a model.
        """
        super().__init__(parent)
        self.series = series
        self.runs = runs
        self.offers: dict[str, Offer] | None = None
        self._work = work
        marked = places.marked(work)
        runs[:] = [run for run in runs if not run.saved or _place(run) in marked]
        known = [_place(run) for run in runs if run.saved]
        runs += [Run(p.model, p.point_mm, True, True) for p in marked if p not in known]
        self._fields, self._jobs, self._models = fields, jobs, models

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.runs if run.result]

    def runs_of(self, model_id: str) -> list[Run]:
        return [run for run in self.runs if run.model == model_id]

    def begin(self, asked: Asked, preferences: Preferences) -> None:
        """Find which models fit, and start those that are due."""
        self._jobs.start(
            lambda _: self._models.offers(self.series),
            self,
            Lane.MODEL,
            on_done=partial(self._take_offers, asked, preferences),
        )

    def run(self, model_id: str, **fields: Any) -> None:
        """Replaces any answer for the series. `fields` join the request."""
        self._start(Run(model_id, None), **fields)

    def mark(self, model_id: str, place_mm: PointMm) -> None:
        """Save a place, and analyse it."""
        self._start(Run(model_id, place_mm, saved=True))
        places.mark(self._work, Place(model_id, place_mm))

    def _start(self, run: Run, **fields: Any) -> None:
        assert self.offers
        offer = self.offers[run.model]
        fields = {**self._fields(run.model), **fields}
        for old in self.runs_of(run.model):
            fruitless = old.result and not (old.job or old.result.findings)
            if old.place_mm == run.place_mm or fruitless:
                run.saved |= old.saved and old.place_mm == run.place_mm
                self._drop(old)
        self.runs.append(run)
        run.job = self._jobs.start(
            partial(self._models.run, offer, self.series, run.place_mm, **fields),
            self,
            Lane.MODEL,
            title=offer.analysis.title,
            on_partial=partial(self._advance, run),
            on_done=partial(self._finish, run),
            on_failed=partial(self._fail, run),
            on_cancelled=partial(self._stopped, run),
        )
        self.changed.emit()

    def placed_run(self, finding: Finding) -> Run | None:
        """The run behind a finding that the user placed, and so may remove."""
        placed = (run for run in self.runs if run.place_mm and run.result)
        return next((r for r in placed if r.result and finding in r.result.findings), None)

    def remove(self, finding: Finding) -> None:
        if run := self.placed_run(finding):
            self._drop(run)
            self._unmark(run)
            self.changed.emit()

    def close(self) -> None:
        """Finished runs stay. Of the others only the user's places do, to be run next time."""
        self._jobs.cancel_owned(self)
        self.runs[:] = [
            run if run.finished else run.owed() for run in self.runs if run.finished or run.place_mm
        ]
        del self.series  # Deleted widgets may keep this object for a while, but not its image.
        self.deleteLater()

    def _take_offers(self, asked: Asked, preferences: Preferences, offers: list[Offer]) -> None:
        self.offers = {offer.analysis.id: offer for offer in offers}
        self.offered.emit()
        used = set()
        for model_id, offer in self.offers.items():
            if offer.refusal:
                continue
            named = model_id in asked.models
            owed = [run for run in self.runs_of(model_id) if not run.finished]
            if offer.analysis.place_prompt:
                if named or not asked.models:
                    owed += [Run(model_id, place_mm) for place_mm in asked.places_mm]
                    used |= {model_id, "places"}
                for run in owed:
                    self._start(run)
                if not owed:
                    rehearsal = partial(self._models.rehearse, offer, self.series)
                    self._jobs.start(rehearsal, self, Lane.MODEL)
                continue
            used.add(model_id)
            due = not offer.doubt and (offer.runs_unasked or preferences.always_runs(model_id))
            if named or owed or (due and not self.runs_of(model_id)):
                self.run(model_id)
        self._report_unused(asked, used)
        self.changed.emit()

    def _report_unused(self, asked: Asked, used: set[str]) -> None:
        for model_id in asked.models:
            if model_id not in used:
                offer = (self.offers or {}).get(model_id)
                reason = offer.refusal if offer else "It is for another kind of image."
                self.failed.emit(f"The model “{model_id}” was not run. {reason}")
        if asked.places_mm and "places" not in used:
            self.failed.emit("The given places were not analysed: no model here can score them.")

    def _drop(self, run: Run) -> None:
        if run.job:
            run.job.on_cancelled = None
            run.job.cancel()
        self.runs.remove(run)

    def _unmark(self, run: Run) -> None:
        if run.saved:
            places.unmark(self._work, _place(run))

    def _advance(self, run: Run, result: Result) -> None:
        assert result.sources[0] == self.series.info, "a result must belong to its series"
        run.result = result
        self.changed.emit()

    def _finish(self, run: Run, result: Result) -> None:
        run.job = None
        run.finished = result.status is not Status.FAILED and not result.needs_pixel_size
        ids = {finding.id for finding in result.findings}
        for old in self.runs_of(run.model):
            if old is not run and old.result and any(f.id in ids for f in old.result.findings):
                self._drop(old)
                if run.saved:
                    self._unmark(old)
        if not (result.findings or run.restored):
            self._unmark(run)
        self._advance(run, result)
        if result.status is Status.FAILED or (run.place_mm and result.status is not Status.OK):
            self.failed.emit(result.reason)
        elif run.place_mm and result.findings and not run.restored:
            self.answered.emit(result.findings[0].id)

    def _fail(self, run: Run, error: CapsightError) -> None:
        self._finish(run, Result(run.model, (self.series.info,), Status.FAILED, reason=str(error)))

    def _stopped(self, run: Run) -> None:
        run.job = None
        if run.place_mm:
            self.runs.remove(run)
            if not run.restored:
                self._unmark(run)
        else:
            nothing = Result(run.model, (self.series.info,), Status.NOT_ANALYSED)
            run.result = replace(run.result or nothing, reason=STOPPED)
        self.changed.emit()


def _place(run: Run) -> Place:
    assert run.place_mm
    return Place(run.model, run.place_mm)

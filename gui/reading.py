"""One open series and the analyses of it. Closing it cuts off every result still to come."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from core.analyses.findings import Finding, Result, Status
from core.analyses.settings import Scope, Setting, Value, allowed_among
from core.errors import CapsightError
from core.images.geometry import PointMm
from core.readers.series import OpenSeries, SeriesInfo
from core.review import choices, places
from core.review.decisions import Present
from core.review.work import Work
from gui.asked import Asked
from gui.casting import Casting
from gui.desk import Desk
from gui.jobs import Lane
from gui.models import Models, Offer
from gui.preferences import Preferences
from gui.reviewing import Reviewing
from gui.runs import Recipe, Run

STOPPED = "Stopped before the end. The rest is not analysed."


class Reading(QObject):
    offered = Signal()
    """`offers` has been filled."""
    changed = Signal()
    """A run has started, advanced or ended, or the review has changed."""
    answered = Signal(str)
    """The id of the finding at a place that the user has just pointed at."""
    failed = Signal(str)

    def __init__(
        self,
        series: OpenSeries,
        desk: Desk,
        runs: list[Run],
        fields: Callable[[str], Mapping[str, object]],
        models: Models,
        preferences: Preferences,
        parent: QObject,
    ) -> None:
        """`runs` holds this series' earlier runs, and is kept up to date for the next time.

        `fields` gives what joins every request to a model.
        """
        super().__init__(parent)
        self.info, self.desk, self.runs = series.info, desk, runs
        self.casting = Casting(series, desk, models, self)
        self.review = Reviewing(series, desk, self.sync, self.changed.emit, self._keep_place)
        self._fields, self._models, self._preferences = fields, models, preferences
        self._asked: Asked | None = None
        self._considered: set[str] = set()
        self.given: dict[str, dict[str, Value]] = {}
        """By model: the settings of a run that is being read through."""
        self.casting.offered.connect(self._take_offers)

    @property
    def offers(self) -> dict[str, Offer] | None:
        return self.casting.offers

    @property
    def results(self) -> list[Result]:
        """With the reader's decisions and corrections."""
        return self.review.results

    def runs_of(self, model_id: str) -> list[Run]:
        return [run for run in self.runs if run.model == model_id]

    def begin(self, asked: Asked) -> None:
        """Find which models fit, and start those that are due."""
        self._asked, work = asked, self.desk.work(self.info.key)
        with work.together(undoable=False):
            for model_id, cast in asked.casts.items():
                for role, info in [*cast.items()][1:]:
                    choices.set_partner(work, model_id, role, info)
        self.casting.begin()
        self._publish()

    def run(self, model_id: str, **fields: Any) -> None:
        """Replaces any answer for the series. `fields` join the request."""
        self._start(Run(model_id, None), **fields)
        self._publish()

    def mark(self, model_id: str, place_mm: PointMm) -> None:
        """Save a place, and analyse it."""
        self._start(run := Run(model_id, place_mm, saved=True))
        places.mark(self._work(model_id), run.place)
        self._publish()

    def settings(self, model_id: str) -> dict[str, Value]:
        """Those that the user has given, for the site and for this series."""
        site = self._preferences.site_settings(model_id)
        series = choices.settings(self._work(model_id), model_id)
        declared = self._offer(model_id).analysis.settings
        of_site = allowed_among((one for one in declared if one.scope is Scope.SITE), site)
        return of_site | allowed_among(declared, self.given.get(model_id, {}) | series)

    def set_setting(self, model_id: str, setting: Setting, value: Value | None) -> None:
        self.given.get(model_id, {}).pop(setting.name, None)
        if setting.scope is Scope.SITE:
            self._preferences.set_site_setting(model_id, setting.name, value)
        else:
            choices.set_setting(self._work(model_id), model_id, setting.name, value)
        self.sync()

    def set_partner(self, model_id: str, role: str, partner: SeriesInfo | None) -> None:
        choices.set_partner(self._work(model_id), model_id, role, partner)
        self.casting.retry(partner.key if partner else "")
        self.sync()

    def placed_run(self, finding: Finding) -> Run | None:
        """The run behind a finding that the user placed, and so may remove."""
        return next((run for run in self.runs if run.place_mm and finding.id in _ids(run)), None)

    def remove(self, finding: Finding) -> None:
        if run := self.placed_run(finding):
            self._drop(run)
            work = self._work(run.model)
            with work.together():
                places.unmark(work, run.place)
                if not any(finding.id in _ids(other) for other in self.runs):
                    self.review.forget(finding.id)
            self._publish()

    def sync(self) -> None:
        """Bring the runs into line with the saved work, whatever has changed it."""
        self.desk.changed.stop()
        self.casting.refresh()
        for model_id, offer in (self.offers or {}).items():
            self._sync(model_id, offer)
        self._publish()

    def close(self) -> None:
        """Finished runs stay. Others are owed next time, unless they never gave an answer."""
        self.desk.jobs.cancel_owned(self)
        self.runs[:] = [
            run if run.finished else run.owed()
            for run in self.runs
            if run.finished or run.place_mm or run.earlier
        ]
        self.casting.opened.clear()  # Deleted widgets may keep this object, but not its images.
        self.review.release()
        self.deleteLater()

    def _offer(self, model_id: str) -> Offer:
        assert self.offers
        return self.offers[model_id]

    def _work(self, model_id: str) -> Work:
        return self.desk.work(self._offer(model_id).lead.key)

    def _recipe(self, model_id: str) -> Recipe:
        offer = self._offer(model_id)
        amendments = self.review.of(offer.lead).amendments(model_id)
        return Recipe(offer.terms, offer.cards, self.settings(model_id), amendments)

    def _sync(self, model_id: str, offer: Offer) -> None:
        marked = [one for one in places.marked(self._work(model_id)) if one.model == model_id]
        for run in self.runs_of(model_id):
            if run.saved and run.place not in marked:
                self._drop(run)
        known = [run.place for run in self.runs_of(model_id) if run.saved]
        self.runs += [Run(model_id, p.point_mm, True, True) for p in marked if p not in known]
        if offer.refusal or self.casting.basis(offer.terms.cast) != offer.terms.basis:
            for run in self.runs_of(model_id):  # No number outlives a corrected dose or size.
                run.stop()
                run.recipe = run.answered = run.result = None
                run.finished = False
            return
        recipe, runs = self._recipe(model_id), self.runs_of(model_id)
        for run in runs:
            settled = run.result if run.answered is run.recipe and not run.job else None
            if not (run.recipe and recipe.gives(settled, run.recipe)):
                self._ask(run, recipe)
        awaited = self.review.of(offer.lead).awaits_measuring(model_id)
        if awaited and all(run.place_mm and run.finished for run in runs):
            unmeasured = set(awaited).difference(*map(_ids, runs))
            if unmeasured and not offer.analysis.needs_places:
                self._start(Run(model_id, None))

    def _start(self, run: Run, **fields: Any) -> None:
        run.fields = {**self._fields(run.model), **fields}
        for old in self.runs_of(run.model):
            fruitless = old.place_mm and old.result and not (old.saved or old.job or _ids(old))
            if old.place_mm == run.place_mm or fruitless:
                run.saved |= old.saved
                self._drop(old)
        self.runs.append(run)
        self._ask(run, self._recipe(run.model))

    def _ask(self, run: Run, recipe: Recipe) -> None:
        """Its last answer stays on screen meanwhile, unless the values or weights have changed."""
        run.stop()
        old = run.answered
        if old and (old.terms.basis, old.cards) != (recipe.terms.basis, recipe.cards):
            run.result = run.answered = None
        run.restored |= bool(run.earlier)
        run.recipe, run.finished = recipe, False
        if result := run.recall(recipe):
            run.result, run.answered, run.finished = result, recipe, True
            return
        offer = self._offer(run.model)
        analysis, cast = offer.analysis, offer.terms.cast.values()
        amendments = {
            name: one.amendment(cast, analysis.settings) for name, one in recipe.amendments.items()
        }
        fields = {**run.fields, "settings": recipe.settings, "amendments": amendments}
        inputs = self.casting.inputs(offer.terms)
        run.job = self.desk.jobs.start(
            partial(
                self._models.run, analysis, inputs, run.place_mm, runtime=offer.runtime, **fields
            ),
            self,
            Lane.MODEL,
            title=analysis.title,
            on_partial=None if run.result else partial(self._advance, run),
            on_done=partial(self._finish, run),
            on_failed=partial(self._fail, run),
            on_cancelled=partial(self._stopped, run),
        )

    def _take_offers(self) -> None:
        offers, asked, self._asked = self.offers or {}, self._asked, None
        for run in [run for run in self.runs if run.model not in offers]:
            self._drop(run)
        if asked:
            self.offered.emit()
        idle = []
        for model_id, offer in offers.items():
            if not offer.refusal and model_id not in self._considered:
                self._considered.add(model_id)
                self._start_if_due(offer, asked or Asked())
                if offer.analysis.place_prompt and not self.runs_of(model_id):
                    idle.append(offer)
        self.sync()
        for offer in idle:
            if not self.runs_of(offer.analysis.id):
                inputs = self.casting.inputs(offer.terms)
                rehearsal = partial(self._models.rehearse, offer.analysis, inputs)
                self.desk.jobs.start(rehearsal, self, Lane.MODEL)
        for complaint in asked.unmet(offers) if asked else ():
            self.failed.emit(complaint)

    def _start_if_due(self, offer: Offer, asked: Asked) -> None:
        analysis, model_id = offer.analysis, offer.analysis.id
        placed = asked.places_for(offer)
        for place_mm in placed:
            self._start(Run(model_id, place_mm))
        due = not offer.doubt and (offer.runs_unasked or self._preferences.always_runs(model_id))
        due = due and all(run.place_mm for run in self.runs_of(model_id))
        if not analysis.needs_places and (due or (model_id in asked.models and not placed)):
            self._start(Run(model_id, None), **asked.fields)

    def _publish(self) -> None:
        offers = self.offers or {}
        # Until the offers come, an answer from an earlier visit may rest on other corrections.
        self.review.merge(
            [answer for run in self.runs if run.model in offers and (answer := run.answer)],
            {model_id: self._present(offer) for model_id, offer in offers.items()},
            [offer.lead for offer in offers.values()],
        )
        self.changed.emit()

    def _present(self, offer: Offer) -> Present:
        defaults = {one.name: one.default for one in offer.analysis.settings}
        settings = {**defaults, **self.settings(offer.analysis.id)}
        return Present(self.casting.basis(offer.terms.cast), settings)

    def _keep_place(self, finding: Finding) -> None:
        """A place from the command line is saved once the reader has worked on its finding."""
        if (run := self.placed_run(finding)) and not run.saved:
            run.saved = run.restored = True
            with (work := self._work(run.model)).together(undoable=False):
                places.mark(work, run.place)

    def _drop(self, run: Run) -> None:
        run.stop()
        self.runs.remove(run)

    def _unmark(self, run: Run) -> None:
        if run.saved:
            run.saved = False
            with (work := self._work(run.model)).together(undoable=False):
                places.unmark(work, run.place)

    def _advance(self, run: Run, result: Result) -> None:
        assert result.sources[0].key == self._offer(run.model).lead.key, "another series' result"
        run.result, run.answered = result, run.recipe
        self._publish()

    def _finish(self, run: Run, result: Result) -> None:
        run.job = None
        run.finished = result.status is not Status.FAILED and not result.needs_pixel_size
        run.result, run.answered = result, run.recipe
        run.remember()
        for old in self.runs_of(run.model) if run.place_mm and not run.restored else ():
            if old is not run and old.place_mm and _ids(old) & _ids(run):
                self._drop(old)
                if run.saved:
                    self._unmark(old)
        if not (result.findings or run.restored):
            self._unmark(run)
        self.sync()
        if result.status is Status.FAILED or (run.place_mm and result.status is not Status.OK):
            self.failed.emit(result.reason)
        elif run.place_mm and result.findings and not run.restored:
            given = [one for one in self.runs if one.place_mm and not one.saved and _ids(one)]
            if run.saved or len(given) == 1:  # Of the command line's, the first stays selected.
                self.answered.emit(result.findings[0].id)

    def _fail(self, run: Run, error: CapsightError) -> None:
        sources = (self._offer(run.model).lead,)
        self._finish(run, Result(run.model, sources, Status.FAILED, reason=str(error)))

    def _stopped(self, run: Run) -> None:
        run.job = None
        if run.place_mm and not run.restored:
            self.runs.remove(run)
            self._unmark(run)
        else:
            nothing = Result(run.model, (self._offer(run.model).lead,), Status.NOT_ANALYSED)
            so_far = run.result if run.answered is run.recipe else None
            run.result, run.answered = replace(so_far or nothing, reason=STOPPED), run.recipe
        self._publish()


def _ids(run: Run) -> set[str]:
    return {finding.id for finding in run.result.findings} if run.result else set()

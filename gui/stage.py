"""The middle of the window: one series at a time, from opening to closing."""

import gc
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QStackedWidget, QWidget

from core.analyses.findings import Result
from core.analyses.overlays import ScoreTrack
from core.errors import CapsightError
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import Image, Kind, OpenSeries, Series, SeriesInfo, TagRow
from core.review.work import Work
from gui import keys, wording
from gui.answers import Answers
from gui.jobs import Job, JobRunner, Lane
from gui.library import Library
from gui.models import Models, Offer
from gui.panels.welcome import Message
from gui.preferences import Preferences
from gui.reading import Asked, Reading
from gui.saving import Saving
from gui.workspaces.base import Workspace
from gui.workspaces.choice import workspace_for

if TYPE_CHECKING:
    from core.runtime.cards import Card

FIRST_IMAGE_POLL_MS = 30
RECLAIM_DELAY_MS = 1500
NOTHING_ASKED = Asked()


class Stage(QStackedWidget):
    """Also the workspaces' `Host`."""

    changed = Signal()
    """Anything about the series on screen, its results or the armed tool."""
    finding_picked = Signal(str)
    noticed = Signal(str)

    def __init__(
        self,
        welcome: QWidget,
        library: Library,
        jobs: JobRunner,
        models: Models,
        preferences: Preferences,
        saving: Saving,
    ) -> None:
        super().__init__()
        self.jobs = jobs
        self.series: Series | None = None
        self.workspace: Workspace | None = None
        self.reading: Reading | None = None
        self.armed: str | None = None
        """The model whose place tool is in the user's hand."""
        self.overlays_shown = True
        self.has_failed = False
        self.message = Message()
        self._library, self._models, self._preferences = library, models, preferences
        self._saving = saving
        self._asked = NOTHING_ASKED
        self._opening: Job | None = None
        self._escape_actions: list[QAction] = []
        self._answers = Answers()
        self._as_slide: dict[str, bool] = {}
        self._work: dict[str, Work] = {}
        self._first_image = QTimer(self, interval=FIRST_IMAGE_POLL_MS)
        self._first_image.timeout.connect(self._begin_once_shown)
        self.addWidget(welcome)
        self.addWidget(self.message)
        jobs.progressed.connect(self._report_growth)
        library.changed.connect(self._catalogue_changed)

    @property
    def is_opening(self) -> bool:
        return self._opening is not None or self._first_image.isActive()

    def shown(self) -> Sequence[SeriesInfo]:
        if self.workspace:
            return self.workspace.shown()
        return (self.series.info,) if self.series else ()

    def open(self, series: Series, asked: Asked = NOTHING_ASKED) -> None:
        title = wording.series_title(series.info)
        if series.info.kind is Kind.OTHER:
            self.say(title, "This series holds no image that Capsight can show.", series)
            return
        self.say("", f"Opening {title}…", series)
        self._asked = asked
        self._opening = self.jobs.start(
            self._reader(series),
            self,
            Lane.READ,
            title=f"Reading {title}",
            on_partial=self._present,
            on_done=self._opened,
            on_failed=partial(self._failed, series),
            on_cancelled=partial(self.say, "Cancelled", f"{title} was not opened."),
        )
        self.changed.emit()

    def say(self, title: str, text: str, about: Series | None = None) -> None:
        """Take the image away and show a message in its place."""
        self._close()
        self.series = about
        self.message.say(title, text)
        self.setCurrentWidget(self.message)
        self.changed.emit()

    def fail(self, title: str, text: str, about: Series | None = None) -> None:
        self.has_failed = True
        self.say(title, text, about)

    def welcome(self) -> None:
        self.say("", "")
        self._answers.clear()
        self._as_slide.clear()
        self.setCurrentIndex(0)

    def arm(self, model_id: str | None) -> None:
        offers = self._offers
        self.armed = model_id
        for action in self._escape_actions:
            action.setEnabled(model_id is None)
        if self.workspace:
            self.workspace.set_place_tool(
                offers[model_id].analysis.place_prompt if model_id else None
            )
        self.changed.emit()

    def next_tool(self) -> None:
        """Step through the place tools that fit, and then to none."""
        tools = [None, *(i for i in self.offered() if self._offers[i].analysis.place_prompt)]
        self.arm(tools[(tools.index(self.armed) + 1) % len(tools)])

    def run(self, model_id: str, **fields: Any) -> None:
        if self.reading and model_id in self._offers:
            self.overlays_shown = True
            self.reading.run(model_id, **fields)

    def results(self) -> Sequence[Result]:
        return self.reading.results if self.reading else ()

    def offered(self) -> Mapping[str, str]:
        return {i: offer.analysis.title for i, offer in self._offers.items() if not offer.refusal}

    def card(self, model_id: str) -> "Card | None":
        offer = self._offers.get(model_id)
        return offer.card if offer else None

    def work(self, key: str) -> Work:
        return self._work[key]

    def view_as_slide(self, as_slide: bool) -> None:
        if series := self.series:
            self._as_slide[series.info.key] = as_slide
            self.jobs.post(partial(self.open, series))  # The caller is about to be released.

    def show_overlays(self, shown: bool) -> None:
        self.overlays_shown = shown
        self._results_changed()

    def catalogue(self) -> Sequence[SeriesInfo]:
        return [series.info for series in self._library.series.values()]

    def open_companion(
        self, key: str, owner: QObject, on_open: Callable[[OpenSeries], object]
    ) -> Job:
        series = self._library.series[key]
        read = self._reader(series)
        return self.jobs.start(
            lambda progress: OpenSeries(series.info, read(progress)),
            owner,
            Lane.READ,
            title=f"Reading {wording.series_title(series.info)}",
            on_done=on_open,
        )

    def tags(self, key: str, phase: int, index: int) -> list[TagRow]:
        series = self._library.series.get(key)
        return series.tags(phase, index) if series else []

    def notify(self, text: str) -> None:
        self.noticed.emit(text)

    @property
    def _offers(self) -> Mapping[str, Offer]:
        return (self.reading.offers if self.reading else None) or {}

    def _reader(self, series: Series) -> Callable[[Progress], Image]:
        """Saved work comes first, so that an image is never shown without its corrections."""
        work, load, as_slide = self._work, self._saving.load, self._as_slide.get(series.info.key)

        def read(progress: Progress) -> Image:
            workspace_for(series.info, as_slide)  # Importing it would stall the window.
            work.setdefault(series.info.key, load(series))
            return series.open(progress)

        return read

    def _present(self, image: Image) -> None:
        assert self.series
        if self.workspace and self.workspace.series.image is image:
            return
        self._close_workspace()
        info = self.series.info
        workspace = workspace_for(info, self._as_slide.get(info.key))(self, OpenSeries(info, image))
        self.workspace = workspace
        actions = keys.install(workspace.bindings(), workspace).values()
        self._escape_actions = [a for a in actions if QKeySequence("Esc") in a.shortcuts()]
        workspace.placed.connect(self._placed)
        workspace.place_tool_dropped.connect(self._tool_dropped)
        workspace.finding_clicked.connect(self.finding_picked)
        workspace.corrected.connect(self._corrected)
        workspace.shown_changed.connect(self.changed)
        self.setCurrentIndex(self.addWidget(workspace))
        self.changed.emit()

    def _opened(self, image: Image) -> None:
        self._opening = None
        self._present(image)
        assert self.series and self.workspace
        self._library.record_opening(self.series, None)
        self.workspace.image_grew(True)
        self._first_image.start()

    def _begin_once_shown(self) -> None:
        assert self.series and self.workspace
        if not self.workspace.is_idle():
            return
        self._first_image.stop()
        self._begin()

    def _corrected(self) -> None:
        """Take every result away at once, and run its model again."""
        if self.reading and self.series and self._answers.are_stale(self.series, self.work):
            self.arm(None)
            self._answers.runs(self.series, self.work)  # Before closing drops those under way.
            self.reading.close()
            self._begin()

    def _begin(self) -> None:
        assert self.series and self.workspace
        runs = self._answers.runs(self.series, self.work)
        series, work = self.workspace.series, self.workspace.work
        self.reading = Reading(
            series, work, runs, self.workspace.request_fields, self.jobs, self._models, self
        )
        self.reading.offered.connect(self.workspace.models_changed)
        self.reading.changed.connect(self._results_changed)
        self.reading.answered.connect(self.finding_picked)
        self.reading.failed.connect(self._analysis_failed)
        self.reading.begin(self._asked, self._preferences)
        self._asked = NOTHING_ASKED
        self._results_changed()

    def _failed(self, series: Series, error: CapsightError) -> None:
        self.fail("This series could not be opened", str(error), series)
        self._library.record_opening(series, error)

    def _analysis_failed(self, reason: str) -> None:
        self.has_failed = True
        self.notify(reason)

    def _results_changed(self) -> None:
        if self.workspace and self.reading:
            results = self.reading.results
            self.workspace.show_results(results if self.overlays_shown else [*map(_bare, results)])
        self.changed.emit()

    def _placed(self, point_mm: Sequence[float]) -> None:
        if self.reading and self.armed:
            x, y, z = map(float, point_mm)
            self.overlays_shown = True
            self.reading.mark(self.armed, (x, y, z))

    def _tool_dropped(self) -> None:
        if self.armed:
            self.arm(None)

    def _report_growth(self) -> None:
        if self._opening and self.workspace:
            self.workspace.image_grew(False)

    def _catalogue_changed(self) -> None:
        if self.workspace:
            self.workspace.catalogue_changed()

    def _close(self) -> None:
        if self._opening:
            self._opening.on_cancelled = None
            self._opening.cancel()
        self._first_image.stop()
        if self.reading:
            self.reading.close()
        self._opening = self.reading = self.armed = None
        self.overlays_shown = True
        self._close_workspace()
        self._work = {}

    def _close_workspace(self) -> None:
        workspace, self.workspace, self._escape_actions = self.workspace, None, []
        if not workspace:
            return
        image = workspace.series.image
        workspace.blockSignals(True)
        self.jobs.cancel_owned(workspace)
        if panel := workspace.panel:
            self.jobs.cancel_owned(panel)
            panel.hide()
            panel.deleteLater()
        workspace.release()
        self.removeWidget(workspace)
        workspace.deleteLater()
        self.jobs.after_cancelled(image.close)
        if isinstance(image, Volume):
            QTimer.singleShot(RECLAIM_DELAY_MS, self, partial(_reclaim, weakref.ref(image)))


def _bare(result: Result) -> Result:
    """Without anything that is drawn over the image. A score track lies beside it, and stays."""
    tracks = tuple(overlay for overlay in result.overlays if isinstance(overlay, ScoreTrack))
    return replace(result, findings=(), overlays=tracks)


def _reclaim(volume: weakref.ref[Volume]) -> None:
    """A full collection is slow, so it runs only if a cycle still holds a closed volume."""
    if volume() is not None:
        gc.collect()

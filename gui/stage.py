"""The middle of the window: one series at a time, from opening to closing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QStackedWidget, QWidget

from core.analyses.findings import Result
from core.analyses.overlays import ScoreTrack
from core.analyses.settings import Setting
from core.errors import CapsightError
from core.progress import Progress
from core.readers.series import Image, Kind, OpenSeries, Series, SeriesInfo
from core.review.history import Edit
from gui import keys, wording
from gui.answers import Answers
from gui.asked import Asked, Given
from gui.coverage import whole_case
from gui.desk import Desk
from gui.hosting import WorkspaceHost
from gui.jobs import Job, JobRunner, Lane
from gui.library import Library
from gui.models import Models
from gui.panels.welcome import Message
from gui.placing import PlaceTool
from gui.preferences import Preferences
from gui.reading import Reading
from gui.responsiveness import Reclaimer
from gui.saving import Saving
from gui.workspaces.base import Workspace
from gui.workspaces.choice import workspace_for

if TYPE_CHECKING:
    from core.review.case import Case

FIRST_IMAGE_POLL_MS = 30
NOTHING_ASKED = Asked()


class Stage(QStackedWidget):
    changed = Signal()
    """Anything about the series on screen, its results or the armed tool."""
    finding_picked = Signal(str)
    finding_suggested = Signal(str)
    """To go to, unless the reader has chosen one."""
    finding_restored = Signal(str)
    """Undo or redo has changed the finding with this id."""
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
        self.place_tool = PlaceTool(self)
        self.host = WorkspaceHost(self, library)
        self.overlays_shown = True
        self.has_failed = False
        self.given: dict[str, Given] = {}
        """By the key of each series that a worklist has opened."""
        self.message = Message()
        self._library, self._models, self._preferences = library, models, preferences
        self._saving = saving
        self._asked = NOTHING_ASKED
        self._opening: Job | None = None
        self._answers = Answers()
        self._reclaimer = Reclaimer(self)
        self._as_slide: dict[str, bool] = {}
        self._work_changed = QTimer(self, singleShot=True, interval=0)
        self._work_changed.timeout.connect(self._sync)
        self.desk = self._new_desk()
        self._first_image = QTimer(self, interval=FIRST_IMAGE_POLL_MS)
        self._first_image.timeout.connect(self._begin_once_shown)
        self.addWidget(welcome)
        self.addWidget(self.message)
        self.currentChanged.connect(self.updateGeometry)
        jobs.progressed.connect(self._report_growth)
        library.changed.connect(self._catalogue_changed)

    @property
    def is_opening(self) -> bool:
        return self._opening is not None or self._first_image.isActive()

    @property
    def is_idle(self) -> bool:
        drawn = not self.workspace or self.workspace.is_idle()
        return drawn and not (self.is_opening or self._work_changed.isActive())

    def minimumSizeHint(self) -> QSize:
        """Of the page on show alone: the others have the whole window when their turn comes."""
        return (self.currentWidget() or self.message).minimumSizeHint()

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
        self.given.clear()
        self._as_slide.clear()
        self.setCurrentIndex(0)

    def arm(self, model_id: str | None, setting: Setting | None = None) -> None:
        self.place_tool.arm(model_id, setting)

    @property
    def marking(self) -> str | None:
        return self.place_tool.marking

    def catalogue(self) -> Sequence[SeriesInfo]:
        return self.desk.catalogue()

    def undo(self) -> None:
        if self.workspace and not self.workspace.undo_draft():
            self._replay(self.desk.history.undo)

    def redo(self) -> None:
        self._replay(self.desk.history.redo)

    def case(self) -> Case | None:
        """Everything found, decided and drawn on the series on screen, once it has been read."""
        return whole_case(self.series, self.reading) if self.series and self.reading else None

    def run(self, model_id: str, **fields: Any) -> None:
        if self.reading and model_id in self.host.offered():
            self.overlays_shown = True
            self.reading.run(model_id, **fields)

    def results(self) -> Sequence[Result]:
        return self.reading.results if self.reading else ()

    def view_as_slide(self, as_slide: bool) -> None:
        if series := self.series:
            self._as_slide[series.info.key] = as_slide
            self.jobs.post(partial(self.open, series))  # The caller is about to be released.

    def show_overlays(self, shown: bool) -> None:
        self.overlays_shown = shown
        self._results_changed()

    def toggle_overlays(self) -> None:
        self.show_overlays(not self.overlays_shown)

    def notify(self, text: str) -> None:
        self.noticed.emit(text)

    def _new_desk(self) -> Desk:
        return Desk(self._library, self.jobs, self._saving, self._work_changed)

    def _reader(self, series: Series) -> Callable[[Progress], Image]:
        desk, as_slide = self.desk, self._as_slide.get(series.info.key)

        def read(progress: Progress) -> Image:
            workspace_for(series.info, as_slide)  # Importing it would stall the window.
            return desk.read(series, progress)

        return read

    def _present(self, image: Image) -> None:
        assert self.series
        if self.workspace and self.workspace.series.image is image:
            return
        self._close_workspace()
        info = self.series.info
        build = workspace_for(info, self._as_slide.get(info.key))
        self.workspace = workspace = build(self.host, OpenSeries(info, image))
        keys.install(workspace.bindings(), workspace)
        workspace.placed.connect(self.place_tool.place)
        workspace.place_tool_dropped.connect(self.place_tool.drop)
        workspace.finding_clicked.connect(self.finding_picked)
        workspace.corrected.connect(self._sync)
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

    def _sync(self) -> None:
        if self.reading:
            self.reading.sync()
        else:
            self.changed.emit()

    def _replay(self, step: Callable[[], Sequence[Edit]]) -> None:
        if self.workspace and (edits := step()):
            self.workspace.work_changed()
            self._sync()
            if self.reading and (finding_id := self.reading.review.touched_by(edits)):
                self.finding_restored.emit(finding_id)

    def _begin(self) -> None:
        assert self.series and self.workspace
        given = self.given.get(self.series.info.key, Given())
        self.reading = Reading(
            self.workspace.series,
            self.desk,
            self._answers.runs(self.series),
            self.workspace.request_fields,
            given.models or self._models,
            self._preferences,
            self,
        )
        self.reading.given = {model: dict(some) for model, some in given.settings.items()}
        self.reading.offered.connect(self.workspace.models_changed)
        self.reading.changed.connect(self._results_changed)
        self.reading.answered.connect(self.finding_picked)
        self.reading.failed.connect(self._analysis_failed)
        self.reading.begin(self._asked)
        self._asked = NOTHING_ASKED

    def _failed(self, series: Series, error: CapsightError) -> None:
        self.fail("This series could not be opened", str(error), series)
        self._library.record_opening(series, error)

    def _analysis_failed(self, reason: str) -> None:
        self.has_failed = True
        self.notify(reason)

    def _results_changed(self) -> None:
        if self.place_tool.armed not in self.host.offered():
            self.place_tool.drop()
        if self.workspace and self.reading:
            results = self.reading.results
            self.workspace.show_results(results if self.overlays_shown else [*map(_bare, results)])
        self.changed.emit()

    def _report_growth(self) -> None:
        if self._opening and self.workspace:
            self.workspace.image_grew(False)

    def _catalogue_changed(self) -> None:
        if self.workspace:
            self.workspace.catalogue_changed()
        if self.reading:
            self.reading.casting.refresh()

    def _close(self) -> None:
        if isinstance(edit := self.window().focusWidget(), QLineEdit):
            edit.clearFocus()  # What is typed belongs to the series that is leaving.
        if self._opening:
            self._opening.on_cancelled = None
            self._opening.cancel()
        self._first_image.stop()
        if self.reading:
            self.reading.close()
        self._opening = self.reading = None
        self.overlays_shown = True
        self._close_workspace()
        self.place_tool.forget()
        self.desk = self._new_desk()

    def _close_workspace(self) -> None:
        workspace, self.workspace = self.workspace, None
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
        self._reclaimer.add(workspace, image)


def _bare(result: Result) -> Result:
    """Without anything that is drawn over the image. A score track lies beside it, and stays."""
    tracks = tuple(overlay for overlay in result.overlays if isinstance(overlay, ScoreTrack))
    return replace(result, findings=(), overlays=tracks)

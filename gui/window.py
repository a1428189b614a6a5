"""The main window: its parts, their layout and the keys that work everywhere."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QMimeData, QSize, QStandardPaths, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from core import __version__
from core.readers.series import SeriesInfo
from core.review.case import State
from gui import keys, privacy, theme
from gui.archive.link import ArchiveLink
from gui.deleting import ask_to_delete_work
from gui.demo import prepare_demo
from gui.export.exporter import Exporter
from gui.export.switch import IdentitySwitch
from gui.focus import Keyboard
from gui.jobs import JobRunner, Lane
from gui.keys import Binding
from gui.library import Library
from gui.models import Models
from gui.opening import Opener
from gui.panels.browser import Browser
from gui.panels.header import Header
from gui.panels.inspector import Inspector
from gui.panels.jobs import JobBar
from gui.panels.notice import NoticeBar
from gui.panels.open_menu import OpenMenu
from gui.panels.question import Question
from gui.panels.shortcuts import ShortcutSheet
from gui.panels.sides import Sides
from gui.panels.welcome import Welcome
from gui.preferences import Preferences
from gui.saving import Saving
from gui.site.actions import SiteActions
from gui.stage import Stage
from gui.widgets import column, frame, plain_tip
from gui.worklist.bar import WorklistBar
from gui.workspaces.base import dragged_series_key

LEAST_SIZE = QSize(900, 460)
ACCEPT, REJECT = "Accept the finding, and go on", "Reject the finding, and go on"
DELETE_WORK = "Delete this study's saved work…"


class MainWindow(QWidget):
    def __init__(
        self, preferences: Preferences, models: Models | None = None, store_file: Path | None = None
    ) -> None:
        """Without a `store_file`, the reader's work lasts until the window closes."""
        # The title names no patient: window lists and screen sharing show it.
        super().__init__(windowTitle="Capsight (research use only)", acceptDrops=True)
        self.setWindowIcon(theme.icon("capsight"))
        self.preferences = preferences
        self.models = models or Models()
        self.jobs = JobRunner(self)
        self.library = Library(self.jobs, self)
        self.identity_switch = IdentitySwitch(self.library, preferences)
        self.saving = Saving(store_file, self)
        self._closing_anyway = self._keeps_layout = False
        self.welcome = Welcome()
        self.stage = Stage(
            self.welcome, self.library, self.jobs, self.models, preferences, self.saving
        )
        self.worklist = WorklistBar(self.stage, self.library, self.models, self.saving)
        opener = Opener(self.stage, self.library, self.models, preferences, self.worklist)
        self.open_paths, self.open_series = opener.open_paths, opener.open_series
        self.browser = Browser(self.library, self.jobs, self._fits_beside)
        self.inspector = Inspector(self.stage, preferences)
        self.archive = archive = ArchiveLink(
            self.stage, self.library, preferences, self.open_paths, self.close_studies
        )
        self.exporter = Exporter(
            self.stage, self.library, self.models, lambda: self.inspector.selected_id, archive.send
        )
        self.site = SiteActions(self.stage, self.models, preferences)
        self.open_menu = OpenMenu(self, preferences, self.open_paths)
        buttons = (*self.exporter.buttons, self.identity_switch.button)
        self.notices = NoticeBar()
        middle = frame(column(self.worklist, self.notices, self.stage, spacing=0))
        self.sides = Sides(self.browser, middle, self.inspector)
        self.header = Header(
            self.stage, self.sides, self.library, self.open_menu, buttons, self._show_shortcuts
        )
        self.identity = self.header.identity
        self.job_bar = JobBar(self.jobs, self.models)
        middle_parts = self.worklist, self.notices, self.stage
        parts = self.header, self.browser, *middle_parts, self.inspector, self.job_bar
        self.keyboard = Keyboard(self, parts, self.stage)
        self._actions = actions = keys.install(self.bindings(), self)
        self.open_menu.sources = [actions[one.label] for one in self.sources()]
        self.open_menu.sections = [[actions[one.label] for one in s] for s in self.menu_sections()]
        self.welcome.offer(self.sources())
        self._list_recent()
        for name in (ACCEPT, REJECT):
            self._actions[name].setAutoRepeat(False)  # A key held down would decide them unseen.
        self._lay_out()

        self.models.on_notice = lambda text: self.jobs.post(partial(self.notices.add, text))
        self.jobs.failed.connect(self.notices.add)
        self.saving.noticed.connect(self.notices.add)
        self.saving.withdrawn.connect(self.notices.withdraw)
        self.saving.changed.connect(self._follow_saving)
        self.library.changed.connect(self._follow_stage)
        privacy.switch.changed.connect(self._follow_privacy)
        self.stage.changed.connect(self._follow_stage)
        self.stage.noticed.connect(self.notices.add)
        self.worklist.withdrawn.connect(self.notices.withdraw)
        self.worklist.file_chosen.connect(lambda path: self.open_paths([path]))
        self.welcome.chosen.connect(lambda path: self.open_paths([path]))
        self.open_menu.recent_cleared.connect(self._list_recent)
        self.browser.series.chosen.connect(self.open_series)
        self.browser.series.chosen_beside.connect(self._show_beside)
        self._follow_stage()

    def sources(self) -> Sequence[Binding]:
        """The ways to a study: the top of the Open menu, and the welcome page's buttons."""
        return (
            Binding(("Ctrl+Shift+O",), "Open a folder…", self.open_menu.ask_folder),
            Binding(("Ctrl+O",), "Open files…", self.open_menu.ask_files),
            Binding(("Ctrl+Shift+F",), "Search an archive…", self.archive.search),
            Binding((), "Open a worklist…", self.worklist.ask),
            Binding((), "Try the demo studies", self.open_demo),
        )

    def menu_sections(self) -> Sequence[Sequence[Binding]]:
        """The rest of the Open menu."""
        return (
            self.site.bindings(),
            (
                Binding((), DELETE_WORK, self.ask_to_delete_work),
                Binding(("Ctrl+W",), "Close all studies", self.close_studies),
                Binding(("Ctrl+Q",), "Quit", self.close),
            ),
        )

    def bindings(self) -> Sequence[Binding]:
        series, inspector = self.browser.series, self.inspector
        return (
            *self.sources(),
            Binding(("Alt+Down",), "Next series", partial(series.step, 1)),
            Binding(("Alt+Up",), "Previous series", partial(series.step, -1)),
            *self.worklist.bindings(),
            Binding(("]",), "Next finding", partial(inspector.step, 1)),
            Binding(("[",), "Previous finding", partial(inspector.step, -1)),
            Binding(("Shift+A",), ACCEPT, partial(inspector.decide, State.ACCEPTED)),
            Binding(("Shift+X",), REJECT, partial(inspector.decide, State.REJECTED)),
            Binding(("Shift+N",), "Comment on the finding", inspector.start_comment),
            Binding(("Ctrl+K",), "Keep the view as a key image", inspector.illustrate),
            Binding(("Ctrl+Z",), "Undo", self.stage.undo),
            Binding(("Ctrl+Shift+Z", "Ctrl+Y"), "Redo", self.stage.redo),
            Binding(("N",), "Mark a place for a model", self.stage.place_tool.take_next),
            Binding(("Esc",), "Stop marking", self.stage.place_tool.drop),
            Binding(("V",), "Show or hide results", self.stage.toggle_overlays),
            *self.exporter.bindings(),
            self.identity_switch.binding,
            Binding(("Tab",), "Next control; Space or Return works it, and Esc leaves it"),
            Binding(("F6",), "Next part of the window", partial(self.keyboard.leap, True)),
            Binding(("Shift+F6",), "", partial(self.keyboard.leap, False)),
            Binding(("F9",), "Show or hide the series", self.sides.toggle_browser),
            Binding(("F11",), "Full screen", self._toggle_full_screen),
            Binding(("F1", "?"), "Shortcuts", self._show_shortcuts),
            *chain.from_iterable(self.menu_sections()),
        )

    @property
    def is_idle(self) -> bool:
        return self.stage.is_idle and self.jobs.is_idle

    @property
    def has_failed(self) -> bool:
        return self.stage.has_failed or bool(self.library.failures)

    def problems(self) -> list[str]:
        """What went wrong, for whoever started the window from a terminal."""
        unread = [f"{path}: {cause}" for path, cause in self.library.failures.items()]
        notices = [one for one in self.notices.notices if one != privacy.EXPLANATION]
        return list(map(privacy.text, unread + notices))

    def open_demo(self) -> None:
        self.stage.say("", "Generating the demo studies…")
        cache = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.CacheLocation)
        self.saving.demo_folder = folder = Path(cache) / f"demo-{__version__}"
        self.jobs.start(
            partial(prepare_demo, folder),
            self,
            Lane.READ,
            title="Generating the demo",
            on_done=lambda demo: self.open_paths(*demo, remember=False),
            on_failed=lambda error: self.stage.fail("The demo could not be made", str(error)),
            on_cancelled=partial(self.stage.say, "Cancelled", "The demo was not opened."),
        )

    def close_studies(self) -> None:
        self.jobs.cancel_owned(self)
        self.worklist.close_list()
        self.stage.welcome()
        self.library.clear()
        self.notices.dismiss()
        self._list_recent()

    def ask_to_delete_work(self) -> None:
        ask_to_delete_work(self.stage, self.library, self.saving)

    def resume_layout(self) -> None:
        """Go back to the screen, size and panel widths of last time, and remember them."""
        self._keeps_layout = True
        self.restoreGeometry(self.preferences.layout("window"))
        self.sides.restoreState(self.preferences.layout("panels"))

    def close_anyway(self) -> None:
        """Without asking, even if some work cannot be saved."""
        self._closing_anyway = True
        self.close()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        self.keyboard.step(forwards)
        return True

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _local_paths(event.mimeData()) or self._dragged_key(event.mimeData()):
            # Never a move, which would have the file manager delete the study.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        if key := self._dragged_key(event.mimeData()):
            self.open_series(key)
        elif paths := _local_paths(event.mimeData()):
            self.open_paths(paths)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        if losses := {} if self._closing_anyway else self._lost_by_quitting():
            event.ignore()
            text = " ".join(losses.values())
            Question(self, next(iter(losses)), text, "Quit anyway", self.close_anyway)
            return
        if self._keeps_layout and self.isVisible():
            self.preferences.set_layout("window", self.saveGeometry())
            if self.browser.isVisible() and self.inspector.isVisible():
                self.preferences.set_layout("panels", self.sides.saveState())
        self.hide()  # At once, though a worker may take a moment to stop.
        self.close_studies()
        self.jobs.shut_down()
        self.saving.close()
        self.models.on_notice = None

    def _lost_by_quitting(self) -> dict[str, str]:
        """Each as a title and a sentence."""
        store, losses = self.saving.store, {}
        if self.saving.file and not store.flush():
            text = f"{store.problem} If you quit now, the work that is not saved is lost."
            losses["Your latest work is not saved"] = text
        if any(job.owner is QCoreApplication.instance() for job in self.jobs.titled):
            losses["An export has not finished"] = "If you quit now, the export is not written."
        return losses

    def _lay_out(self) -> None:
        self.stage.setSizePolicy(self.inspector.sizePolicy())
        layout = column(self.header, self.sides, self.job_bar, spacing=1)
        layout.setStretchFactor(self.sides, 1)
        self.setLayout(layout)
        self.setMinimumSize(LEAST_SIZE)  # or a wide window could never be made narrow

    def _follow_stage(self) -> None:
        stage = self.stage
        self.header.follow()
        key = stage.series.info.key if stage.series else ""
        self.browser.series.mark(key, hold_thumbnails=stage.is_opening)
        self.inspector.follow()
        self._actions["Stop marking"].setEnabled(stage.place_tool.armed is not None)
        self._actions[DELETE_WORK].setEnabled(stage.workspace is not None)
        has_image = stage.workspace is not None or stage.is_opening
        self.sides.follow(
            stage.currentWidget() not in (self.welcome, self.worklist.page), has_image
        )
        self.keyboard.settle()
        self._follow_saving()

    def _follow_privacy(self) -> None:
        self._list_recent()
        if self.stage.workspace:
            self.stage.workspace.work_changed()
        self._follow_stage()
        for widget in self.findChildren(QWidget):
            widget.update()
        if privacy.is_on():
            self.notices.add(privacy.EXPLANATION)
        else:
            self.notices.withdraw(privacy.EXPLANATION)

    def _follow_saving(self) -> None:
        self.job_bar.show_saving(*self.saving.status(self.stage.series))
        self.job_bar.saving.setToolTip(plain_tip(self.saving.store.problem))

    def _fits_beside(self, info: SeriesInfo) -> bool:
        return bool(self.stage.workspace and self.stage.workspace.can_show_beside(info))

    def _show_beside(self, key: str) -> None:
        if self.stage.workspace:
            self.stage.workspace.show_beside(key)

    def _dragged_key(self, mime: QMimeData) -> str | None:
        key = dragged_series_key(mime)
        return key if key in self.library.series else None

    def _list_recent(self) -> None:
        self.welcome.list_recent(self.preferences.recent)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _show_shortcuts(self) -> None:
        workspace = self.stage.workspace
        here = workspace.bindings() if workspace else ()
        ShortcutSheet({"This image": here, "Everywhere": self.bindings()}, self).show()


def _local_paths(mime: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]

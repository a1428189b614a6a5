"""The Open menu, and the dialogs that ask for files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from gui.panels.welcome import recent_title
from gui.preferences import Preferences


class OpenMenu(QMenu):
    """Lists `sources`, then the recent paths, then each of `sections`."""

    recent_cleared = Signal()

    def __init__(
        self,
        window: QWidget,
        preferences: Preferences,
        open_paths: Callable[[Sequence[Path]], object],
    ) -> None:
        super().__init__(window)
        self.sources: Sequence[QAction] = ()
        self.sections: Sequence[Sequence[QAction]] = ()
        self._preferences, self._open_paths = preferences, open_paths
        self.aboutToShow.connect(self._fill)

    def ask_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self.parentWidget(), "Open files", self._folder)
        if names:
            self._open_paths([Path(name) for name in names])

    def ask_folder(self) -> None:
        name = QFileDialog.getExistingDirectory(self.parentWidget(), "Open a folder", self._folder)
        if name:
            self._open_paths([Path(name)])

    @property
    def _folder(self) -> str:
        return next((str(path.parent) for path in self._preferences.recent), "")

    def _fill(self) -> None:
        self.clear()
        self.addActions(self.sources)
        if recent := self._preferences.recent:
            self.addSeparator()
            for path in recent:
                title = recent_title(path, self).replace("&", "&&")
                self.addAction(title, partial(self._open_paths, [path]))
            self.addAction("Clear this list", self._clear_recent)
        for section in self.sections:
            self.addSeparator()
            self.addActions(section)

    def _clear_recent(self) -> None:
        self._preferences.clear_recent()
        self.recent_cleared.emit()

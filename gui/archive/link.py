"""The window's way to the archive's dialogs, which are loaded when they are first wanted."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from gui.library import Library
from gui.preferences import Preferences
from gui.stage import Stage

if TYPE_CHECKING:
    from core.archive.saved import Archive
    from gui.archive.search import SearchDialog


class ArchiveLink(QObject):
    def __init__(
        self,
        stage: Stage,
        library: Library,
        preferences: Preferences,
        open_paths: Callable[[Sequence[Path]], object],
        close_studies: Callable[[], object],
    ) -> None:
        super().__init__(stage)
        self.stage, self.jobs, self.library = stage, stage.jobs, library
        self.preferences, self.open_paths, self.close_studies = (
            preferences,
            open_paths,
            close_studies,
        )
        self.secrets: dict[Archive, str] = {}
        """Those typed since the window opened. They are written nowhere but to the keyring."""
        self.dialog: SearchDialog | None = None

    def search(self) -> None:
        """The dialog keeps its results, and its retrieval, while it is closed."""
        from gui.archive.search import SearchDialog

        self.dialog = self.dialog or SearchDialog(self)
        self.dialog.show()
        self.dialog.raise_()
        self.dialog.activateWindow()

    def send(self) -> None:
        from gui.archive.sending import SendDialog

        if case := self.stage.case():
            SendDialog(self, case).open()
        else:
            self.stage.notify("Nothing can be sent until a series has been read.")

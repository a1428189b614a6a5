"""Choosing among the saved archives, with the way to add and change them."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from core.archive.saved import Archive, saved_archives
from core.errors import CapsightError
from gui.archive.activity import button
from gui.archive.editor import EditorDialog
from gui.widgets import ElidedLabel, label, plain_tip, row, set_role

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink


class Chooser(QWidget):
    changed = Signal()

    def __init__(self, link: ArchiveLink) -> None:
        super().__init__()
        self._link = link
        self._archives: list[Archive] = []
        self.chosen: Archive | None = None
        self.names = QComboBox(minimumContentsLength=14)
        self.names.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.names.activated.connect(lambda index: self._choose(self._archives[index].name))
        title = label("&Archive")
        title.setBuddy(self.names)
        self.whereabouts = ElidedLabel(role="muted")
        self.add_button = button("Add…", lambda: self._edit(None))
        self.edit_button = button("Settings…", lambda: self._edit(self.chosen))
        layout = row(title, self.names, self.add_button, self.edit_button, self.whereabouts)
        layout.setStretchFactor(self.whereabouts, 1)
        self.setLayout(layout)

    def reload(self) -> None:
        """The command line, or another dialog, may have changed them."""
        words, role = "Add your hospital's archive. Its administrator has the address.", "muted"
        try:
            self._archives = saved_archives()
        except CapsightError as error:
            self._archives, words, role = [], str(error), "danger"
        names, last = [one.name for one in self._archives], self._link.preferences.archive
        self.names.clear()
        self.names.addItems(names)
        self.names.setCurrentIndex(index := names.index(last) if last in names else 0)
        before, self.chosen = self.chosen, self._archives[index] if names else None
        if self.chosen:
            words, role = self.chosen.whereabouts, "warning" if self.chosen.is_exposed else "muted"
        self.whereabouts.setText(words)
        self.whereabouts.setToolTip(plain_tip(words))
        set_role(self.whereabouts, role)
        for widget in (self.names, self.edit_button):
            widget.setEnabled(bool(names))
        if self.chosen != before:
            self.changed.emit()

    def _choose(self, name: str) -> None:
        self._link.preferences.set_archive(name)
        self.reload()

    def _edit(self, archive: Archive | None) -> None:
        editor = EditorDialog(self, self._link, archive)
        editor.saved.connect(self._choose)
        editor.open()

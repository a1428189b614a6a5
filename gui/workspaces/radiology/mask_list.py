"""The inspector's list of masks from files, in which they are hidden and visited."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog, QTreeWidget, QTreeWidgetItem, QWidget

from core.analyses.overlays import Mask
from gui import privacy
from gui.widgets import STRETCH, column, label, plain_tip, row, tab_stop, tool_button
from gui.workspaces.radiology.commands import Commands
from gui.workspaces.radiology.mask_files import MaskFiles, Source
from gui.workspaces.radiology.overlays import Item
from gui.workspaces.radiology.visits import visit_mask

_MOST_ROWS_SHOWN = 5
_MOST_NOTES_SHOWN = 2
Check = Qt.CheckState


class MaskList(QWidget):
    def __init__(self, commands: Commands, files: MaskFiles) -> None:
        super().__init__()
        self._commands, self._files = commands, files
        self._rows: list[tuple[QTreeWidgetItem, Source, list[Item]]] = []
        self._heading = label(role="heading")
        self.remove = tool_button("Remove", self._remove, tip="The file stays", role="link")
        self.notes = label(role="warning", wrap=True)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setRootIsDecorated(False)
        tab_stop(self.tree, "Masks")
        self.tree.setItemsExpandable(False)
        self.tree.itemChanged.connect(self._ticked)
        self.tree.itemClicked.connect(self._clicked)
        self.tree.itemActivated.connect(self._visit)
        self._just_ticked = False
        heading = row(self._heading, STRETCH, self.remove)
        self.setLayout(column(heading, self.tree, self.notes, spacing=3))
        self.hide()
        files.changed.connect(self._follow)

    def ask_for_a_file(self) -> None:
        folder = str(self._commands.lightbox.main.info.source.parent)
        kinds = "Masks (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.dcm);;All files (*)"
        if name := QFileDialog.getOpenFileName(self, "Load masks", folder, kinds)[0]:
            self._files.choose(Path(name))

    def reword(self) -> None:
        self._rows = []
        self._follow()

    def _follow(self) -> None:
        sources = [source for source in self._files.sources.values() if source.title]
        self.tree.blockSignals(True)
        if sources != list(dict.fromkeys(source for _, source, _ in self._rows)):
            self._fill(sources)
        for entry, _, items in self._rows:
            hidden = len(self._files.hidden.intersection(items))
            partly = Check.PartiallyChecked if hidden else Check.Checked
            entry.setCheckState(0, Check.Unchecked if hidden == len(items) else partly)
        self.tree.blockSignals(False)

    def _fill(self, sources: list[Source]) -> None:
        self.tree.clear()
        self._rows = []
        for source in sources:
            parent = QTreeWidgetItem(self.tree, [privacy.text(source.title)])
            self._rows.append((parent, source, source.items))
            for name in dict.fromkeys(item.name for item in source.items):
                items = [item for item in source.items if item.name == name]
                entry = QTreeWidgetItem(parent, [privacy.text(name)])
                entry.setForeground(0, QColor(items[0].colour))
                self._rows.append((entry, source, items))
        for entry, _, _ in self._rows:
            entry.setToolTip(0, plain_tip(entry.text(0)))
        self.tree.expandAll()
        rows = min(len(self._rows), _MOST_ROWS_SHOWN)
        self.tree.setFixedHeight(max(self.tree.sizeHintForRow(0), 0) * rows + 2)
        self._heading.setText(f"MASKS  {len(self._rows) - len(sources):,}")
        notes = [privacy.text(note) for source in sources for note in source.notes]
        more = [f"And {len(notes) - _MOST_NOTES_SHOWN:,} more."] * (len(notes) > _MOST_NOTES_SHOWN)
        self.notes.setText("\n".join(notes[:_MOST_NOTES_SHOWN] + more))
        self.notes.setToolTip(plain_tip("\n".join(notes)))
        self.notes.setVisible(bool(notes))
        self.remove.setVisible(any(source.record_id for source in sources))
        self.setVisible(bool(sources))

    def _row(self, entry: QTreeWidgetItem) -> tuple[Source, list[Item]]:
        return next((source, items) for each, source, items in self._rows if each is entry)

    def _ticked(self, entry: QTreeWidgetItem) -> None:
        self._just_ticked = not self.tree.hasFocus()  # Space brings no click.
        self._files.set_shown(self._row(entry)[1], entry.checkState(0) is Check.Checked)

    def _clicked(self, entry: QTreeWidgetItem) -> None:
        ticked, self._just_ticked = self._just_ticked, False
        if not ticked:
            self._visit(entry)

    def _visit(self, entry: QTreeWidgetItem) -> None:
        if entry.parent():
            mask = self._row(entry)[1][0].shape
            assert isinstance(mask, Mask)
            self._commands.then_redraw(visit_mask, self._commands.lightbox, mask)()

    def _remove(self) -> None:
        """The selected file, if the reader loaded it; else the last that they did."""
        rows = [(entry.isSelected(), source.record_id) for entry, source, _ in self._rows]
        chosen = [(selected, name) for selected, name in reversed(rows) if name]
        self._files.remove(max(chosen, key=lambda each: each[0])[1])

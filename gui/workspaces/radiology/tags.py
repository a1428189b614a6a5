"""The searchable list of the attributes of the frame on screen."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QDialog, QHeaderView, QLineEdit, QTableView, QWidget

from core.readers.series import TagRow
from gui import privacy, wording
from gui.jobs import Latest
from gui.widgets import column, label, plain_tip, resize_within_screen, tab_stop
from gui.workspaces.base import Host
from gui.workspaces.radiology.pane import Pane

_HEADINGS = ("Tag", "Name", "VR", "Value")
_ROOT = QModelIndex()
Index = QModelIndex | QPersistentModelIndex


def matching(rows: Sequence[TagRow], query: str) -> list[TagRow]:
    """Rows that hold every word, punctuation aside, and the sequences that enclose them."""
    punctuation = str.maketrans("", "", " (),")
    words = [word.translate(punctuation) for word in query.casefold().split()]
    kept, wanted_above = [], 0
    for row in reversed(rows):
        text = f"{row.tag}|{row.name}|{row.value}".casefold().translate(punctuation)
        if row.depth < wanted_above or all(word in text for word in words):
            kept.append(row)
            wanted_above = row.depth
    return kept[::-1]


class _Rows(QAbstractTableModel):
    rows: Sequence[TagRow] = ()

    def show(self, rows: Sequence[TagRow]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        across = orientation is Qt.Orientation.Horizontal
        return _HEADINGS[section] if across and role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> str | None:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        row = self.rows[index.row()]
        text = (row.tag, "    " * row.depth + row.name, row.vr, row.value)[index.column()]
        return text if role == Qt.ItemDataRole.DisplayRole else plain_tip(text.strip())


class TagBrowser(QDialog):
    """Follows the active pane for as long as it is open."""

    def __init__(self, host: Host, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Tags")
        self._host = host
        self._frame: tuple[str, int, int] | None = None
        self._all: Sequence[TagRow] = ()
        self._reader = Latest(host.jobs, self, self._take)
        self.rows = _Rows(self)
        self.search = QLineEdit(placeholderText="Search names, tags and values")
        self.search.setAccessibleName("Search")
        self.search.textChanged.connect(self._filter)
        privacy.switch.changed.connect(self._filter)
        self.count = label(role="muted")
        self.table = QTableView(showGrid=False, wordWrap=False)
        self.table.setModel(self.rows)
        tab_stop(self.table, "Tags")
        self.table.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(22)
        header = self.table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for section, width_px in enumerate((100, 270, 40)):
            header.resizeSection(section, width_px)
        header.setSectionResizeMode(3, QHeaderView.ResizeMode.Stretch)
        self.setLayout(column(self.search, self.table, self.count, margin=8))
        resize_within_screen(self, 760, 600)

    def follow(self, pane: Pane) -> None:
        scan = pane.base
        frame = (
            scan.info.key,
            scan.phase,
            scan.reformat(scan.acquired_plane).index_at(scan.cursor_mm),
        )
        if frame != self._frame:
            self._frame, host = frame, self._host
            self._reader.request(lambda _: host.tags(*frame))

    def _take(self, rows: Sequence[TagRow]) -> None:
        scrolled = self.table.verticalScrollBar().value()
        self._all = rows
        self._filter()
        self.table.verticalScrollBar().setValue(scrolled)

    def _filter(self) -> None:
        self.rows.show(matching(privacy.tags(self._all), self.search.text()))
        shown = f"{len(self.rows.rows):,} of {wording.count(len(self._all), 'row')}"
        self.count.setText(shown if self._all else "This file has no tags.")

"""The list of findings, which stays quick with thousands of them."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from core.analyses.findings import Finding, Result
from core.analyses.wording import percent
from gui import theme, wording
from gui.pictures import draw_line

ROW_PX = 42
Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class Entry(NamedTuple):
    result: Result
    finding: Finding

    @property
    def score(self) -> str:
        probability = self.finding.probability
        return "" if probability is None else percent(probability)

    @property
    def flags(self) -> str:
        return wording.flags(self.result, self.finding)


class _Entries(QAbstractListModel):
    entries: Sequence[Entry] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.AccessibleTextRole:
            return None
        entry = self.entries[index.row()]
        return (
            f"{entry.finding.label} {entry.score} {wording.location(entry.finding)} {entry.flags}"
        )


class _Rows(QStyledItemDelegate):
    def __init__(self, view: "FindingsList") -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry = self._view.entries[index.row()]
        if entry.finding.id == self._view.selected_id:
            painter.fillRect(option.rect, QColor(theme.SELECTION))
        upper = option.rect.adjusted(8, 4, -8, -20)
        lower = option.rect.adjusted(8, 21, -8, -4)
        colour = theme.MUTED if entry.finding.caution else theme.FINDING
        upper = draw_line(painter, upper, entry.score, colour, bold=True, right=True)
        draw_line(painter, upper, wording.sentence(entry.finding.label))
        lower = draw_line(painter, lower, entry.flags, theme.WARNING, small=True, right=True)
        draw_line(painter, lower, wording.location(entry.finding), theme.MUTED, small=True)


class FindingsList(QTableView):
    """A table, because Qt's list view visits every row whenever the rows change."""

    chosen = Signal()
    """The user wants to see the `selected` finding."""

    def __init__(self) -> None:
        super().__init__(showGrid=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.selected_id: str | None = None
        self._rows_by_id: dict[str, int] = {}
        self._model = _Entries(self)
        self.setModel(self._model)
        self.setItemDelegate(_Rows(self))
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setAccessibleName("Findings")
        self.setMinimumHeight(3 * ROW_PX)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_PX)
        self.pressed.connect(self._pressed)

    @property
    def entries(self) -> Sequence[Entry]:
        return self._model.entries

    @property
    def selected(self) -> Entry | None:
        row = self._rows_by_id.get(self.selected_id or "")
        return None if row is None else self.entries[row]

    def sizeHint(self) -> QSize:
        return self.minimumSize()  # It takes the room that the selected finding leaves.

    def show_results(self, results: Sequence[Result]) -> None:
        """The selection follows its finding, and the list keeps its scroll position."""
        scrolled = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.entries = [Entry(r, finding) for r in results for finding in r.findings]
        self._rows_by_id = {entry.finding.id: row for row, entry in enumerate(self.entries)}
        self._model.endResetModel()
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def choose(self, finding_id: str) -> None:
        if finding_id in self._rows_by_id:
            self.selected_id = finding_id
            self.scrollTo(self._model.index(self._rows_by_id[finding_id]))
            self.viewport().update()
            self.chosen.emit()

    def step(self, rows: int) -> None:
        if self.entries:
            current = self._rows_by_id.get(self.selected_id or "")
            row = 0 if current is None else max(0, min(current + rows, len(self.entries) - 1))
            self.choose(self.entries[row].finding.id)

    def _pressed(self, index: QModelIndex) -> None:
        self.choose(self.entries[index.row()].finding.id)

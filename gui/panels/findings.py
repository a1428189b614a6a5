"""The list of findings, which stays quick with thousands of them."""

from collections.abc import Sequence

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from core.analyses.findings import Finding
from core.analyses.wording import measurement
from core.review.case import State
from gui import theme, wording
from gui.pictures import draw_line
from gui.reviewing import Entry
from gui.widgets import tab_stop

ROW_PX = 42
LINE_PX = 17
MARGIN_PX = 8
SCORE_PX = 48
LEAST_ROWS_IN_VIEW = 3
PAGE_ROWS = 10
type Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class _Entries(QAbstractListModel):
    entries: Sequence[Entry] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.AccessibleTextRole:
            return None
        entry = self.entries[index.row()]
        finding = entry.finding
        return " ".join(
            (finding.label, entry.score, _summary(finding), _flags(entry), entry.verdict.state)
        )


class _Rows(QStyledItemDelegate):
    def __init__(self, view: FindingsList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry = self._view.entries[index.row()]
        finding, state = entry.finding, entry.verdict.state
        painter.save()
        if finding.id == self._view.selected_id:
            painter.fillRect(option.rect, QColor(theme.SELECTION))
        painter.setOpacity(0.55 if state is State.REJECTED else 1)
        inner = option.rect.adjusted(MARGIN_PX, 4, -MARGIN_PX, -4)
        upper, lower = (
            inner.adjusted(0, 0, 0, -LINE_PX),
            inner.adjusted(0, inner.height() - LINE_PX, 0, 0),
        )
        first = QRect(upper.topLeft(), QSize(upper.width(), LINE_PX))
        colour = theme.MUTED if finding.caution else theme.FINDING
        upper.setRight(
            draw_line(painter, first, entry.score, colour, bold=True, right=True).right()
        )
        if upper.height() < 2 * LINE_PX:
            draw_line(painter, upper, wording.sentence(finding.label))
        else:
            painter.setFont(self._view.font())
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(upper, Qt.TextFlag.TextWordWrap, wording.sentence(finding.label))
        if state is not State.PROPOSED:
            colour = theme.ACCEPTED if state.is_confirmed else theme.TEXT
            lower = draw_line(painter, lower, state, colour, small=True, right=True)
        lower = draw_line(painter, lower, _flags(entry), theme.WARNING, small=True, right=True)
        draw_line(painter, lower, _summary(finding), theme.MUTED, small=True)
        painter.restore()


def _summary(finding: Finding) -> str:
    first = next(iter(finding.measurements.items()), None)
    return measurement(*first) if first and not finding.frames else wording.location(finding)


def _flags(entry: Entry) -> str:
    flags = "stale" * bool(entry.verdict.stale), wording.flags(entry.result, entry.finding)
    return " · ".join(filter(None, flags))


class FindingsList(QTableView):
    """A table, because Qt's list view visits every row whenever the rows change."""

    chosen = Signal()
    """The user wants to see the `selected` finding."""

    def __init__(self) -> None:
        super().__init__(showGrid=False)
        tab_stop(self, "Findings")
        self._room_px = 0
        self.selected_id: str | None = None
        self._rows_by_id: dict[str, int] = {}
        self._labels: set[tuple[str, bool]] = set()
        self._model = _Entries(self)
        self.setModel(self._model)
        self.setItemDelegate(_Rows(self))
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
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

    def fit_into(self, room_px: int) -> None:
        """Its height never depends on the selected finding, so nothing moves under the mouse."""
        self._room_px = room_px
        self._fit_rows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, rows = Qt.Key, len(self.entries)
        steps = {key.Key_Up: -1, key.Key_Down: 1, key.Key_Home: -rows, key.Key_End: rows}
        steps |= {key.Key_Return: 0, key.Key_Enter: 0, key.Key_Space: 0}
        steps |= {key.Key_PageUp: -PAGE_ROWS, key.Key_PageDown: PAGE_ROWS}
        if event.key() in steps:
            self.step(steps[key(event.key())])
        else:
            event.ignore()

    def show_entries(self, entries: Sequence[Entry]) -> None:
        """The selection follows its finding, and the list keeps its scroll position."""
        scrolled = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.entries = entries
        self._rows_by_id = {entry.finding.id: row for row, entry in enumerate(entries)}
        self._labels = {
            (entry.finding.label, entry.finding.probability is None) for entry in entries
        }
        self._model.endResetModel()
        self._fit_rows()
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_rows()

    def choose_open(self) -> None:
        """Select the next finding that awaits a decision, if there is one."""
        row = self._rows_by_id.get(self.selected_id or "", -1) + 1
        for entry in (*self.entries[row:], *self.entries[:row]):
            if entry.is_open:
                self.choose(entry.finding.id)
                return

    def _fit_rows(self) -> None:
        """All get a second line if one label needs it, so that no row has to be measured."""
        room_px = self.width() - 2 * MARGIN_PX - self.verticalScrollBar().sizeHint().width()
        widths = (
            self.fontMetrics().horizontalAdvance(text) + (0 if unscored else SCORE_PX)
            for text, unscored in self._labels
        )
        row_px = ROW_PX + LINE_PX * any(width > room_px for width in widths)
        self.verticalHeader().setDefaultSectionSize(row_px)
        in_view = max(self._room_px // row_px, LEAST_ROWS_IN_VIEW)
        self.setFixedHeight(min(len(self.entries), in_view) * row_px)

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

"""The inspector's list of a slide's annotations, with each class's total."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QSizePolicy, QTableView, QWidget

from core.review.annotations import Annotation
from gui.jobs import JobRunner, Lane, Latest
from gui.widgets import column, label, tab_stop
from gui.workspaces.slide import captions
from gui.workspaces.slide.pane import Pane

ROW_PX = 22
MOST_ROWS = 5
MOST_TOTALS = 8
type Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()


class _Rows(QAbstractTableModel):
    annotations: Sequence[Annotation] = ()
    microns_per_px: float | None = None

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.annotations)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 2

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        annotation = self.annotations[index.row()]
        if role == Role.DisplayRole and index.column():
            return captions.amount(annotation, self.microns_per_px)
        if role == Role.DisplayRole:
            return captions.title(annotation)
        if role == Role.DecorationRole and not index.column():
            return QColor(*annotation.shown_colour)
        return None


class AnnotationsPanel(QWidget):
    def __init__(self, jobs: JobRunner) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._pane: Pane | None = None
        self._ids: list[str] = []
        self._rows = _Rows(self)
        self.heading, self.totals = label(role="heading"), label(role="muted", wrap=True)
        self.table = table = QTableView(showGrid=False, wordWrap=False)
        table.setModel(self._rows)
        tab_stop(table, "Annotations")
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.horizontalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(ROW_PX)
        table.pressed.connect(self._pressed)
        table.activated.connect(self._pressed)
        self.setLayout(column(self.heading, table, self.totals, spacing=4))
        self._summing = Latest(jobs, self, self._show_totals, Lane.BACKGROUND)
        self._show_totals([])

    def follow(self, pane: Pane) -> None:
        annotations, microns = list(pane.notes.annotations.values()), pane.notes.microns_per_px
        rows, self._pane, self._ids = self._rows, pane, list(pane.notes.annotations)
        if (annotations, microns) != (rows.annotations, rows.microns_per_px):
            rows.beginResetModel()
            rows.annotations, rows.microns_per_px = annotations, microns
            rows.endResetModel()
            self.table.doItemsLayout()  # Now, or it cannot scroll to a new last row.
            self._summing.request(lambda _: captions.totals(annotations, microns))
        self.heading.setText(f"ANNOTATIONS  {len(annotations):,}")
        self.table.setFixedHeight(min(len(annotations), MOST_ROWS) * ROW_PX + 2)
        for widget in (self.heading, self.table):
            widget.setVisible(bool(annotations))
        if pane.selected:
            self.table.selectRow(self._ids.index(pane.selected_id))
        else:
            self.table.clearSelection()

    def _show_totals(self, lines: list[str]) -> None:
        self.totals.setText("\n".join(lines[:MOST_TOTALS] + ["…"] * (len(lines) > MOST_TOTALS)))
        self.totals.setVisible(bool(lines))

    def _pressed(self, index: QModelIndex) -> None:
        if pane := self._pane:
            key = self._ids[index.row()]
            pane.select(key)
            pane.show_region(pane.marks.figures[key].bounds_px)

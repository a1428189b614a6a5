"""The page that lists a run's results."""

from collections import Counter

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from core.analyses.findings import Status
from core.analyses.wording import count
from core.cohort.worklist import Row, Worklist
from gui import keys, privacy
from gui.keys import Binding
from gui.widgets import STRETCH, ElidedLabel, column, frame, label, row, tab_stop
from gui.worklist.rows import COLUMNS, FILTERS, RESULT, Index, Rows, is_reviewed, said

ROW_PX = 26
HINT = "Return or a double click opens a study. Nothing proposed does not mean normal."
_ASCENDING = Qt.SortOrder.AscendingOrder


class _Reasons(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        rows = index.model()
        if isinstance(rows, Rows) and not rows.shown[index.row()].findings:
            option.textElideMode = Qt.TextElideMode.ElideRight  # A sentence is read from its start.


class Page(QWidget):
    chosen = Signal(object)
    """A `Row`."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = Rows(self)
        self.table = self._table()
        self.search = QLineEdit(placeholderText="Search (Ctrl+F)", clearButtonEnabled=True)
        self.search.setAccessibleName("Search")
        self.search.setFixedWidth(200)
        self.kind, self.order = QComboBox(), QComboBox()
        self.kind.addItems(list(FILTERS))
        self.order.addItems(
            ["Most suspicious first", *(f"By {c.title.lower()}" for c in COLUMNS[1:])]
        )
        tab_stop(self.kind, "Show")
        tab_stop(self.order, "Order")
        self._counts = ElidedLabel(role="strong")
        self._failed, self._unanalysed = label(role="alarm"), label(role="badge")
        self._about, self._remarks = ElidedLabel(), ElidedLabel(role="muted")
        top = self._counts, self._failed, self._unanalysed, STRETCH
        bar = frame(row(*top, self.kind, self.order, self.search, margin=8, spacing=8), "bar")
        foot = frame(column(self._about, self._remarks, margin=8, spacing=2), "bar")
        self.setLayout(column(bar, self.table, foot, spacing=1))
        self.setFocusProxy(self.table)
        keys.install([Binding(("Ctrl+F",), "Search the worklist", self._begin_search)], self)

        header = self.table.horizontalHeader()
        header.sortIndicatorChanged.connect(self.arrange)
        self.order.activated.connect(lambda index: header.setSortIndicator(index, _ASCENDING))
        self.kind.currentIndexChanged.connect(self.arrange)
        self.search.textChanged.connect(self.arrange)
        self.table.doubleClicked.connect(self._choose)
        self.table.selectionModel().currentChanged.connect(self._describe)
        privacy.switch.changed.connect(self._follow_privacy)

    @property
    def selected(self) -> Row | None:
        index = self.table.currentIndex()
        return self.rows.shown[index.row()] if index.isValid() else None

    def load(self, worklist: Worklist | None) -> None:
        self.rows.load(worklist.rows if worklist else ())
        self.kind.setCurrentIndex(0)
        self.search.clear()
        self.table.horizontalHeader().setSortIndicator(RESULT, _ASCENDING)
        self.arrange()

    def arrange(self) -> None:
        """The selection stays on its row, if that still shows."""
        selected, header = self.selected, self.table.horizontalHeader()
        by, descending = header.sortIndicatorSection(), header.sortIndicatorOrder() != _ASCENDING
        self.rows.arrange(self.kind.currentText(), self.search.text(), by, descending)
        with QSignalBlocker(self.order):
            self.order.setCurrentIndex(by)
        self.select(selected)
        self._count()

    def select(self, wanted: Row | None) -> None:
        shown = self.rows.shown
        index = self.rows.index(shown.index(wanted) if wanted in shown else 0, RESULT)
        self.table.setCurrentIndex(index)
        self._describe()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Those that the table and the search leave."""
        is_return = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if self.search.hasFocus() and (is_return or event.key() == Qt.Key.Key_Down):
            self.table.setFocus()
        elif is_return:
            self._choose()
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self.table.setFocus()
        else:
            super().keyPressEvent(event)

    def _table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setTabKeyNavigation(False)
        table.setAccessibleName("Worklist")
        table.setModel(self.rows)
        table.setSelectionBehavior(table.SelectionBehavior.SelectRows)
        table.setSelectionMode(table.SelectionMode.SingleSelection)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # IDs and scores differ at the end.
        table.setItemDelegateForColumn(RESULT, _Reasons(table))
        table.setStyleSheet("::item { padding-left: 4px; }")
        table.verticalHeader().hide()
        table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        table.verticalHeader().setDefaultSectionSize(ROW_PX)
        header = table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setHighlightSections(False)
        header.setStretchLastSection(True)
        header.setSortIndicatorShown(True)
        for number, each in enumerate(COLUMNS):
            header.resizeSection(number, each.width_px)
        return table

    def _count(self) -> None:
        everything, shown = self.rows.all, len(self.rows.shown)
        statuses = Counter(one.status for one in everything if one.is_gap)
        with_findings = [one for one in everything if one.findings]
        results = f"{shown:,} of " * (shown < len(everything)) + count(len(everything), "result")
        reviewed = f"{sum(map(is_reviewed, with_findings)):,} of {len(with_findings):,} reviewed"
        self._counts.setText(f"{results} · {reviewed}" if with_findings else results)
        for badge, status in (
            (self._failed, Status.FAILED),
            (self._unanalysed, Status.NOT_ANALYSED),
        ):
            badge.setText(f"{statuses[status]:,} {status.replace('_', ' ')}")
            badge.setVisible(bool(statuses[status]))

    def _describe(self) -> None:
        if not (selected := self.selected):
            self._about.setText(
                "No result matches." if self.rows.all else "The run has no results."
            )
            self._remarks.setText("")
            return
        top = selected.top
        remarks = " ".join(filter(None, (selected.reason, top.caution if top else "")))
        where = f"Result {selected.number}" if privacy.is_on() else "  +  ".join(selected.sources)
        self._about.setText(where)
        self._remarks.setText(" ".join(said(selected, remarks).split()) or HINT)

    def _choose(self) -> None:
        if selected := self.selected:
            self.chosen.emit(selected)

    def _begin_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _follow_privacy(self) -> None:
        if privacy.is_on():
            self.search.clear()
        self.arrange()

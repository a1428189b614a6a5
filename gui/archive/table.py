"""A sortable list of records, which follows the switch that hides identity."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from core.export.privacy import HIDDEN
from gui import privacy

WIDEST_COLUMN_PX = 240
_PLACE = Qt.ItemDataRole.UserRole


def private(text: str) -> str:
    """The switch knows only the patients who are open, so an archive's text goes altogether."""
    return HIDDEN if text and privacy.is_on() else text


class Table(QTreeWidget):
    def __init__(
        self, name: str, headings: Sequence[str], cells: Callable[[Any], Sequence[object]]
    ) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAccessibleName(name)
        self.setHeaderLabels(headings)
        self.header().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.header().setSectionsClickable(True)
        self.header().sectionClicked.connect(self._sort)
        self.records: Sequence[Any] = ()
        self._cells = cells
        self._items: list[QTreeWidgetItem] = []
        privacy.switch.changed.connect(self._write)

    @property
    def selected(self) -> list[Any]:
        return [self.records[item.data(0, _PLACE)] for item in self.selectedItems()]

    def show_records(self, records: Sequence[Any]) -> None:
        self.clearSelection()
        self.clear()
        self.header().setSortIndicatorShown(False)
        self.records, self._items = records, [QTreeWidgetItem() for _ in records]
        self._write()
        self.addTopLevelItems(self._items)
        for number in range(self.columnCount() - 1):
            self.resizeColumnToContents(number)
            self.setColumnWidth(number, min(self.columnWidth(number) + 10, WIDEST_COLUMN_PX))

    def _sort(self, number: int) -> None:
        """Until a heading is clicked, the records keep the order in which they came."""
        self.header().setSortIndicatorShown(True)
        self.sortItems(number, self.header().sortIndicatorOrder())

    def _write(self) -> None:
        for place, (item, record) in enumerate(zip(self._items, self.records, strict=True)):
            item.setData(0, _PLACE, place)
            for number, cell in enumerate(self._cells(record)):
                item.setData(number, Qt.ItemDataRole.DisplayRole, cell)

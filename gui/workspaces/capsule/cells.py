"""A scrolling grid of painted cells, which costs the same with ten or ten thousand."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from gui import theme
from gui.pictures import draw_cursor
from gui.widgets import tab_stop


class Cells(QAbstractScrollArea):
    cell_height_px = 54
    least_cell_width_px: int | None = None
    """`None` makes a list."""
    background = theme.PANEL

    def __init__(self, name: str) -> None:
        super().__init__()
        tab_stop(self, name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumHeight(self.cell_height_px)
        self.verticalScrollBar().setSingleStep(18)
        self.count = self._current = 0
        self.when_empty = ""

    def draw_cell(self, painter: QPainter, rect: QRect, index: int) -> None:
        raise NotImplementedError

    def choose(self, index: int) -> None:
        raise NotImplementedError

    def set_count(self, count: int) -> None:
        self.count = count
        height_px, bar = self.viewport().height(), self.verticalScrollBar()
        bar.setRange(0, max(0, -(-count // self._columns) * self.cell_height_px - height_px))
        bar.setPageStep(height_px)
        self.redraw()

    def redraw(self) -> None:
        self.viewport().update()

    def cell_rect(self, index: int) -> QRect:
        row, column = divmod(index, self._columns)
        width_px = self.viewport().width() // self._columns
        top = row * self.cell_height_px - self.verticalScrollBar().value()
        return QRect(column * width_px, top, width_px, self.cell_height_px)

    def reveal(self, index: int) -> None:
        rect, bar = self.cell_rect(index), self.verticalScrollBar()
        below_px = max(0, rect.bottom() + 1 - self.viewport().height())
        bar.setValue(bar.value() + min(rect.top(), below_px))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_count(self.count)

    def wheelEvent(self, event: QWheelEvent) -> None:
        super().wheelEvent(event)
        event.accept()  # At the end of the list it must not go on to step the player.

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        index = next((i for i in self._in_sight() if self.cell_rect(i).contains(point)), None)
        if index is not None:
            self._current = index
            self.choose(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, across = Qt.Key, self._columns
        steps = {key.Key_Left: -1, key.Key_Right: 1, key.Key_Up: -across, key.Key_Down: across}
        steps |= {key.Key_Home: -self.count, key.Key_End: self.count}
        if step := steps.get(key(event.key())):
            self._current = max(0, min(self._current + step, self.count - 1))
            self.reveal(self._current)
            self.redraw()
        elif event.key() not in (key.Key_Return, key.Key_Enter, key.Key_Space):
            super().keyPressEvent(event)
        elif self._current < self.count:
            self.choose(self._current)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), self.background)
            if not self.count:
                painter.setPen(theme.MUTED)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect(), flags, self.when_empty)
            for index in self._in_sight():
                painter.save()
                self.draw_cell(painter, self.cell_rect(index), index)
                painter.restore()
            if self.count and self.hasFocus():
                draw_cursor(painter, self.cell_rect(self._current))

    @property
    def _columns(self) -> int:
        width_px = self.least_cell_width_px
        return max(1, self.viewport().width() // width_px) if width_px else 1

    def _in_sight(self) -> range:
        top = self.verticalScrollBar().value()
        first, last = (y // self.cell_height_px for y in (top, top + self.viewport().height()))
        return range(first * self._columns, min((last + 1) * self._columns, self.count))

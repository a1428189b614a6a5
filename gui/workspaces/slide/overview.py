"""A small map of the whole slide that shows, and moves, the view."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from gui import theme
from gui.workspaces.slide.view import SlideView

SIDE_PX = 160


class Overview(QWidget):
    def __init__(self, view: SlideView) -> None:
        super().__init__()
        self._view = view
        self._image = QImage()
        bounds = view.pyramid.bounds_px
        self._scale = SIDE_PX / max(bounds.width(), bounds.height())
        self.setFixedSize((bounds.size() * self._scale).toSize())
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Overview map")
        view.moved.connect(self.update)
        view.tiles.arrived.connect(self._take_image)

    def _take_image(self) -> None:
        top = self._view.tiles.cache.get(self._view.pyramid.top)
        if top and self._image.isNull():
            smooth = Qt.TransformationMode.SmoothTransformation
            self._image = top.image.scaled(self.size() * self.devicePixelRatioF(), mode=smooth)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self._view.look_at(event.position() / self._scale)

    def paintEvent(self, event: QPaintEvent) -> None:
        inside = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        seen = QTransform.fromScale(self._scale, self._scale).mapRect(self._view.visible_px)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.RAISED))
            painter.drawImage(self.rect(), self._image)
            painter.setPen(QPen(QColor(theme.BORDER), 2))
            painter.drawRect(inside)
            painter.setPen(QPen(QColor("#1565c0"), 2))
            painter.drawRect(seen.adjusted(-1, -1, 1, 1) & inside)

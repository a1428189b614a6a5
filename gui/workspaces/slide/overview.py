"""A small map of the whole slide that shows the view, moves it, and tints what has been seen."""

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from core.analyses.histology.normalised import USUAL_MICRONS_PER_PX
from core.images.slide import MICRONS_PER_PX_AT_1X
from core.review.slide_notes import SlideNotes
from gui import theme
from gui.workspaces.slide.pyramid import TileKey
from gui.workspaces.slide.view import SlideView

SIDE_PX = 160
DWELL_MS = 300
TINTED_FROM = (4, 10, 20)
"""Magnifications. Full resolution counts as the highest, since there is no more to see."""
TINTS = [QColor(0, 190, 110, alpha).rgba() for alpha in (0, 50, 100, 150)]
VIEW_COLOUR = "#1565c0"


class Overview(QWidget):
    def __init__(self, view: SlideView, notes: SlideNotes) -> None:
        super().__init__()
        self._view, self._notes = view, notes
        self._image = self._viewed = QImage()
        bounds = view.pyramid.bounds_px
        self._scale = SIDE_PX / max(bounds.width(), bounds.height())
        self.setFixedSize((bounds.size() * self._scale).toSize())
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setAccessibleName("Overview map")
        self.setToolTip("Green: seen at 4×, 10× and, deepest, 20× or full resolution")
        self._earlier = view.corners_px, 0.0
        self._dwell = QTimer(self, interval=DWELL_MS)
        self._dwell.timeout.connect(self._note_view)
        view.moved.connect(self._moved)
        view.tiles.arrived.connect(self._take_image)

    def show_viewed(self) -> None:
        # The stored zooms are rounded.
        tiers = np.digitize(self._notes.viewed.zooms() * 1.05, self._tinted_zooms()).astype(
            np.uint8
        )
        rows, columns = tiers.shape
        image = QImage(tiers.data, columns, rows, columns, QImage.Format.Format_Indexed8)
        image.setColorTable(TINTS)
        self._viewed = self._fitted(
            image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
        )
        self.update()

    def forget_viewed(self) -> None:
        self._notes.viewed.clear()
        self.show_viewed()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self._view.look_at(event.position() / self._scale)

    def paintEvent(self, event: QPaintEvent) -> None:
        seen = QTransform.fromScale(self._scale, self._scale).map(self._view.corners_px)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.RAISED))
            painter.drawImage(self.rect(), self._image)
            painter.drawImage(self.rect(), self._viewed)
            painter.setPen(QPen(QColor(theme.BORDER), 2))
            painter.drawRect(QRectF(self.rect()).adjusted(1, 1, -1, -1))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(VIEW_COLOUR), 2))
            painter.drawPolygon(seen)
            if seen.boundingRect().width() < 8:
                painter.drawEllipse(seen.boundingRect().center(), 8, 8)

    def _tinted_zooms(self) -> np.ndarray:
        microns = self._notes.microns_per_px or USUAL_MICRONS_PER_PX
        return np.minimum(1, np.multiply(TINTED_FROM, microns / MICRONS_PER_PX_AT_1X))

    def _moved(self) -> None:
        self.update()
        if not self._dwell.isActive():
            self._dwell.start()

    def _note_view(self) -> None:
        """Only what was sharp on screen at two looks in a row counts, not what flew past."""
        view, (corners, zoom) = self._view, self._earlier
        counts = view.is_sharp and view.isVisible() and not view.is_fitted
        self._earlier = view.corners_px, view.zoom if counts else 0.0
        both, least_zoom = corners.intersected(self._earlier[0]), min(zoom, self._earlier[1])
        if least_zoom * 1.01 >= self._tinted_zooms()[0] and both.size() > 3:
            self._notes.viewed.mark(tuple((p.x(), p.y()) for p in both.toList()), least_zoom)
            self.show_viewed()
        if (corners, zoom) == self._earlier and not view.tiles.is_reading:
            self._dwell.stop()

    def _take_image(self, key: TileKey) -> None:
        if key == self._view.pyramid.top:
            self._image = self._fitted(self._view.tiles.cache[key].image)
            self.update()

    def _fitted(self, image: QImage) -> QImage:
        smooth = Qt.TransformationMode.SmoothTransformation
        return image.scaled(self.size() * self.devicePixelRatioF(), mode=smooth)

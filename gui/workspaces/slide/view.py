"""The slide on screen: panning, zooming, tiles and overlays."""

import math

from PySide6.QtCore import QMarginsF, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from gui import theme
from gui.pictures import draw_tag, hatch
from gui.workspaces.slide.pyramid import TILE_PX, TileKey
from gui.workspaces.slide.tiles import TileStore

MOST_ZOOM = 8.0
ZOOM_PER_NOTCH = 1.3
SCALE_BAR_MOST_PX = 160
OUTLINE = "#00e676"
"""Green stands out from both haematoxylin and eosin."""


def scale_bar(microns_per_screen_px: float) -> tuple[float, str]:
    """The length on screen and the caption of the longest round distance that fits."""
    most = SCALE_BAR_MOST_PX * microns_per_screen_px
    power = 10.0 ** math.floor(math.log10(most))
    microns = max((step * power for step in (2, 5) if step * power <= most), default=power)
    caption = f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm"
    return microns / microns_per_screen_px, caption


class SlideView(QWidget):
    moved = Signal()
    pointed = Signal(QPointF)
    """The level-0 pixel under the cursor."""

    def __init__(self, tiles: TileStore) -> None:
        super().__init__(mouseTracking=True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setMinimumSize(200, 200)
        self.tiles, self.pyramid = tiles, tiles.pyramid
        self.centre_px = self.pyramid.bounds_px.center()
        self.zoom = 1.0
        """Screen pixels to a level-0 pixel."""
        self.outlines: list[QPolygonF] = []
        self.heat: list[tuple[QRectF, QImage]] = []
        self.heat_opacity = 0.0
        self.visible_tiles: list[TileKey] = []
        self._fitted = True
        self._grabbed_px: QPointF | None = None
        tiles.arrived.connect(self.update)

    @property
    def slide_to_screen(self) -> QTransform:
        shift = QRectF(self.rect()).center() - self.centre_px * self.zoom
        return QTransform(self.zoom, 0, 0, self.zoom, shift.x(), shift.y())

    def screen_to_slide(self, point: QPointF) -> QPointF:
        return self.centre_px + (point - QRectF(self.rect()).center()) / self.zoom

    @property
    def visible_px(self) -> QRectF:
        corner = QPointF(self.width(), self.height())
        return QRectF(self.screen_to_slide(QPointF()), self.screen_to_slide(corner))

    def look_at(self, centre_px: QPointF, zoom: float | None = None) -> None:
        bounds = self.pyramid.bounds_px
        self.zoom = self._bounded(zoom or self.zoom)
        self.centre_px = QPointF(
            min(max(centre_px.x(), 0), bounds.width()), min(max(centre_px.y(), 0), bounds.height())
        )
        self._fitted = False
        self._want_tiles()
        self.update()
        self.moved.emit()

    def frame(self, region_px: QRectF) -> None:
        self.look_at(region_px.center(), self._zoom_to_fit(region_px))

    def fit(self) -> None:
        self.frame(self.pyramid.bounds_px)
        self._fitted = True

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """The slide stays still under the screen point `about`, by default the centre."""
        fixed_px = self.centre_px if about is None else self.screen_to_slide(about)
        zoom = self._bounded(self.zoom * factor)
        self.look_at(fixed_px + (self.centre_px - fixed_px) * self.zoom / zoom, zoom)

    def pan_by(self, across: float, down: float) -> None:
        """Move by these shares of the view."""
        move = QPointF(across * self.width(), down * self.height())
        self.look_at(self.centre_px + move / self.zoom)

    def _zoom_to_fit(self, region_px: QRectF) -> float:
        width, height = max(region_px.width(), 1), max(region_px.height(), 1)
        return min(self.width() / width, self.height() / height)

    def _bounded(self, zoom: float) -> float:
        return min(max(zoom, self._zoom_to_fit(self.pyramid.bounds_px) / 2), MOST_ZOOM)

    def _want_tiles(self) -> None:
        pyramid, visible = self.pyramid, self.visible_px
        layer = pyramid.layer_for(1 / (self.zoom * self.devicePixelRatioF()))
        self.visible_tiles = pyramid.covering(layer, visible)
        margin = TILE_PX * pyramid.layers[layer].downsample / 2
        around = pyramid.covering(layer, visible + QMarginsF(margin, margin, margin, margin))
        self.tiles.want([pyramid.top, *self.visible_tiles, *around])

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fitted:
            self.fit()
        else:
            self.look_at(self.centre_px)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.zoom_by(2, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed_px = self.screen_to_slide(event.position())
        self.setCursor(Qt.CursorShape.ClosedHandCursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grabbed_px is not None:
            self.look_at(self.centre_px + self._grabbed_px - self.screen_to_slide(event.position()))
        self.pointed.emit(self.screen_to_slide(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grabbed_px = None
        self.setCursor(Qt.CursorShape.OpenHandCursor)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for key in self.visible_tiles:
                self._draw_tile(painter, key)
            painter.setClipping(False)
            self._draw_overlays(painter)
            self._draw_scale_bar(painter)
            if self.shows_damage():
                draw_tag(painter, QPointF(8, 8), "Hatched areas could not be read", theme.DANGER)

    def shows_damage(self) -> bool:
        visible, tiles = self.visible_px, map(self.tiles.cache.get, self.visible_tiles)
        return any(r.intersects(visible) for tile in tiles if tile for r in tile.unreadable_px)

    def _on_screen(self, region_px: QRectF) -> QRect:
        """Neighbours round their shared edge alike, so there are no seams."""
        rect = self.slide_to_screen.mapRect(region_px)
        left, top = round(rect.left()), round(rect.top())
        return QRect(left, top, round(rect.right()) - left, round(rect.bottom()) - top)

    def _stand_ins(self, key: TileKey) -> list[TileKey]:
        """The tile itself or, until it is read, the best tiles in memory, coarsest first."""
        cache, pyramid = self.tiles.cache, self.pyramid
        if key in cache:
            return [key]
        region = pyramid.region_px(key)
        found: list[TileKey] = []
        for layer in range(max(key.layer - 1, 0), len(pyramid.layers)):
            needed = pyramid.covering(layer, region)
            held = [each for each in needed if each in cache]
            found = held + found
            if held == needed:
                break
        return found

    def _draw_tile(self, painter: QPainter, key: TileKey) -> None:
        painter.setClipRect(self._on_screen(self.pyramid.region_px(key)))
        for source in self._stand_ins(key):
            tile = self.tiles.cache[source]
            painter.drawImage(self._on_screen(self.pyramid.region_px(source)), tile.image)
            for region in tile.unreadable_px:
                painter.fillRect(self._on_screen(region), hatch(theme.DANGER))

    def _draw_overlays(self, painter: QPainter) -> None:
        painter.save()
        painter.setTransform(self.slide_to_screen, combine=True)
        painter.setOpacity(self.heat_opacity)
        for bounds, image in self.heat:
            painter.drawImage(bounds, image)
        painter.setOpacity(1)
        pen = QPen(QColor(OUTLINE), 2)
        pen.setCosmetic(True)
        painter.setPen(pen)
        visible = self.visible_px
        for outline in self.outlines:
            if outline.boundingRect().intersects(visible):
                painter.drawPolygon(outline)
        painter.restore()

    def _draw_scale_bar(self, painter: QPainter) -> None:
        microns_per_px = self.pyramid.slide.microns_per_px
        if microns_per_px is None:
            return
        length, caption = scale_bar(microns_per_px / self.zoom)
        plate = QRectF(8, self.height() - 42, length + 16, 34)
        painter.fillRect(plate, QColor(0, 0, 0, 190))
        painter.fillRect(QRectF(16, plate.bottom() - 9, length, 3), QColor(theme.TEXT))
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(plate.adjusted(0, 0, 0, -10), Qt.AlignmentFlag.AlignCenter, caption)

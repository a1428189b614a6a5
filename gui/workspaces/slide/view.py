"""A slide's tiles on screen: panning, zooming and turning."""

import math

from PySide6.QtCore import QMarginsF, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QPainter,
    QPaintEvent,
    QPolygonF,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from core.images.slide import Slide
from gui import theme
from gui.jobs import JobRunner
from gui.pictures import hatch
from gui.workspaces.slide.pyramid import Pyramid, TileKey
from gui.workspaces.slide.tiles import TileStore

MOST_ZOOM = 8.0
LEAST_SHARE_OF_FIT = 1 / 8
ZOOM_PER_NOTCH = 1.3
DEGREES_PER_NOTCH = 5


class SlideView(QWidget):
    moved = Signal()
    """Another part of the slide is on screen, for whatever reason."""
    steered = Signal()
    """The centre, the zoom or the rotation has been set."""

    def __init__(self, slide: Slide, jobs: JobRunner) -> None:
        super().__init__(mouseTracking=True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 200)
        self.pyramid = Pyramid(slide)
        self.tiles = TileStore(self.pyramid, jobs, self)
        self.centre_px = self.pyramid.bounds_px.center()
        self.zoom = 1.0
        """Screen pixels to a level-0 pixel."""
        self.rotation_deg = 0.0
        """Clockwise."""
        self.visible_tiles: list[TileKey] = []
        self.is_fitted = True
        """It shows the whole slide, and will after a resize."""
        self.tiles.arrived.connect(self._tile_arrived)

    @property
    def slide_to_screen(self) -> QTransform:
        turned = self._turned().scale(self.zoom, self.zoom)
        return turned.translate(-self.centre_px.x(), -self.centre_px.y())

    def screen_to_slide(self, point: QPointF) -> QPointF:
        return self.centre_px + self._across_slide(point - QRectF(self.rect()).center())

    @property
    def corners_px(self) -> QPolygonF:
        """Of what is on screen."""
        rect = QRectF(self.rect())
        corners = rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()
        return QPolygonF([self.screen_to_slide(corner) for corner in corners])

    @property
    def visible_px(self) -> QRectF:
        return self.corners_px.boundingRect()

    @property
    def is_sharp(self) -> bool:
        return all(key in self.tiles.cache for key in self.visible_tiles)

    def look_at(
        self, centre_px: QPointF, zoom: float | None = None, rotation_deg: float | None = None
    ) -> None:
        bounds = self.pyramid.bounds_px
        if rotation_deg is not None:
            self.rotation_deg = math.remainder(rotation_deg, 360)
        self.zoom = self.bounded(zoom or self.zoom)
        self.centre_px = QPointF(
            min(max(centre_px.x(), 0), bounds.width()), min(max(centre_px.y(), 0), bounds.height())
        )
        self.is_fitted = False
        self._refresh()
        self.steered.emit()

    def frame(self, region_px: QRectF, most_zoom: float = MOST_ZOOM) -> None:
        self.look_at(region_px.center(), min(self._zoom_to_fit(region_px), most_zoom))

    def fit(self) -> None:
        self.frame(self.pyramid.bounds_px)
        self.is_fitted = True

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """The slide stays still under the screen point `about`, by default the centre."""
        fixed_px = self.centre_px if about is None else self.screen_to_slide(about)
        zoom = self.bounded(self.zoom * factor)
        self.look_at(fixed_px + (self.centre_px - fixed_px) * self.zoom / zoom, zoom)

    def pan_by(self, across: float, down: float) -> None:
        """Move by these shares of the view."""
        move = QPointF(across * self.width(), down * self.height())
        self.look_at(self.centre_px + self._across_slide(move))

    def turn_to(self, rotation_deg: float) -> None:
        self.look_at(self.centre_px, rotation_deg=rotation_deg)

    def bounded(self, zoom: float) -> float:
        least = self._zoom_to_fit(self.pyramid.bounds_px) * LEAST_SHARE_OF_FIT
        return min(max(zoom, least), MOST_ZOOM)

    def shows_damage(self) -> bool:
        tiles = map(self.tiles.cache.get, self.visible_tiles)
        damage = [region for tile in tiles if tile for region in tile.unreadable_px]
        return bool(damage) and any(map(self.visible_px.intersects, damage))

    def draw_over(self, painter: QPainter) -> None:
        """Whatever lies on top of the tiles."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.is_fitted:
            self.fit()
        else:
            self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            notches = (turned.x() + turned.y()) / 120  # With Shift, some systems report x.
            self.turn_to(self.rotation_deg - DEGREES_PER_NOTCH * notches)
        else:
            self.zoom_by(ZOOM_PER_NOTCH ** (turned.y() / 120), event.position())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(self._turned())
            for key in self.visible_tiles:
                if event.region().intersects(self._on_screen(key)):
                    self._draw_tile(painter, key)
            painter.resetTransform()
            self.draw_over(painter)

    def _turned(self) -> QTransform:
        middle = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return middle.rotate(self.rotation_deg)

    def _across_slide(self, move_on_screen: QPointF) -> QPointF:
        return QTransform().rotate(-self.rotation_deg).map(move_on_screen) / self.zoom

    def _zoom_to_fit(self, region_px: QRectF) -> float:
        turned = QTransform().rotate(self.rotation_deg).mapRect(region_px)
        return min(self.width() / max(turned.width(), 1), self.height() / max(turned.height(), 1))

    def _refresh(self) -> None:
        pyramid, corners = self.pyramid, self.corners_px
        visible = corners.boundingRect()
        layer = pyramid.layer_for(1 / (self.zoom * self.devicePixelRatioF()))
        self.visible_tiles = pyramid.covering(layer, visible)
        if self.rotation_deg % 90:
            self.visible_tiles = [
                key for key in self.visible_tiles if self._on_screen(key).intersects(self.rect())
            ]
        margin = pyramid.side_px * pyramid.layers[layer].downsample / 2
        around = pyramid.covering(layer, visible + QMarginsF(margin, margin, margin, margin))
        self.tiles.want([pyramid.top, *self.visible_tiles, *around])
        self.update()
        self.moved.emit()

    def _tile_arrived(self, key: TileKey) -> None:
        if key == self.pyramid.top or self.shows_damage():
            self.update()
        elif key in self.visible_tiles:
            # Painting the whole view for each would cost as much as reading them.
            self.update(self._on_screen(key))

    def _on_screen(self, key: TileKey) -> QRect:
        """With a pixel to spare for the rounding of its edges."""
        place = self.slide_to_screen.mapRect(self.pyramid.region_px(key))
        return place.toAlignedRect().adjusted(-1, -1, 1, 1)

    def _upright(self, region_px: QRectF) -> QRectF:
        """On the screen before it is turned. Neighbours round a shared edge alike: no seams."""
        x, y = self.centre_px.x(), self.centre_px.y()
        odd_x, odd_y = self.width() % 2 / 2, self.height() % 2 / 2
        left, right = (round((v - x) * self.zoom) for v in (region_px.left(), region_px.right()))
        top, bottom = (round((v - y) * self.zoom) for v in (region_px.top(), region_px.bottom()))
        return QRectF(left + odd_x, top + odd_y, right - left, bottom - top)

    def _stand_ins(self, key: TileKey) -> list[TileKey]:
        """The tile itself or, until it is read, the best tiles in memory, coarsest first."""
        cache, pyramid = self.tiles.cache, self.pyramid
        if key in cache:
            return [key]
        region = pyramid.region_px(key).adjusted(0.5, 0.5, -0.5, -0.5)
        found: list[TileKey] = []
        for layer in range(max(key.layer - 1, 0), len(pyramid.layers)):
            needed = pyramid.covering(layer, region)
            held = [each for each in needed if each in cache]
            found = held + found
            if held and held == needed:
                break
        return found

    def _draw_tile(self, painter: QPainter, key: TileKey) -> None:
        place_px = self.pyramid.region_px(key)
        for source in self._stand_ins(key):
            tile, whole_px = self.tiles.cache[source], self.pyramid.region_px(source)
            part_px = whole_px & place_px
            to_image = QTransform.fromScale(
                tile.image.width() / whole_px.width(), tile.image.height() / whole_px.height()
            )
            part = to_image.mapRect(part_px.translated(-whole_px.topLeft()))
            painter.drawImage(self._upright(part_px), tile.image, part)
            for region in tile.unreadable_px:
                painter.fillRect(self._upright(region & part_px), hatch(theme.DANGER))

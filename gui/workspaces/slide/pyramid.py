"""A slide as square tiles at every halving of scale, whichever levels its file has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from core.errors import UnreadableError
from core.images.slide import Slide
from core.progress import Progress
from gui import theme
from gui.pictures import rgb_image

TILE_PX = 512
SMALLEST_READ_PX = 128
"""A read that fails is split down to this, so that little more than the damage is lost."""
MOST_ENLARGEMENT = 1.15


class TileKey(NamedTuple):
    layer: int
    column: int
    row: int


@dataclass(frozen=True)
class Tile:
    image: QImage
    unreadable_px: tuple[QRectF, ...]
    """In level-0 pixels."""


@dataclass(frozen=True)
class Layer:
    level: int
    shrink: int
    """Pixels of the file's level to one pixel of a tile."""
    downsample: float


class Pyramid:
    def __init__(self, slide: Slide) -> None:
        self.slide = slide
        self.bounds_px = QRectF(0, 0, slide.levels[0].width_px, slide.levels[0].height_px)
        self.layers = list(self._layers())
        self.top = TileKey(len(self.layers) - 1, 0, 0)
        """The one tile that holds the whole slide."""

    def _layers(self) -> Iterator[Layer]:
        levels = self.slide.levels
        for index, level in enumerate(levels):
            coarser = levels[index + 1].downsample if index + 1 < len(levels) else math.inf
            shrink = 1
            while shrink == 1 or level.downsample * shrink * 1.4 < coarser:
                yield Layer(index, shrink, level.downsample * shrink)
                if max(level.width_px, level.height_px) <= TILE_PX * shrink:
                    return
                shrink *= 2

    def layer_for(self, downsample: float) -> int:
        """The coarsest layer that is sharp at so many level-0 pixels to a screen pixel."""
        limit = downsample * MOST_ENLARGEMENT
        return max(
            (i for i, layer in enumerate(self.layers) if layer.downsample <= limit), default=0
        )

    def covering(self, layer: int, region_px: QRectF) -> list[TileKey]:
        """The layer's tiles that touch a region, nearest its centre first."""
        region = region_px & self._extent_px(layer)
        if region.isEmpty():
            return []
        span = TILE_PX * self.layers[layer].downsample
        x, y = region_px.center().x() / span - 0.5, region_px.center().y() / span - 0.5
        keys = (
            TileKey(layer, column, row)
            for row in range(int(region.top() / span), math.ceil(region.bottom() / span))
            for column in range(int(region.left() / span), math.ceil(region.right() / span))
        )
        present = (key for key in keys if not self._source(key).isEmpty())
        return sorted(present, key=lambda key: math.hypot(key.column - x, key.row - y))

    def region_px(self, key: TileKey) -> QRectF:
        return self._to_level_0(key.layer, self._source(key))

    def blank(self, key: TileKey) -> Tile:
        """Stands for a tile of which nothing could be read."""
        image = QImage(1, 1, QImage.Format.Format_RGB32)
        image.fill(QColor(theme.RAISED))
        return Tile(image, (self.region_px(key),))

    def read(self, key: TileKey, progress: Progress) -> Tile:
        """For a worker thread. Memory stays bounded however much the tile covers."""
        layer, source = self.layers[key.layer], self._source(key)
        image = QImage(_shrunk(source, layer.shrink).size(), QImage.Format.Format_RGB32)
        image.fill(QColor(theme.RAISED))
        unreadable = []
        blocks = _split(source, TILE_PX)  # Larger ones hold the interpreter for too long.
        with QPainter(image) as painter:
            while blocks:
                progress.check()
                block = blocks.pop()
                place = self._to_level_0(key.layer, block)
                try:
                    pixels = self.slide.read(
                        layer.level,
                        round(place.x()),
                        round(place.y()),
                        block.width(),
                        block.height(),
                    )
                except UnreadableError:
                    if (side := max(block.width(), block.height())) > SMALLEST_READ_PX:
                        blocks += _split(block, 1 << (side - 1).bit_length() - 1)
                    else:
                        unreadable.append(place)
                    continue
                target = _shrunk(block.translated(-source.topLeft()), layer.shrink)
                smooth = Qt.TransformationMode.SmoothTransformation
                painter.drawImage(
                    target.topLeft(), rgb_image(pixels).scaled(target.size(), mode=smooth)
                )
        return Tile(image, tuple(unreadable))

    def _level_rect(self, layer: int) -> QRect:
        level = self.slide.levels[self.layers[layer].level]
        return QRect(0, 0, level.width_px, level.height_px)

    def _extent_px(self, layer: int) -> QRectF:
        return self._to_level_0(layer, self._level_rect(layer))

    def _source(self, key: TileKey) -> QRect:
        side = TILE_PX * self.layers[key.layer].shrink
        return QRect(key.column * side, key.row * side, side, side) & self._level_rect(key.layer)

    def _to_level_0(self, layer: int, rect: QRect) -> QRectF:
        scale = self.slide.levels[self.layers[layer].level].downsample
        return QRectF(
            rect.x() * scale, rect.y() * scale, rect.width() * scale, rect.height() * scale
        )


def _split(rect: QRect, side: int) -> list[QRect]:
    return [
        QRect(x, y, side, side) & rect
        for y in range(rect.top(), rect.bottom() + 1, side)
        for x in range(rect.left(), rect.right() + 1, side)
    ]


def _shrunk(rect: QRect, factor: int) -> QRect:
    width, height = math.ceil(rect.width() / factor), math.ceil(rect.height() / factor)
    return QRect(rect.x() // factor, rect.y() // factor, width, height)

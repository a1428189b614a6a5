"""A slide as square tiles at every halving of scale, whichever levels its file has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage

from core.errors import UnreadableError
from core.images.slide import Slide
from core.progress import Progress
from gui import theme

TILE_PX = 512
SMALLEST_READ_PX = 128
"""A read that fails is split down to this, so that little more than the damage is lost."""
MOST_ENLARGEMENT = 1.15

type Box = tuple[int, int, int, int]
"""Left, top, width and height in the pixels of one of the file's levels."""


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
        # Whole stored tiles, so that none is decoded twice.
        self.side_px = slide.tile_px * round(TILE_PX / slide.tile_px) or TILE_PX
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
                if max(level.width_px, level.height_px) <= self.side_px * shrink:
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
        scale = self.layers[layer]
        level, span = self.slide.levels[scale.level], self.side_px * scale.downsample
        left, top = region_px.x(), region_px.y()
        width, height = region_px.width(), region_px.height()
        columns, rows = (
            range(
                max(0, math.floor(start / span)),
                math.ceil(min((start + length) / span, whole / scale.shrink / self.side_px)),
            )
            for start, length, whole in (
                (left, width, level.width_px),
                (top, height, level.height_px),
            )
        )
        x, y = (left + width / 2) / span - 0.5, (top + height / 2) / span - 0.5
        keys = (TileKey(layer, column, row) for row, column in product(rows, columns))
        return sorted(keys, key=lambda key: math.hypot(key.column - x, key.row - y))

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
        columns, rows = (math.ceil(length / layer.shrink) for length in source[2:])
        image = QImage(columns, rows, QImage.Format.Format_RGB32)
        image.fill(QColor(theme.RAISED))
        # OpenCV lets the window run meanwhile, which Qt's own scaling does not.
        canvas = np.frombuffer(image.bits(), np.uint8).reshape(rows, columns, 4)
        unreadable, blocks = [], _split(source, self.side_px)
        while blocks:
            progress.check()
            x, y, width, height = block = blocks.pop()
            place = self._to_level_0(key.layer, block)
            try:
                pixels = self.slide.read_shrunk(
                    layer.level, round(place.x()), round(place.y()), width, height, layer.shrink
                )
            except UnreadableError:
                if (side := max(width, height)) > SMALLEST_READ_PX:
                    blocks += _split(block, math.ceil(side / 2))
                else:
                    unreadable.append(place)
                continue
            x, y = x - source[0], y - source[1]
            target = canvas[
                y // layer.shrink : math.ceil((y + height) / layer.shrink),
                x // layer.shrink : math.ceil((x + width) / layer.shrink),
            ]
            if pixels.shape[:2] != target.shape[:2]:  # The block starts within a shrunk pixel.
                pixels = cv2.resize(pixels, target.shape[1::-1], interpolation=cv2.INTER_AREA)
            target[:] = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA)
        return Tile(image, tuple(unreadable))

    def _source(self, key: TileKey) -> Box:
        layer = self.layers[key.layer]
        level, side = self.slide.levels[layer.level], self.side_px * layer.shrink
        x, y = key.column * side, key.row * side
        return x, y, min(side, level.width_px - x), min(side, level.height_px - y)

    def _to_level_0(self, layer: int, box: Box) -> QRectF:
        scale = self.slide.levels[self.layers[layer].level].downsample
        return QRectF(*(value * scale for value in box))


def _split(box: Box, side: int) -> list[Box]:
    left, top, width, height = box
    return [
        (left + x, top + y, min(side, width - x), min(side, height - y))
        for y in range(0, height, side)
        for x in range(0, width, side)
    ]

"""A slide or a photograph, read at a network's scale."""

import math
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from core.analyses.histology.stains import Stains, fit_stains
from core.analyses.histology.windows import Scale, resized
from core.errors import CapsightError, UnreadableError
from core.images.frames import FrameSequence
from core.images.slide import Level, Slide

LEVEL_TOLERANCE = 1.05
"""A level this much coarser than wanted will do: the next one has 4 or 16 times the pixels."""
LARGEST_READ_PX = 2048
SMALLEST_READ_PX = 128
STAIN_SPOTS = 12
"""Along each axis."""
STAIN_SPOT_PX = 64

type Polygon = Sequence[Sequence[float]]


class Photograph(Slide):
    microns_per_px = None

    def __init__(self, picture: np.ndarray) -> None:
        self._picture = picture
        self.levels = (Level(picture.shape[1], picture.shape[0], 1.0),)

    def read(self, level: int, x_px: int, y_px: int, width: int, height: int) -> np.ndarray:
        return self._picture[y_px : y_px + height, x_px : x_px + width]


def as_slide(image: object) -> Slide:
    if isinstance(image, Slide):
        return image
    if not isinstance(image, FrameSequence) or len(image) != 1:
        raise CapsightError("The image is neither a slide nor a single photograph.")
    if (frame := image.frame(0)) is None:
        raise CapsightError("The photograph could not be decoded.")
    return Photograph(frame)


class Section:
    """The box round a region of a slide. Its own pixels are the network's, from the box's corner.

    Names that end in `_px` are in the slide's level-0 pixels.
    """

    def __init__(
        self, slide: Slide, microns_per_px: float, scale: Scale, region_px: Polygon | None = None
    ) -> None:
        self._slide, self.microns_per_px = slide, microns_per_px
        width, height = slide.levels[0].width_px, slide.levels[0].height_px
        whole = (0, 0), (width, 0), (width, height), (0, height)
        self._region_px = np.array(region_px or whole, float)
        within = self._region_px.clip(0, (width, height))
        self._corner_px = np.floor(within.min(0))
        size_px = np.ceil(within.max(0)) - self._corner_px
        self.columns, self.rows = scale.size_px(size_px[0], size_px[1], microns_per_px)
        self._step_px = size_px / (self.columns, self.rows)
        self.outline_px = within if region_px else self._region_px
        wanted = self._step_px.min() * LEVEL_TOLERANCE
        fine = (index for index, level in enumerate(slide.levels) if level.downsample <= wanted)
        self._level = max(fine, default=0)

    def bounds_px(self, columns: int, rows: int) -> tuple[float, float, float, float]:
        """Left, top, width and height of the first so many columns and rows."""
        left, top = self._corner_px.tolist()
        width, height = (self._step_px * (columns, rows)).tolist()
        return left, top, width, height

    def from_slide(self, points_px: Polygon | np.ndarray) -> np.ndarray:
        return (np.asarray(points_px) - self._corner_px) / self._step_px

    def inside(self, rows: int, columns: int, spacing: float = 1.0) -> np.ndarray:
        """Which points of a grid, `spacing` pixels apart, lie in the region."""
        corners = ((self.from_slide(self._region_px) / spacing - 0.5) * 16).clip(-(2**30), 2**30)
        mask = np.zeros((rows, columns), np.uint8)
        return cv2.fillPoly(mask, [corners.round().astype(np.int32)], 1, shift=4) > 0

    def read(self, x: int, y: int, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The picture, cut off at the section's edge, and a mask of what was unreadable (white)."""
        columns, rows = min(columns, self.columns - x), min(rows, self.rows - y)
        picture = np.full((rows, columns, 3), 255, np.uint8)
        unreadable = np.zeros((rows, columns), bool)
        self._fill(picture, unreadable, x, y)
        return picture, unreadable

    def stains(self) -> Stains:
        """One fit for the whole section, from spots all over it."""
        xs, ys = (range(0, n, math.ceil(n / STAIN_SPOTS)) for n in (self.columns, self.rows))
        spots = (self.read(x, y, STAIN_SPOT_PX, STAIN_SPOT_PX)[0] for x, y in product(xs, ys))
        return fit_stains([np.concatenate([spot.reshape(-1, 3) for spot in spots])])[0]

    def _fill(self, picture: np.ndarray, unreadable: np.ndarray, x: int, y: int) -> None:
        """Halves the area until it is small enough to read, or to blame for the damage."""
        rows, columns = unreadable.shape
        downsample = self._slide.levels[self._level].downsample
        edges = np.array([[x, y], [x + columns, y + rows]]) * self._step_px + self._corner_px
        start = np.floor(edges[0] / downsample + 1e-6)
        width, height = np.maximum(1, (edges[1] / downsample).round() - start).astype(int).tolist()
        if max(width, height) <= LARGEST_READ_PX or unreadable.size == 1:
            x_px, y_px = (math.ceil(value * downsample) for value in start)
            try:
                source = self._slide.read(self._level, x_px, y_px, width, height)
                picture[:] = resized(source, (columns, rows))
                return
            except UnreadableError:
                if max(width, height) <= SMALLEST_READ_PX or unreadable.size == 1:
                    unreadable[:] = True
                    return
        if columns > rows:
            half = columns // 2
            self._fill(picture[:, :half], unreadable[:, :half], x, y)
            self._fill(picture[:, half:], unreadable[:, half:], x + half, y)
        else:
            half = rows // 2
            self._fill(picture[:half], unreadable[:half], x, y)
            self._fill(picture[half:], unreadable[half:], x, y + half)

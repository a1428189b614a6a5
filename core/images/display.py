"""From a section's values to screen pixels. Nothing here is ever measured."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from core.images.planes import Viewport
from core.images.sections import Section, for_opencv
from core.images.volume import Window

COLOUR_MAPS = {
    "Hot": cv2.COLORMAP_HOT,
    "Inferno": cv2.COLORMAP_INFERNO,
    "Rainbow": cv2.COLORMAP_TURBO,
    "Viridis": cv2.COLORMAP_VIRIDIS,
}
VALUE_COLOUR_MAPS = {
    "Viridis": cv2.COLORMAP_VIRIDIS,
    "Inferno": cv2.COLORMAP_INFERNO,
    "Plasma": cv2.COLORMAP_PLASMA,
    "Cividis": cv2.COLORMAP_CIVIDIS,
}
"""Perceptually uniform, for values that are read off by colour. The default is first."""
_EVERY_COLOUR_MAP = COLOUR_MAPS | VALUE_COLOUR_MAPS
_FADE_IN_LEVELS = 64
"""The lowest quarter of a fused window fades in, so background does not veil the anatomy."""
_SQUARE_ON_PX = 0.5


@dataclass(frozen=True, eq=False)
class ScreenValues:
    """A section's values at the pixels of the part of a viewport that it covers."""

    values: np.ndarray
    known: np.ndarray | None
    """uint8: 0 where `values` means nothing. `None` if all of it does."""
    left_px: int
    top_px: int


def to_screen(section: Section, viewport: Viewport) -> ScreenValues | None:
    """Values are interpolated before they are windowed, which keeps edges smooth when zoomed."""
    corners_px = viewport.to_screen(section.corners_mm)
    low = np.maximum(np.round(corners_px.min(axis=0)), 0)
    high = np.minimum(np.round(corners_px.max(axis=0)), (viewport.width_px, viewport.height_px))
    if np.any(high <= low):
        return None
    # Columns are the moves on screen from one column, and from one row, to the next.
    steps = (corners_px[1:3] - corners_px[0]).T / section.values.shape[1::-1]
    box_px = np.array([low, high, (low[0], high[1]), (high[0], low[1])]) - corners_px[0]
    values, start, shrink = _visible(section.values, box_px @ np.linalg.inv(steps).T, steps)
    # OpenCV counts from the centre of the first pixel, on both sides.
    first_px = corners_px[0] + steps @ (start + shrink / 2) - low - 0.5
    steps = steps * shrink
    matrix, size = np.column_stack([steps, first_px]), (high - low).astype(int).tolist()
    left_px, top_px = low.astype(int).tolist()
    known = np.isfinite(values if values.ndim == 2 else values[..., 0])
    whole = known.all()
    square_on = np.count_nonzero(np.abs(steps * values.shape[1::-1]) > _SQUARE_ON_PX) == 2
    if whole and square_on:
        shown = cv2.warpAffine(values, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return ScreenValues(shown, None, left_px, top_px)
    # Dividing by the share that is known keeps the unknown from darkening its neighbours.
    share = cv2.warpAffine(known.astype(np.float32), matrix, size)
    if not whole:
        values = cv2.copyTo(values, known.view(np.uint8))
    shown, visible = cv2.warpAffine(values, matrix, size), (share >= 0.49).view(np.uint8)
    with np.errstate(invalid="ignore"):
        np.divide(shown, share if values.ndim == 2 else share[..., None], out=shown)
    return ScreenValues(shown, visible, left_px, top_px)


def _visible(
    values: np.ndarray, box: np.ndarray, steps_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The float32 part about a box of x, y points, its first x, y, and how much it was shrunk.

    Where the screen has far fewer pixels they are averaged, as sampling alone would alias.
    """
    shape = np.array(values.shape[1::-1])
    shrink = np.clip(1 // np.linalg.norm(steps_px, axis=0), 1, shape).astype(int)
    blocks = shape // shrink
    first = np.clip(box.min(axis=0) // shrink - 1, 0, blocks - 1).astype(int)
    stop = np.clip(box.max(axis=0) // shrink + 2, first + 1, blocks).astype(int)
    (left, top), (right, bottom) = first * shrink, stop * shrink
    part = values[top:bottom, left:right]
    if shrink[0] == 1 < shrink[1]:  # Thin slices, on which OpenCV takes several times as long.
        runs = part.astype(np.float32, copy=False).reshape(-1, shrink[1], *part.shape[1:])
        part = np.einsum("rs...->r...", runs)
        part /= np.float32(shrink[1])
    elif shrink[0] > 1:
        size = (stop - first).tolist()
        part = cv2.resize(for_opencv(part), size, interpolation=cv2.INTER_AREA)
    return part.astype(np.float32, copy=False), first * shrink, shrink


def levels(
    screen: ScreenValues, window: Window, *, inverted: bool = False, curve: np.ndarray | None = None
) -> np.ndarray:
    """uint8 brightness, and 0 where unknown. `curve` is a uint8 table that spans the window."""
    top = 255 if curve is None else len(curve) - 1
    gain = top / window.width
    offset = (window.width / 2 - window.centre) * gain
    # Clamped first: a value far beyond the window would overflow OpenCV's rounding.
    values = np.clip(screen.values, window.centre - window.width, window.centre + window.width)
    depth = cv2.CV_8U if curve is None else cv2.CV_16U
    shown = cv2.addWeighted(values, gain, values, 0, offset, dtype=depth)
    if curve is not None:
        shown = curve.take(shown, mode="clip")
    if inverted:
        shown = ~shown
    return shown if screen.known is None else cv2.copyTo(shown, screen.known)


@cache
def _palette(colour_map: str, opacity: float, fades_in: bool) -> np.ndarray:
    ramp = np.arange(256, dtype=np.uint8)
    alpha = opacity * (np.minimum(ramp / _FADE_IN_LEVELS, 1) if fades_in else np.ones(256))
    blue_green_red = cv2.applyColorMap(ramp, _EVERY_COLOUR_MAP[colour_map]).reshape(256, 3)
    channels = np.column_stack([blue_green_red, np.full(256, 255)]) * alpha[:, None]
    return channels.round().astype(np.uint8).view(np.int32).ravel()


def opaque(brightness: np.ndarray) -> np.ndarray:
    """ARGB words for uint8 brightness, grey or RGB."""
    conversion = cv2.COLOR_GRAY2BGRA if brightness.ndim == 2 else cv2.COLOR_RGB2BGRA
    return cv2.cvtColor(brightness, conversion).view(np.int32)[..., 0]


def coloured(brightness: np.ndarray, colour_map: str, opacity: float) -> np.ndarray:
    """Premultiplied ARGB words for uint8 brightness, to lay over a grey image."""
    return cv2.LUT(brightness, _palette(colour_map, opacity, True))


def colour_coded(
    brightness: np.ndarray, known: np.ndarray | None, colour_map: str, opacity: float
) -> np.ndarray:
    """As `coloured`, but low values show as fully as high ones, and unknown ones not at all."""
    words = cv2.LUT(brightness, _palette(colour_map, opacity, False))
    return words if known is None else cv2.copyTo(words, known)


@cache
def legend(colour_map: str) -> list[tuple[int, int, int]]:
    """Evenly spaced RGB colours, from the bottom of the window to its top."""
    stops = cv2.applyColorMap(np.arange(0, 256, 17, dtype=np.uint8), _EVERY_COLOUR_MAP[colour_map])
    return [(int(red), int(green), int(blue)) for blue, green, red in stops.reshape(-1, 3)]

"""The closed set of things that an analysis can ask the window to draw."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from core.images.geometry import PointMm, StackGeometry
from core.images.volume import Volume


@dataclass(frozen=True)
class Marker:
    point_mm: PointMm
    radius_mm: float
    text: str
    series_key: str = ""
    """Set if it lies in another series than the result's first, in that series' coordinates."""


@dataclass(frozen=True, eq=False)
class Contour:
    polygon_px: np.ndarray
    """(corners, 2) as x, y in a slide's level-0 pixels."""
    holes_px: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class Mask:
    inside: np.ndarray
    """(slice, row, column) booleans on the grid of `geometry`."""
    geometry: StackGeometry
    name: str = ""
    """Tells it from the finding's other masks, as "Myocardium"."""
    phase: int | None = None
    """The only phase that it belongs to, if not to all."""
    editable: bool = False
    """The analysis takes a corrected one back, in an `Amendment`."""
    series_key: str = ""
    """As a `Marker`'s."""


@dataclass(frozen=True, eq=False)
class Curve:
    """Measured points and the line that was fitted to them."""

    caption: str
    x_label: str
    y_label: str
    points: np.ndarray
    """(points, 2) as x, y."""
    used: np.ndarray
    """Which of the points the fit took."""
    line: np.ndarray
    """(corners, 2) as x, y."""


@dataclass(frozen=True, eq=False)
class ValueMap:
    """A quantity worked out for every voxel of the series, which can be shown in its place."""

    name: str
    """Ends in its unit and names its file, as `t1_ms`."""
    label: str
    volume: Volume
    """One phase, with `units` and `window`; NaN where there is no value."""
    curve: Callable[[int, int, int], Curve | None] | None = None
    """What lies behind the value at a slice, row and column. Quick enough to follow the pointer."""


@dataclass(eq=False)
class Heatmap:
    """Maps of 0 to 255, one a frame (a slide has frame 0), which may still be filling."""

    legend: str
    """What the colours measure, from none to full."""
    bounds_px: tuple[float, float, float, float]
    """Left, top, width and height of the part of the image that a map covers."""
    shape: tuple[int, int]
    threshold: float | None = None
    """The level, 0 to 1, at which the findings are outlined, if a request can change it."""
    _packed: dict[int, bytes] = field(default_factory=dict, repr=False)

    def put(self, frame: int, heat: np.ndarray) -> None:
        # Most frames are blank and the rest compress well, so a long study stays small.
        if heat.any():
            self._packed[frame] = zlib.compress(heat.tobytes(), 1)
        else:
            self._packed.pop(frame, None)

    def at(self, frame: int) -> np.ndarray | None:
        """The uint8 map, or `None` where there is nothing to draw."""
        packed = self._packed.get(frame)
        if packed is None:
            return None
        return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Looks:
    """How each frame of a `ScoreTrack` looks. Black and false for one without a score."""

    colours: np.ndarray
    """(frames, 3) uint8: the mean RGB of the field of view."""
    dark: np.ndarray
    obscured: np.ndarray
    """Mostly hidden by debris or glare."""
    repeats: np.ndarray
    """Nearly identical to the last frame before it that is not itself a repeat."""


@dataclass(frozen=True, eq=False)
class ScoreTrack:
    label: str
    scores: np.ndarray
    """A probability for each frame; NaN where it is not analysed, or not yet."""
    threshold: float
    unreadable: np.ndarray
    """True for each frame that could not be read."""
    looks: Looks | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    caption: str
    pixels: np.ndarray
    """(rows, columns, 3) uint8 RGB."""


@dataclass(frozen=True)
class PicturePanel:
    pictures: tuple[Picture, ...]


@dataclass(frozen=True)
class LatentSliders:
    """Sliders that redraw the `PicturePanel` of the same finding."""

    label: str
    values: tuple[float, ...]
    reach: float
    """How far a slider moves to either side of its value."""
    render: Callable[[tuple[float, ...]], PicturePanel]
    """Runs a network: call it from a worker thread."""


type Overlay = (
    Marker | Contour | Mask | ValueMap | Heatmap | ScoreTrack | PicturePanel | LatentSliders
)

"""Planes through the patient, and how one is laid on a screen."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from core.images.geometry import PointMm, StackGeometry
from core.images.volume import Volume

PARALLEL_TOLERANCE = 1e-4
"""The sine of the largest angle between directions that count as the same."""
_OPPOSITES = str.maketrans("RLAPFH", "LRPAHF")
_LETTER_THRESHOLD = 0.25
"""A direction earns a further letter once it leans about 15° that way."""


class Plane(Enum):
    """The directions to the right and down the screen, as radiologists hang each plane."""

    AXIAL = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
    CORONAL = (1.0, 0.0, 0.0), (0.0, 0.0, -1.0)
    SAGITTAL = (0.0, 1.0, 0.0), (0.0, 0.0, -1.0)

    @cached_property
    def normal(self) -> np.ndarray:
        return np.cross(*self.value)

    @classmethod
    def nearest(cls, normal: ArrayLike) -> "Plane":
        return max(cls, key=lambda plane: abs(np.dot(plane.normal, normal)))


def as_point(vector: ArrayLike) -> PointMm:
    x, y, z = np.asarray(vector, float).tolist()
    return x, y, z


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _cross(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Of two vectors, in a tenth of NumPy's time: every pane needs several for each frame."""
    (a, b, c), (x, y, z) = as_point(first), as_point(second)
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def parallel(first: ArrayLike, second: ArrayLike) -> bool:
    """Whether two unit vectors point the same way or exactly apart."""
    return bool(1 - np.dot(first, second) ** 2 < PARALLEL_TOLERANCE**2)


def letters(direction: ArrayLike) -> str:
    """Where a unit vector points in the patient, strongest first: "L", or "AH" if oblique."""
    direction = np.asarray(direction)
    return "".join(
        ("RL", "AP", "FH")[axis][int(direction[axis] > 0)]
        for axis in np.argsort(-np.abs(direction))
        if abs(direction[axis]) > _LETTER_THRESHOLD
    )


def edge_letters(volume: Volume, direction: np.ndarray) -> str:
    """As `letters`, but also for a radiograph, and empty where the file does not say."""
    if volume.oriented:
        return letters(direction)
    if volume.row_and_column_letters is None:
        return ""
    steps = volume.geometry.column_step_mm, volume.geometry.row_step_mm
    along = np.array([unit(step) @ direction for step in steps])
    axis = int(np.abs(along).argmax())
    stated = volume.row_and_column_letters[axis]
    return stated if along[axis] > 0 else stated.translate(_OPPOSITES)


def screen_axes(geometry: StackGeometry, plane: Plane) -> tuple[np.ndarray, np.ndarray]:
    """Right and down for `plane`; the acquired plane keeps its tilt, and turns only by 90°."""
    right, down = map(np.array, plane.value)
    if plane is not Plane.nearest(geometry.normal):
        return right, down
    across = unit(geometry.column_step_mm)
    along = np.cross(geometry.normal, across)
    if abs(along @ right) + abs(across @ down) > abs(across @ right) + abs(along @ down):
        across, along = along, across
    return across * np.copysign(1, across @ right), along * np.copysign(1, along @ down)


def corners_mm(geometry: StackGeometry, slices: slice = slice(None)) -> np.ndarray:
    """(slices × 4, 3): the outer corners of every slice."""
    indices = np.array([(r, c) for r in (0, geometry.rows) for c in (0, geometry.columns)]) - 0.5
    offsets = indices @ np.stack([geometry.row_step_mm, geometry.column_step_mm])
    return (geometry.origins_mm[slices, None] + offsets).reshape(-1, 3)


@dataclass(frozen=True)
class Viewport:
    """A rectangle of screen on a plane. (0, 0) is the top left corner of its first pixel."""

    centre_mm: PointMm
    right: PointMm
    down: PointMm
    mm_per_px: float
    width_px: int
    height_px: int

    @cached_property
    def normal(self) -> np.ndarray:
        """Away from the viewer."""
        return _cross(self.right, self.down)

    def to_patient(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) x, y as (..., 3) LPS millimetres."""
        offsets = (np.asarray(points_px, float) - self._middle_px) * self.mm_per_px
        return offsets @ np.array([self.right, self.down]) + self.centre_mm

    def to_screen(self, points_mm: ArrayLike) -> np.ndarray:
        """(..., 3) LPS millimetres, projected on the plane, as (..., 2) x, y."""
        offsets = np.asarray(points_mm, float) - self.centre_mm
        return offsets @ np.array([self.right, self.down]).T / self.mm_per_px + self._middle_px

    def distance_mm(self, points_mm: ArrayLike) -> np.ndarray:
        """How far points lie off the plane, on either side."""
        return np.abs((np.asarray(points_mm, float) - self.centre_mm) @ self.normal)

    def crossing_px(self, normal: ArrayLike) -> np.ndarray | None:
        """The unit x, y direction of the line where another plane meets this one."""
        if parallel(self.normal, normal):
            return None
        along = _cross(self.normal, normal)
        return unit(np.array([self.right, self.down]) @ along)

    def denser(self, ratio: float) -> Self:
        """The same rectangle with `ratio` times the pixels along each side."""
        return replace(
            self,
            mm_per_px=self.mm_per_px / ratio,
            width_px=round(self.width_px * ratio),
            height_px=round(self.height_px * ratio),
        )

    def scale_bar_mm(self, longest_px: float) -> float:
        """The longest of 1, 2, 5, 10, 20... that fits."""
        longest_mm = longest_px * self.mm_per_px
        decade = 10.0 ** np.floor(np.log10(longest_mm))
        return float(max((n * decade for n in (2, 5) if n * decade <= longest_mm), default=decade))

    @property
    def _middle_px(self) -> np.ndarray:
        return np.array([self.width_px, self.height_px]) / 2


def fitted(
    points_mm: np.ndarray, right: np.ndarray, down: np.ndarray, width_px: int, height_px: int
) -> Viewport:
    """The closest view that holds all the points."""
    extent_mm = np.ptp(points_mm @ np.stack([right, down], axis=1), axis=0)
    mm_per_px = float(np.max(extent_mm / (max(width_px, 1), max(height_px, 1))))
    centre_mm = as_point(points_mm.mean(axis=0))
    return Viewport(centre_mm, as_point(right), as_point(down), mm_per_px, width_px, height_px)

"""Where a stack's voxels lie in the patient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

PointMm = tuple[float, float, float]
"""LPS millimetres: x towards the patient's left, y posterior, z towards the head."""

GAP_RATIO = 1.75
"""A step this many times the usual one has room for a missing slice."""


@dataclass(frozen=True)
class Gap:
    """A stretch between two neighbouring slices where at least one more would be expected."""

    after_slice: int
    width_mm: float


@dataclass(frozen=True, eq=False)
class StackGeometry:
    """Parallel slices, each at its own position, so tilt and uneven gaps stay true.

    Indices are (slice, row, column), and whole numbers are voxel centres.
    """

    origins_mm: np.ndarray
    """(slices, 3): the centre of each slice's first pixel, ascending along `normal`."""
    row_step_mm: np.ndarray
    """The move from one row to the next."""
    column_step_mm: np.ndarray
    """The move from one column to the next."""
    rows: int
    columns: int
    thickness_mm: float

    @classmethod
    def axial(
        cls,
        shape: tuple[int, int, int],
        spacing_mm: tuple[float, float, float],
        origin_mm: PointMm = (0.0, 0.0, 0.0),
    ) -> Self:
        """A regular axial grid; `shape` and `spacing_mm` are in (slice, row, column) order."""
        heights = np.arange(shape[0])[:, None] * np.array([0.0, 0.0, spacing_mm[0]])
        return cls(
            heights + origin_mm,
            np.array([0.0, spacing_mm[1], 0.0]),
            np.array([spacing_mm[2], 0.0, 0.0]),
            shape[1],
            shape[2],
            spacing_mm[0],
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.origins_mm), self.rows, self.columns

    @cached_property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.column_step_mm, self.row_step_mm)
        return normal / np.linalg.norm(normal)

    @cached_property
    def depths_mm(self) -> np.ndarray:
        """Each slice's position along `normal`."""
        return self.origins_mm @ self.normal

    @cached_property
    def pixel_spacing_mm(self) -> tuple[float, float]:
        """Between rows, then between columns."""
        return float(np.linalg.norm(self.row_step_mm)), float(np.linalg.norm(self.column_step_mm))

    @cached_property
    def slice_spacing_mm(self) -> float:
        """The usual distance between slices, or the thickness of a lone one."""
        gaps = np.diff(self.depths_mm)
        return float(np.median(gaps)) if len(gaps) else self.thickness_mm

    @cached_property
    def gaps(self) -> tuple[Gap, ...]:
        """Where slices are missing. Three equal steps in a row are a new spacing, not gaps."""
        steps = np.diff(self.depths_mm)
        if len(steps) < 2:
            return ()
        wide = steps > GAP_RATIO * np.quantile(steps, 0.5, method="lower")
        equal = np.isclose(steps[1:], steps[:-1], rtol=0.05)
        for first in np.flatnonzero(equal[1:] & equal[:-1]):
            wide[first : first + 3] = False
        return tuple(Gap(int(index), float(steps[index])) for index in np.flatnonzero(wide))

    @cached_property
    def to_plane(self) -> np.ndarray:
        """(3, 2): from a move in LPS millimetres to one in rows and columns."""
        return np.linalg.pinv(np.stack([self.row_step_mm, self.column_step_mm]))

    @property
    def centre_mm(self) -> np.ndarray:
        return self.index_to_patient((np.array(self.shape) - 1) / 2)

    def index_to_patient(self, indices: ArrayLike) -> np.ndarray:
        """(..., 3) fractional indices as (..., 3) LPS millimetres."""
        indices = np.asarray(indices, float)
        return (
            self._origin_at(indices[..., 0])
            + indices[..., 1:2] * self.row_step_mm
            + indices[..., 2:3] * self.column_step_mm
        )

    def patient_to_index(self, points_mm: ArrayLike) -> np.ndarray:
        """(..., 3) LPS millimetres as (..., 3) fractional indices, which may lie outside."""
        points_mm = np.asarray(points_mm, float)
        depths, knots = points_mm @ self.normal, self._knots_mm @ self.normal
        below = np.clip(np.searchsorted(knots, depths) - 1, 0, len(knots) - 2)
        slices = below + (depths - knots[below]) / (knots[below + 1] - knots[below])
        in_plane = (points_mm - self._origin_at(slices)) @ self.to_plane
        return np.concatenate([slices[..., None], in_plane], axis=-1)

    def contains(self, point_mm: ArrayLike) -> bool:
        index = self.patient_to_index(point_mm)
        return bool(np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5)))

    @cached_property
    def _knots_mm(self) -> np.ndarray:
        """The origins, with a second one made up for a lone slice so that depth has a scale."""
        if len(self.origins_mm) > 1:
            return self.origins_mm
        return np.stack([self.origins_mm[0], self.origins_mm[0] + self.normal * self.thickness_mm])

    def _origin_at(self, slices: np.ndarray) -> np.ndarray:
        knots = self._knots_mm
        below = np.clip(np.floor(slices).astype(int), 0, len(knots) - 2)
        return knots[below] + (slices - below)[..., None] * (knots[below + 1] - knots[below])

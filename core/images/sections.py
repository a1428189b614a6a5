"""A flat cut through a volume, and which slices supply each of its rows."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from core.images.geometry import StackGeometry

_ON_SLICE = 0.02
"""A row this share of the spacing from a slice shows that slice alone."""
_MOST_ROWS = 4096


def for_opencv(values: np.ndarray) -> np.ndarray:
    """The same array if OpenCV can interpolate its type, else a float32 copy."""
    usable = values.dtype in (np.uint8, np.uint16, np.int16, np.float32, np.float64)
    return values if usable else values.astype(np.float32)


class Projection(StrEnum):
    MAXIMUM = "MIP"
    MINIMUM = "MinIP"
    MEAN = "Mean"


@dataclass(frozen=True)
class Slab:
    projection: Projection
    thickness_mm: float


@dataclass(frozen=True, eq=False)
class Section:
    values: np.ndarray
    """(rows, columns), with an RGB axis for colour; NaN where nothing is known."""
    origin_mm: np.ndarray
    """The centre of the first pixel."""
    row_step_mm: np.ndarray
    column_step_mm: np.ndarray
    missing: np.ndarray
    """For each row: it lies in a gap, or in a frame that is unreadable or still loading."""
    incomplete: bool = False
    """It is a slab that lacks some of its slices."""

    def to_patient(self, indices: np.ndarray) -> np.ndarray:
        """(..., 2) fractional row, column as (..., 3) LPS millimetres."""
        return indices @ np.stack([self.row_step_mm, self.column_step_mm]) + self.origin_mm

    @property
    def corners_mm(self) -> np.ndarray:
        """The outer corners: those of the first row, then those of the last."""
        rows, columns = self.values.shape[:2]
        return self.to_patient(np.array([(0, 0), (0, columns), (rows, 0), (rows, columns)]) - 0.5)

    def value_at(self, point_mm: np.ndarray) -> np.ndarray | None:
        """The pixel in front of or behind a point."""
        to_plane = np.linalg.pinv(np.stack([self.row_step_mm, self.column_step_mm]))
        row, column = ((point_mm - self.origin_mm) @ to_plane).round().astype(int)
        rows, columns = self.values.shape[:2]
        return self.values[row, column] if 0 <= row < rows and 0 <= column < columns else None

    def missing_bands_mm(self) -> np.ndarray:
        """(bands, 4, 3): the corners of each run of missing rows."""
        if not self.missing.any():
            return np.empty((0, 4, 3))
        edges = np.flatnonzero(np.diff(self.missing, prepend=False, append=False)).reshape(-1, 2)
        columns = np.array([0, 1, 1, 0]) * self.values.shape[1]
        indices = np.stack(np.broadcast_arrays(edges[:, [0, 0, 1, 1]], columns), axis=-1)
        return self.to_patient(indices - 0.5)


@dataclass(frozen=True, eq=False)
class RowSources:
    """For each row of a section, the two slices that it is mixed from."""

    lower: np.ndarray
    upper: np.ndarray
    weight: np.ndarray
    """The share of `upper`."""
    missing: np.ndarray
    outside: np.ndarray
    """Beyond the ends of the stack."""

    def mix(self, lower: np.ndarray, upper: np.ndarray | None) -> np.ndarray:
        """float32 rows from those taken at `lower` and, if any weight calls for it, `upper`.

        `lower` may be overwritten.
        """
        mixed = lower.astype(np.float32, copy=False)
        if upper is not None:
            step = np.subtract(upper, mixed, dtype=np.float32)
            step *= self.weight.reshape(-1, *[1] * (mixed.ndim - 1))
            mixed += step
        mixed[self.missing | self.outside] = np.nan
        return mixed

    def unmixed(self) -> Self:
        """Each row from the nearer of its slices alone."""
        nearest = np.where(self.weight < 0.5, self.lower, self.upper)
        return replace(self, lower=nearest, upper=nearest, weight=np.zeros_like(self.weight))

    def regrid(self, lines: np.ndarray) -> np.ndarray:
        """Evenly spaced rows from one line for each slice."""
        return self.mix(lines[self.lower], lines[self.upper] if self.weight.any() else None)


def row_sources(geometry: StackGeometry, readable: np.ndarray, depths_mm: np.ndarray) -> RowSources:
    """Neighbouring slices are mixed, but never across a gap or with a frame that is not there."""
    knots, reach_mm = geometry.depths_mm, geometry.slice_spacing_mm / 2
    upper = np.minimum(np.searchsorted(knots, depths_mm), len(knots) - 1)
    lower = np.maximum(upper - 1, 0)
    interval_mm = np.maximum(knots[upper] - knots[lower], 1e-9)
    weight = np.clip((depths_mm - knots[lower]) / interval_mm, 0, 1)
    nearest = np.where(weight < 0.5, lower, upper)
    far = np.abs(depths_mm - knots[nearest]) > reach_mm
    outside = far & ((depths_mm < knots[0]) | (depths_mm > knots[-1]))
    gap_follows = np.zeros(len(knots), bool)
    gap_follows[[gap.after_slice for gap in geometry.gaps]] = True
    in_gap = gap_follows[lower]
    mixed = ~in_gap & readable[lower] & readable[upper] & (np.abs(weight - 0.5) < 0.5 - _ON_SLICE)
    return RowSources(
        np.where(mixed, lower, nearest),
        np.where(mixed, upper, nearest),
        np.where(mixed, weight, 0).astype(np.float32),
        ~outside & (~readable[nearest] | (in_gap & far)),
        outside,
    )


def even_depths_mm(geometry: StackGeometry) -> np.ndarray:
    """Evenly spaced depths from the first slice to the last: the slices' own, where they are."""
    depths = geometry.depths_mm
    span_mm = depths[-1] - depths[0]
    intervals = max(round(span_mm / geometry.slice_spacing_mm), 1)
    positions = (depths - depths[0]) / span_mm * intervals
    if np.abs(positions - positions.round()).max() > _ON_SLICE:
        intervals = round(span_mm / max(np.diff(depths).min() / 2, span_mm / _MOST_ROWS * 2))
    return np.linspace(depths[0], depths[-1], min(intervals + 1, _MOST_ROWS))

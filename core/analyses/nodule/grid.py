"""A CT on cubic voxels, as bytes: quick to make, and the same whatever the scanner's spacing."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.volume import Volume

LOWEST_HU, LEVEL_HU = -1050, 6
MAX_VOXELS = 1_000_000_000
"""At 1 mm, a whole body in a field of 70 cm."""


def to_level(hu: float) -> float:
    return (hu - LOWEST_HU) / LEVEL_HU


@dataclass(frozen=True, eq=False)
class CubicScan:
    levels: np.ndarray
    """uint8 (plane, row, column), in steps of `LEVEL_HU` from `LOWEST_HU`."""
    voxel_mm: float
    stack: StackGeometry
    """Of the scan that it was made from."""

    @classmethod
    def of(cls, volume: Volume, voxel_mm: float) -> Self:
        """Slices that are missing or unreadable are bridged by their neighbours."""
        stack, readable = volume.geometry, np.flatnonzero(volume.readable[0])
        sides_mm = np.multiply(stack.shape[1:], stack.pixel_spacing_mm)
        if sides_mm.prod() * np.ptp(stack.depths_mm) / voxel_mm**3 > MAX_VOXELS:
            raise CapsightError("By its voxel size, this scan is far larger than a body.")
        if not len(readable):
            raise CapsightError("No slice of this scan could be read.")
        rows, columns = (max(1, round(side / voxel_mm)) for side in sides_mm)
        shrunk = np.empty((len(readable), rows, columns), np.uint8)
        for plane, index in zip(shrunk, readable, strict=True):
            plane[:] = _shrunk(volume.voxels[0, index], rows, columns)
        depths_mm = np.arange(stack.depths_mm[0], stack.depths_mm[-1] + voxel_mm / 2, voxel_mm)
        places = np.interp(depths_mm, stack.depths_mm[readable], np.arange(len(readable)))
        reach = max(1.0, voxel_mm / stack.slice_spacing_mm)
        levels = np.empty((len(places), rows, columns), np.uint8)
        for plane, place in zip(levels, places, strict=True):
            weights = (reach - abs(np.arange(len(readable)) - place)).clip(0).astype(np.float32)
            near = np.flatnonzero(weights)
            plane[:] = np.tensordot(weights[near] / weights.sum(), shrunk[near], 1) + 0.5
        return cls(levels, voxel_mm, stack)

    def points_mm(self, indices: ArrayLike) -> np.ndarray:
        """(..., 3) indices as LPS millimetres."""
        indices, depths_mm = np.asarray(indices, float), self.stack.depths_mm
        wanted_mm = depths_mm[0] + indices[..., :1] * self.voxel_mm
        slices = np.interp(wanted_mm, depths_mm, np.arange(len(depths_mm)))
        pixels = (indices[..., 1:] + 0.5) * self._pixels_per_voxel - 0.5
        return self.stack.index_to_patient(np.concatenate([slices, pixels], -1))

    def indices(self, points_mm: ArrayLike) -> np.ndarray:
        """The inverse of `points_mm`."""
        depths_mm = np.asarray(points_mm) @ self.stack.normal - self.stack.depths_mm[0]
        pixels = self.stack.patient_to_index(points_mm)[..., 1:]
        in_plane = (pixels + 0.5) / self._pixels_per_voxel - 0.5
        return np.concatenate([depths_mm[..., None] / self.voxel_mm, in_plane], -1)

    @property
    def geometry(self) -> StackGeometry:
        planes, rows, columns = self.levels.shape
        origins_mm = self.points_mm(np.outer(range(planes), (1, 0, 0)))
        down, across = self._pixels_per_voxel
        steps_mm = self.stack.row_step_mm * down, self.stack.column_step_mm * across
        return StackGeometry(origins_mm, *steps_mm, rows, columns, self.voxel_mm)

    @property
    def _pixels_per_voxel(self) -> np.ndarray:
        return np.divide(self.stack.shape[1:], self.levels.shape[1:])


def halved(levels: np.ndarray) -> np.ndarray:
    """The mean of each 2×2×2 cell. An odd side's last voxel repeats."""
    even = np.pad(levels, [(0, side % 2) for side in levels.shape], "edge")
    size = even.shape[2] // 2, even.shape[1] // 2
    pairs = (cv2.addWeighted(a, 0.5, b, 0.5, 0) for a, b in zip(even[::2], even[1::2], strict=True))
    return np.stack([cv2.resize(pair, size, interpolation=cv2.INTER_AREA) for pair in pairs])


def _shrunk(hu: np.ndarray, rows: int, columns: int) -> np.ndarray:
    above = np.fmax(hu.astype(np.float32), LOWEST_HU)
    small = cv2.resize(above, (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(small, alpha=1 / LEVEL_HU, beta=to_level(0))

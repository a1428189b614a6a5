"""Where a mask's surface meets a plane, and the edge of its shadow."""

from functools import cached_property

import cv2
import numpy as np
from cachetools import LRUCache

from core.images.geometry import PointMm, StackGeometry
from core.images.planes import Viewport, as_point, parallel
from core.images.reslicing import Reslicer
from core.images.sections import Projection, Slab
from core.images.volume import Volume

_FINE_PX = 600
"""About how wide a cut is enlarged, to trace it between its pixels."""
_MOST_CUTS = 8
_MOST_SHADOWS = 72
_CELLS_PER_VOXEL = 7
"""Odd, so that a voxel's shadow lies evenly about its centre."""
_STAIR = 0.75
"""In fine pixels: a staircase this shallow is a straight line."""


class MaskCutter:
    """Remembers its last cuts, so that panning and zooming make none."""

    def __init__(self, inside: np.ndarray, geometry: StackGeometry) -> None:
        self._inside, self._geometry = inside, geometry
        self._reslicer = Reslicer(Volume(inside[None].view(np.uint8), geometry))
        self._cuts: LRUCache[tuple[float, ...], list[np.ndarray]] = LRUCache(_MOST_CUTS)
        self._shadows: LRUCache[PointMm, list[np.ndarray]] = LRUCache(_MOST_SHADOWS)

    def borders_mm(self, view: Viewport, slab_mm: float = 0) -> list[np.ndarray]:
        """Closed (corners, 3) lines; in a slab, round the mask's shadow."""
        depth_mm = round(float(view.normal @ view.centre_mm), 3)
        key = *view.normal.tolist(), depth_mm, slab_mm
        if key not in self._cuts:
            self._cuts[key] = self._cut(view, slab_mm)
        return self._cuts[key]

    def shadow_mm(self, view: Viewport) -> list[np.ndarray]:
        """Closed (corners, 3) lines round the whole mask as seen along the view's normal."""
        key = as_point(view.normal)
        if key not in self._shadows:
            self._shadows[key] = self._shadow(np.array([view.right, view.down]))
        return self._shadows[key]

    @cached_property
    def _rims_mm(self) -> np.ndarray:
        """The voxels of its surface, which cast the whole shadow."""
        padded = np.pad(self._inside, 1)
        walled = np.logical_and.reduce(
            [np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1)]
        )
        return self._geometry.index_to_patient(np.argwhere(padded & ~walled) - 1)

    def _shadow(self, axes: np.ndarray) -> list[np.ndarray]:
        grid = self._geometry
        if not self._inside.any():
            return []
        edges_mm = [grid.row_step_mm, grid.column_step_mm, grid.normal * grid.slice_spacing_mm]
        voxel_mm, centres_mm = np.abs(edges_mm @ axes.T).sum(axis=0), self._rims_mm @ axes.T
        cell_mm, first_mm = voxel_mm / _CELLS_PER_VOXEL, centres_mm.min(axis=0) - voxel_mm
        cells = np.rint((centres_mm - first_mm) / cell_mm).astype(int)
        shadow = np.zeros((cells.max(axis=0) + _CELLS_PER_VOXEL)[::-1], np.uint8)
        shadow[cells[:, 1], cells[:, 0]] = 255
        voxel = _CELLS_PER_VOXEL, _CELLS_PER_VOXEL
        rounded = cv2.blur(cv2.dilate(shadow, np.ones(voxel, np.uint8)), voxel)
        borders, _ = cv2.findContours(
            (rounded > 100).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return [(line * cell_mm + first_mm) @ axes for line in map(_closed_line, borders)]

    def _cut(self, view: Viewport, slab_mm: float) -> list[np.ndarray]:
        grid = self._geometry
        if not slab_mm and parallel(view.normal, grid.normal):
            # The nearest slice alone, which is the one that a brush paints.
            away_mm = np.abs(grid.depths_mm - grid.normal @ view.centre_mm)
            index = int(away_mm.argmin())
            if away_mm[index] > 0.01 and self._reslicer.along(grid.normal).overshoot_mm(
                view.centre_mm
            ):
                return []
            steps_mm = grid.row_step_mm, grid.column_step_mm
            return _borders_mm(self._inside[index], grid.origins_mm[index], *steps_mm)
        slab = Slab(Projection.MAXIMUM, slab_mm) if slab_mm else None
        cut = self._reslicer.along(view.normal).section_through(0, view.centre_mm, slab)
        if cut is None:
            return []
        return _borders_mm(
            np.fmax(cut.values, 0), cut.origin_mm, cut.row_step_mm, cut.column_step_mm
        )


def inner_point_mm(inside: np.ndarray, geometry: StackGeometry) -> PointMm | None:
    """The deepest voxel of its largest slice; `None` if it is empty."""
    areas = np.count_nonzero(inside, axis=(1, 2))
    if not areas.any():
        return None
    largest = np.flatnonzero(areas == areas.max())
    index = largest[len(largest) // 2]
    depths = cv2.distanceTransform(np.pad(inside[index], 1).view(np.uint8), cv2.DIST_L2, 3)
    row, column = np.unravel_index(depths.argmax(), depths.shape)
    return as_point(geometry.index_to_patient((index, row - 1, column - 1)))


def _borders_mm(
    shares: np.ndarray, origin_mm: np.ndarray, row_step_mm: np.ndarray, column_step_mm: np.ndarray
) -> list[np.ndarray]:
    """Half way between the pixels that are set and those that are not."""
    left, top, width, height = cv2.boundingRect((shares > 0).view(np.uint8))
    if not width:
        return []
    padded = np.zeros((height + 2, width + 2), np.uint8)
    padded[1:-1, 1:-1] = shares[top : top + height, left : left + width] * np.uint8(255)
    fineness = min(max(_FINE_PX // max(width, height), 2), 6)
    fine = cv2.resize(padded, None, fx=fineness, fy=fineness)
    # A traced line runs just within the fine pixels, which a lower level makes up for.
    borders, _ = cv2.findContours(
        (fine > 127 - 64 // fineness).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    steps_mm = np.array([column_step_mm, row_step_mm])
    first_mm = origin_mm + (np.array([left, top]) + 0.5 / fineness - 1.5) @ steps_mm
    return [line @ (steps_mm / fineness) + first_mm for line in map(_closed_line, borders)]


def _closed_line(border: np.ndarray) -> np.ndarray:
    line = cv2.approxPolyDP(border, _STAIR, True)[:, 0]
    return np.concatenate([line, line[:1]])

"""Correcting a mask by hand. A voxel is painted if its centre is under the brush."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from core.analyses.overlays import Mask
from core.images.geometry import StackGeometry
from core.images.planes import Viewport, corners_mm, parallel
from core.images.regrid import crop

_ON_LATTICE = 0.01
"""Of a voxel."""

type Region = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Which places it holds, by their millimetres right, down and deep from a viewport's centre."""


class Canvas:
    """A mask that can grow, on its own lattice, as far as the scan reaches."""

    def __init__(self, mask: Mask, scans: Sequence[StackGeometry]) -> None:
        """`scans` are those that it may have been cut from, the one on screen first."""
        self.mask = mask
        """The same object until a voxel changes. Its array is never written to."""
        self._grid = next((scan for scan in scans if _is_cut_from(mask.geometry, scan)), None) or (
            _extended(mask.geometry, scans[0])
        )
        self._low = self._grid.patient_to_index(mask.geometry.origins_mm[0]).round().astype(int)

    def sweep(
        self,
        view: Viewport,
        start_mm: ArrayLike,
        end_mm: ArrayLike,
        diameter_mm: float,
        *,
        ball: bool,
        value: bool,
    ) -> None:
        """Drag a disc, or a ball, between two points of the plane that `view` shows."""
        ends_mm = np.array([start_mm, end_mm], float)
        (x0, y0), (x1, y1) = ends = _flat(view, ends_mm)
        across, down, radius_mm = x1 - x0, y1 - y0, diameter_mm / 2
        squared_length = max(across**2 + down**2, 1e-12)

        def region(x: np.ndarray, y: np.ndarray, depth: np.ndarray) -> np.ndarray:
            along = (((x - x0) * across + (y - y0) * down) / squared_length).clip(0, 1)
            squared = (x - x0 - along * across) ** 2 + (y - y0 - along * down) ** 2
            return squared + ball * depth**2 <= radius_mm**2

        # However fine the brush or thick the slices, the voxels under its middle are painted.
        count = int(2 * squared_length**0.5 / min(self._grid.pixel_spacing_mm)) + 2
        path = (
            self._grid.patient_to_index(np.linspace(ends_mm[0], ends_mm[1], count))
            .round()
            .astype(int)
        )
        path = path[((path >= 0) & (path < self._grid.shape)).all(axis=1)]
        bounds = ends.min(axis=0) - radius_mm, ends.max(axis=0) + radius_mm
        covered = self._covered(view, *bounds, radius_mm * ball, region)
        self._set(np.vstack([covered, path]), value)

    def enclose(self, view: Viewport, corners_mm: ArrayLike, *, value: bool) -> None:
        """Fill a polygon in the plane that `view` shows. It may cross itself."""
        import shapely

        corners = _flat(view, np.asarray(corners_mm, float))
        if len(corners) < 3:
            return
        area = shapely.make_valid(shapely.Polygon(corners), method="structure")
        shapely.prepare(area)

        def region(x: np.ndarray, y: np.ndarray, depth: np.ndarray) -> np.ndarray:
            return shapely.contains_xy(area, x, y)

        self._set(self._covered(view, corners.min(axis=0), corners.max(axis=0), 0, region), value)

    def _covered(
        self, view: Viewport, least: np.ndarray, most: np.ndarray, reach_mm: float, region: Region
    ) -> np.ndarray:
        """(voxels, 3) indices in a region: within `reach_mm` of the plane, or its nearest layer."""
        grid, axes = self._grid, np.array([view.right, view.down, view.normal])
        origins = (grid.origins_mm - view.centre_mm) @ axes.T
        row_step, column_step = axes @ grid.row_step_mm, axes @ grid.column_step_mm
        slice_step = axes @ grid.normal * grid.slice_spacing_mm
        half_layer_mm = max(abs(step[2]) for step in (slice_step, row_step, column_step)) / 2
        if parallel(view.normal, grid.normal):
            away_mm = np.abs(origins[:, 2]).min()
            if away_mm <= 2 * half_layer_mm:
                half_layer_mm = away_mm + 1e-3
        reach_mm = max(reach_mm, half_layer_mm)
        box = np.meshgrid(*zip(least, most, strict=True), (-reach_mm, reach_mm))
        indices = grid.patient_to_index(np.stack(box, -1).reshape(-1, 3) @ axes + view.centre_mm)
        low = np.floor(indices.min(axis=0)).clip(0).astype(int)
        high = np.minimum(np.ceil(indices.max(axis=0)) + 1, grid.shape).astype(int)
        rows, columns = np.arange(low[1], high[1]), np.arange(low[2], high[2])
        depths = rows[:, None] * row_step[2] + columns * column_step[2]
        found = [np.empty((0, 3), int)]
        for index in range(low[0], high[0]):
            depth = depths + origins[index, 2]
            near_rows, near_columns = np.nonzero((-reach_mm <= depth) & (depth < reach_mm))
            row, column = rows[near_rows], columns[near_columns]
            x, y, z = (
                origins[index, a] + row * row_step[a] + column * column_step[a] for a in range(3)
            )
            found.append(np.column_stack([np.full(len(row), index), row, column])[region(x, y, z)])
        return np.vstack(found)

    def _set(self, indices: np.ndarray, value: bool) -> None:
        before, low = self.mask.inside, self._low
        high = low + before.shape
        held = ((indices >= low) & (indices < high)).all(axis=1)
        grows = value and not held.all()
        if not grows:
            indices = indices[held]
            if np.all(before[tuple((indices - low).T)] == value):
                return
        first, stop = (
            np.minimum(low, indices.min(axis=0)),
            np.maximum(high, indices.max(axis=0) + 1),
        )
        inside = np.pad(before, np.column_stack([low - first, stop - high]))
        inside[tuple((indices - first).T)] = value
        slices, rows, columns = map(slice, first, stop)
        geometry = crop(self._grid, (slices, rows, columns)) if grows else self.mask.geometry
        self.mask, self._low = replace(self.mask, inside=inside, geometry=geometry), first


def _flat(view: Viewport, points_mm: np.ndarray) -> np.ndarray:
    return (points_mm - view.centre_mm) @ np.array([view.right, view.down]).T


def _is_cut_from(part: StackGeometry, whole: StackGeometry) -> bool:
    last = np.array(part.shape) - 1
    own = np.array([(index, 0, 0) for index in range(part.shape[0])] + [last, last * (1, 1, 0)])
    offsets = whole.patient_to_index(part.index_to_patient(own)) - own
    first = offsets[0].round()
    within = np.all(first >= 0) and np.all(first + part.shape <= whole.shape)
    steps = [(grid.row_step_mm, grid.column_step_mm) for grid in (part, whole)]
    alike = np.allclose(steps[0], steps[1], atol=1e-4)
    return bool(within and alike and np.abs(offsets - first).max() < _ON_LATTICE)


def _extended(grid: StackGeometry, scan: StackGeometry) -> StackGeometry:
    """The same lattice, carried on until it covers the scan."""
    indices = grid.patient_to_index(corners_mm(scan))
    low = np.minimum(np.floor(indices.min(axis=0)), 0).astype(int)
    high = np.maximum(np.ceil(indices.max(axis=0)) + 1, grid.shape).astype(int)
    origins_mm = grid.index_to_patient([(index, *low[1:]) for index in range(low[0], high[0])])
    _, rows, columns = (high - low).tolist()
    return replace(grid, origins_mm=origins_mm, rows=rows, columns=columns)

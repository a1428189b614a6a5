"""Layers that cut a stack's voxels at a slant, and so are interpolated."""

from functools import partial

import cv2
import numpy as np
from cachetools import LRUCache

from core.images.ahead import ReadAhead
from core.images.geometry import StackGeometry
from core.images.planes import corners_mm, parallel, unit
from core.images.reformat import Reformat
from core.images.sections import Projection, Section, for_opencv, row_sources
from core.images.values import quoted
from core.images.volume import Volume

_MOST_REMAP_ROWS = 32766
_LARGEST_CUT_PX = 2048


class Oblique(Reformat):
    """Any direction. Its rows run parallel to the slices, so each lies between just two."""

    def __init__(
        self,
        volume: Volume,
        cache: LRUCache,
        normal: np.ndarray,
        depths_mm: np.ndarray | None = None,
    ) -> None:
        """Without `depths_mm`, the layers are as close as the voxels are."""
        super().__init__(volume, cache, _grid(volume.geometry, normal, depths_mm))
        self._layers = ReadAhead(2)

    def _layer(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        then, contents = self._upcoming(index, 1), self._contents(phase, readable)
        return self._layers.get(partial(self._cut, phase, readable), index, then, contents)

    def _cut(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        stack, grid = self._volume.geometry, self.geometry
        starts_mm = self._row_starts_mm(index)
        sources = row_sources(stack, readable, starts_mm @ stack.normal)
        if stack.slice_spacing_mm <= min(stack.pixel_spacing_mm) / 2:
            sources = sources.unmixed()  # half the reading, and at most a quarter of a pixel out
        starts = stack.patient_to_index(starts_mm)
        step = stack.patient_to_index(starts_mm[0] + grid.column_step_mm) - starts[0]
        across = np.arange(grid.columns, dtype=np.float32)
        rows, columns = (
            starts[:, axis, None].astype(np.float32) + across * np.float32(step[axis])
            for axis in (1, 2)
        )
        beyond = (rows < -0.5) | (rows > stack.rows - 0.5)
        beyond |= (columns < -0.5) | (columns > stack.columns - 0.5)
        rows.clip(0, stack.rows - 1, out=rows)

        def read(slices: np.ndarray) -> np.ndarray:
            stored = _lines(self._volume.voxels[phase], rows, columns, slices)
            return quoted(self._volume, phase, slices, stored)

        cut = sources.mix(
            read(sources.lower), read(sources.upper) if sources.weight.any() else None
        )
        cut[beyond] = np.nan
        return cut

    def _row_starts_mm(self, index: int) -> np.ndarray:
        grid = self.geometry
        return grid.origins_mm[index] + np.arange(grid.rows)[:, None] * grid.row_step_mm

    def _finish(self, values: np.ndarray, readable: np.ndarray, index: int) -> Section:
        stack = self._volume.geometry
        missing = row_sources(stack, readable, self._row_starts_mm(index) @ stack.normal).missing
        if missing.any():
            values = values.copy()
            values[missing] = np.nan
        return self._section(values, index, missing)

    def _term(
        self, phase: int, readable: np.ndarray, index: int, projection: Projection
    ) -> np.ndarray:
        """For a mean, sums and counts: each layer leaves the volume at a different place."""
        layer = self._cached(index, phase, readable, partial(self._layer, phase, readable, index))
        if projection is not Projection.MEAN:
            return layer
        known = layer == layer
        return np.stack([np.where(known, layer, np.float32(0)), known])

    def _project(
        self, phase: int, readable: np.ndarray, first: int, stop: int, projection: Projection
    ) -> np.ndarray:
        total = self._total(phase, readable, first, stop, projection)
        with np.errstate(invalid="ignore"):
            return total[0] / total[1] if projection is Projection.MEAN else total

    def _lacks_slices(self, readable: np.ndarray, first: int, stop: int) -> bool:
        stack = self._volume.geometry
        starts_mm = np.concatenate([self._row_starts_mm(first), self._row_starts_mm(stop - 1)])
        depths = starts_mm @ stack.normal
        depths = np.arange(depths.min(), depths.max() + 1e-3, stack.slice_spacing_mm / 2)
        return bool(row_sources(stack, readable, depths).missing.any())


def _grid(stack: StackGeometry, normal: np.ndarray, depths_mm: np.ndarray | None) -> StackGeometry:
    """Layers that cover the stack, about as fine as it is in each direction."""
    level = parallel(normal, stack.normal)
    across = unit(stack.column_step_mm if level else np.cross(stack.normal, normal))
    axes = np.stack([normal, np.cross(normal, across), across])
    pixel_mm, spacing_mm = min(stack.pixel_spacing_mm), stack.slice_spacing_mm
    extents = corners_mm(stack) @ axes.T
    half_slice_mm = np.abs(axes @ stack.normal) * spacing_mm / 2
    low, high = extents.min(axis=0) - half_slice_mm, extents.max(axis=0) + half_slice_mm
    steepness = np.abs(axes @ stack.normal).clip(0, 1)
    # Slices closer than half a pixel overlap, so a row for each would show nothing more.
    between_slices_mm = max(min(spacing_mm, pixel_mm), spacing_mm / 2, pixel_mm / 2)
    per_mm = np.maximum(steepness / between_slices_mm, np.sqrt(1 - steepness**2) / pixel_mm)
    counts = np.clip(np.round((high - low) * per_mm), 1, _LARGEST_CUT_PX).astype(int)
    steps_mm = (high - low) / counts
    first = low + steps_mm / 2
    depths = first[0] + np.arange(counts[0]) * steps_mm[0] if depths_mm is None else depths_mm
    return StackGeometry(
        depths[:, None] * normal + first[1:] @ axes[1:],
        axes[1] * steps_mm[1],
        across * steps_mm[2],
        int(counts[1]),
        int(counts[2]),
        float(steps_mm[0]),
    )


def _lines(
    voxels: np.ndarray, rows: np.ndarray, columns: np.ndarray, slices: np.ndarray
) -> np.ndarray:
    """Bilinear samples along lines that each lie in one slice; `slices` never turns back."""
    height = voxels.shape[1]
    # OpenCV samples flat images of limited height, so slices go in runs, one below the other.
    run = slices // max(_MOST_REMAP_ROWS // height, 1)
    parts = []
    for lines in np.split(np.arange(len(slices)), np.flatnonzero(np.diff(run)) + 1):
        span, first = slice(lines[0], lines[-1] + 1), slices[lines].min()
        flat = voxels[first : slices[span].max() + 1].reshape(-1, *voxels.shape[2:])
        flat = for_opencv(flat)
        down = rows[span] + ((slices[span, None] - first) * height).astype(np.float32)
        parts.append(
            cv2.remap(flat, columns[span], down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )
    return np.concatenate(parts)

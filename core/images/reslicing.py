"""Cuts and slabs through a volume in any direction, without ever copying the volume."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike

from core.images.geometry import StackGeometry
from core.images.planes import corners_mm, parallel, unit
from core.images.sections import Projection, Section, Slab, even_depths_mm, row_sources
from core.images.values import quoted
from core.images.volume import Volume

_BLOCK = 8
"""Layers that are read or projected together, so that a moving slab redoes only its ends."""
_CACHE_SHARE, _LEAST_CACHE_BYTES = 0.2, 8 << 20
_MOST_REMAP_ROWS = 32766
_LARGEST_CUT_PX = 2048
_SHEAR_TOLERANCE_MM = 0.05
_REMAP_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)
_COMBINE: dict[Projection, np.ufunc] = {
    Projection.MAXIMUM: np.fmax,
    Projection.MINIMUM: np.fmin,
    Projection.MEAN: np.add,
}


class Reslicer:
    """A volume's reformats, which share one bounded cache. For use on one thread."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        budget = max(int(volume.voxels.nbytes * _CACHE_SHARE), _LEAST_CACHE_BYTES)
        self._cache: LRUCache[Hashable, np.ndarray] = LRUCache(budget, lambda a: a.nbytes)
        self._reformats: dict[Hashable, Reformat] = {}

    def along(self, normal: ArrayLike) -> "Reformat":
        """The layers that face a unit vector, whichever way it points."""
        normal = np.asarray(normal, float)
        normal = normal * np.sign(normal[np.abs(normal).argmax()])
        key = tuple(normal.round(6))
        if key not in self._reformats:
            self._reformats[key] = self._build(normal)
        return self._reformats[key]

    def _build(self, normal: np.ndarray) -> "Reformat":
        stack = self.volume.geometry
        if parallel(normal, stack.normal):
            return _Acquired(self.volume, self._cache)
        if len(stack.origins_mm) > 1 and not _is_sheared(stack):
            rows, columns = unit(stack.row_step_mm), unit(stack.column_step_mm)
            for axis, step, other in ((1, rows, columns), (2, columns, rows)):
                if parallel(normal, step) and parallel(np.cross(stack.normal, other), step):
                    return _Aligned(self.volume, self._cache, axis)
        return _Oblique(self.volume, self._cache, normal)


class Reformat(ABC):
    """A stack of parallel layers through a volume, in the units of `values.units_of`."""

    acquired = False
    """The layers are the volume's own slices."""

    def __init__(self, volume: Volume, cache: LRUCache, geometry: StackGeometry) -> None:
        self.geometry = geometry
        self._volume = volume
        self._cache = cache
        self._name = object()  # a key that does not keep this object, and so the volume, alive

    def __len__(self) -> int:
        return len(self.geometry.origins_mm)

    def index_at(self, point_mm: ArrayLike) -> int:
        """The nearest layer."""
        return int(np.abs(self._offsets_mm(point_mm)).argmin())

    def onto(self, index: int, point_mm: ArrayLike) -> np.ndarray:
        """The point, moved straight on to a layer."""
        return np.asarray(point_mm) + self._offsets_mm(point_mm)[index] * self.geometry.normal

    def carried(self, index: int, point_mm: ArrayLike) -> np.ndarray:
        """The point, moved to the same row and column of another layer."""
        origins_mm, now = self.geometry.origins_mm, self.index_at(point_mm)
        return self.onto(now, point_mm) + origins_mm[index] - origins_mm[now]

    def layer_corners_mm(self, index: int) -> np.ndarray:
        return corners_mm(self.geometry, slice(index, index + 1))

    def reach_mm(self, index: int) -> float:
        """Half the way to the nearest other layer."""
        near = np.diff(self.geometry.depths_mm[max(index - 1, 0) : index + 2])
        return float(near.min() if len(near) else self.geometry.thickness_mm) / 2 + 1e-6

    def overshoot_mm(self, point_mm: ArrayLike) -> float:
        """How far the point lies from the nearest layer, if no layer covers it; otherwise 0."""
        depth = np.array([self.geometry.normal @ point_mm])
        sources = row_sources(self.geometry, np.ones(len(self), bool), depth)
        covered = not (sources.outside[0] or sources.missing[0])
        return 0.0 if covered else float(np.abs(self._offsets_mm(point_mm)).min())

    def section(self, phase: int, index: int, slab: Slab | None = None) -> Section:
        """One layer, or the projection of those whose centres lie in a slab about it."""
        readable = self._volume.readable[phase].copy()
        first, stop = self._span(index, slab)
        if slab is None or stop - first == 1:
            return self._finish(self._layer(phase, readable, index), readable, index)
        values = self._project(phase, readable, first, stop, slab.projection)
        section = self._finish(values, readable, index)
        return replace(section, incomplete=self._lacks_slices(readable, first, stop))

    def section_through(
        self, phase: int, point_mm: ArrayLike, slab: Slab | None = None
    ) -> Section | None:
        """The cut at exactly this depth, to lay over another volume; `None` if it misses."""
        index = self.index_at(point_mm)
        if self.overshoot_mm(point_mm) > (slab.thickness_mm / 2 if slab else 0):
            return None
        if slab and slab.thickness_mm > 2 * self.geometry.slice_spacing_mm:
            return self.section(phase, index, slab)
        present = self._volume.readable[phase] if self.acquired else np.ones(len(self), bool)
        sources = row_sources(self.geometry, present, np.array([self.geometry.normal @ point_mm]))
        lower, weight = self.section(phase, sources.lower[0]), sources.weight[0]
        if not weight:
            return lower
        upper = self.section(phase, sources.upper[0])
        return replace(
            lower,
            values=lower.values * (1 - weight) + upper.values * weight,
            origin_mm=lower.origin_mm * (1 - weight) + upper.origin_mm * weight,
            missing=lower.missing | upper.missing,
        )

    @abstractmethod
    def _layer(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray: ...

    @abstractmethod
    def _finish(self, values: np.ndarray, readable: np.ndarray, index: int) -> Section: ...

    def _section(self, values: np.ndarray, index: int, missing: np.ndarray) -> Section:
        grid = self.geometry
        origin_mm = grid.origins_mm[index]
        return Section(values, origin_mm, grid.row_step_mm, grid.column_step_mm, missing)

    def _lacks_slices(self, readable: np.ndarray, first: int, stop: int) -> bool:
        return False

    def _offsets_mm(self, point_mm: ArrayLike) -> np.ndarray:
        return self.geometry.depths_mm - self.geometry.normal @ point_mm

    def _span(self, index: int, slab: Slab | None) -> tuple[int, int]:
        depths = self.geometry.depths_mm
        reach_mm = slab.thickness_mm / 2 + 1e-3 if slab else 0
        within = np.flatnonzero(np.abs(depths - depths[index]) <= reach_mm)
        return int(within[0]), int(within[-1]) + 1

    def _project(
        self, phase: int, readable: np.ndarray, first: int, stop: int, projection: Projection
    ) -> np.ndarray:
        total = self._total(phase, readable, first, stop, projection)
        if projection is not Projection.MEAN:
            return total
        return total / np.float32(max(len(self._present(readable, first, stop)), 1))

    def _total(
        self, phase: int, readable: np.ndarray, first: int, stop: int, projection: Projection
    ) -> np.ndarray:
        def term(index: int) -> np.ndarray:
            return self._term(self._layer(phase, readable, index), projection)

        def combine(terms: list[Callable[[], np.ndarray]]) -> np.ndarray:
            total = terms[0]()
            total = total.astype(np.float32 if projection is Projection.MEAN else total.dtype)
            for each in terms[1:]:
                _COMBINE[projection](total, each(), out=total)
            return total

        parts: list[Callable[[], np.ndarray]] = []
        for start in range(first - first % _BLOCK, stop, _BLOCK):
            present = self._present(readable, max(start, first), min(start + _BLOCK, stop))
            terms: list[Callable[[], np.ndarray]] = [partial(term, index) for index in present]
            if len(terms) == _BLOCK:
                work = partial(combine, terms)
                terms = [partial(self._cached, (start, projection), phase, readable, work)]
            parts += terms
        return combine(parts or [partial(term, first)])

    def _present(self, readable: np.ndarray, first: int, stop: int) -> list[int]:
        return list(range(first, stop))

    def _term(self, layer: np.ndarray, projection: Projection) -> np.ndarray:
        return layer

    def _cached(
        self, key: Hashable, phase: int, readable: np.ndarray, work: Callable[[], np.ndarray]
    ) -> np.ndarray:
        # The volume may be filling, and its SUV may be corrected.
        key = self._name, key, phase, np.count_nonzero(readable), self._volume.pet
        array = self._cache.get(key)
        if array is None:
            array = work()
            if array.nbytes <= self._cache.maxsize:
                self._cache[key] = array
        return array


class _Acquired(Reformat):
    acquired = True

    def __init__(self, volume: Volume, cache: LRUCache) -> None:
        super().__init__(volume, cache, volume.geometry)
        sheared = _is_sheared(volume.geometry)
        self._upright = _Oblique(volume, cache, volume.geometry.normal) if sheared else None

    def section(self, phase: int, index: int, slab: Slab | None = None) -> Section:
        # Tilted slices are offset from one another, so their pixels cannot simply be stacked.
        first, stop = self._span(index, slab)
        if self._upright and stop - first > 1:
            return self._upright.section(phase, index, slab)
        return super().section(phase, index, slab)

    def _layer(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        return quoted(self._volume, phase, index, self._volume.voxels[phase, index])

    def _finish(self, values: np.ndarray, readable: np.ndarray, index: int) -> Section:
        if not readable[index]:
            values = np.broadcast_to(np.float32(np.nan), values.shape)
        return self._section(values, index, np.full(len(values), not readable[index]))

    def _present(self, readable: np.ndarray, first: int, stop: int) -> list[int]:
        return [index for index in range(first, stop) if readable[index]]

    def _lacks_slices(self, readable: np.ndarray, first: int, stop: int) -> bool:
        gaps = (first <= gap.after_slice < stop - 1 for gap in self.geometry.gaps)
        return any(gaps) or not readable[first:stop].all()


class _Aligned(Reformat):
    """One row (axis 1) or one column (axis 2) of every slice."""

    def __init__(self, volume: Volume, cache: LRUCache, axis: int) -> None:
        stack, self._axis = volume.geometry, axis
        through, across = stack.row_step_mm, stack.column_step_mm
        self._depths_mm = even_depths_mm(stack)
        if axis == 1:
            self._depths_mm = self._depths_mm[::-1]  # so that layers ascend along their normal
        else:
            through, across = across, through
        start_mm = stack.origins_mm[0] + (self._depths_mm[0] - stack.depths_mm[0]) * stack.normal
        geometry = StackGeometry(
            start_mm + np.arange(stack.shape[axis])[:, None] * through,
            stack.normal * (self._depths_mm[1] - self._depths_mm[0]),
            across,
            len(self._depths_mm),
            stack.shape[3 - axis],
            float(np.linalg.norm(through)),
        )
        super().__init__(volume, cache, geometry)

    def _layer(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        stored = self._stored(phase, readable, index)
        return quoted(self._volume, phase, np.arange(len(stored)), stored)

    def _stored(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        voxels = self._volume.voxels[phase]
        if self._axis == 1:
            return voxels[:, index]
        if voxels.ndim > 3 or voxels.itemsize > 4 or not voxels.flags.c_contiguous:
            return voxels[:, :, index]
        # Neighbouring columns share cache lines: a block of them costs no more than one.
        start = index - index % _BLOCK
        columns = voxels.reshape(-1, voxels.shape[2])[:, start : start + _BLOCK]
        block = self._cached(start, phase, readable, partial(cv2.transpose, columns))
        return block[index - start].reshape(voxels.shape[:2])

    def _finish(self, values: np.ndarray, readable: np.ndarray, index: int) -> Section:
        sources = row_sources(self._volume.geometry, readable, self._depths_mm)
        return self._section(sources.regrid(values), index, sources.missing)


class _Oblique(Reformat):
    """Any direction. Its rows run parallel to the slices, so each lies between just two."""

    def __init__(self, volume: Volume, cache: LRUCache, normal: np.ndarray) -> None:
        super().__init__(volume, cache, _oblique_grid(volume.geometry, normal))

    def _layer(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        return self._cached(index, phase, readable, partial(self._cut, phase, readable, index))

    def _cut(self, phase: int, readable: np.ndarray, index: int) -> np.ndarray:
        stack, grid = self._volume.geometry, self.geometry
        starts_mm = self._row_starts_mm(index)
        sources = row_sources(stack, readable, starts_mm @ stack.normal)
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

    def _term(self, layer: np.ndarray, projection: Projection) -> np.ndarray:
        """For a mean, sums and counts: each layer leaves the volume at a different place."""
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


def _is_sheared(stack: StackGeometry) -> bool:
    in_plane_mm = stack.origins_mm - stack.depths_mm[:, None] * stack.normal
    return bool(np.abs(in_plane_mm - in_plane_mm[0]).max() > _SHEAR_TOLERANCE_MM)


def _oblique_grid(stack: StackGeometry, normal: np.ndarray) -> StackGeometry:
    """Layers that cover the stack, about as fine as it is in each direction."""
    level = parallel(normal, stack.normal)
    across = unit(stack.column_step_mm if level else np.cross(stack.normal, normal))
    axes = np.stack([normal, np.cross(normal, across), across])
    pixel_mm, spacing_mm = min(stack.pixel_spacing_mm), stack.slice_spacing_mm
    extents = corners_mm(stack) @ axes.T
    half_slice_mm = np.abs(axes @ stack.normal) * spacing_mm / 2
    low, high = extents.min(axis=0) - half_slice_mm, extents.max(axis=0) + half_slice_mm
    steepness = np.abs(axes @ stack.normal).clip(0, 1)
    between_slices_mm = max(min(spacing_mm, pixel_mm), spacing_mm / 2)
    per_mm = np.maximum(steepness / between_slices_mm, np.sqrt(1 - steepness**2) / pixel_mm)
    counts = np.clip(np.round((high - low) * per_mm), 1, _LARGEST_CUT_PX).astype(int)
    steps_mm = (high - low) / counts
    first = low + steps_mm / 2
    depths = stack.depths_mm if level else first[0] + np.arange(counts[0]) * steps_mm[0]
    return StackGeometry(
        depths[:, None] * normal + first[1:] @ axes[1:],
        axes[1] * steps_mm[1],
        across * steps_mm[2],
        int(counts[1]),
        int(counts[2]),
        stack.thickness_mm if level else float(steps_mm[0]),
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
        if flat.dtype not in _REMAP_TYPES:
            flat = flat.astype(np.float32)
        down = rows[span] + ((slices[span, None] - first) * height).astype(np.float32)
        parts.append(
            cv2.remap(flat, columns[span], down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )
    return np.concatenate(parts)

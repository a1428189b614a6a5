"""Cuts and slabs through a volume in any direction, without ever copying the volume."""

from collections.abc import Hashable
from functools import partial

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike

from core.images.ahead import ReadAhead
from core.images.geometry import StackGeometry
from core.images.oblique import Oblique
from core.images.planes import parallel, unit
from core.images.reformat import BLOCK, Reformat
from core.images.sections import RowSources, Section, Slab, even_depths_mm, row_sources
from core.images.values import quoted
from core.images.volume import Volume

_CACHE_SHARE, _LEAST_CACHE_BYTES = 0.15, 8 << 20
_DRIFT_TOLERANCE_MM = 0.05


class Reslicer:
    """A volume's reformats, which share one bounded cache. For use on one thread."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        budget = max(int(volume.voxels.nbytes * _CACHE_SHARE), _LEAST_CACHE_BYTES)
        self._cache: LRUCache[Hashable, np.ndarray] = LRUCache(budget, lambda a: a.nbytes)
        self._reformats: dict[Hashable, Reformat] = {}

    def along(self, normal: ArrayLike) -> Reformat:
        """The layers that face a unit vector, whichever way it points."""
        normal = np.asarray(normal, float)
        normal = normal * np.sign(normal[np.abs(normal).argmax()])
        key = tuple(normal.round(6))
        if key not in self._reformats:
            self._reformats[key] = self._build(normal)
        return self._reformats[key]

    def _build(self, normal: np.ndarray) -> Reformat:
        stack = self.volume.geometry
        if parallel(normal, stack.normal):
            return _Acquired(self.volume, self._cache, stack)
        # The table's line of travel: with gantry tilt it is not the slices' normal.
        travel = stack.origins_mm[-1] - stack.origins_mm[0]
        if travel.any() and not _drifts(stack, travel):
            for axis, across in ((1, stack.column_step_mm), (2, stack.row_step_mm)):
                if parallel(normal, unit(np.cross(travel, across))):
                    return _Aligned(self.volume, self._cache, axis)
        return Oblique(self.volume, self._cache, normal)


class _Stored(Reformat):
    """Layers of stored voxels, which need no interpolation within a slice."""

    def __init__(self, volume: Volume, cache: LRUCache, geometry: StackGeometry) -> None:
        super().__init__(volume, cache, geometry)
        self._upright: Oblique | None = None
        if _drifts(geometry, geometry.normal):
            self._upright = Oblique(volume, cache, geometry.normal, geometry.depths_mm)

    def section(self, phase: int, index: int, slab: Slab | None = None) -> Section:
        # Tilted layers are offset from one another, so their pixels cannot simply be stacked.
        first, stop = self._span(index, slab)
        if self._upright and stop - first > 1:
            return self._upright.section(phase, index, slab)
        return super().section(phase, index, slab)


class _Acquired(_Stored):
    acquired = True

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


class _Aligned(_Stored):
    """One row (axis 1) or one column (axis 2) of every slice."""

    def __init__(self, volume: Volume, cache: LRUCache, axis: int) -> None:
        stack, self._axis = volume.geometry, axis
        # Enough for both ends of a slab, and what follows each.
        self._blocks = ReadAhead(4)
        self._sources: LRUCache[bytes, RowSources] = LRUCache(1)
        through, across = stack.row_step_mm, stack.column_step_mm
        self._depths_mm = even_depths_mm(stack)
        if axis == 1:
            self._depths_mm = self._depths_mm[::-1]  # so that layers ascend along their normal
        else:
            through, across = across, through
        travel = stack.origins_mm[-1] - stack.origins_mm[0]
        travel = travel / (travel @ stack.normal)
        start_mm = stack.origins_mm[0] + (self._depths_mm[0] - stack.depths_mm[0]) * travel
        geometry = StackGeometry(
            start_mm + np.arange(stack.shape[axis])[:, None] * through,
            travel * (self._depths_mm[1] - self._depths_mm[0]),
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
        start = index - index % BLOCK
        then, contents = self._upcoming(start, BLOCK), self._contents(phase, readable)
        block = self._blocks.get(partial(_columns, voxels), start, then, contents)
        return block[index - start].reshape(voxels.shape[:2])

    def _finish(self, values: np.ndarray, readable: np.ndarray, index: int) -> Section:
        if (key := readable.tobytes()) not in self._sources:
            self._sources[key] = row_sources(self._volume.geometry, readable, self._depths_mm)
        sources = self._sources[key]
        return self._section(sources.regrid(values), index, sources.missing)


def _columns(voxels: np.ndarray, start: int) -> np.ndarray:
    """A block of them, each from every row of every slice."""
    return cv2.transpose(voxels.reshape(-1, voxels.shape[2])[:, start : start + BLOCK])


def _drifts(stack: StackGeometry, direction: np.ndarray) -> bool:
    """Whether the slices' origins stray from one straight line in this direction."""
    astray_mm = np.cross(stack.origins_mm - stack.origins_mm[0], unit(direction))
    return bool(np.abs(astray_mm).max() > _DRIFT_TOLERANCE_MM)

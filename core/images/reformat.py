"""A volume seen as a stack of parallel layers, and slabs of those layers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike

from core.images.geometry import StackGeometry
from core.images.planes import corners_mm
from core.images.sections import Projection, Section, Slab, row_sources
from core.images.volume import Volume

BLOCK = 8
"""Layers that are read or projected together, so that a moving slab redoes only its ends."""
_LEAST_AHEAD_PX = 100_000
"""A smaller layer is read before another thread has woken."""
_COMBINE: dict[Projection, np.ufunc] = {
    Projection.MAXIMUM: np.fmax,
    Projection.MINIMUM: np.fmin,
    Projection.MEAN: np.add,
}


class Reformat(ABC):
    """A stack of parallel layers through a volume, in the units of `values.units_of`."""

    acquired = False
    """The layers are the volume's own slices."""

    def __init__(self, volume: Volume, cache: LRUCache, geometry: StackGeometry) -> None:
        self.geometry = geometry
        self._volume = volume
        self._cache = cache
        self._half_spacing_mm = geometry.slice_spacing_mm / 2
        self._last_index: int | None = None
        self._moved = 0
        """By how many layers the view last moved."""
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
        away_mm = float(np.abs(self._offsets_mm(point_mm)).min())
        if away_mm <= self._half_spacing_mm:
            return 0.0
        depth = np.array([np.dot(self.geometry.normal, point_mm)])
        sources = row_sources(self.geometry, np.ones(len(self), bool), depth)
        return away_mm if sources.outside[0] or sources.missing[0] else 0.0

    def section(self, phase: int, index: int, slab: Slab | None = None) -> Section:
        """One layer, or the projection of those whose centres lie in a slab about it."""
        if self._last_index is not None and index != self._last_index:
            self._moved = int(index - self._last_index)
        self._last_index = index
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
        sources = row_sources(
            self.geometry, present, np.array([np.dot(self.geometry.normal, point_mm)])
        )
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
        return self.geometry.depths_mm - np.dot(self.geometry.normal, point_mm)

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
            return self._term(phase, readable, index, projection)

        def combine(terms: list[Callable[[], np.ndarray]]) -> np.ndarray:
            total = terms[0]()
            total = total.astype(np.float32 if projection is Projection.MEAN else total.dtype)
            for each in terms[1:]:
                _COMBINE[projection](total, each(), out=total)
            return total

        parts: list[Callable[[], np.ndarray]] = []
        for start in range(first - first % BLOCK, stop, BLOCK):
            present = self._present(readable, max(start, first), min(start + BLOCK, stop))
            terms: list[Callable[[], np.ndarray]] = [partial(term, index) for index in present]
            if len(terms) == BLOCK:
                work = partial(combine, terms)
                terms = [partial(self._cached, (start, projection), phase, readable, work)]
            parts += terms
        return combine(parts or [partial(term, first)])

    def _present(self, readable: np.ndarray, first: int, stop: int) -> list[int]:
        return list(range(first, stop))

    def _term(
        self, phase: int, readable: np.ndarray, index: int, projection: Projection
    ) -> np.ndarray:
        """What a layer brings to a slab."""
        return self._layer(phase, readable, index)

    def _upcoming(self, index: int, stride: int) -> int | None:
        """The layer `stride` beyond this one, if the view moves that way in steps no longer."""
        upcoming, grid = index + stride * int(np.sign(self._moved)), self.geometry
        worthwhile = 0 < abs(self._moved) <= stride and grid.rows * grid.columns >= _LEAST_AHEAD_PX
        return upcoming if worthwhile and 0 <= upcoming < len(self) else None

    def _contents(self, phase: int, readable: np.ndarray) -> Hashable:
        """The volume may be filling, and its SUV may be corrected."""
        return phase, np.count_nonzero(readable), self._volume.pet

    def _cached(
        self, key: Hashable, phase: int, readable: np.ndarray, work: Callable[[], np.ndarray]
    ) -> np.ndarray:
        cache, key = self._cache, (self._name, key, self._contents(phase, readable))
        array = cache.get(key)
        if array is None:
            array = work()
            if cache.getsizeof(array) <= cache.maxsize:
                cache[key] = array
        return array

"""The tiles in memory, and the reading of those that the view wants next."""

import os
from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache
from PySide6.QtCore import QObject, Signal

from core.errors import CapsightError
from core.images.slide import Slide
from gui.jobs import Job, JobRunner
from gui.workspaces.slide.pyramid import Pyramid, Tile, TileKey

CACHE_BYTES = 256 * 2**20
READS_AT_ONCE = min(max(os.process_cpu_count() or 2, 2), 6)
"""No more than the cores, or the window would queue behind its own readers."""


class TileStore(QObject):
    arrived = Signal(object)
    """The key of a tile that has been read."""

    def __init__(
        self, pyramid: Pyramid, jobs: JobRunner, parent: QObject, cache_bytes: int = CACHE_BYTES
    ) -> None:
        super().__init__(parent)
        self.pyramid = pyramid
        self.cache: LRUCache[TileKey, Tile] = LRUCache(
            cache_bytes, getsizeof=lambda tile: tile.image.sizeInBytes()
        )
        self._most_wanted = cache_bytes // (4 * pyramid.side_px**2)
        self._jobs = jobs
        self._wanted: list[TileKey] = []
        self._reading: dict[TileKey, Job] = {}

    @property
    def is_reading(self) -> bool:
        return bool(self._reading)

    def want(self, keys: Sequence[TileKey]) -> None:
        """Read these, in this order, in place of any wanted before."""
        # Wanting more than fits would have the tiles push each other out for ever.
        self._wanted = list(dict.fromkeys(keys))[: self._most_wanted]
        for key in self._reading.keys() - set(self._wanted):
            self._reading.pop(key).cancel()
        self._read_next()

    def read_from(self, slide: Slide) -> None:
        """The same slide in other colours. Of the old tiles only the top stays, to stand in."""
        wanted, top = self._wanted, self.cache.get(self.pyramid.top)
        self.release()
        self.pyramid.slide = slide
        if top:
            self.cache[self.pyramid.top] = top
            self._start(self.pyramid.top)
        self.want(wanted)

    def release(self) -> None:
        self.want([])
        self.cache.clear()

    def _read_next(self) -> None:
        for key in self._wanted:
            # `get` comes first because it keeps the wanted tiles fresh in the cache.
            if not (
                self.cache.get(key) or key in self._reading or len(self._reading) >= READS_AT_ONCE
            ):
                self._start(key)

    def _start(self, key: TileKey) -> None:
        self._reading[key] = self._jobs.start(
            partial(self.pyramid.read, key),
            self,
            on_done=partial(self._keep, key),
            on_failed=partial(self._failed, key),
        )

    def _keep(self, key: TileKey, tile: Tile) -> None:
        del self._reading[key]
        self.cache[key] = tile
        self._read_next()
        self.arrived.emit(key)

    def _failed(self, key: TileKey, error: CapsightError) -> None:
        self._jobs.failed.emit(str(error))
        self._keep(key, self.pyramid.blank(key))

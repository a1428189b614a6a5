"""Reading what a scrolling view will ask for next, while it draws what it has."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from cachetools import LRUCache

_READER = ThreadPoolExecutor(1, "ahead")


class ReadAhead:
    """The last few of a numbered run of arrays. For use on one thread."""

    def __init__(self, most: int) -> None:
        self._held: LRUCache[Hashable, np.ndarray | Future[np.ndarray]] = LRUCache(most)
        self._coming: Future[np.ndarray] | None = None

    def get(
        self, read: Callable[[int], np.ndarray], number: int, then: int | None, contents: Hashable
    ) -> np.ndarray:
        """`read(number)`, and another thread goes on to `read(then)`.

        `contents` changes whenever `read` would give something else.
        """
        array = self._held.get((number, contents))
        if array is None:
            array = self._held[number, contents] = read(number)
        elif isinstance(array, Future):
            array = array.result()
        is_idle = self._coming is None or self._coming.done()
        if then is not None and self._held.get((then, contents)) is None and is_idle:
            self._coming = self._held[then, contents] = _READER.submit(read, then)
        return array

"""Decoding the next batch while the network runs this one."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetched[Item](items: Iterator[Item]) -> Generator[Item, None, None]:
    """Yield `items`, none of them `None`, made one ahead in another thread."""
    with ThreadPoolExecutor(1, "prefetch") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item

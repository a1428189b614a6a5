"""Spending less time on the upkeep of memory."""

import atexit
import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
OBJECTS_A_COLLECTION = 10_000


def keep_freed_memory() -> None:
    """By default glibc hands each large tensor back, and faulting it in again costs as much as
    the convolution that fills it."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For a command. Searching torch's objects for garbage, as it loads and again at exit, would
    take a quarter of a short analysis."""
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_A_COLLECTION)
    atexit.register(_skip_last_collection)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _skip_last_collection() -> None:
    # Training imports triton, which lists each of its uncollected objects as a leak.
    if "triton" not in sys.modules:
        gc.freeze()

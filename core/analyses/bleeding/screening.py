"""Decoding and scoring blocks of frames, one block to a core.

A thread that decodes for a network whose own threads fill the cores leaves those spinning. So each
worker here does both in turn, with a network of one thread.
"""

import os
import queue
import threading
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from core.analyses.bleeding.field import INPUT_PX, Field
from core.analyses.bleeding.heat import heat_map
from core.analyses.bleeding.looks import Repeats, cells_of, dark_and_obscured
from core.images.frames import FrameSequence
from core.runtime.cards import Card

if TYPE_CHECKING:
    from core.runtime.engine import Engine

FRAME_SHAPE = (INPUT_PX, INPUT_PX, 3)
HEAT_SHAPE = (INPUT_PX // 4, INPUT_PX // 4)
FAINTEST_HEAT = 0.1
MOST_CPU_WORKERS = 8
MOST_GPU_WORKERS = 12
"""They only decode. More would wait for the interpreter's lock."""
BLOCK_FRAMES = (32, 1024)
"""Least and most. A block starts with a seek, and is the unit that the cache keeps."""
ROW = np.dtype(
    [("score", "<f4"), ("colour", "u1", 3), ("dark", "?"), ("obscured", "?"), ("repeats", "?")]
)
"""What is known of one frame. Its score is NaN if it could not be read."""


@dataclass(frozen=True, eq=False)
class Scored:
    """Consecutive frames from `start`."""

    start: int
    rows: np.ndarray
    heats: list[bytes]
    """Each frame's map, deflated; empty for a blank one."""


def blank_rows(frames: int) -> np.ndarray:
    rows = np.zeros(frames, ROW)
    rows["score"] = np.nan
    return rows


def blocks_of(frames: int) -> list[range]:
    size = int(np.clip(frames // 128 * 8, *BLOCK_FRAMES))
    return [range(start, min(start + size, frames)) for start in range(0, frames, size)]


def screen(
    frames: FrameSequence, blocks: Sequence[range], field: Field, engine: "Engine", card: Card
) -> Generator[Scored, None, None]:
    """Every frame of these blocks, a batch at a time. Blocks interleave; each is in order."""
    import torch

    from core.runtime.engine import Engine

    threads, on_cpu = torch.get_num_threads(), engine.device.type == "cpu"
    own = threading.local()

    def work(run: Sequence[range]) -> Iterator[Scored]:
        if not hasattr(own, "engine"):
            torch.get_num_threads()  # Or torch's first use in this thread would undo the next line.
            torch.set_num_threads(1)
            own.engine = Engine(engine.reference, engine.device) if on_cpu else engine
        stream, position = frames.stream(run[0].start), run[0].start
        for block in run:
            pictures = islice(stream, block.start - position, block.stop - position)
            yield from _score(block, pictures, field, own.engine, card)
            position = block.stop

    runs = [[block] for block in blocks] if frames.seeks_quickly else [blocks]
    cores = min(threads, MOST_CPU_WORKERS) if on_cpu else min(os.cpu_count() or 1, MOST_GPU_WORKERS)
    try:
        yield from _side_by_side(work, runs, cores)
    finally:
        torch.set_num_threads(threads)  # It is also the default of threads yet to start.


def _score(
    block: range, pictures: Iterator[np.ndarray | None], field: Field, engine: "Engine", card: Card
) -> Iterator[Scored]:
    start, repeats = block.start, Repeats()
    while start < block.stop:
        count = min(engine.batch_size(FRAME_SHAPE), block.stop - start)
        inputs, read = np.empty((count, *FRAME_SHAPE), np.uint8), list[int]()
        for index, picture in enumerate(islice(pictures, count)):
            if picture is not None:
                inputs[len(read)] = field.network_input(picture)
                read.append(index)
        rows, heats = blank_rows(count), [b""] * count
        if read:
            outputs, cells = engine(inputs[: len(read)]), cells_of(inputs[: len(read)])
            rows["score"][read] = probabilities = card.probabilities(outputs["scores"])
            rows["colour"][read] = cells.mean(1).round()
            rows["dark"][read], rows["obscured"][read] = dark_and_obscured(cells)
            rows["repeats"][read] = list(map(repeats, cells))
            levels = _heat_levels(heat_map(outputs["heat"], probabilities))
            for index in np.flatnonzero(levels.any(axis=(1, 2))).tolist():
                heats[read[index]] = zlib.compress(levels[index].tobytes(), 1)
        yield Scored(start, rows, heats)
        start += count


def _heat_levels(heat: np.ndarray) -> np.ndarray:
    return np.where(heat < FAINTEST_HEAT, 0, heat * 255).astype(np.uint8)


def _side_by_side(
    work: Callable[[Sequence[range]], Iterator[Scored]],
    runs: Sequence[Sequence[range]],
    workers: int,
) -> Iterator[Scored]:
    arrived = queue.SimpleQueue[Scored | Future[None]]()
    stopping = threading.Event()

    def drain(run: Sequence[range]) -> None:
        for scored in work(run):
            arrived.put(scored)
            if stopping.is_set():
                return

    pool = ThreadPoolExecutor(workers, "screening")
    try:
        for run in runs:
            pool.submit(drain, run).add_done_callback(arrived.put)
        for _ in runs:
            while isinstance(item := arrived.get(), Scored):
                yield item
            item.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)

"""Timing and the table that every benchmark prints."""

import os
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("CAPSIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Row:
    task: str
    ours: float
    unit: str
    """A cost such as "ms" or "MB", or a rate ending in "/s"."""
    peer_name: str = ""
    peer: float | None = None
    target: str = ""

    @property
    def advantage(self) -> float | None:
        if self.peer is None:
            return None
        return self.ours / self.peer if self.unit.endswith("/s") else self.peer / self.ours


def median_seconds(work: Callable[[], object], repeats: int = 5, warm_ups: int = 1) -> float:
    for _ in range(warm_ups):
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_table(rows: Iterable[Row]) -> None:
    """A Markdown table, a line at a time as the rows are measured."""
    print("| Task | Capsight | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        peer = "" if row.peer is None else f"{row.peer_name}: {_amount(row.peer, row.unit)}"
        ratio = "" if row.advantage is None else f"{row.advantage:.1f}×"
        ours = _amount(row.ours, row.unit)
        print(f"| {row.task} | {ours} | {peer} | {ratio} | {row.target} |", flush=True)


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

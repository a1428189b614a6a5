"""What every section of the benchmark shares: timing, peak memory, inputs and the table.

A section is a module with `rows()`, which ends in `if __name__ == "__main__": report(rows)`.
Peak memory is the most that the process held in RAM while Capsight did a row's work, so inputs are
generated, and heavy peers are run, in other processes. It is read on Linux only.
"""

import ctypes
import gc
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("CAPSIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
SAMPLES = DATA / "samples"
GENERATED = Path(tempfile.gettempdir(), "capsight-benchmarks")
CLI = Path(sys.executable).with_name("capsight-cli")
INSTALLED = ROOT / "dist" / "capsight"
NOT_BUILT = "`make bundle` has not made dist/capsight"
HEADER = "| Task | Capsight | Peer | Ratio | Peak memory | Target |\n|---|---|---|---|---|---|"
PRIVATE_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CAPSIGHT_CACHE_DIR")
IS_LINUX = sys.platform == "linux"
# A child inherits its parent's peak, so commands are started by this small process instead.
_STARTER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
seconds = time.perf_counter() - start
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6]))
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float | None = None

    @property
    def ms(self) -> float:
        return 1000 * self.seconds


@dataclass(frozen=True)
class Row:
    task: str
    ours: float
    unit: str
    """More is better for "Dice" and for a rate ending in "/s", and worse for the rest."""
    peer_name: str = ""
    peer: float | None = None
    peak_mb: float | None = None
    target: float | None = None
    """In `unit`."""
    target_ratio: float | None = None
    target_mb: float | None = None

    def __str__(self) -> str:
        peer = "" if self.peer is None else f"{self.peer_name}: {_amount(self.peer, self.unit)}"
        ratio = None if self.peer is None else self._lead_over(self.peer)
        targets = []
        if self.target is not None:
            targets.append((_amount(self.target, self.unit), self._lead_over(self.target) >= 1))
        if self.target_ratio and ratio is not None:
            targets.append((f"{self.target_ratio:g}×", ratio >= self.target_ratio))
        if self.target_mb and self.peak_mb:
            targets.append((_amount(self.target_mb, "MB"), self.peak_mb <= self.target_mb))
        return table_line(
            self.task,
            _amount(self.ours, self.unit),
            peer,
            "" if ratio is None else f"{ratio:,.1f}×",
            "" if self.peak_mb is None else _amount(self.peak_mb, "MB"),
            "; ".join(text if met else f"**{text}: missed**" for text, met in targets),
        )

    def _lead_over(self, other: float) -> float:
        more_is_better = self.unit == "Dice" or self.unit.endswith("/s")
        above, below = (self.ours, other) if more_is_better else (other, self.ours)
        return above / below if below else float("inf")


def timed(
    task: str, ours: Cost, peer_name: str = "", peer: Cost | None = None, **targets: float | None
) -> Row:
    """A row of times. `target` is in milliseconds."""
    return Row(task, ours.ms, "ms", peer_name, peer and peer.ms, ours.peak_mb, **targets)


def skipped(task: str, reason: str) -> str:
    return table_line(task, f"Skipped: {reason}")


def table_line(*cells: str) -> str:
    return "| " + " | ".join([*cells, *[""] * (6 - len(cells))]) + " |"


def _amount(value: float, unit: str) -> str:
    if unit == "ms" and value >= 1000:
        value, unit = value / 1000, "s"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return number + unit if unit.startswith("×") else f"{number} {unit}"


def reset_peak() -> None:
    """Hands freed memory back, and has the kernel count its peak from here."""
    gc.collect()
    if IS_LINUX:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def peak_mb() -> float | None:
    """Since `reset_peak`."""
    found = IS_LINUX and re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else None


def measure(work: Callable[[], object], repeats: int = 5, warm_ups: int = 1) -> Cost:
    """The median time of `work` in this process, and the peak over all its runs."""
    reset_peak()
    times = []
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return Cost(statistics.median(times[warm_ups:]), peak_mb())


def measure_command(*command: str | Path) -> Cost:
    """From start to exit, with the peak of its largest process. It must succeed."""
    with private_folders() as scratch:
        starter = [sys.executable, "-S", "-c", _STARTER, *command]
        done = subprocess.run(starter, cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    seconds, held_mb = json.loads(done.stdout)
    return Cost(seconds, held_mb if IS_LINUX else None)


def apart[T](work: Callable[..., T], *arguments: Any) -> T:
    """Calls a module-level function in a new process, with no saved work and an empty cache."""
    with private_folders(), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def generated(name: str, write: Callable[..., object], *arguments: Any) -> Path:
    """A file or folder that `write(path, *arguments)` makes once, apart; later runs reuse it."""
    if not (path := GENERATED / name).exists():
        GENERATED.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=GENERATED) as drafts:
            apart(write, Path(drafts, name), *arguments)
            Path(drafts, name).replace(path)
    return path


@contextmanager
def private_folders() -> Iterator[Path]:
    """A scratch folder, which also stands in for the user's settings, saved work and cache."""
    before = os.environ.copy()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(dict.fromkeys(PRIVATE_FOLDERS, str(Path(scratch, "home"))))
        try:
            yield Path(scratch)
        finally:
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def _display() -> Iterator[None]:
    if not IS_LINUX or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        yield
        return
    if not shutil.which("Xvfb"):
        sys.exit("This section needs a display, or Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            yield
        finally:
            server.terminate()


def report(rows: Callable[[], Iterable[Row | str]], needs_display: bool = False) -> None:
    """Prints a section's table as it is measured. Whatever else is printed goes to stderr."""
    with ExitStack() as stack:
        table = stack.enter_context(os.fdopen(os.dup(1), "w", encoding="utf-8"))
        os.dup2(2, 1)
        stack.enter_context(private_folders())
        if needs_display:
            stack.enter_context(_display())
        print(HEADER, file=table, flush=True)
        for row in rows():
            print(row, file=table, flush=True)

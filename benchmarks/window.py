"""From launch to the first image, beside ndv, and from launch to each model's result."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import studies
from benchmarks.harness import (
    CLI,
    INSTALLED,
    NOT_BUILT,
    SAMPLES,
    Row,
    measure_command,
    private_folders,
    report,
    skipped,
    timed,
)

LAUNCHES = 3


def probed(probe: str, *arguments: object) -> dict:
    """What a probe prints, and its `wait_ms` for the first image."""
    command = [sys.executable, "-m", f"benchmarks.{probe}", *map(str, arguments)]
    with private_folders():
        started_at = time.time()
        found = json.loads(subprocess.check_output(command, timeout=120))
    return found | {"wait_ms": 1000 * (found["first_image_at"] - started_at)}


def launches() -> Iterator[Row]:
    click = "--at", ",".join(map(str, studies.NODULE_MM))
    for name, path, options, has_peer in (
        ("CT of 130 slices", studies.chest_ct(130), click, True),
        ("CT of 1,300 slices", studies.chest_ct(1300), click, True),
        ("capsule video", SAMPLES / "capsule-montage.mp4", (), False),
        ("slide", studies.slide(), (), False),
    ):
        runs = [probed("window_probe", path, *options) for _ in range(LAUNCHES)]
        wait_ms, held_mb = (
            statistics.median(run[key] for run in runs) for key in ("wait_ms", "first_image_mb")
        )
        peer_ms = None
        if has_peer:
            peer_ms = min(probed("ndv_probe", path, 0)["wait_ms"] for _ in range(2))
        task = f"First image, {name}"
        yield Row(task, wait_ms, "ms", "ndv", peer_ms, held_mb, target=1000)
        during = "while torch loads and the model runs" if runs[0]["analysed"] else "after that"
        stall_ms = 1000 * max(run["stall_s"] for run in runs)
        task = f"… the longest stall {during}"
        yield Row(task, stall_ms, "ms", peak_mb=runs[0]["peak_mb"], target=50)


def results(program: Path, prefix: str = "", every: int = 1) -> Iterator[Row]:
    """Until the window is idle with the first finding shown, has saved its picture, and exits."""
    for job in list(studies.jobs())[::every]:
        cost = measure_command(program, job.path, *job.options, "--screenshot", "window.png")
        yield timed(f"{prefix}Result: {job.title}", cost)


def rows() -> Iterator[Row | str]:
    yield from launches()
    yield from results(CLI.with_name("capsight"))
    if INSTALLED.exists():
        yield from results(INSTALLED / "capsight", "Installed. ", every=2)
    else:
        yield skipped("The installed build", NOT_BUILT)


if __name__ == "__main__":
    report(rows, needs_display=True)

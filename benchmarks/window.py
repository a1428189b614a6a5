"""Launch to first image, stalls while models run, and the cost of saved work.

Needs a display: on a server, `xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.window`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.harness import DATA, Row, median_seconds, print_table
from core.readers.catalogue import scan
from core.review.measurements import Shape
from core.review.notebook import DRAWINGS, Drawing
from core.review.store import Store
from gui.main import has_display

SAMPLES = DATA / "samples"
LAUNCHES = {
    "chest CT": [SAMPLES / "chest-ct", "--at", "57.2,84.9,-115.6"],
    "capsule video": [SAMPLES / "capsule-montage.mp4"],
    "slide": [SAMPLES / "slides" / "cmu_small_region.svs"],
}
REPEATS = 3
PRIVATE_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CAPSIGHT_CACHE_DIR")
RECORDS = 5_000


def launches(scratch: Path) -> Iterator[Row]:
    for name, arguments in LAUNCHES.items():
        waits_s, stalls_s = [], []
        for _ in range(REPEATS):
            command = [sys.executable, "-m", "benchmarks.window_probe", *map(str, arguments)]
            environment = os.environ | dict.fromkeys(PRIVATE_FOLDERS, tempfile.mkdtemp(dir=scratch))
            started_at = time.time()
            report = json.loads(subprocess.check_output(command, env=environment))
            waits_s.append(report["first_image_at"] - started_at)
            stalls_s.append(report["stall_s"])
        wait_ms = 1000 * statistics.median(waits_s)
        yield Row(f"Launch to first image, {name}", wait_ms, "ms", target="under 1,000 ms")
        during = "while torch loads and the model runs" if report["analysed"] else "no model"
        task = f"Longest stall in {REPEATS} launches, {name} ({during})"
        yield Row(task, 1000 * max(stalls_s), "ms", target="under 50 ms")


def saved_work(scratch: Path) -> Iterator[Row]:
    series, store = scan([SAMPLES / "chest-ct"]).series[0], Store(scratch / "work.sqlite")
    drawings = store.load(series.fingerprint()).records(DRAWINGS)
    drawing, numbers = Drawing(Shape.LENGTH, ((0, 0, 0), (1, 2, 3)), (0, 0, 1), 0), count()

    def change() -> None:
        drawings.put(str(next(numbers)), drawing)

    def save() -> None:
        change()
        store.flush()

    def reopen() -> None:
        store.load(series.fingerprint()).records(DRAWINGS)

    wait_ms = 1000 * median_seconds(change, RECORDS)
    yield Row("The window's wait for a change", wait_ms, "ms", target="under 1 ms")
    yield Row("From a change to the disk", 1000 * median_seconds(save, 20), "ms")
    task = f"Recognise a CT and restore {RECORDS:,} measurements"
    yield Row(task, 1000 * median_seconds(reopen), "ms", target="under 1,000 ms")
    store.close()


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from launches(Path(scratch))
        yield from saved_work(Path(scratch))


if __name__ == "__main__":
    if not has_display():
        sys.exit(__doc__)
    print_table(rows())

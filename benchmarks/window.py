"""Launch to first image, stalls while models run, and the cost of a capsule or slide frame.

Needs a display: on a server, `xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.window`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication

from benchmarks.harness import DATA, Row, print_table
from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Heatmap, ScoreTrack
from core.images.frames import FrameSequence
from core.readers.series import Kind, Series, SeriesInfo
from gui import theme
from gui.main import has_display
from gui.models import Models
from gui.preferences import Preferences
from gui.reading import Run
from gui.window import MainWindow

SAMPLES = DATA / "samples"
SLIDE = SAMPLES / "slides" / "cmu_small_region.svs"
LAUNCHES = {
    "chest CT": [SAMPLES / "chest-ct", "--at", "57.2,84.9,-115.6"],
    "capsule video": [SAMPLES / "capsule-montage.mp4"],
    "slide": [SLIDE],
}
REPEATS = 3
PRIVATE_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CAPSIGHT_CACHE_DIR")
STUDY_FRAMES = 60_000
STUDY_FINDINGS = 5_000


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


class LongStudy(FrameSequence, Series):
    """Costs nothing to decode, so that only the window is timed."""

    rows = columns = 480
    info = SeriesInfo("long", Kind.FRAMES, Path("long"), "", rows, columns, STUDY_FRAMES)
    _pixels = np.random.default_rng(0).integers(0, 256, (rows, columns, 3), np.uint8)

    def __len__(self) -> int:
        return STUDY_FRAMES

    def frame(self, number: int) -> np.ndarray:
        return self._pixels

    def open(self, progress: object = None) -> FrameSequence:
        return self

    def thumbnail(self, size_px: int) -> None:
        return None

    def acquired_frames(self) -> Iterator[np.ndarray]:
        return iter([self._pixels])

    def result(self) -> Result:
        random = np.random.default_rng(0)
        scores = random.random(STUDY_FRAMES, np.float32)
        heatmap = Heatmap("Heat", (0, 0, self.columns, self.rows), (32, 32))
        for number in range(200):
            heatmap.put(number, random.integers(0, 256, heatmap.shape, np.uint8))
        findings = tuple(
            Finding(str(n), "Flagged", 0.9, frames=(12 * n, 12 * n + 3))
            for n in range(STUDY_FINDINGS)
        )
        track = ScoreTrack("Score", scores, 0.5, np.zeros(STUDY_FRAMES, bool))
        return Result("long", (self.info,), Status.OK, findings=findings, overlays=(track, heatmap))


def frame_ms(change: Callable[[int], object]) -> float:
    """The 95th percentile of a change and the repaint that it causes."""
    times_s = []
    for number in range(100):
        start = time.perf_counter()
        change(number)
        QApplication.processEvents()
        times_s.append(time.perf_counter() - start)
        time.sleep(0.008)
    return 1000 * float(np.percentile(times_s, 95))


def settle(window: MainWindow) -> None:
    while not window.is_idle:
        QApplication.processEvents()
        time.sleep(0.002)


def frames(scratch: Path) -> Iterator[Row]:
    theme.apply(QApplication([]))
    window = MainWindow(Preferences(scratch / "window.ini"), Models({}))
    window.resize(1920, 1080)
    window.show()
    study = LongStudy()
    window.stage.open(study)
    settle(window)
    reading, player = window.stage.reading, window.stage.workspace.player
    reading.runs.append(Run("long", None, study.result(), finished=True))
    player.stop_at(0)
    size = f"{STUDY_FRAMES:,} frames and {STUDY_FINDINGS:,} findings"
    cost_ms = frame_ms(lambda _: reading.changed.emit())
    yield Row(f"Take in a partial result, {size}", cost_ms, "ms", target="under 50 ms")
    cost_ms = frame_ms(lambda _: player.step(1))
    yield Row(f"Next frame with its heatmap, {size}", cost_ms, "ms", target="under 16 ms")

    window.open_paths([SLIDE])
    settle(window)
    view = window.stage.workspace.view
    cost_ms = frame_ms(lambda n: view.zoom_by(1.04 if n < 60 else 1 / 1.04, QPointF(700, 600)))
    yield Row("Zoom a slide, a frame", cost_ms, "ms", target="under 16 ms")
    view.look_at(view.centre_px, 0.8)
    cost_ms = frame_ms(lambda n: view.pan_by(0, 0.02 if n < 40 else -0.02))
    yield Row("Pan a slide, a frame", cost_ms, "ms", target="under 16 ms")
    window.close()


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from launches(Path(scratch))
        yield from frames(Path(scratch))


if __name__ == "__main__":
    if not has_display():
        sys.exit(__doc__)
    print_table(rows())

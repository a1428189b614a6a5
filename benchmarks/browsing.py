"""Browsing the generated 100,000 × 80,000 slide in a 1920 × 1080 window."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import openslide
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks import studies
from benchmarks.harness import Row, peak_mb, report, reset_peak
from core.analyses.findings import Result, Status
from core.analyses.overlays import Heatmap
from core.review.annotations import Annotation, Shape, as_points
from gui import theme
from gui.models import Models
from gui.preferences import Preferences
from gui.responsiveness import share_interpreter
from gui.window import MainWindow
from gui.workspaces.slide.pane import Pane

FRAME_S = 1 / 60
BEAT_MS = 2
ANNOTATIONS = 5000
TISSUE_PX = (30_000, 5000), (70_000, 75_000)
FRAMES, JUMPS = 120, 40


class Beats(QTimer):
    """A stall is the longest wait between two beats."""

    def __init__(self) -> None:
        super().__init__(interval=BEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timeout.connect(self._beat)
        self._at, self._longest_s = time.perf_counter(), 0.0
        self.start()

    def take_stall_ms(self) -> float:
        longest_s, self._longest_s, self._at = self._longest_s, 0.0, time.perf_counter()
        return 1000 * longest_s

    def _beat(self) -> None:
        before, self._at = self._at, time.perf_counter()
        self._longest_s = max(self._longest_s, self._at - before)


def row(task: str, ours_ms: float, target: float) -> Row:
    return Row(task, ours_ms, "ms", peak_mb=peak_mb(), target=target, target_mb=1000)


def wait_ms(is_done: Callable[[], object]) -> float:
    start = time.perf_counter()
    while not is_done():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()
    return 1000 * (time.perf_counter() - start)


def frame_ms(move: Callable[[float], object]) -> float:
    """The 95th percentile of a move and its repaint, 60 times a second while tiles load."""
    times_s = []
    for number in range(FRAMES):
        start = time.perf_counter()
        move(number / FRAMES)
        QApplication.processEvents()
        times_s.append(time.perf_counter() - start)
        wait_ms(lambda due=start + FRAME_S: time.perf_counter() > due)
    return 1000 * float(np.percentile(times_s, 95))


def pan_and_zoom(view: Pane, scene: str, rotation_deg: float = 0) -> Iterator[Row]:
    def zoom(done: float) -> None:
        view.zoom_by(0.012 * 80 ** (1 - abs(2 * done - 1)) / view.zoom, QPointF(700, 500))

    view.look_at(QPointF(35_000, 15_000), 0.2, rotation_deg)
    yield row(f"Pan{scene}", frame_ms(lambda _: view.pan_by(0.01, 0.02)), 16)
    view.look_at(QPointF(50_000, 40_000), 0.012)
    yield row(f"Zoom{scene}", frame_ms(zoom), 16)


def jumps(view: Pane, path: Path, beats: Beats) -> Iterator[Row]:
    """To unseen tissue at 2× to 40×. The peer only reads those pixels, and draws nothing."""
    random, ours_ms, regions = np.random.default_rng(0), [], []
    for zoom in np.geomspace(0.05, 1, JUMPS).tolist():
        wait_ms(lambda: not view.tiles.is_reading)
        for key in view.tiles.cache.keys() - {view.pyramid.top}:
            del view.tiles.cache[key]
        start = time.perf_counter()
        view.look_at(QPointF(*random.uniform(*TISSUE_PX)), zoom, 0)
        wait_ms(lambda: view.is_sharp)
        ours_ms.append(1000 * (time.perf_counter() - start))
        regions.append((view.visible_px, zoom))
    stall_ms, held_mb, peer_ms = beats.take_stall_ms(), peak_mb(), []
    with openslide.OpenSlide(path) as slide:
        for seen, zoom in regions:
            start, level = time.perf_counter(), slide.get_best_level_for_downsample(1 / zoom)
            size = (seen.size() / slide.level_downsamples[level]).toSize().toTuple()
            slide.read_region(seen.topLeft().toPoint().toTuple(), level, size)
            peer_ms.append(1000 * (time.perf_counter() - start))
    reset_peak()
    beats.take_stall_ms()
    for name, percentile in (("median", 50), ("95th percentile", 95)):
        ours, peer = (float(np.percentile(each, percentile)) for each in (ours_ms, peer_ms))
        yield Row(f"A new view is sharp, {name}", ours, "ms", "OpenSlide read", peer, held_mb, 150)
    yield Row("… the longest stall", stall_ms, "ms", peak_mb=held_mb, target=50)


def crowd(window: MainWindow, view: Pane) -> None:
    random, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rings = (
        circle * random.uniform(20, 300) + random.uniform(*TISSUE_PX) for _ in range(ANNOTATIONS)
    )
    view.add(Annotation(Shape.POLYGON, as_points(ring)) for ring in rings)
    heatmap = Heatmap("Heat", (0, 0, 100_000, 80_000), (500, 625))
    heatmap.put(0, random.integers(0, 256, heatmap.shape, np.uint8))
    window.stage.workspace.show_results([Result("heat", (), Status.OK, overlays=(heatmap,))])
    wait_ms(lambda: window.is_idle)


def rows() -> Iterator[Row]:
    path, application = studies.slide(), QApplication([])
    scratch = Path(os.environ["XDG_DATA_HOME"])
    theme.apply(application)
    window = MainWindow(Preferences(scratch / "window.ini"), Models({}), scratch / "work.sqlite")
    window.resize(1920, 1080)
    window.show()
    share_interpreter(window)
    beats, stage = Beats(), window.stage
    wait_ms(window.windowHandle().isExposed)
    beats.take_stall_ms()
    window.open_paths([path])
    first_ms = wait_ms(lambda: stage.workspace and stage.workspace.view.visible_tiles)
    view = stage.workspace.view
    first_ms += wait_ms(lambda: view.is_sharp)
    yield row("From opening to a sharp first view", first_ms, 500)
    wait_ms(lambda: window.is_idle)
    yield row("… the longest stall", beats.take_stall_ms(), 50)
    yield from jumps(view, path, beats)
    yield from pan_and_zoom(view, ", 95th percentile of a frame")
    yield from pan_and_zoom(view, ", turned by 30°", 30)
    yield row("… the longest stall", beats.take_stall_ms(), 50)
    crowd(window, view)
    yield from pan_and_zoom(view, f", with a heatmap and {ANNOTATIONS:,} annotations")
    window.close()


if __name__ == "__main__":
    report(rows, needs_display=True)

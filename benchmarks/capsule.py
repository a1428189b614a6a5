"""Screening and reading a long capsule study: `python -m benchmarks.capsule [FRAMES]`.

The study is generated once and kept in the temporary folder. Each part runs in a process of its
own with an empty score cache, so that times and memory are those of a first opening.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import psutil

from benchmarks.harness import Row, print_table
from core.phantoms.capsule import write_long_capsule

STUDY_FRAMES = 60_000
SEEKS = 200
PEER_S = 15
PEER_BATCH = 8
PLAYED_S = 10
PLAY_RATE_PER_S = 30
T = TypeVar("T")


def study(frames: int) -> Path:
    path = Path(tempfile.gettempdir(), f"capsight-benchmark-capsule-{frames}.mp4")
    if not path.exists():
        write_long_capsule(draft := path.with_suffix(".part.mp4"), frames)
        draft.replace(path)
    return path


def apart(work: Callable[[Path], T], path: Path) -> T:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CAPSIGHT_CACHE_DIR"] = cache
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(work, path).result()


def seeks_ms(read: Callable[[int], object], frames: int) -> list[float]:
    """To random frames, and from each one frame back."""
    times_ms = []
    for number in np.random.default_rng(0).integers(1, frames, SEEKS // 2).tolist():
        for wanted in (number, number - 1):
            start = time.perf_counter()
            read(wanted)
            times_ms.append(1000 * (time.perf_counter() - start))
    return times_ms


def reading(path: Path) -> list[Row]:
    from core.readers.catalogue import scan

    start = time.perf_counter()
    with closing(scan([path]).series[0].open()) as frames:
        frames.frame(0)
        first_ms = 1000 * (time.perf_counter() - start)
        ours = max(seeks_ms(frames.frame, len(frames)))
    video = cv2.VideoCapture(str(path))
    peer = max(
        seeks_ms(lambda n: video.set(cv2.CAP_PROP_POS_FRAMES, n) and video.read(), len(frames))
    )
    return [
        Row("First frame, with the index", first_ms, "ms", target="500 ms"),
        Row(f"Slowest of {SEEKS} seeks", ours, "ms", "OpenCV, inexact", peer, "100 ms"),
    ]


def plain_rate(path: Path) -> float:
    """What one would write first: read, resize, and the paper's network in eager float32."""
    import torch

    from benchmarks.networks import FRAME_SHAPE, eager

    score = eager("cuda" if torch.cuda.is_available() else "cpu")
    score(np.zeros((PEER_BATCH, *FRAME_SHAPE), np.uint8))
    start, video, done = time.perf_counter(), cv2.VideoCapture(str(path)), 0
    while time.perf_counter() < start + PEER_S:
        read = (video.read()[1] for _ in range(PEER_BATCH))
        small = [
            cv2.resize(f, FRAME_SHAPE[:2], interpolation=cv2.INTER_AREA)
            for f in read
            if f is not None
        ]
        if not small:
            break
        score(np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in small]))
        done += len(small)
    return done / (time.perf_counter() - start)


def screening(path: Path) -> list[Row]:
    """From the path to the findings, with the import of torch and the hash of the file."""
    from core.analyses.registry import ANALYSES
    from core.progress import Progress
    from core.readers.catalogue import scan
    from core.readers.series import OpenSeries
    from core.runtime.runtime import Runtime

    analysis, runtime, process = ANALYSES["bleeding"], Runtime(), psutil.Process()
    resident_mb: list[float] = []

    def run() -> tuple[int, float]:
        start, series = time.perf_counter(), scan([path]).series[0]
        progress = Progress(
            on_partial=lambda _: resident_mb.append(process.memory_info().rss / 1e6)
        )
        with closing(series.open()) as frames:
            result = analysis.run(
                analysis.request(OpenSeries(series.info, frames)), runtime, progress
            )
        scored = int(np.isfinite(result.overlays[0].scores).sum())
        assert scored == len(frames), result.reason
        return scored, time.perf_counter() - start

    frames, cold_s = run()
    cpu_ms, device = 1000 * time.process_time() / frames, runtime.device
    early_mb, peak_mb = max(resident_mb[: len(resident_mb) // 4 + 1]), max(resident_mb)
    target = "250 frames/s" if device.type == "cpu" else "5,000 frames/s"
    return [
        Row(
            f"Screening {frames:,} frames ({device.description})",
            frames / cold_s,
            "frames/s",
            target=target,
        ),
        Row("Processor time for a frame", cpu_ms, "ms"),
        Row("Memory, first quarter of the study", early_mb, "MB"),
        Row("Memory, whole study", peak_mb, "MB", target="1,000 MB, flat"),
        Row("Reopening, with every score", 1000 * run()[1], "ms"),
    ]


def window(path: Path) -> list[Row]:
    """The real window, playing while the model screens the same study."""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication

    from gui import theme
    from gui.preferences import Preferences
    from gui.responsiveness import share_interpreter
    from gui.window import MainWindow

    theme.apply(application := QApplication([]))
    share_interpreter(application)
    main = MainWindow(Preferences(Path(os.environ["CAPSIGHT_CACHE_DIR"], "window.ini")))
    main.resize(1366, 768)
    main.show()

    def wait(until: Callable[[], object]) -> None:
        loop, timer = QEventLoop(), QTimer(interval=2)
        timer.timeout.connect(lambda: until() and loop.quit())
        timer.start()
        loop.exec()
        timer.stop()

    start, stage = time.perf_counter(), main.stage
    main.open_paths([path])
    wait(lambda: stage.workspace and stage.workspace.study.review.seen[0])
    first_ms, player = 1000 * (time.perf_counter() - start), stage.workspace.player
    wait(lambda: stage.reading and stage.reading.results)
    painted_at: dict[int, float] = {}
    player.seen.connect(lambda _: painted_at.setdefault(player.number, time.perf_counter()))
    player.set_rate(PLAY_RATE_PER_S)
    until = time.perf_counter() + PLAYED_S
    wait(lambda: time.perf_counter() > until or stage.reading.runs[0].finished)
    assert np.all(np.diff(list(painted_at)) == 1), "a frame was dropped"
    gaps_ms = 1000 * np.diff(list(painted_at.values()))

    def seek(number: int) -> None:
        player.stop_at(number)
        wait(lambda: player.arrived)

    seek_ms = max(seeks_ms(seek, player.last))
    resident_mb = psutil.Process().memory_info().rss / 1e6
    main.close()
    playing = f"Playing at {PLAY_RATE_PER_S} frames/s while screening"
    return [
        Row("Window: from opening to the first frame", first_ms, "ms", target="500 ms"),
        Row(playing, 1000 / gaps_ms.mean(), "frames/s", target="none dropped"),
        Row(f"{playing}: longest wait for a frame", gaps_ms.max(), "ms"),
        Row(f"Window: slowest of {SEEKS} seeks, while screening", seek_ms, "ms", target="100 ms"),
        Row("Window: memory", resident_mb, "MB", target="1,000 MB"),
    ]


def rows(frames: int) -> Iterator[Row]:
    path = study(frames)
    yield from apart(reading, path)
    rate, *others = apart(screening, path)
    yield replace(rate, peer_name="OpenCV and eager torch", peer=apart(plain_rate, path))
    yield from others
    yield from apart(window, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=int, nargs="?", default=STUDY_FRAMES)
    print_table(rows(parser.parse_args().frames))

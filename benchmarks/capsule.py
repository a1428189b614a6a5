"""Screening and reading a study of 60,000 distinct frames of 480 × 480, with a cold cache."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from benchmarks import studies
from benchmarks.harness import Row, apart, measure, peak_mb, report, timed

STUDY_FRAMES = 60_000
SEEKS = 200
PEER_S = 5
PEER_BATCH = 8
PLAYED_S = 10
PLAY_RATE_PER_S = 30
MOST_MB = 1000


def seeks_ms(read: Callable[[int], object], frames: int) -> list[float]:
    """To random frames, and from each one frame back."""
    times_ms = []
    for number in np.random.default_rng(0).integers(1, frames, SEEKS // 2).tolist():
        for wanted in (number, number - 1):
            start = time.perf_counter()
            read(wanted)
            times_ms.append(1000 * (time.perf_counter() - start))
    return times_ms


def reading(path: Path) -> Row:
    with closing(studies.opened(path).image) as frames:
        ours, held_mb = max(seeks_ms(frames.frame, len(frames))), peak_mb()
    video = cv2.VideoCapture(str(path))
    peer = max(
        seeks_ms(lambda n: video.set(cv2.CAP_PROP_POS_FRAMES, n) and video.read(), len(frames))
    )
    return Row(f"Slowest of {SEEKS} seeks", ours, "ms", "OpenCV, inexact", peer, held_mb, 100)


def plain_rate(path: Path) -> float:
    """What one would write first: read, resize, and the paper's network in eager float32."""
    import torch

    from benchmarks.networks import eager
    from core.analyses.bleeding.screening import FRAME_SHAPE

    score = eager("bleeding", "cuda" if torch.cuda.is_available() else "cpu")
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


def screening(path: Path, peer: float) -> list[Row]:
    """From the path to the findings, with the import of torch and the hash of the file."""
    from core.analyses.registry import ANALYSES
    from core.progress import Progress
    from core.runtime.runtime import Runtime

    analysis, runtime, peaks_mb = ANALYSES["bleeding"], Runtime(), []

    def run() -> None:
        series = studies.opened(path)
        progress = Progress(on_partial=lambda _: peaks_mb.append(peak_mb()))
        with closing(series.image):
            result = analysis.run(analysis.request(series), runtime, progress)
        assert np.isfinite(result.overlays[0].scores).sum() == STUDY_FRAMES, result.reason

    cold = measure(run, 1, 0)
    rate, target = STUDY_FRAMES / cold.seconds, 250 if runtime.device.type == "cpu" else 5000
    task, name = f"Screen {STUDY_FRAMES:,} frames, decoding included", "OpenCV and eager float32"
    rows = [Row(task, rate, "frames/s", name, peer, cold.peak_mb, target, target_mb=MOST_MB)]
    if cold.peak_mb:
        growth_mb = peaks_mb[-1] - peaks_mb[len(peaks_mb) // 4]
        rows.append(Row("… growth of memory after the first quarter", growth_mb, "MB"))
    return [*rows, timed("Reopen it, with every score", measure(run, 3, 0))]


def window(path: Path) -> list[Row]:
    """The real window, playing while the model screens the same study."""
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication

    from gui import theme
    from gui.preferences import Preferences
    from gui.responsiveness import share_interpreter
    from gui.window import MainWindow

    theme.apply(application := QApplication([]))
    share_interpreter(application)
    main = MainWindow(Preferences(Path(os.environ["XDG_CONFIG_HOME"], "window.ini")))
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
    first_mb = peak_mb()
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

    seek_ms, held_mb = max(seeks_ms(seek, player.last)), peak_mb()
    main.close()
    playing = f"… longest wait at {PLAY_RATE_PER_S} frames/s while screening; none is dropped"
    seeking = f"… slowest of {SEEKS} seeks while screening"
    return [
        Row("In the window: opening to first frame", first_ms, "ms", peak_mb=first_mb, target=500),
        Row(playing, float(gaps_ms.max()), "ms", peak_mb=held_mb),
        Row(seeking, seek_ms, "ms", peak_mb=held_mb, target=100, target_mb=MOST_MB),
    ]


def rows() -> Iterator[Row]:
    path = studies.capsule(STUDY_FRAMES)
    yield apart(reading, path)
    yield from apart(screening, path, apart(plain_rate, path))
    yield from apart(window, path)


if __name__ == "__main__":
    report(rows, needs_display=True)

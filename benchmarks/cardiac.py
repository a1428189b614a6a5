"""T1 fitting beside a per-pixel `curve_fit`, and the heart's outline and classification."""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import curve_fit

from benchmarks import studies
from benchmarks.harness import SAMPLES, Row, measure, report, timed
from core.analyses.analysis import Request
from core.analyses.registry import ANALYSES
from core.analyses.t1.maps import t1_maps
from core.images.geometry import StackGeometry
from core.images.volume import INVERSION_TIME, PhaseAxis, Volume
from core.phantoms import heart
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime

SIDE_PX = 256
PEER_PIXELS = 400
SHMOLLI_MS = (100.0, 1100.0, 2100.0, 3100.0, 4100.0, 180.0, 260.0)
RUNTIME = Runtime(device="cpu")


def model(times_ms: np.ndarray, a: float, b: float, apparent_ms: float | np.ndarray) -> np.ndarray:
    return a - b * np.exp(-times_ms / apparent_ms)


def clean_series(times_ms: tuple[float, ...]) -> Volume:
    """Every pixel is tissue, so none is skipped."""
    t1_ms = np.random.default_rng(0).uniform(250, 2000, (1, SIDE_PX, SIDE_PX))
    images = np.abs(model(np.reshape(times_ms, (-1, 1, 1, 1)), 300, 570, t1_ms / 0.9))
    axis = PhaseAxis(INVERSION_TIME, "ms", times_ms)
    return Volume(images, StackGeometry.axial(t1_ms.shape, (8, 1.4, 1.4)), axes=(axis,))


def peer_t1_ms(magnitudes: np.ndarray, times_ms: np.ndarray) -> float:
    """Tries only the two polarities about the darkest image, the least that restores it."""
    order = times_ms.argsort()
    times_ms, magnitudes = times_ms[order], magnitudes[order]
    fits = []
    for negatives in magnitudes.argmin() + np.arange(2):
        signed = np.where(np.arange(len(order)) < negatives, -magnitudes, magnitudes)
        start = magnitudes.max(), 2 * magnitudes.max(), 1000
        with warnings.catch_warnings(action="ignore"):
            fitted, _ = curve_fit(model, times_ms, signed, start, maxfev=5000)
        fits.append((np.square(model(times_ms, *fitted) - signed).sum(), *fitted))
    _, a, b, apparent_ms = min(fits)
    return float(apparent_ms * (b / a - 1))


def fitting() -> Iterator[Row]:
    series = clean_series(heart.MOLLI_MS)
    pixels = series.voxels.reshape(len(series.voxels), -1)[:, :PEER_PIXELS].T
    start = time.perf_counter()
    theirs_ms = [peer_t1_ms(pixel, np.array(heart.MOLLI_MS)) for pixel in pixels]
    peer_ms = (time.perf_counter() - start) * 1000 * SIDE_PX**2 / PEER_PIXELS
    peer = f"`curve_fit`, scaled from {PEER_PIXELS} pixels"
    ours, task = measure(partial(t1_maps, series)), "Fit a 256×256 MOLLI map"
    yield Row(task, ours.ms, "ms", peer, peer_ms, ours.peak_mb, target=200, target_ratio=200)
    apart_ms = np.abs(t1_maps(series).t1.voxels.ravel()[:PEER_PIXELS] - theirs_ms).max()
    yield Row("… the largest difference from `curve_fit`", float(apart_ms), "ms", target=1)
    yield timed("… with motion correction", measure(partial(t1_maps, series, correct_motion=True)))
    ours = measure(partial(t1_maps, clean_series(SHMOLLI_MS)))
    yield timed("Fit a 256×256 ShMOLLI map", ours, target=200)


def analyse(model_id: str, series: OpenSeries) -> None:
    analysis = ANALYSES[model_id]
    request = Request({analysis.roles[0]: studies.afresh(series)}, vouched=True)
    assert analysis.run(request, RUNTIME).findings


def rows() -> Iterator[Row]:
    yield from fitting()
    for task, model_id, path, target in (
        ("Outline and classify a cine of 2 × 25 images", "cardiac", SAMPLES / "cardiac-cine", 500),
        ("… of 20 × 25 images", "cardiac", studies.cine(20), None),
        ("Fit, outline and classify 3 MOLLI slices", "cardiac-t1", studies.molli(3), 500),
        ("Fit, outline and measure 3 MOLLI slices", "t1", studies.molli(3), 500),
        ("… 30 slices", "t1", studies.molli(30), None),
    ):
        work = partial(analyse, model_id, studies.opened(path))
        yield timed(task, measure(work, 5 if target else 1, bool(target)), target=target)


if __name__ == "__main__":
    report(rows)

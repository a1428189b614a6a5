"""The whole-slide heatmap, beside an OpenSlide loop and WSInfer, which feed the same network.

WSInfer needs torchvision and TorchScript, so it has an environment of its own:
put its `wsinfer` on the PATH.
"""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import openslide
import torch

from benchmarks import studies
from benchmarks.harness import (
    CLI,
    ROOT,
    Row,
    measure,
    measure_command,
    private_folders,
    report,
    skipped,
    timed,
)
from benchmarks.studies import DOWNSAMPLES, MICRONS_PER_PX
from core.analyses.histology.section import Section
from core.analyses.histology.tissue import LEAST_TISSUE, stained
from core.analyses.invasive.analysis import OUTLINE_THRESHOLD, InvasiveAnalysis
from core.analyses.invasive.heat import CELL, WINDOW, HeatGrid
from core.analyses.invasive.scale import SCALE
from core.analyses.overlays import Heatmap
from core.progress import Progress
from core.runtime.runtime import Runtime

READ_LEVEL = 2
STEP_PX = round(SCALE.microns_per_px / MICRONS_PER_PX)
PEER_BATCH = 64


def openslide_loop(runtime: Runtime, shape: tuple[int, ...]) -> np.ndarray:
    """Every half-overlapping window of tissue, one read each; eager float32 batches."""
    network = runtime.engine("invasive").reference.to(runtime.device.type)
    scores = np.full(shape, np.nan, np.float32)
    with openslide.OpenSlide(studies.slide()) as slide, torch.no_grad():
        overview = np.array(slide.get_thumbnail((1024, 1024)))
        share = cv2.resize(stained(overview) * 1.0, shape[::-1], interpolation=cv2.INTER_AREA)
        places = iter(np.argwhere(share >= LEAST_TISSUE).tolist())
        side = WINDOW * STEP_PX // DOWNSAMPLES[READ_LEVEL]
        while batch := list(islice(places, PEER_BATCH)):
            corners = ((column * CELL * STEP_PX, row * CELL * STEP_PX) for row, column in batch)
            regions = (slide.read_region(corner, READ_LEVEL, (side, side)) for corner in corners)
            windows = np.array([one.convert("RGB").reduce(side // WINDOW) for one in regions])
            outputs = network(torch.from_numpy(windows).to(runtime.device.type))
            scores[*np.transpose(batch)] = outputs["scores"][:, 0].cpu().numpy()
    return scores


def beside_wsinfer(runtime: Runtime, scratch: Path) -> Row:
    """Command against command. WSInfer's windows do not overlap, so it scores half as many."""
    torch.save(runtime.engine("invasive").reference.state_dict(), model := scratch / "model.pt")
    python = Path(shutil.which("wsinfer")).resolve().with_name("python")
    arguments = model, json.dumps(runtime.models.card("invasive").options), str(WINDOW)
    subprocess.run([python, "-m", "benchmarks.wsinfer_model", *arguments], cwd=ROOT, check=True)
    config = {
        "spec_version": "1.0",
        "architecture": "bcscnet",
        "num_classes": 2,
        "class_names": ["other", "invasive"],
        "patch_size_pixels": WINDOW,
        "spacing_um_px": SCALE.microns_per_px,
        "transform": [{"name": "Resize", "arguments": {"size": WINDOW}}, {"name": "ToTensor"}],
    }
    (scratch / "config.json").write_text(json.dumps(config))
    (scratch / "slides").mkdir()
    (scratch / "slides" / "slide.tiff").symlink_to(path := studies.slide())
    ours = measure_command(CLI, "analyze", path, "--model", "invasive", "--out", "ours")
    peer = measure_command(
        *("wsinfer", "--backend=openslide", "run", f"--wsi-dir={scratch}/slides"),
        *(f"--results-dir={scratch}/theirs", f"--config={scratch}/config.json"),
        f"--model-path={model}",
    )
    assert any((scratch / "theirs").glob("model-outputs-csv/*.csv"))
    return timed("… from the command line", ours, "WSInfer", peer)


def rows() -> Iterator[Row | str]:
    runtime, analysis, series = Runtime(), InvasiveAnalysis(), studies.opened(studies.slide())
    runtime.engine(analysis.id)
    results, shown_at = [], []

    def run() -> None:
        shown_at.append(time.perf_counter())
        progress = Progress(on_partial=lambda _: shown_at.append(time.perf_counter()))
        results.append(analysis.run(analysis.request(series), runtime, progress))

    with closing(series.image) as slide:
        ours = measure(run, 1, 0)
        grid = HeatGrid(Section(slide, MICRONS_PER_PX, SCALE))
        list(grid.batches(grid.blocks(None), None))  # Finds the tissue, for the peer's map.
    peer = measure(lambda: np.copyto(grid.scores, openslide_loop(runtime, grid.scores.shape)), 1, 0)
    task, name = "The `invasive` heatmap of 25 × 20 mm", "OpenSlide loop, eager float32"
    target_ms = 30_000 if runtime.device.type == "cpu" else 3000
    yield timed(task, ours, name, peer, target=target_ms, target_ratio=3)
    yield Row("… until its first part shows", 1000 * (shown_at[1] - shown_at[0]), "ms")
    (heatmap,) = (one for one in results[0].overlays if isinstance(one, Heatmap))
    levels = heatmap.at(0), grid.levels(runtime.models.card(analysis.id))
    own, theirs = (np.asarray(one) >= OUTLINE_THRESHOLD * 255 for one in levels)
    agreement = 2 * (own & theirs).sum() / (own.sum() + theirs.sum())
    yield Row("… agreement with that loop", agreement, "Dice", target=0.95)
    if shutil.which("wsinfer"):
        with private_folders() as scratch:
            yield beside_wsinfer(runtime, scratch)
    else:
        yield skipped("… beside WSInfer", "`wsinfer` is not on the PATH")


if __name__ == "__main__":
    report(rows)

"""Outlining, searching and following nodules, with the series open and the networks loaded."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from benchmarks import studies
from benchmarks.harness import SAMPLES, Cost, Row, apart, measure, report, timed
from benchmarks.studies import NODULE_MM
from core.analyses.analysis import Request
from core.analyses.nodule.grid import LEVEL_HU, LOWEST_HU
from core.analyses.nodule.search import CORE_PX, SEARCH_ID, TILE_PX
from core.analyses.registry import ANALYSES
from core.images.geometry import PointMm
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime

MOST_MB = 3000


def grow_region(image: sitk.Image) -> None:
    """An outline and its size, with no score. It leaks into the vessels, as region growing does."""
    seed = image.TransformPhysicalPointToIndex(NODULE_MM)
    sitk.LabelShapeStatisticsImageFilter().Execute(
        sitk.ConnectedThreshold(image, [seed], -400, 200)
    )


@torch.inference_mode()
def search_plainly(image: sitk.Image, network: torch.nn.Module) -> None:
    """What one would write first: resample, and run the same network everywhere in float32."""
    for voxel_mm in (1.0, 2.0):
        size = (np.multiply(image.GetSize(), image.GetSpacing()) / voxel_mm).astype(
            int
        ) // 4 * 4 + 2
        cubic = sitk.Resample(
            image,
            size.tolist(),
            sitk.Transform(),
            sitk.sitkLinear,
            image.GetOrigin(),
            [voxel_mm] * 3,
        )
        levels = ((torch.from_numpy(sitk.GetArrayFromImage(cubic)) - LOWEST_HU) / LEVEL_HU).clamp(
            0, 255
        )
        for first in range(0, len(levels) - (TILE_PX - CORE_PX), CORE_PX):
            logits = network(levels[None, first : first + TILE_PX])["cells"][0, 0]
            ndimage.maximum_filter(logits.numpy(), 3)


def peers(slices: int) -> tuple[Cost, Cost]:
    image = sitk.Cast(studies.with_simpleitk(studies.chest_ct(slices)), sitk.sitkInt16)
    search = partial(search_plainly, image, Runtime().engine(SEARCH_ID).reference)
    return measure(partial(grow_region, image), 1, 0), measure(search, 1, 0)


def scan_rows(slices: int, runtime: Runtime) -> Iterator[Row]:
    ct = studies.opened(studies.chest_ct(slices))

    def run(*places_mm: PointMm, **partners: OpenSeries) -> None:
        request = Request({"ct": studies.afresh(ct), **partners}, places_mm)
        assert ANALYSES["nodule"].run(request, runtime).findings

    grown, searched = apart(peers, slices)
    task, ours = f"Click to outline and score, {slices:,} slices", measure(partial(run, NODULE_MM))
    yield timed(task, ours, "SimpleITK region growing", grown, target=300)
    task, peer = f"Search, with outlines, {slices:,} slices", "SimpleITK and eager float32"
    yield timed(task, measure(run, 2), peer, searched, target=20_000, target_mb=MOST_MB)
    paired = partial(run, NODULE_MM, prior=studies.opened(SAMPLES / "chest-ct"))
    yield timed(f"First click with a prior to register, {slices:,} slices", measure(paired, 1, 0))


def rows() -> Iterator[Row]:
    runtime = Runtime()
    for slices in (300, 1300):
        yield from scan_rows(slices, runtime)


if __name__ == "__main__":
    report(rows)

"""Hot spots and the vote on a PET/CT, beside the same measurements in SimpleITK."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import studies
from benchmarks.harness import SAMPLES, Cost, Row, apart, measure, report, timed
from core.analyses.analysis import Request
from core.analyses.findings import Status
from core.analyses.hotspots.boxes import spacing_mm
from core.analyses.hotspots.measure import PEAK_RADIUS_MM
from core.analyses.hotspots.suv import in_suv
from core.analyses.registry import ANALYSES
from core.images.geometry import PointMm
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime

RUNTIME = Runtime(device="cpu")
TARGETS = {"target": 3000, "target_mb": 3000}
type Inputs = dict[str, OpenSeries]


def analyse(model_id: str, inputs: Inputs, *places_mm: PointMm) -> None:
    result = ANALYSES[model_id].run(Request(inputs, places_mm), RUNTIME)
    assert result.status is Status.OK and result.findings, result.reason


def afresh(model_id: str, inputs: Inputs) -> None:
    """On a CT whose lungs have not been found yet."""
    analyse(model_id, inputs | {"ct": studies.afresh(inputs["ct"])})


def with_simpleitk(folder: Path, repeats: int) -> Cost:
    """Parts above SUV 2.5, their statistics and SUVpeak. It finds no chest and no reference."""
    import SimpleITK as sitk

    pet = in_suv(studies.opened(folder).image)
    steps_mm = spacing_mm(pet.geometry)
    image = sitk.GetImageFromArray(pet.voxels[0])
    reach = np.ceil(PEAK_RADIUS_MM / steps_mm).astype(int)
    offsets_mm = (np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach) * steps_mm
    ball = (np.linalg.norm(offsets_mm, axis=-1) <= PEAK_RADIUS_MM).astype(np.float32)

    def run() -> None:
        peaks = sitk.Convolution(image, sitk.GetImageFromArray(ball), normalize=True)
        parts = sitk.ConnectedComponent(image >= 2.5, True)
        for values in (image, peaks):
            sitk.LabelStatisticsImageFilter().Execute(values, parts)

    return measure(run, repeats, 0)


def study_rows(name: str, pet: Path, ct: Path, repeats: int) -> Iterator[Row]:
    inputs = {"pet": studies.opened(pet), "ct": studies.opened(ct)}
    peer = "SimpleITK, PET only", apart(with_simpleitk, pet, repeats)
    ours = measure(partial(afresh, "hotspots", inputs), repeats)
    yield timed(f"Hot spots, {name}", ours, *peer, **TARGETS)
    yield timed("… with votes", measure(partial(afresh, "petct", inputs), repeats), **TARGETS)
    for model_id, task in (("hotspots", "measurement"), ("petct", "vote")):
        ours = measure(partial(analyse, model_id, inputs, studies.TUMOUR_MM), 3)
        yield timed(f"… click to a {task}", ours, target=300)


def rows() -> Iterator[Row]:
    chest, body = SAMPLES / "lung-petct", studies.whole_body()
    yield from study_rows("55 slices", chest / "pet-ac", chest / "ct-images", 5)
    yield from study_rows("550 slices", body / "pet", body / "ct", 1)


if __name__ == "__main__":
    report(rows)

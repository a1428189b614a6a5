import dataclasses

import numpy as np
import pytest

from core.analyses.nodule.patches import cut_patch
from core.analyses.registry import ANALYSES
from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.volume import Volume
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore

NODULE = ANALYSES["nodule"]


@pytest.fixture
def chest(demo, open_series):
    return open_series(demo.chest.ct_path)


def with_volume(series, **changes):
    return OpenSeries(series.info, dataclasses.replace(series.image, **changes))


def test_findings_come_in_the_order_of_the_places(demo, chest, runtime):
    large, small = (nodule.centre_mm for nodule in demo.chest.nodules)
    first, second = NODULE.run(NODULE.request(chest, (small, large)), runtime).findings
    assert (first.point_mm, second.point_mm) == (small, large)
    assert first.probability < 0.3 < 0.7 < second.probability
    assert first.id != second.id
    assert (first.label, first.caution) == ("Suspicion of malignancy", "")


def test_the_sample_nodule_is_suspicious_and_a_slider_redraws_it(data, open_series, runtime):
    request = NODULE.request(open_series(data / "samples/chest-ct"), ((57.2, 84.9, -115.6),))
    [finding] = NODULE.run(request, runtime).findings
    marker, panel, sliders = finding.overlays
    assert finding.probability > 0.8
    assert marker.point_mm == (57.2, 84.9, -115.6)
    patch, drawn, _ = (picture.pixels.astype(float) for picture in panel.pictures)
    assert np.corrcoef(patch.ravel(), drawn.ravel())[0, 1] > 0.6
    assert len(sliders.values) == 16
    moved = sliders.render((sliders.values[0] + sliders.reach, *sliders.values[1:]))
    assert np.array_equal(moved.pictures[0].pixels, patch)
    assert np.abs(moved.pictures[1].pixels - drawn).max() > 10


@pytest.mark.parametrize(
    ("place", "caution"), [((-170.0, -140.0, 0.0), "only air"), ((0.0, 95.0, 0.0), "no lung")]
)
def test_a_click_on_something_else_carries_a_caution(chest, runtime, place, caution):
    [finding] = NODULE.run(NODULE.request(chest, (place,)), runtime).findings
    assert caution in finding.caution


def test_a_place_outside_the_scan_fails(chest, runtime):
    result = NODULE.run(NODULE.request(chest, ((0.0, 0.0, 900.0),)), runtime)
    assert (result.status, result.findings) == ("failed", ())
    assert "outside the scan" in result.reason


def test_without_weights_there_is_no_prediction(demo, chest, tmp_path):
    request = NODULE.request(chest, (demo.chest.nodules[0].centre_mm,))
    result = NODULE.run(request, Runtime(ModelStore(tmp_path)))
    assert (result.status, result.findings) == ("failed", ())


def test_without_a_place_the_scan_is_not_called_clear(chest, runtime):
    assert NODULE.run(NODULE.request(chest), runtime).status == "not_analysed"


def test_thick_slices_and_unknown_pixel_sizes_do_not_fit(chest):
    thick = dataclasses.replace(chest.image.geometry, thickness_mm=5.0)
    assert "5 mm" in NODULE.misfit(NODULE.request(with_volume(chest, geometry=thick)))
    assert "pixel size" in NODULE.misfit(NODULE.request(with_volume(chest, calibrated=False)))


def test_a_head_ct_does_not_fit_even_in_thin_slices(data, open_series):
    head = open_series(data / "dicom-corpus/ct_tilt_uneven")
    geometry = head.image.geometry
    thin = StackGeometry.axial(geometry.shape, (1.0, *geometry.pixel_spacing_mm))
    assert "No lung" in NODULE.misfit(NODULE.request(with_volume(head, geometry=thin)))


def test_naming_the_model_vouches_only_for_an_unstated_modality(chest):
    def stating(modality):
        return OpenSeries(dataclasses.replace(chest.info, modality=modality), chest.image)

    assert "does not say" in NODULE.misfit(NODULE.request(stating("")))
    assert NODULE.misfit(NODULE.request(stating(""), vouched=True)) is None
    assert "is MR" in NODULE.misfit(NODULE.request(stating("MR"), vouched=True))


def test_a_patch_has_square_pixels_whatever_the_scan_has():
    geometry = StackGeometry.axial((1, 60, 120), (1.0, 1.0, 0.5))
    voxels = np.zeros((1, *geometry.shape), np.int16)
    voxels[0, 0, 23:37, 46:74] = 100  # 14 mm each way
    inside = cut_patch(Volume(voxels, geometry), geometry.centre_mm) > 50
    assert (inside.any(0).sum(), inside.any(1).sum()) == (20, 20)


def test_a_missing_slice_is_not_replaced_by_its_neighbour():
    grid = StackGeometry.axial((9, 8, 8), (2.0, 1.0, 1.0))
    gapped = dataclasses.replace(grid, origins_mm=np.delete(grid.origins_mm, 4, axis=0))
    with pytest.raises(CapsightError, match="missing"):
        cut_patch(Volume(np.zeros((1, 8, 8, 8)), gapped), (4, 4, 8))

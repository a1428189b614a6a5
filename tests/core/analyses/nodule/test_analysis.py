import dataclasses
import gc
import weakref

import numpy as np
import pytest

from core.analyses.analysis import Request
from core.analyses.nodule import examination
from core.analyses.nodule.outline import voxel_centres_mm
from core.analyses.nodule.patches import cut_patch
from core.analyses.overlays import Mask
from core.analyses.registry import ANALYSES
from core.analyses.settings import Amendment
from core.errors import CancelledError, CapsightError
from core.images.geometry import StackGeometry
from core.images.regrid import crop
from core.images.volume import Volume
from core.phantoms.chest import CT_GRID, NODULES, PRIOR_DAYS, PRIOR_NODULES, PRIOR_SHIFT_MM
from core.progress import Progress
from core.readers.catalogue import scan
from core.readers.series import OpenSeries, Study
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore

NODULE = ANALYSES["nodule"]
LARGE, SMALL = (nodule.centre_mm for nodule in NODULES)
SAMPLE_MM = (57.2, 84.9, -115.6)


def opened(path):
    series = scan([path]).series[0]
    return OpenSeries(series.info, series.open())


@pytest.fixture(scope="module")
def chest(demo):
    return opened(demo.chest.ct_path)


@pytest.fixture(scope="module")
def prior(demo):
    return opened(demo.prior.path)


@pytest.fixture(scope="module")
def sample(data):
    return opened(data / "samples/chest-ct")


@pytest.fixture
def click(chest, runtime):
    def click(place, series=chest, prior=None, **fields):
        inputs = {"ct": series, "prior": prior} if prior else {"ct": series}
        [finding] = NODULE.run(Request(inputs, (place,), **fields), runtime).findings
        return finding

    return click


def with_volume(series, **changes):
    return OpenSeries(series.info, dataclasses.replace(series.image, **changes))


def slab(series, first, stop):
    volume, slices = series.image, slice(first, stop)
    geometry = crop(volume.geometry, (slices, slice(None), slice(None)))
    return OpenSeries(series.info, Volume(volume.voxels[:, slices].copy(), geometry, "CT", "HU"))


def ball(centre_mm, diameter_mm, name="Nodule", shift_mm=0):
    slices, rows, columns = (
        slice(at - 24, at + 25) for at in CT_GRID.patient_to_index(centre_mm).astype(int)
    )
    grid = crop(CT_GRID, (slices, rows, columns))
    inside = np.linalg.norm(voxel_centres_mm(grid) - centre_mm, axis=-1) < diameter_mm / 2
    return Mask(inside, dataclasses.replace(grid, origins_mm=grid.origins_mm + shift_mm), name)


def test_findings_come_in_the_order_of_the_places(chest, runtime):
    result = NODULE.run(NODULE.request(chest, (SMALL, LARGE, LARGE)), runtime)
    first, second, third = result.findings
    assert (first.point_mm, second.point_mm) == (SMALL, LARGE)
    assert first.probability < 0.3 < 0.7 < second.probability
    assert len({first.id, second.id, third.id}) == 3
    assert (first.label, first.caution, result.evidence) == (
        "Suspicion of malignancy",
        "",
        "tested",
    )


def test_the_phantoms_nodules_have_their_sizes(click):
    small, large = click(SMALL), click(LARGE)
    assert small.measurements["mean_diameter_mm"] == pytest.approx(5, abs=1)
    assert 24 < large.measurements["mean_diameter_mm"] < 34
    assert large.measurements["mean_hu"] > -250
    assert small.facts == large.facts == {"Suggested type": "solid"}


def test_the_sample_nodule_is_suspicious_and_a_slider_redraws_it(click, sample):
    finding = click(SAMPLE_MM, sample)
    marker, panel, sliders, mask = finding.overlays
    assert finding.probability > 0.8
    assert finding.measurements["long_axis_mm"] == pytest.approx(33, rel=0.2)
    assert (marker.point_mm, mask.editable) == (SAMPLE_MM, True)
    patch, drawn, _ = (picture.pixels.astype(float) for picture in panel.pictures)
    assert np.corrcoef(patch.ravel(), drawn.ravel())[0, 1] > 0.6
    assert len(sliders.values) == 16
    moved = sliders.render((sliders.values[0] + sliders.reach, *sliders.values[1:]))
    assert np.array_equal(moved.pictures[0].pixels, patch)
    assert np.abs(moved.pictures[1].pixels - drawn).max() > 10


def test_the_place_of_the_click_hardly_matters(click, sample):
    middle = click(SAMPLE_MM, sample)
    for offset_mm in np.concatenate([np.eye(3), -np.eye(3)]) * (7, 7, 5):
        other = click(tuple(SAMPLE_MM + offset_mm), sample)
        assert other.probability == pytest.approx(middle.probability, abs=0.02)
        assert other.measurements == pytest.approx(middle.measurements, rel=0.05)


def test_clicks_round_the_rim_of_a_small_nodule_are_one_finding(click):
    findings = [click(tuple(SMALL + way * 2)) for way in np.concatenate([np.eye(3), -np.eye(3)])]
    assert len({(finding.id, finding.probability) for finding in findings}) == 1


@pytest.mark.parametrize(
    ("place", "caution"), [((-170.0, -140.0, 0.0), "only air"), ((0.0, 95.0, 0.0), "no lung")]
)
def test_a_click_on_something_else_has_a_caution_and_no_size(click, place, caution):
    finding = click(place)
    assert caution in finding.caution
    assert (finding.measurements, finding.overlays[-1].inside.any()) == ({}, False)


def test_a_nodule_that_the_scan_cuts_off_says_so(click, chest):
    assert "may be larger" in click(LARGE, slab(chest, 59, 96)).caution
    assert "volume_mm3" not in click(LARGE, slab(chest, 60, 61)).measurements


@pytest.mark.parametrize("slices", [(59, 96), (60, 96), (60, 61)])
def test_a_cut_through_a_nodule_does_not_shrink_what_is_left(click, chest, slices):
    cut, whole = click(LARGE, slab(chest, *slices)).measurements, click(LARGE).measurements
    assert cut["mean_diameter_mm"] == pytest.approx(whole["mean_diameter_mm"], rel=0.15)


def test_a_corrected_outline_is_measured_and_scored_again(click):
    before = click(LARGE)
    drawn = ball(tuple(np.add(LARGE, (0, 0, 12))), 10)
    after = click(LARGE, amendments={before.id: Amendment((drawn,))})
    assert after.id == before.id
    assert after.measurements["volume_mm3"] == pytest.approx(524, rel=0.06)
    assert after.overlays[-1].inside.sum() == drawn.inside.sum()
    assert after.probability != before.probability
    erased = click(LARGE, amendments={before.id: Amendment((ball(LARGE, 0),))})
    assert (erased.measurements, "No nodule is outlined" in erased.caution) == ({}, True)


def test_advice_waits_for_the_reader_and_ignores_the_score(click):
    screening, heading = {"context": "screening"}, "Lung-RADS v2022"
    assert "until" in click(LARGE, settings=screening).facts[heading]
    confirmed = screening | {"confirmed": True}
    assert click(LARGE, settings=confirmed).facts[heading].startswith("Category 4B")
    entered = confirmed | {"diameter_mm": 6.5}
    large, small = click(LARGE, settings=entered), click(SMALL, settings=entered)
    assert large.probability - small.probability > 0.4
    assert large.facts == small.facts
    assert small.facts[heading] == "Category 3: low-dose CT in 6 months."
    incidental = entered | {"context": "incidental", "risk": "high"}
    own = {small.id: Amendment(settings={"nodule_type": "ground-glass"})}
    advice = click(SMALL, settings=incidental, amendments=own).facts["Fleischner 2017"]
    assert advice.startswith("CT at 6–12 months; if it persists")


def test_a_nodule_is_paired_and_has_its_doubling_time(click, prior):
    finding = click(LARGE, prior=prior, settings={"context": "screening", "confirmed": True})
    growth = (NODULES[0].diameter_mm / PRIOR_NODULES[0].diameter_mm) ** 3
    assert finding.measurements["interval_days"] == PRIOR_DAYS
    doubling_days = finding.measurements["volume_doubling_time_days"]
    assert doubling_days == pytest.approx(PRIOR_DAYS / np.log2(growth), rel=0.1)
    marker, mask = finding.overlays[-2:]
    assert marker.series_key == mask.series_key == prior.info.key
    assert marker.point_mm == pytest.approx(np.add(LARGE, PRIOR_SHIFT_MM), abs=4)
    assert finding.facts["Advice rests on"].endswith("growing")


def test_a_nodule_that_the_prior_lacks_is_new_until_it_is_drawn_there(click, prior):
    settings = {"context": "screening", "confirmed": True, "diameter_mm": 5}
    finding = click(SMALL, prior=prior, settings=settings)
    assert "may be new" in finding.facts["Since the prior scan"]
    assert "prior_volume_mm3" not in finding.measurements
    assert finding.facts["Lung-RADS v2022"].startswith("Category 3")
    drawn = {finding.id: Amendment((ball(SMALL, 5, "Prior nodule", PRIOR_SHIFT_MM),))}
    finding = click(SMALL, prior=prior, settings=settings, amendments=drawn)
    assert finding.facts["Lung-RADS v2022"].startswith("Category 2")


def test_a_place_beyond_the_prior_is_not_called_new(click, prior):
    finding = click(SMALL, prior=slab(prior, 44, 96))
    assert finding.facts["Since the prior scan"].startswith("Not compared")


def test_a_prior_that_does_not_fit_leaves_the_current_scan_analysed(chest, prior, runtime):
    thick = with_volume(prior, geometry=dataclasses.replace(prior.image.geometry, thickness_mm=5))
    for inputs, words in (
        ({"ct": chest, "prior": thick}, "5 mm"),
        ({"ct": prior, "prior": chest}, "later"),
    ):
        place = tuple(inputs["ct"].image.geometry.centre_mm)
        result = NODULE.run(Request(inputs, (place,)), runtime)
        assert (result.status, words in result.reason) == ("ok", True)


def test_the_prior_is_the_latest_earlier_chest_ct(chest, prior):
    def dated(date, description, **changes):
        return dataclasses.replace(
            prior.info, study=Study(date=date), description=description, **changes
        )

    others = [
        dated("20230101", "Thorax"),
        dated("20241201", "Head"),
        dated("20241201", "Chest scout", frames=2),
        dated("20260101", "Chest"),
        dated("", "Chest"),
    ]
    assert NODULE.partners(chest.info, [*others, prior.info]) == {"prior": prior.info}
    assert NODULE.partners(chest.info, others[2:]) == {}


def test_the_search_lists_the_sample_nodule_first(click, sample, runtime):
    result = NODULE.run(NODULE.request(sample), runtime)
    assert result.evidence == "experimental"
    assert result.findings[0].point_mm == pytest.approx(SAMPLE_MM, abs=5)
    assert result.findings[0].id == click(SAMPLE_MM, sample).id
    assert not NODULE.runs_unasked(runtime)


def test_a_search_is_remembered_but_does_not_keep_its_scan(chest, runtime, monkeypatch):
    series = slab(chest, 46, 76)
    series.image.readable[0, 0] = False
    result = NODULE.run(NODULE.request(series), runtime)
    assert result.findings[0].point_mm == pytest.approx(LARGE, abs=4)
    assert "Not analysed: 1 slice" in result.reason
    monkeypatch.delattr(examination, "find_candidates")
    assert NODULE.run(NODULE.request(series), runtime).findings[0].id == result.findings[0].id
    volume = weakref.ref(series.image)
    del series
    gc.collect()
    assert volume() is None


def test_an_empty_list_does_not_clear_the_scan(chest, runtime, monkeypatch):
    monkeypatch.setattr(examination, "find_candidates", lambda *_: [])
    result = NODULE.run(NODULE.request(with_volume(chest)), runtime)
    assert (result.findings, "does not rule one out" in result.reason) == ((), True)


def test_a_crop_is_not_searched(chest, runtime):
    box = (slice(55, 65), slice(210, 270), slice(110, 170))
    series = OpenSeries(chest.info, Volume(chest.image.voxels[:, *box], crop(CT_GRID, box)))
    assert NODULE.run(NODULE.request(series), runtime).status == "not_analysed"


def test_a_search_can_be_cancelled(chest, runtime):
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(CancelledError):
        NODULE.run(NODULE.request(with_volume(chest)), runtime, progress)


def test_without_weights_there_is_no_prediction(chest, tmp_path):
    result = NODULE.run(NODULE.request(chest, (LARGE,)), Runtime(ModelStore(tmp_path)))
    assert (result.status, result.findings) == ("failed", ())


def test_a_place_outside_the_scan_fails(chest, runtime):
    result = NODULE.run(NODULE.request(chest, ((0.0, 0.0, 900.0),)), runtime)
    assert (result.status, result.findings) == ("failed", ())
    assert "outside the scan" in result.reason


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

import numpy as np
import pytest

from core.images.sampling import sample
from core.phantoms.demo import write_demo
from core.readers.catalogue import scan


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"))


def test_the_chest_has_its_nodules_and_their_uptake(studies):
    listed = scan([studies.chest.path]).series
    assert all("PHANTOM" in series.info.patient.name for series in listed)
    ct, pet = (series.open() for series in listed)
    for nodule in studies.chest.nodules:
        centre, mirrored = nodule.centre_mm, np.multiply(nodule.centre_mm, (-1, 1, 1))
        inside_hu, opposite_hu = sample(ct, [centre, mirrored], 0)
        assert inside_hu > -60
        assert opposite_hu < -600
    large = studies.chest.nodules[0]
    suv = sample(pet, [large.centre_mm], 0) * pet.pet.suv.factors[0, 0]
    assert suv == pytest.approx(large.suv, rel=1e-3)
    assert ct.frame_of_reference == pet.frame_of_reference


def test_exactly_the_bleeding_frames_are_red(studies):
    frames = list(scan([studies.capsule.path]).series[0].open().stream())
    red = [np.mean(frame[..., 0] > 3.0 * frame[..., 1] + 20) > 0.02 for frame in frames]
    assert np.flatnonzero(red).tolist() == list(studies.capsule.bleeding_frames)
    assert len(frames) == studies.capsule.frames


def test_the_slide_is_a_pyramid_with_a_pixel_size(studies):
    slide = scan([studies.slide.path]).series[0].open()
    assert (len(slide.levels), slide.microns_per_px) == (3, studies.slide.microns_per_px)


def test_studies_that_are_there_are_reused(studies):
    before = [study.path.stat().st_mtime_ns for study in studies.studies]
    assert write_demo(studies.chest.path.parent) == studies
    assert [study.path.stat().st_mtime_ns for study in studies.studies] == before

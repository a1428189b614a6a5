import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from core.images.geometry import StackGeometry
from core.phantoms import dicom
from core.readers.catalogue import scan


def fingerprint(path):
    return scan([Path(path)]).series[0].fingerprint()


def voxels(seed):
    """Blank at both ends, as many scans are."""
    values = np.random.default_rng(seed).integers(0, 255, (40, 16, 16), "u1")
    values[:10] = values[-10:] = 0
    return values


def write_dicom(folder, values, **attributes):
    grid = StackGeometry.axial(values.shape, (1, 1, 1))
    dicom.write_stack(folder, values, grid, "anonymised", **attributes)


def write_frames(folder, values):
    for number, frame in enumerate(values):
        Image.fromarray(frame).save(folder / f"{number}.png")


def volume_writer(name):
    return lambda folder, values: sitk.WriteImage(sitk.GetImageFromArray(values), folder / name)


@pytest.mark.parametrize(
    "write", [write_dicom, write_frames, *map(volume_writer, ("v.nii.gz", "v.mhd", "v.nhdr"))]
)
def test_a_moved_study_is_the_same_and_its_namesake_is_not(tmp_path, write):
    for name, seed in (("one", 1), ("namesake", 2)):
        (tmp_path / name).mkdir()
        write(tmp_path / name, voxels(seed))
    before = fingerprint(tmp_path / "one")
    assert before.agreement(fingerprint((tmp_path / "one").rename(tmp_path / "moved")))
    assert not before.agreement(fingerprint(tmp_path / "namesake"))


@pytest.mark.parametrize("study", ["chest", "capsule", "slide"])
def test_a_zipped_study_is_the_same(tmp_path, demo, study):
    path = getattr(demo, study).path
    zipped = shutil.make_archive(tmp_path / "study", "zip", path.parent, path.name)
    assert fingerprint(path).agreement(fingerprint(zipped))


def test_the_same_pixels_under_another_patient_are_another_series(tmp_path):
    write_dicom(tmp_path / "a", voxels(1))
    write_dicom(tmp_path / "b", voxels(1), PatientID="other")
    assert not fingerprint(tmp_path / "a").agreement(fingerprint(tmp_path / "b"))


def test_a_stack_may_lose_slices_but_one_slice_is_not_the_stack(tmp_path):
    write_dicom(tmp_path, voxels(1))
    whole, files = fingerprint(tmp_path), sorted(tmp_path.iterdir())
    assert not any(whole.agreement(fingerprint(file)) for file in files)
    for file in files[:12]:
        file.unlink()
    for file in files[20:24]:
        file.write_bytes(file.read_bytes()[:-100])
    assert whole.agreement(fingerprint(tmp_path))


def test_frames_whose_numbers_have_shifted_are_another_series(tmp_path):
    write_frames(tmp_path, voxels(1))
    whole = fingerprint(tmp_path)
    (tmp_path / "3.png").unlink()
    assert not whole.agreement(fingerprint(tmp_path))


def test_the_stacks_of_one_dicom_series_differ(tmp_path):
    for number in (1, 2):
        image = dicom.image(np.zeros((8, 8), "u1"), "films", number, Modality="DX")
        dicom.save(image, tmp_path / f"{number}.dcm")
    first, second = (series.fingerprint() for series in scan([tmp_path]).series)
    assert not first.agreement(second)

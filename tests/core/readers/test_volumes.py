import numpy as np
import pytest
import SimpleITK as sitk

from core.errors import UnreadableError
from core.readers.catalogue import scan


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
@pytest.mark.parametrize("orientation", ["LPS", "RAS", "LAS", "PIR", "SLP"])
def test_a_mask_stored_in_any_orientation_lands_in_place(tmp_path, suffix, orientation):
    mask = np.zeros((3, 4, 5), np.uint8)
    mask[2, 1, 4] = 1
    image = sitk.GetImageFromArray(mask)
    image.SetSpacing((0.5, 2, 3))
    image.SetOrigin((10, 20, 30))
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), tmp_path / f"a{suffix}")
    (series,) = scan([tmp_path]).series
    volume = series.open()
    (index,) = np.argwhere(volume.voxels[0])
    assert volume.geometry.index_to_patient(index) == pytest.approx((12, 22, 36))
    assert np.all(np.diff(volume.geometry.depths_mm) > 0)
    assert volume.modality == series.info.modality == ""


@pytest.mark.parametrize(
    ("shape", "is_vector", "expected"),
    [
        ((4, 5), False, (1, 1, 4, 5)),
        ((2, 3, 4, 5), False, (2, 3, 4, 5)),
        ((6, 4, 5, 3), True, (1, 6, 4, 5, 3)),
    ],
)
def test_planes_time_series_and_colour(tmp_path, shape, is_vector, expected):
    voxels = np.arange(np.prod(shape)).astype(np.uint8).reshape(shape)
    sitk.WriteImage(sitk.GetImageFromArray(voxels, is_vector), tmp_path / "a.nii.gz")
    (series,) = scan([tmp_path]).series
    assert np.array_equal(series.open().voxels, voxels.reshape(expected))
    assert series.info.frames == expected[0] * expected[1]
    assert series.thumbnail(10).shape == (8, 10, 3)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
def test_a_thumbnail_shows_the_middle_slice(tmp_path, suffix):
    voxels = np.zeros((5, 8, 8), np.int16)
    voxels[:, :, 4:], voxels[2] = 100, 0
    voxels[2, :4] = 100
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / f"a{suffix}", useCompression=True)
    (series,) = scan([tmp_path]).series
    assert np.array_equal(series.thumbnail(8)[..., 0] > 0, voxels[2] > 0)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_truncated_volume_never_opens(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    voxels = np.random.default_rng(0).integers(0, 999, (20, 40, 40), np.int16)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path)
    path.write_bytes(path.read_bytes()[:-5000])
    catalogue = scan([path])
    with pytest.raises(UnreadableError, match="truncated"):
        raise catalogue.failures[0] if catalogue.failures else catalogue.series[0].open()


@pytest.mark.parametrize("is_vector", [False, True])
def test_a_gzipped_volume_does_not_take_the_voxels_of_a_plain_one_beside_it(tmp_path, is_vector):
    for name, value in (("a.nii", 1), ("a.nii.gz", 2)):
        voxels = np.full((3, 4, 5, 2), value, np.int16)
        sitk.WriteImage(sitk.GetImageFromArray(voxels, is_vector), tmp_path / name)
    (series,) = scan([tmp_path / "a.nii.gz"]).series
    assert np.all(series.open().voxels == 2)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_complex_voxels_show_their_magnitude(tmp_path, suffix):
    voxels = np.full((3, 4, 5), 3 + 4j, np.complex64)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / f"a{suffix}")
    (series,) = scan([tmp_path]).series
    assert series.info.frames == 3
    assert np.array_equal(series.open().voxels, np.full((1, 3, 4, 5), 5))

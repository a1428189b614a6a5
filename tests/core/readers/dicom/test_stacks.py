import random

import numpy as np
import pytest
from pydicom import Dataset

from core.errors import CancelledError
from core.images.geometry import Gap
from core.phantoms.dicom import image
from core.progress import Progress
from core.readers.catalogue import scan

AXIAL, CORONAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]


def at(z, number, value=0, **attributes):
    place = {
        "ImagePositionPatient": [0, 0, z],
        "ImageOrientationPatient": AXIAL,
        "PixelSpacing": [1, 1],
    }
    return image(np.full((4, 6), value, np.uint16), "s", number, **place | attributes)


def item(**attributes):
    data_set = Dataset()
    data_set.update(attributes)
    return [data_set]


def corners(volume):
    return volume.voxels[:, :, 0, 0].tolist()


def test_slices_are_ordered_by_position_not_by_name_or_number(volume_of):
    slices = [at(z, number, 10 + z) for number, z in enumerate([4, 0, 6, 2])]
    assert corners(volume_of(*slices)) == [[10, 12, 14, 16]]


@pytest.mark.parametrize(
    ("orientation", "positions", "expected_mm"),
    [
        (AXIAL, [[10, 20, 30], [10, 20, 35]], (12.5, 26, 35)),
        ([-1, 0, 0, 0, -1, 0], [[10, 20, 30], [10, 20, 35]], (7.5, 14, 35)),
        (SAGITTAL, [[10, 20, 30], [15, 20, 30]], (15, 22.5, 24)),
        ([1, 0, 0, 0, 0.8, -0.6], [[10, 20, 30], [10, 20, 35]], (12.5, 24.8, 31.4)),  # Gantry tilt.
        ([0.6, 0.8, 0, 0, 0, -1], [[0, 0, 0], [4, -3, 0]], (5.5, -1, -6)),
    ],
)
def test_a_marked_voxel_lands_in_place(volume_of, orientation, positions, expected_mm):
    marked = np.zeros((2, 4, 6), np.uint16)
    marked[1, 3, 5] = 1
    common = {"ImageOrientationPatient": orientation, "PixelSpacing": [2, 0.5]}
    volume = volume_of(
        *(image(marked[n], "s", n, ImagePositionPatient=positions[n], **common) for n in (0, 1))
    )
    (index,) = np.argwhere(volume.voxels[0])
    assert volume.geometry.index_to_patient(index) == pytest.approx(expected_mm)


@pytest.mark.parametrize(
    ("heights", "gaps"),
    [
        ([0, 2, 4, 8, 10], (Gap(2, 4.0),)),
        ([0, 2, 6], (Gap(1, 4.0),)),
        ([0, 2, 4, 6, 8, 13, 18, 23], ()),
    ],
)
def test_uneven_slices_keep_their_positions_and_gaps_are_found(volume_of, heights, gaps):
    geometry = volume_of(*(at(z, number) for number, z in enumerate(heights))).geometry
    assert geometry.depths_mm.tolist() == heights
    assert geometry.gaps == gaps


def test_a_localiser_in_the_series_is_split_off_and_listed_last(catalogue_of):
    scout = at(0, 1, ImageOrientationPatient=CORONAL)
    series = catalogue_of(scout, *(at(z, z + 2) for z in range(5))).series
    assert [one.info.frames for one in series] == [5, 1]
    assert series[0].info.key != series[1].info.key


def test_rounding_in_the_orientation_does_not_split_a_stack(volume_of):
    slices = [at(z, z, ImageOrientationPatient=[1, z * 1e-5, 0, 0, 1, 0]) for z in range(5)]
    assert volume_of(*slices).geometry.shape[0] == 5


@pytest.mark.parametrize(
    ("second_heights", "marks"),
    [
        ([0, 2, 4, 6], {}),
        ([4, 6, 8, 10], {}),
        ([0, 2, 4, 6], {"AcquisitionNumber": 2}),
        ([0.5, 2.5, 4.5, 6.5], {"AcquisitionNumber": 2}),
        ([0, 2, 4, 6], {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
    ],
)
def test_two_stacks_in_one_series_are_split(catalogue_of, second_heights, marks):
    first = [at(z, number, 1) for number, z in enumerate([0, 2, 4, 6], 1)]
    second = [at(z, number, 2, **marks) for number, z in enumerate(second_heights, 5)]
    series = catalogue_of(*first, *second).series
    assert [corners(one.open()) for one in series] == [[[1] * 4], [[2] * 4]]


def test_interleaved_acquisitions_are_one_stack(volume_of):
    slices = [at(z, z, z, AcquisitionNumber=z % 2) for z in range(6)]
    assert corners(volume_of(*slices)) == [list(range(6))]


def test_stations_at_the_same_depths_are_split(catalogue_of):
    slices = [
        at(0, 10 * n + y, ImageOrientationPatient=CORONAL, ImagePositionPatient=[0, y, -300 * n])
        for n in range(4)
        for y in range(2)
    ]
    tops = [one.open().geometry.origins_mm[0, 2] for one in catalogue_of(*slices).series]
    assert tops == [0, -300, -600, -900]


def test_time_and_echo_are_axes_of_their_own(volume_of):
    cells = [(time, echo, z) for time in (0, 40) for echo in (2, 5) for z in (0, 1)]
    random.Random(0).shuffle(cells)
    volume = volume_of(
        *(
            at(
                z,
                number,
                time * 100 + echo * 10 + z,
                Modality="MR",
                TriggerTime=time,
                EchoTime=echo,
            )
            for number, (time, echo, z) in enumerate(cells)
        )
    )
    assert corners(volume) == [[20, 21], [50, 51], [4020, 4021], [4050, 4051]]
    assert volume.phase_label(3) == "Time 40 ms, Echo time 5 ms"
    assert [volume.phases_along(axis, 3) for axis in volume.axes] == [[1, 3], [2, 3]]


def test_inversion_times_stay_in_the_order_of_acquisition(volume_of):
    slices = [
        at(0, number, Modality="MR", InversionTime=time, TriggerTime=500 - number)
        for number, time in enumerate((100, 1100, 180))
    ]
    (axis,) = volume_of(*slices).axes
    assert (axis.name, axis.values) == ("Inversion time", (100, 1100, 180))


def test_a_missing_frame_of_a_cine_leaves_a_named_hole(volume_of):
    cells = [(time, z) for z in (0, 1) for time in (10, 20, 30) if (time, z) != (20, 1)]
    volume = volume_of(*(at(z, n, time, TriggerTime=time) for n, (time, z) in enumerate(cells)))
    assert corners(volume) == [[10, 10], [20, 0], [30, 30]]
    assert list(volume.faults) == [(1, 1)]
    assert not volume.readable[1, 1]


def test_copies_count_once(volume_of):
    slices = [at(z, z, z) for z in range(3)]
    assert corners(volume_of(*slices, *slices)) == [[0, 1, 2]]


def test_different_images_with_the_same_uids_are_both_kept(catalogue_of):
    series = catalogue_of(*(at(z, z, value) for value in (1, 2) for z in range(3))).series
    assert [corners(one.open()) for one in series] == [[[1, 1, 1]], [[2, 2, 2]]]


def test_two_patients_never_share_a_series(catalogue_of):
    series = catalogue_of(at(0, 1, PatientID="A"), at(1, 2, PatientID="B")).series
    assert [one.info.patient.id for one in series] == ["A", "B"]


def test_each_slice_has_its_own_rescale(volume_of):
    slices = [at(z, z, 3, RescaleSlope=slope) for z, slope in enumerate((1, 0.5, 0.25))]
    assert corners(volume_of(*slices)) == [[3, 1.5, 0.75]]


@pytest.mark.parametrize(("stored", "dtype"), [(4000, np.int16), (60000, np.float32)])
def test_ct_is_16_bits_unless_its_values_need_more(volume_of, stored, dtype):
    values = (0, 1024, 2000, stored)
    volume = volume_of(*(at(z, z, v, RescaleIntercept=-1024) for z, v in enumerate(values)))
    assert corners(volume) == [[-1024, 0, 976, stored - 1024]]
    assert (volume.voxels.dtype, volume.units, volume.readable.all()) == (dtype, "HU", True)


def test_functional_groups_place_and_rescale_each_frame(volume_of):
    enhanced = image(np.full((4, 6), 10, np.uint16), "s", NumberOfFrames=2)
    enhanced.PixelData *= 2
    enhanced.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=AXIAL),
        PixelMeasuresSequence=item(PixelSpacing=[2, 3]),
    )
    enhanced.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, z]),
            PixelValueTransformationSequence=item(RescaleSlope=slope, RescaleIntercept=-1),
        )[0]
        for z, slope in ((7, 1), (2, 0.25))
    ]
    volume = volume_of(enhanced)
    assert corners(volume) == [[1.5, 9]]
    assert volume.geometry.depths_mm.tolist() == [2, 7]
    assert volume.geometry.pixel_spacing_mm == (2, 3)


def test_an_image_without_place_or_size_claims_neither(volume_of):
    volume = volume_of(image(np.zeros((4, 6), np.uint8), "s", Modality="OT"))
    assert (volume.oriented, volume.calibrated, volume.units) == (False, False, "")


def test_a_truncated_file_leaves_a_named_hole_in_its_series(catalogue_of, tmp_path):
    catalogue_of(*(at(z, z, 5) for z in range(3)))
    bad = tmp_path / "1.dcm"
    bad.write_bytes(bad.read_bytes()[:-10])
    catalogue = scan([tmp_path])
    assert [failure.path for failure in catalogue.failures] == [bad]
    shown = []
    volume = catalogue.series[0].open(Progress(on_partial=shown.append))
    assert volume.readable.tolist() == [[True, False, True]]
    assert "1.dcm" in volume.faults[0, 1]
    assert shown == [volume]


def test_loading_shows_the_middle_slice_first_and_can_be_cancelled(catalogue_of):
    (series,) = catalogue_of(*(at(z, z) for z in range(5))).series
    seen = []

    def look(volume):
        seen.append(volume.readable[0].tolist())
        progress.cancel()

    progress = Progress(on_partial=look)
    with pytest.raises(CancelledError):
        series.open(progress)
    assert seen == [[False, False, True, False, False]]


def test_tags_are_those_of_the_slice_asked_for(catalogue_of):
    code = item(CodeMeaning="<b>text</b>")
    (series,) = catalogue_of(at(5, 1), at(0, 2, ProcedureCodeSequence=code)).series
    rows = {row.name: row for row in series.tags(0, 0)}
    assert rows["Instance Number"].value == "2"
    assert (rows["Code Meaning"].depth, rows["Code Meaning"].value) == (2, "<b>text</b>")

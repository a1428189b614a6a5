import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from core.images.geometry import StackGeometry
from core.images.planes import Plane, unit
from core.images.reslicing import Reslicer
from core.images.sections import Projection, Slab
from core.images.volume import Volume

SLOPES = np.array([1.0, 10.0, 100.0])
REGULAR = StackGeometry.axial((20, 30, 24), (2.0, 0.8, 1.1), (-10, -12, -20))
TURN = Rotation.from_euler("xyz", (20, -15, 30), degrees=True).as_matrix()
STACKS = {
    "regular": REGULAR,
    "uneven": replace(
        REGULAR,
        origins_mm=REGULAR.origins_mm + np.outer(np.arange(20) % 3, (0, 0, 0.3)),
        thickness_mm=3.0,
    ),
    "tilted": replace(REGULAR, row_step_mm=0.8 * np.array([0, np.cos(0.3), -np.sin(0.3)])),
    "oblique": replace(
        REGULAR,
        origins_mm=REGULAR.origins_mm @ TURN.T,
        row_step_mm=TURN @ REGULAR.row_step_mm,
        column_step_mm=TURN @ REGULAR.column_step_mm,
    ),
}


def ramp(geometry):
    """Each voxel's value tells where it is, and interpolation keeps that true."""
    points = geometry.index_to_patient(np.moveaxis(np.indices(geometry.shape), 0, -1))
    return Volume((points @ SLOPES).astype(np.float32)[None], geometry)


def places(section):
    return section.to_patient(np.moveaxis(np.indices(section.values.shape), 0, -1))


def well_inside(geometry, points, margin=0):
    indices = geometry.patient_to_index(points)
    return np.all((indices >= margin) & (indices <= np.array(geometry.shape) - 1 - margin), axis=-1)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("normal", [*(plane.normal for plane in Plane), (0.6, 0.0, 0.8)])
def test_every_pixel_of_any_plane_shows_the_place_it_claims(stack, normal):
    volume = ramp(STACKS[stack])
    reformat = Reslicer(volume).along(normal)
    section = reformat.section(0, reformat.index_at(volume.geometry.centre_mm))
    points = places(section)
    inside = well_inside(volume.geometry, points)
    assert inside.sum() > 300
    assert np.ptp(points @ normal) < 1e-6
    assert not section.missing.any()
    # 5 is 0.05 mm along z: rows that nearly coincide with a slice show that slice alone.
    np.testing.assert_allclose(section.values[inside], points[inside] @ SLOPES, atol=5)


LARGE = StackGeometry.axial((403, 401, 36), (1, 1, 1))
"""Its sagittal cuts are worth reading ahead."""


@pytest.mark.parametrize("normal", [(1, 0, 0), unit(np.array([1, 0.01, 0.01]))])
@pytest.mark.parametrize("slab", [None, Slab(Projection.MEAN, 9)])
def test_scrolling_shows_what_a_jump_would_while_frames_arrive(normal, slab):
    voxels = np.random.default_rng(0).integers(1, 999, (1, *LARGE.shape), np.int16)
    volume = Volume(voxels.copy(), LARGE)
    volume.voxels[0, 300:], volume.readable[0, 300:] = 0, False
    scrolled = Reslicer(volume).along(normal)
    for index in [*range(len(scrolled)), *range(len(scrolled) - 1, -1, -1)]:
        if index == 16:
            volume.voxels[:], volume.readable[:] = voxels, True
        jumped = Reslicer(volume).along(normal).section(0, index, slab)
        np.testing.assert_array_equal(scrolled.section(0, index, slab).values, jumped.values)


def test_very_thin_slices_are_cut_to_within_half_their_spacing():
    volume = ramp(StackGeometry.axial((80, 30, 24), (0.25, 1, 1)))
    reformat = Reslicer(volume).along((0.6, 0, 0.8))
    section = reformat.section(0, len(reformat) // 2)
    inside = well_inside(volume.geometry, places(section))
    assert inside.sum() > 300
    np.testing.assert_allclose(section.values[inside], places(section)[inside] @ SLOPES, atol=12.6)


@pytest.mark.parametrize("stack", STACKS)
def test_the_acquired_plane_shows_the_stored_pixels_themselves(stack):
    volume = ramp(STACKS[stack])
    section = Reslicer(volume).along(-volume.geometry.normal).section(0, 7)
    assert np.shares_memory(section.values, volume.voxels[0, 7])


@pytest.mark.parametrize("stack", ["regular", "tilted"])
def test_a_gap_and_an_unreadable_frame_are_never_bridged(stack):
    geometry = STACKS[stack]
    geometry = replace(geometry, origins_mm=np.delete(geometry.origins_mm, [5, 6, 7], axis=0))
    volume = Volume(np.full((1, *geometry.shape), 100, np.int16), geometry)
    volume.voxels[0, 12], volume.readable[0, 12] = -9999, False
    section = Reslicer(volume).along(Plane.CORONAL.normal).section(0, 15)
    assert np.isnan(section.values[section.missing]).all()
    assert np.nanmin(section.values) == np.nanmax(section.values) == 100
    heights = sorted(np.ptp(band[:, 2]) for band in section.missing_bands_mm())
    assert heights == pytest.approx([2, 6], abs=1)
    acquired = Reslicer(volume).along(geometry.normal)
    assert acquired.section(0, 12).missing.all()
    assert acquired.section_through(0, geometry.index_to_patient((4.5, 0, 0))) is None
    slab = acquired.section(0, 11, Slab(Projection.MINIMUM, 6))
    assert slab.incomplete
    assert np.nanmin(slab.values) == 100


@pytest.mark.parametrize(
    ("projection", "reduce"),
    [(Projection.MAXIMUM, np.max), (Projection.MINIMUM, np.min), (Projection.MEAN, np.mean)],
)
@pytest.mark.parametrize(("axis", "plane"), list(enumerate(Plane)))
def test_slabs_match_a_plain_reduction_as_they_move(projection, reduce, axis, plane):
    voxels = np.random.default_rng(0).integers(-1000, 3000, (1, 40, 40, 40), np.int16)
    reformat = Reslicer(Volume(voxels, StackGeometry.axial((40,) * 3, (1, 1, 1)))).along(
        plane.normal
    )
    for index in (0, 17, 18, 39):
        layers = range(max(index - 10, 0), min(index + 11, 40))
        expected = reduce(voxels[0].take(layers, axis), axis)
        shown = reformat.section(0, index, Slab(projection, 20)).values
        np.testing.assert_allclose(shown[::-1] if axis == 1 else shown, expected, atol=1e-3)


@pytest.mark.parametrize("stack", ["tilted", "oblique"])
@pytest.mark.parametrize("normal", ["acquired", Plane.SAGITTAL.normal])
def test_slabs_of_slanted_stacks_project_straight_through(stack, normal):
    volume = ramp(STACKS[stack])
    reformat = Reslicer(volume).along(volume.geometry.normal if isinstance(normal, str) else normal)
    section = reformat.section(0, len(reformat) // 2, Slab(Projection.MEAN, 5))
    inside = well_inside(volume.geometry, places(section), margin=4)
    assert inside.sum() > 50
    np.testing.assert_allclose(section.values[inside], places(section)[inside] @ SLOPES, atol=5)


def test_an_overlaid_volume_is_cut_at_the_exact_depth():
    section = Reslicer(ramp(REGULAR)).along((0, 0, 1)).section_through(0, (0, 0, -3.5))
    assert section.values[0, 0] == pytest.approx(-10 - 120 - 350)


def test_frames_that_arrive_later_are_not_hidden_by_the_cache():
    volume = Volume(np.zeros((1, *REGULAR.shape), np.int16), REGULAR)
    volume.readable[0, 10:] = False
    reformat = Reslicer(volume).along(Plane.SAGITTAL.normal)
    assert reformat.section(0, 3).missing.sum() == 10
    volume.voxels[0, 10:], volume.readable[:] = 7, True
    assert (reformat.section(0, 3).values == 7).sum() == 10 * 30


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint32", "int64", "float64"])
@pytest.mark.parametrize("stack", ["regular", "oblique"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_any_type_of_voxel_is_cut(dtype, stack, channels):
    volume = Volume(np.full((1, *REGULAR.shape, *channels), 90, dtype), STACKS[stack])
    section = Reslicer(volume).along((1, 0, 0)).section(0, 12, Slab(Projection.MEAN, 3))
    assert np.nanmean(section.values) == pytest.approx(90)


def test_scrolling_slabs_through_every_plane_takes_a_fraction_of_the_volume():
    geometry = StackGeometry.axial((400, 256, 256), (1, 1, 1))
    volume = Volume(np.zeros((1, *geometry.shape), np.int16), geometry)
    reslicer = Reslicer(volume)
    tracemalloc.start()
    for plane in Plane:
        for index in range(0, 256, 16):
            reslicer.along(plane.normal).section(0, index, Slab(Projection.MEAN, 30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.35 * volume.voxels.nbytes

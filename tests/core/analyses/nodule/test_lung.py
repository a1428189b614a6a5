import dataclasses

import numpy as np
import pytest
from scipy import ndimage

from core.analyses.nodule import lung
from core.analyses.nodule.grid import CubicScan, to_level
from core.analyses.nodule.lung import lung_mask, shows_lung
from core.analyses.nodule.outline import voxel_centres_mm
from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.volume import Volume


@pytest.mark.parametrize("first_column", [0, 22])
def test_lungs_are_kept_without_room_couch_or_gut_even_in_a_narrow_field(first_column):
    hu = np.full((20, 90, 90), -1000)
    hu[:, 10:60, 10:80] = 40
    hu[:, 20:50, 18:40] = hu[:, 20:50, 55:72] = -850
    hu[:, 25:40, 44:51] = -1000
    hu[:, 64:85, 25:75], hu[:, 68:81, 27:73] = 200, -900
    lungs = (hu == -850)[..., first_column:]
    volume = Volume(hu[None, ..., first_column:], StackGeometry.axial(lungs.shape, (4, 4, 4)))
    assert np.array_equal(lung_mask(volume).inside, lungs)


def test_solid_tissue_has_no_lung():
    volume = Volume(np.zeros((1, 9, 30, 30)), StackGeometry.axial((9, 30, 30), (3, 3, 3)))
    assert not lung_mask(volume).inside.any()


def test_a_spot_keeps_its_place_on_a_tilted_scan_with_an_unreadable_slice():
    grid = StackGeometry.axial((24, 60, 90), (2.0, 0.9, 0.6), (-20, -30, 100))
    grid = dataclasses.replace(grid, origins_mm=grid.origins_mm + np.outer(range(24), (0, 0.4, 0)))
    spot_mm = (5.0, 2.0, 130.0)
    hu = np.where(np.linalg.norm(voxel_centres_mm(grid) - spot_mm, axis=-1) < 5, 0, -900)
    volume = Volume(hu[None], grid)
    hu[3], volume.readable[0, 3] = 0, False
    scan = CubicScan.of(volume, 1.0)
    middle = np.argwhere(scan.levels > to_level(-450)).mean(0)
    assert scan.points_mm(middle) == pytest.approx(spot_mm, abs=0.3)
    assert scan.indices(scan.points_mm(middle)) == pytest.approx(middle)


def test_an_absurd_voxel_size_is_refused_before_any_work():
    volume = Volume(
        np.zeros((1, 99, 512, 512), "i2"), StackGeometry.axial((99, 512, 512), (3, 70, 70))
    )
    assert not shows_lung(volume)
    with pytest.raises(CapsightError, match="larger than a body"):
        CubicScan.of(volume, 1.0)


def test_the_quick_morphology_is_scipys():
    inside = np.random.default_rng(0).random((6, 14, 15)) < np.linspace(0, 0.8, 6)[:, None, None]
    assert np.array_equal(lung._with_neighbours(inside), ndimage.binary_dilation(inside))
    for plane in inside:
        holes = ndimage.binary_fill_holes(~plane) & plane
        assert np.array_equal(lung._cut_off_from_edge(plane), holes)
    for axis in range(3):
        before = inside.cumsum(axis)
        between = (before > 0) & (before < inside.sum(axis, keepdims=True))
        assert np.array_equal(lung._between(inside, axis), between)

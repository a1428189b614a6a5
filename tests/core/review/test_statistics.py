import numpy as np
import pytest

from core.images.geometry import StackGeometry
from core.images.volume import Volume
from core.progress import Progress
from core.readers.catalogue import scan
from core.review.measurements import Measurement, Shape
from core.review.pairing import fusion_partner
from core.review.statistics import statistics

GEOMETRY = StackGeometry.axial((20, 30, 40), (2.0, 1.0, 0.5), (-10, -15, -20))


@pytest.fixture
def volume():
    voxels = np.random.default_rng(0).integers(-1000, 1000, (2, *GEOMETRY.shape), np.int16)
    return Volume(voxels, GEOMETRY, units="HU")


def region(shape, points, normal=(0, 0, 1)):
    return Measurement("series", shape, tuple(points), normal)


def assert_describes(figures, values):
    expected = values.size, values.mean(), values.std(), values.min(), values.max()
    found = figures.voxels, figures.mean, figures.deviation, figures.minimum, figures.maximum
    assert found == pytest.approx(expected)


def test_a_polygon_takes_the_stored_voxels_of_its_slice_and_phase(volume):
    box = [(-0.2, -5.5, 4), (2.2, -5.5, 4), (2.2, -2.5, 4), (-0.2, -2.5, 4)]
    figures = statistics(region(Shape.POLYGON, box), volume, 1)
    assert_describes(figures, volume.voxels[1, 12, 10:13, 20:25])
    assert figures.complete


def test_a_polygon_on_a_reformat_takes_one_layer(volume):
    box = [(-0.2, 3, -1), (2.2, 3, -1), (2.2, 3, 5), (-0.2, 3, 5)]
    figures = statistics(region(Shape.POLYGON, box, (0, 1, 0)), volume, 0)
    assert_describes(figures, volume.voxels[0, 10:13, 18, 20:25])


def test_an_ellipse_and_a_sphere_take_the_centres_within_them(volume):
    z, y, x = np.indices(GEOMETRY.shape) * np.reshape([2, 1, 0.5], (3, 1, 1, 1))
    x, y, z = x - 10, y - 15, z - 20
    ellipse = region(Shape.ELLIPSE, [(-6.1, 0, 0), (6.1, 0, 0), (0, -3.1, 0), (0, 3.1, 0)])
    inside = ((x / 6.1) ** 2 + (y / 3.1) ** 2 <= 1) & (z == 0)
    assert_describes(statistics(ellipse, volume, 0), volume.voxels[0][inside])
    sphere = region(Shape.SPHERE, [(1, 2, 3), (8.1, 2, 3)])
    inside = (x - 1) ** 2 + (y - 2) ** 2 + (z - 3) ** 2 <= 7.1**2
    assert_describes(statistics(sphere, volume, 0), volume.voxels[0][inside])


def test_what_was_not_read_or_scanned_is_left_out_and_owned_up_to(volume):
    volume.voxels[0, 10], volume.readable[0, 10] = 30000, False
    figures = statistics(region(Shape.SPHERE, [(0, 0, 0), (5, 0, 0)]), volume, 0)
    assert figures.maximum < 1000
    assert not figures.complete
    assert statistics(region(Shape.POLYGON, [(0, 0, 0), (5, 0, 0), (0, 5, 0)]), volume, 0) is None
    assert not statistics(region(Shape.SPHERE, [(9, 0, 0), (12, 0, 0)]), volume, 1).complete
    assert statistics(region(Shape.SPHERE, [(0, 0, 90), (5, 0, 90)]), volume, 1) is None


def test_a_region_smaller_than_a_voxel_reads_that_voxel(volume):
    figures = statistics(region(Shape.SPHERE, [(0.1, 0.3, 0.5), (0.2, 0.3, 0.5)]), volume, 0)
    assert_describes(figures, volume.voxels[0, 10, 15, 20:21])


def test_the_corrected_pet_is_chosen_and_the_hilar_tumour_reads_as_published(data):
    series = {s.info.description: s for s in scan([data / "samples/lung-petct"], Progress()).series}
    infos = [each.info for each in series.values()]
    assert fusion_partner(series["CT IMAGES"].info, infos[::-1]).description == "PET AC"
    assert fusion_partner(series["PET AC"].info, infos).description == "CT IMAGES"
    assert fusion_partner(series["PET NAC"].info, infos) is None
    sphere = region(Shape.SPHERE, [(-39.8, -25.8, -98.6), (-24.8, -25.8, -98.6)])
    figures = statistics(sphere, series["PET AC"].open(), 0)
    assert (figures.units, round(figures.maximum, 1)) == ("SUV", 42.2)

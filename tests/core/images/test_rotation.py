import numpy as np
import pytest

from core.images.geometry import StackGeometry
from core.images.planes import letters
from core.images.rotation import VIEWS, brightest_along, turntable
from core.images.volume import Volume
from core.progress import Progress

SPOT_MM = np.array([30.0, -12.0, 21.0])


@pytest.fixture(scope="module")
def volume():
    geometry = StackGeometry.axial((20, 40, 50), (3, 2, 2), (-50, -40, -30))
    voxels = np.zeros((1, *geometry.shape), np.float32)
    voxels[0, 17, 14, 40] = 10
    return Volume(voxels, geometry)


def test_a_spot_is_where_it_should_be_from_every_side(volume):
    table = turntable(volume, 0, Progress())
    assert "".join(map(letters, table.axes(0))) == "LF"
    assert "".join(map(letters, table.axes(VIEWS // 2))) == "RF"
    for view, section in enumerate(table.sections):
        peak = np.unravel_index(section.values.argmax(), section.values.shape)
        seen_mm = section.to_patient(np.array(peak))
        assert np.abs(np.array(table.axes(view)) @ (seen_mm - SPOT_MM)).max() < 1.5


def test_pointing_at_a_projection_finds_the_depth(volume):
    backwards = np.array([0, 1.0, 0])
    assert brightest_along(volume, 0, np.array([30, 0, 21]), backwards) == pytest.approx(SPOT_MM)
    assert brightest_along(volume, 0, np.array([30, 0, 99]), backwards) is None

from dataclasses import replace

import numpy as np
import pytest

from core.images.geometry import StackGeometry
from core.images.planes import Plane, Viewport, letters, screen_axes

AXIAL = StackGeometry.axial((5, 10, 10), (1, 1, 1))


@pytest.mark.parametrize(
    ("direction", "expected"),
    [((1, 0, 0), "L"), ((0, -1, 0), "A"), ((0, 0, 1), "H"), ((-0.6, 0.8, 0), "PR")],
)
def test_letters(direction, expected):
    assert letters(direction) == expected


@pytest.mark.parametrize(
    ("across", "along"),
    [((1, 0, 0), (0, 1, 0)), ((-1, 0, 0), (0, -1, 0)), ((0, 1, 0), (-1, 0, 0))],
)
def test_however_slices_are_stored_they_hang_with_the_patients_left_on_the_right(across, along):
    stack = replace(AXIAL, column_step_mm=np.array(across), row_step_mm=np.array(along))
    hung = ["".join(map(letters, screen_axes(stack, plane))) for plane in Plane]
    assert hung == ["LP", "LF", "PF"]


def test_a_viewport_maps_pixels_to_the_patient_and_back():
    viewport = Viewport((10, 20, 30), *Plane.SAGITTAL.value, 0.5, 200, 100)
    assert viewport.to_patient((0, 0)).tolist() == [10, -30, 55]
    assert viewport.to_screen((99, 25, 20)).tolist() == [110, 70]
    assert viewport.scale_bar_mm(120) == 50

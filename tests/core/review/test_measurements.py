import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.images.planes import Plane, Viewport
from core.review.measurements import Measurement, Shape

AXIAL = Viewport((0, 0, 0), *Plane.AXIAL.value, 1.0, 100, 100)


def drawn(shape, *corners):
    return Measurement("series", shape, tuple((x, y, 0.0) for x, y in corners), (0, 0, 1))


@pytest.mark.parametrize(
    ("shape", "corners", "expected"),
    [
        (Shape.LENGTH, [(1, 1), (4, 5)], {"length_mm": 5}),
        (Shape.ANGLE, [(5, 0), (0, 0), (-3, 3)], {"angle_degrees": 135}),
        (Shape.ANGLE, [(5, 0), (0, 0), (0, 0)], {}),
        (Shape.AXES, [(0, 0), (4, 0), (1, -3), (1, 3)], {"long_axis_mm": 6, "short_axis_mm": 4}),
        (
            Shape.ELLIPSE,
            [(-10, 0), (10, 0), (0, -5), (0, 5)],
            {"area_mm2": 157.08, "long_axis_mm": 20, "short_axis_mm": 10},
        ),
        (Shape.POLYGON, [(0, 0), (4, 0), (0, 3)], {"area_mm2": 6, "perimeter_mm": 12}),
        (Shape.POLYGON, [(0, 0), (4, 3), (4, 0), (0, 3)], {"perimeter_mm": 16}),
        (Shape.SPHERE, [(0, 0), (6, 8)], {"diameter_mm": 20, "volume_mm3": 4188.79}),
    ],
)
def test_sizes(shape, corners, expected):
    assert drawn(shape, *corners).sizes() == pytest.approx(expected, abs=0.01)


@given(
    st.sampled_from([Shape.AXES, Shape.ELLIPSE]),
    st.lists(st.tuples(st.integers(0, 3), st.integers(-40, 40), st.integers(-40, 40)), max_size=6),
)
def test_axes_stay_at_right_angles_whatever_is_dragged(shape, drags):
    measurement = first = drawn(shape).spanned((-10, -4, 0), (12, 6, 0), AXIAL)
    for handle, x, y in drags:
        measurement = measurement.dragged(handle, (x, y, 0), AXIAL)
    points = measurement.points
    assert (points[1] - points[0]) @ (points[3] - points[2]) == pytest.approx(0, abs=1e-6)
    assert measurement.id == first.id


def test_a_flat_shape_shows_on_its_own_slice_and_a_sphere_wherever_it_is_cut():
    above = Viewport((0, 0, 6), *Plane.AXIAL.value, 1.0, 100, 100)
    coronal = Viewport((0, 0, 0), *Plane.CORONAL.value, 1.0, 100, 100)
    length, sphere = (drawn(shape, (0, 0), (10, 0)) for shape in (Shape.LENGTH, Shape.SPHERE))
    assert [len(length.strokes_mm(view, 1)) for view in (AXIAL, above, coronal)] == [1, 0, 0]
    assert np.linalg.norm(sphere.strokes_mm(above, 0)[0][:, :2], axis=1) == pytest.approx(8)
    assert sphere.dragged(0, (3, 4, 6), above).points_mm[0] == (3, 4, 0)

import numpy as np
import pytest

from core.images import display
from core.images.geometry import StackGeometry
from core.images.planes import Plane, Viewport
from core.images.reslicing import Reslicer
from core.images.volume import VoiLut, Volume, Window
from core.images.windows import presets


def on_screen(values, mm_per_px=1.0, spacing_mm=(1, 1, 1)):
    values = np.asarray(values, np.float32)
    geometry = StackGeometry.axial((1, *values.shape), spacing_mm)
    section = Reslicer(Volume(values[None, None], geometry)).along((0, 0, 1)).section(0, 0)
    width, height = np.ptp(section.corners_mm, axis=0)[:2] / mm_per_px
    centre = tuple(geometry.centre_mm)
    view = Viewport(centre, *Plane.AXIAL.value, mm_per_px, round(width), round(height))
    return display.to_screen(section, view)


def test_a_window_spreads_its_range_from_black_to_white():
    screen, window = on_screen([[-1e30, -160, -60, 240, 1e30]]), Window(40, 400)
    assert display.levels(screen, window)[0, [0, 2, 4]].tolist() == [0, 64, 255]
    assert display.levels(screen, window, inverted=True)[0, [0, 2, 4]].tolist() == [255, 191, 0]


def test_the_files_own_curve_is_the_default():
    values = np.array([[0, 100, 200, 1000]], np.int16)
    lut = VoiLut(np.array([0, 100, 1000]), np.array([0, 0.8, 1]))
    geometry = StackGeometry.axial((1, 1, 4), (1, 1, 1))
    preset = presets(Volume(values[None, None], geometry, window=Window(5, 5), voi_lut=lut))[0]
    shown = display.levels(on_screen(values), preset.window, curve=preset.curve)
    assert shown[0].tolist() == pytest.approx([0, 204, 210, 255], abs=1)


def test_non_square_pixels_are_drawn_to_scale_and_centred():
    values = np.zeros((4, 6))
    values[1, 4] = 1
    shown = on_screen(values, 0.1, (1, 2.0, 0.5)).values
    rows, columns = np.indices(shown.shape) + 0.5
    assert shown.shape == (80, 30)
    centre = [np.average(axis, weights=shown) for axis in (rows, columns)]
    assert centre == pytest.approx([30, 22.5], abs=0.05)


@pytest.mark.parametrize("mm_per_px", [0.3, 1.0, 3.5])
def test_a_view_of_part_of_an_image_shows_the_places_it_claims(mm_per_px):
    rows, columns = np.indices((403, 507), np.float32)
    geometry = StackGeometry.axial((1, 403, 507), (1, 1, 1))
    volume = Volume((columns + 10 * rows)[None, None], geometry)
    view = Viewport((301.3, 150.6, 0), (0, -1, 0), (1, 0, 0), mm_per_px, 40, 30)
    screen = display.to_screen(Reslicer(volume).along((0, 0, 1)).section(0, 0), view)
    centres_px = np.moveaxis(np.indices((30, 40))[::-1], 0, -1) + 0.5
    assert screen.values == pytest.approx(view.to_patient(centres_px) @ (1, 10, 0), abs=0.3)


def test_unknown_pixels_are_black_and_take_nothing_from_their_neighbours():
    screen = on_screen([[np.nan], [100], [np.nan]], 0.1)
    shown = display.levels(screen, Window(100, 400), inverted=True)[:, 5]
    assert shown[:10].max() == shown[20:].max() == 0
    assert np.abs(shown[10:20] - 127.5).max() <= 0.5


def test_a_fine_grid_does_not_alias_when_shrunk():
    shown = on_screen(np.tile([0, 0, 0, 100], (40, 10)), 4.0).values
    assert shown == pytest.approx(25)


def test_thin_rows_are_averaged_and_the_columns_kept():
    values = np.outer(np.tile([0, 0, 3], 5), np.arange(8))
    shown = on_screen(values, 3.0, (1, 1, 3)).values
    assert shown == pytest.approx(np.tile(np.arange(8), (5, 1)))


@pytest.mark.parametrize(("pixel", "word"), [(7, 0xFF070707), ((1, 2, 3), 0xFF010203)])
def test_grey_and_colour_become_opaque_words(pixel, word):
    assert display.opaque(np.array([[pixel]], np.uint8)).view(np.uint32).tolist() == [[word]]


def test_fusion_is_clear_at_the_bottom_of_its_window_and_as_opaque_as_asked_above():
    words = display.coloured(np.array([[0, 255]], np.uint8), "Hot", 0.6)
    assert words.view(np.uint8).tolist() == [[0, 0, 0, 0, 153, 153, 153, 153]]

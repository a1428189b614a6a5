import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from core.images.geometry import StackGeometry
from core.phantoms import dicom
from core.readers.catalogue import scan
from gui.workspaces.radiology.dialogs import Form


@pytest.fixture
def radiograph(tmp_path):
    def radiograph(**attributes):
        image = dicom.image(np.eye(200, dtype="u2"), "film", Modality="DX", **attributes)
        return scan([dicom.save(image, tmp_path / "film.dcm")]).series[0]

    return radiograph


def sizes(desk):
    return [each.sizes() for each in desk.workspace.lightbox.every_measurement()]


def about(**expected):
    return pytest.approx(expected, rel=0.02)


def test_each_tool_draws_by_drag_or_by_clicks(desk, made):
    workspace = desk.open(made("ct"))
    desk.press("D")
    desk.drag((-90, -70, 0), (-60, -30, 0))
    desk.press("X")
    desk.click((-40, -50, 0))
    desk.click((20, -50, 0))
    desk.press("A")
    desk.drag((80, -70, 0), (40, -70, 0))
    desk.click((80, -30, 0))
    desk.press("E")
    desk.drag((-80, 20, 0), (-20, 60, 0))
    desk.press("Y")
    for corner in ((0, 20, 0), (40, 20, 0), (0, 50, 0)):
        desk.click(corner)
    QTest.mouseDClick(workspace.views[0], Qt.MouseButton.LeftButton, pos=desk.at((0, 50, 0)))
    desk.press("O")
    desk.drag((60, 40, 0), (90, 40, 0))
    assert sizes(desk) == [
        about(length_mm=50),
        about(long_axis_mm=60, short_axis_mm=30),
        about(angle_degrees=45),
        about(area_mm2=1885, long_axis_mm=60, short_axis_mm=40),
        about(area_mm2=600, perimeter_mm=120),
        about(diameter_mm=60, volume_mm3=113_097),
    ]
    assert desk.text().count("−100 ± 0 HU") == 3


def test_a_measurement_is_edited_moved_kept_across_series_and_deleted(desk, made):
    ct = made("ct")
    desk.open(ct)
    desk.press("D")
    desk.drag((0, 0, 0), (50, 0, 0))
    desk.press("W")
    desk.drag((50, 0, 0), (80, 0, 0))
    desk.drag((30, 0, 0), (30, 40, 0))
    desk.open(made("other"))
    assert sizes(desk) == []
    [kept] = desk.open(ct).lightbox.every_measurement()
    assert kept.points.ravel() == pytest.approx([0, 40, 0, 80, 40, 0], abs=0.4)
    desk.press("M", "Down", "Del")
    assert len(sizes(desk)) == 1, "what is out of sight is not deleted"
    desk.press("P", "M")
    assert "Axial 16/31" in desk.text()
    desk.press("Del")
    assert sizes(desk) == []


def test_escape_drops_a_half_drawn_measurement(desk, made):
    desk.open(made("ct"))
    desk.press("D")
    desk.click((0, 0, 0))
    desk.press("Down", "Esc")
    assert "Axial 16/31" in desk.text()
    desk.click((50, 0, 0))
    assert sizes(desk) == []


def test_a_large_region_is_measured_in_the_background(desk, made):
    desk.open(made("ct"))
    desk.press("O")
    desk.drag((0, 0, 0), (80, 0, 0))
    assert "(−100 to 1,000)\nPart of the region has no data" in desk.text()


def test_without_a_pixel_size_lengths_are_in_pixels_until_one_is_supplied(desk, made):
    grid = StackGeometry.axial((1, 200, 200), (1, 1, 1))
    film = made("film", grid, modality="CR", units="", calibrated=False, oriented=False)
    workspace = desk.open(film)
    desk.press("D")
    desk.drag((50, 100, 0), (150, 100, 0))
    assert " px" in desk.text()
    assert "mm" not in desk.text()
    assert "L" not in desk.text().split("\n")
    assert "no pixel size" in workspace.pixel_size_bar.note.text()
    workspace.pixel_size_bar.supply.click()
    form = workspace.findChild(Form)
    for text in ("", "0", "nan", "wide", "1,000", "0,25"):
        assert form.isVisible()
        form.edits[0].setText(text)
        form.accept()
    assert sizes(desk) == [about(length_mm=25)]
    desk.open(film)
    assert sizes(desk) == [about(length_mm=25)]
    assert "px" not in desk.text()
    desk.workspace.pixel_size_bar.supply.click()
    form = desk.workspace.findChild(Form)
    form.edits[0].clear()
    form.accept()
    assert sizes(desk) == [about(length_mm=100)]
    assert " px" in desk.text()


@pytest.mark.parametrize(
    ("stated", "at_detector"),
    [
        ({}, True),
        ({"PixelSpacing": [0.5, 0.5]}, True),
        ({"PixelSpacing": [0.5, 0.5], "PixelSpacingCalibrationType": "FIDUCIAL"}, False),
        ({"PixelSpacing": [0.45, 0.45]}, False),
    ],
)
def test_lengths_at_a_radiographs_detector_say_so(desk, radiograph, stated, at_detector):
    workspace = desk.open(radiograph(ImagerPixelSpacing=[0.5, 0.5], **stated))
    desk.press("D")
    desk.drag((10, 50, 0), (60, 50, 0))
    assert ("mm at the detector" in desk.text()) == at_detector
    assert workspace.pixel_size_bar.isVisible() == at_detector


def test_a_radiographs_letters_follow_turns_and_mirrors(desk, radiograph):
    def left_right_top_bottom():
        return [line for line in desk.text().split("\n") if re.fullmatch("[RLAPFH]+", line)]

    desk.open(radiograph(PatientOrientation=["A", "FR"], ImageLaterality="L", ViewPosition="MLO"))
    assert left_right_top_bottom() == ["P", "A", "HL", "FR"]
    assert "Left side, MLO view" in desk.text()
    desk.press("Alt+R")
    assert left_right_top_bottom() == ["FR", "HL", "P", "A"]
    desk.press("Alt+F")
    assert left_right_top_bottom() == ["HL", "FR", "P", "A"]
    for stated in (
        {"PatientOrientation": ["L", "R"]},
        {"PatientOrientation": ["L", "F"], "ViewPosition": "LL"},
        {"PatientOrientation": ["L", "P"], "AnatomicalOrientationType": "QUADRUPED"},
    ):
        desk.open(radiograph(**stated))
        assert left_right_top_bottom() == []


def test_a_length_on_a_reformat_of_a_tilted_stack_is_true(desk, made):
    grid = made("ct").volume.geometry
    desk.open(made("ct", replace(grid, row_step_mm=np.array([0, 2, -0.5]))))
    desk.press("Ctrl+3", "H")
    desk.click((40, -20, -15))
    assert desk.colour((40, -20, 20), pane=2) == desk.colour((40, -20, 20), pane=1) == [255] * 3
    desk.press("D")
    desk.drag((40, -40, -20), (40, 20, -20), pane=2)
    assert sizes(desk) == [about(length_mm=60)]


def test_the_list_leads_to_a_measurement_on_another_slice_and_deletes_it(desk, made):
    listing = desk.open(made("ct")).listing
    desk.press("D")
    desk.drag((0, 0, 0), (50, 0, 0))
    desk.press("PgDown", "A")
    desk.drag((80, -70, -40), (40, -70, -40))
    desk.click((80, -30, -40))
    assert [listing.rows.item(n).text()[:8] for n in (0, 1)] == ["Length 5", "Angle 45"]
    listing.rows.pressed.emit(listing.rows.model().index(0, 0))
    assert "Axial 16/31" in desk.text()
    listing.delete.click()
    assert [listing.rows.count(), listing.rows.item(0).text()[:5]] == [1, "Angle"]
    assert not listing.delete.isEnabled()

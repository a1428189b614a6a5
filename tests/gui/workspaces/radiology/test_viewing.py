import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Marker, Mask
from core.images.geometry import StackGeometry
from core.images.volume import PhaseAxis, Window

BALL = (40, -20, 20)
WHITE = [255, 255, 255]
FINDING = Finding("one", "Thing", 0.5, point_mm=BALL, overlays=(Marker(BALL, 15, "50%"),))


def centroid(marked):
    """As shares of the pane's width and height."""
    rows, columns = np.nonzero(marked)
    return (columns.mean() + 0.5) / marked.shape[1], (rows.mean() + 0.5) / marked.shape[0]


@pytest.mark.parametrize("stored", ["supine", "turned round"])
def test_the_patients_left_front_and_head_are_where_a_radiologist_expects(desk, made, stored):
    ct = made("ct")
    if stored == "turned round":
        grid = ct.volume.geometry
        steps = {"row_step_mm": -grid.row_step_mm, "column_step_mm": -grid.column_step_mm}
        ct = made("ct", replace(grid, origins_mm=grid.origins_mm * (-1, -1, 1), **steps))
    desk.open(ct).go_to(FINDING)
    desk.press("Space")
    # The scan is 202 mm wide, 162 deep and 124 tall, and fits the pane's width or height.
    for right_mm, down_mm, size_mm in (
        (40, -20, (202, 162)),
        (40, -20, (202, 124)),
        (-20, -20, (162, 124)),
    ):
        white = (desk.pixels() == 255).all(axis=-1)
        pane_mm = np.array(white.shape[::-1]) * max(np.divide(size_mm, white.shape[::-1]))
        assert (np.array(centroid(white)) - 0.5) * pane_mm == pytest.approx(
            (right_mm, down_mm), abs=0.3
        )
        desk.press("P")


def test_the_place_tool_emits_the_point_clicked_in_any_plane(desk, made):
    workspace, points = desk.open(made("ct")), []
    workspace.placed.connect(points.append)
    desk.press("Ctrl+3")
    desk.click((10, 10, 0))
    workspace.set_place_tool("Click it")
    assert "Click it" in desk.text()
    desk.click((40, -20, 0))
    desk.click(BALL, pane=1)
    desk.drag((0, 0, 0), (30, 0, 0))
    desk.click((0, 0, 75), pane=1)
    assert points == [pytest.approx(point, abs=0.5) for point in ((40, -20, 0), BALL)]
    with desk.qtbot.waitSignal(workspace.place_tool_dropped):
        desk.press("D")


def test_a_click_on_a_mip_slab_lands_on_what_it_shows(desk, made):
    workspace, points = desk.open(made("ct", inside=0)), []
    workspace.series.image.voxels[0, 16, 30, 70] = 900
    workspace.placed.connect(points.append)
    workspace.set_place_tool("Click it")
    desk.press("B")
    desk.click((40, -20, 0))
    assert points == [(40, -20, 4)]


def test_markers_and_masks_are_drawn_in_every_plane(desk, made):
    workspace = desk.open(made("ct"))
    # Stored sagittally, unlike the scan.
    origins = np.outer(np.arange(11), (-2, 0, 0)) + np.array([50, -30, 30])
    grid = StackGeometry(origins, np.array([0, 0, -2.0]), np.array([0, 2.0, 0]), 11, 11, 2)
    outlined = replace(FINDING, overlays=(Mask(np.ones(grid.shape, bool), grid),))
    desk.press("Ctrl+3")
    workspace.go_to(FINDING)
    for finding, radius_mm in ((outlined, 11), (FINDING, 15)):
        workspace.show_results([Result("any", (), Status.OK, findings=(finding,))])
        for view in workspace.views:
            [drawn] = view.scene.findings(view.viewport)
            reach = (drawn.strokes_mm[0] - BALL) @ np.array(
                [view.viewport.right, view.viewport.down]
            ).T
            assert [*-reach.min(axis=0), *reach.max(axis=0)] == pytest.approx(
                [radius_mm] * 4, abs=0.6
            )
    assert all("50%" in desk.text(pane) for pane in range(3))
    with desk.qtbot.waitSignal(workspace.finding_clicked) as clicked:
        desk.click(BALL, pane=2)
    assert clicked.args == ["one"]
    desk.press("Ctrl+1", "P", "End")
    assert "50%" not in desk.text()


def test_the_crosshair_links_the_planes(desk, made):
    desk.open(made("ct"))
    desk.press("Ctrl+3")
    desk.drag((0, 0, 0), (40, -20, 0))
    desk.press("H")
    desk.click(BALL, pane=2)
    assert [desk.colour(BALL, pane) for pane in range(3)] == [WHITE] * 3
    assert "z 20.0" in desk.text(0)
    assert "y −20.0" in desk.text(1)
    assert "x 40.0" in desk.text(2)


def test_keys_and_the_wheel_scroll_from_head_to_foot(desk, made):
    desk.open(made("ct"))
    for keys, caption in (
        (["Home"], "Axial 1/31\nz 60.0"),
        (["Up", "Down", "Shift+Down"], "Axial 12/31\nz 16.0"),
        (["End"], "Axial 31/31\nz −60.0"),
    ):
        desk.press(*keys)
        assert caption in desk.text()
    for _ in range(6):
        desk.wheel(40)
    assert "Axial 29/31" in desk.text()


def test_windowing_panning_and_zooming(desk, made):
    scan = desk.open(made("ct")).lightbox.main
    desk.press("2")
    assert scan.window == Window(-600, 1500)
    assert desk.colour((0, 0, 0)) == pytest.approx([212] * 3, abs=1)
    desk.drag((0, 0, 0), (20, -20, 0))
    assert scan.window.width > 1500
    assert scan.window.centre < -600
    fitted, there = desk.at((-50, 30, 0)), desk.at((0, 0, 0))
    desk.drag((-50, 30, 0), (0, 0, 0), button=Qt.MouseButton.MiddleButton)
    desk.wheel(600, at=there, modifiers=Qt.KeyboardModifier.ControlModifier)
    assert (desk.at((-50, 30, 0)) - there).manhattanLength() <= 2
    assert desk.workspace.lightbox.framing(desk.workspace.views[0].pane).zoom > 2
    desk.press("Esc")
    assert (desk.at((-50, 30, 0)), scan.window) == (fitted, Window(40, 400))


def test_a_series_is_taken_up_where_it_was_left(desk, made):
    desk.open(made("ct"))
    desk.press("Home", "2")
    desk.open(made("other"))
    assert "Axial 16/31" in desk.text()
    desk.open(made("ct"))
    assert "Axial 1/31" in desk.text()
    assert "W 1,500" in desk.text()


def test_turning_and_mirroring_carry_the_letters_with_them(desk, made):
    desk.open(made("ct"))
    assert "R\nL\nA\nP" in desk.text()
    desk.press("Alt+R")
    assert "P\nA\nR\nL" in desk.text()
    desk.press("Alt+F")
    assert "A\nP\nR\nL" in desk.text()
    assert "Mirrored" in desk.text()


def test_monochrome1_is_shown_inverted_but_reads_as_stored(desk, made):
    desk.open(made("ct", inverted=True)).go_to(FINDING)
    desk.hover(BALL)
    assert desk.colour(BALL) == [0, 0, 0]
    assert "1,000 HU" in desk.text()


def test_frames_that_are_not_there_say_so(desk, made):
    ct = made("ct")
    ct.volume.readable[0, :15] = False
    workspace = desk.open(ct, complete=False)
    desk.press("Down")
    assert "Loading…" in desk.text()
    ct.volume.readable[0, :14], ct.volume.faults[0, 14] = True, "14.dcm: cut short"
    workspace.image_grew(True)
    desk.hover((0, 0, -4))
    assert "14.dcm: cut short" in desk.text()
    assert "HU" not in desk.text()
    desk.press("P")
    assert "Hatched" in desk.text()


def test_phases_step_and_play_along_the_chosen_axis(desk, made):
    mr = made("mr", modality="MR", units="")
    axes = PhaseAxis("Time", "ms", (0, 0, 20, 20, 40, 40)), PhaseAxis("Echo time", "ms", (2, 4) * 3)
    voxels = np.concatenate([mr.volume.voxels + phase for phase in range(6)])
    mr.volume = replace(mr.volume, voxels=voxels, axes=axes, readable=np.ones((6, 31), bool))
    workspace = desk.open(mr)
    desk.press("Right")
    assert "Time 20 ms, Echo time 2 ms" in desk.text()
    menu = workspace.phase_bar.axis.menu()
    menu.aboutToShow.emit()
    menu.actions()[1].trigger()
    desk.press("Right")
    desk.hover((0, 0, 0))
    assert "Time 20 ms, Echo time 4 ms" in desk.text()
    assert "\n−97\n" in desk.text()
    workspace.phase_bar.play.click()
    desk.qtbot.waitUntil(lambda: workspace.lightbox.main.phase == 2)


def test_a_double_click_enlarges_a_pane_and_back(desk, made):
    workspace = desk.open(made("ct"))
    desk.press("Ctrl+4")
    for pane, count in ((2, 1), (0, 4)):
        QTest.mouseClick(workspace.views[pane], Qt.MouseButton.LeftButton)
        QTest.mouseDClick(workspace.views[pane], Qt.MouseButton.LeftButton)
        assert len(workspace.views) == count
    assert "Sagittal" in desk.text(2)


def test_tags_follow_the_slice_and_can_be_searched(desk, made):
    workspace = desk.open(made("ct"))
    desk.press("Ctrl+I", "Up")
    assert workspace.tags.rows.rows[0].value == "17"
    for query in ("total DOSE", "00181074", "(0018, 1074)"):
        workspace.tags.search.setText(query)
        assert [row.vr for row in workspace.tags.rows.rows] == ["SQ", "DS"]


def test_every_key_and_menu_works_in_every_layout_and_fits_a_small_screen(desk, made):
    workspace = desk.open(made("ct"), made.pet())
    assert workspace.minimumSizeHint().width() < 660
    for layout in "4321":
        desk.press(f"Ctrl+{layout}")
        workspace.lightbox.active = workspace.views[-1].pane
        for name, action in desk.actions.items():
            if not name.startswith("Layout"):
                action.trigger()
        for button in workspace.toolbar.menus.values():
            button.menu().aboutToShow.emit()
            assert button.menu().actions()
        desk.settle()
    assert not desk.host.notices


def test_closing_frees_the_voxels_without_the_collector(desk, made):
    workspace = desk.open(made("ct"), made.pet())
    desk.press("O")
    desk.drag((0, 0, 0), (20, 0, 0))
    volumes = [weakref.ref(scan.volume) for scan in workspace.lightbox.scans]
    assert not gc.isenabled()
    desk.open(made("other"))
    assert [volume() for volume in volumes] == [None, None]


@pytest.mark.parametrize("evidence", ["tested", "experimental"])
def test_an_experimental_result_says_so_once_on_the_image(desk, made, evidence):
    ct = made("ct")
    mask = Mask(ct.volume.voxels[0] > 0, ct.volume.geometry)
    workspace = desk.open(ct)
    workspace.go_to(FINDING)
    for overlays in (FINDING.overlays, (mask,), (mask, *FINDING.overlays)):
        findings = (replace(FINDING, overlays=overlays),)
        workspace.show_results([Result("m", (ct.info,), Status.OK, evidence, findings=findings)])
        assert desk.text().count("experimental") == (evidence == "experimental")

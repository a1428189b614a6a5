from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from core.analyses.findings import Finding
from core.analyses.overlays import Marker, Mask
from core.images.regrid import bounds, crop
from gui.workspaces.radiology.overlays import PART_COLOURS, REJECTED

BALL = (40, -20, 20)


def ball(grid, centre_mm=BALL, radius_mm=12, **fields):
    points = grid.index_to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    inside = np.linalg.norm(points - centre_mm, axis=-1) <= radius_mm
    box = bounds(inside)
    return Mask(inside[box], crop(grid, box), **fields)


def found(name, *overlays, point_mm=BALL):
    return Finding(name, "Thing", None, point_mm=point_mm, overlays=overlays)


def pixels_in(desk, colour):
    return (np.abs(desk.pixels() - QColor(colour).getRgb()[:3]).max(axis=-1) < 12).sum()


def holds(mask, point_mm):
    index = mask.geometry.patient_to_index(point_mm).round().astype(int)
    return mask.geometry.contains(point_mm) and mask.inside[tuple(index)]


@pytest.fixture
def amended(desk, made):
    """An open CT with one editable ball, whose host shows each correction and lists it here."""
    ct, masks = made("ct"), []

    def amend(finding_id, mask):
        masks.append(mask)
        desk.show(found(finding_id, mask))

    desk.host.amend = amend
    desk.open(ct).go_to(found("one"))
    desk.show(found("one", ball(ct.volume.geometry, editable=True)))
    return masks


@pytest.mark.parametrize("first", ["ct", "pet"])
def test_a_pets_mask_shows_in_every_pane_whichever_series_is_main(desk, made, first):
    series = {"ct": made("ct"), "pet": made.pet()}
    pet = series["pet"]
    workspace = desk.open(series.pop(first), *series.values())
    spot = found("spot", ball(pet.volume.geometry), Marker(BALL, 12, "SUV 4"))
    desk.show(spot, source=pet.info)
    workspace.go_to(spot)
    for pane in range(3):
        [drawn] = desk.drawn(pane)
        assert isinstance(drawn.item.shape, Mask)
        assert np.ptp(drawn.strokes_mm[0], axis=0) == pytest.approx((25, 25, 0), abs=1)
    assert all(desk.text(pane).count("SUV 4") >= 1 for pane in range(4))


def test_masks_keep_to_their_phase_and_going_to_a_finding_goes_there(desk, made):
    cine = made("cine")
    cine.volume = replace(
        cine.volume, voxels=cine.volume.voxels.repeat(4, 0), readable=np.ones((4, 31), bool)
    )
    grid, workspace = cine.volume.geometry, desk.open(cine)
    parts = ball(grid, name="Wall", phase=2), ball(grid, radius_mm=6, name="<b>Pool</b>", phase=2)
    heart = found("heart", *parts, point_mm=None)
    desk.show(heart)
    workspace.go_to(heart)
    workspace.mark_findings("heart", frozenset())
    assert {"Phase 3", "Wall", "<b>Pool</b>"} <= set(desk.text().split("\n"))
    assert [drawn.item.colour for drawn in desk.drawn()] == list(PART_COLOURS[:2])
    desk.press("Right")
    assert not desk.drawn()
    desk.press("Shift+Right")
    assert desk.drawn()


def test_a_click_selects_the_innermost_finding_where_it_is_and_states_look_different(desk, made):
    ct = made("ct")
    grid, workspace = ct.volume.geometry, desk.open(ct)
    findings = {
        "large": found("large", ball(grid, (0, 0, 0), 40), point_mm=(0, 0, 20)),
        "small": found("small", ball(grid, (10, 0, 0), 6), point_mm=(10, 0, 4)),
    }
    desk.show(*findings.values())
    clicked = []
    workspace.finding_clicked.connect(clicked.append)
    workspace.finding_clicked.connect(lambda name: workspace.go_to(findings[name]))
    for point_mm in ((10, 0, 0), (-20, 0, 0), (38, 38, 0)):
        desk.click(point_mm)
    assert clicked == ["small", "large"]
    assert "z 0.0" in desk.text()
    plain = pixels_in(desk, PART_COLOURS[0])
    workspace.mark_findings("large", frozenset())
    assert pixels_in(desk, PART_COLOURS[0]) > plain + 500
    workspace.mark_findings("large", frozenset(findings))
    assert pixels_in(desk, PART_COLOURS[0]) == 0
    assert pixels_in(desk, REJECTED) > 200
    assert desk.text().count("rejected") == 2


def test_a_stroke_is_one_amendment_that_can_leave_the_masks_own_grid(desk, amended):
    desk.press("R", "+")
    desk.trace([BALL, (60, -20, 20), (60, 30, 20)], release=False)
    assert not amended
    assert desk.drawn()[0].strokes_mm[0][:, 1].max() == pytest.approx(33, abs=1.1)
    desk.wheel(-120)
    desk.trace([(60, 30, 20)])
    [mask] = amended
    assert holds(mask, (60, 10, 20)) and holds(mask, (40, -20, 28))
    assert not holds(mask, (60, 10, 24)) and not holds(mask, (66, 10, 20))


def test_the_eraser_as_a_ball_reaches_other_slices_and_ctrl_reverses_a_pen(desk, amended):
    desk.press("Shift+R", "Shift+B")
    desk.wheel(3 * 120, modifiers=Qt.KeyboardModifier.ShiftModifier)
    assert desk.workspace.pen_bar.diameter_text.text() == "10 mm"
    desk.click(BALL)
    assert [holds(amended[0], (40, -20, z)) for z in (20, 24, 28)] == [False, False, True]
    desk.click(BALL, modifiers=Qt.KeyboardModifier.ControlModifier)
    assert holds(amended[1], (40, -20, 24))
    desk.click((-50, 0, 20))
    assert len(amended) == 2


def test_the_lasso_adds_and_the_scissors_cut_on_a_reformatted_plane(desk, amended):
    desk.press("P", "Q")
    desk.trace([(40, -20, 30), (40, -20, -10), (10, -20, -10), (10, -20, 30)])
    assert holds(amended[0], (20, -20, 0)) and not holds(amended[0], (20, -22, 0))
    desk.press("Shift+Q")
    desk.trace([(45, -20, 50), (45, -20, 0), (70, -20, 0), (70, -20, 50)])
    assert holds(amended[1], (44, -20, 20)) and not holds(amended[1], (48, -20, 20))


def test_escape_drops_a_stroke_and_a_slab_is_not_painted(desk, amended):
    desk.press("R")
    desk.trace([BALL, (0, 0, 20)], release=False)
    desk.press("Esc")
    desk.trace([(0, 0, 20)])
    desk.press("B")
    desk.trace([BALL, (0, 0, 20)])
    assert not amended
    assert "single slices" in desk.text()


def test_the_pen_takes_the_chosen_part_of_the_selected_finding(desk, made):
    ct, sent = made("ct"), []
    grid, workspace = ct.volume.geometry, desk.open(ct)
    desk.host.amend = lambda finding_id, mask: sent.append((finding_id, mask.name))
    workspace.finding_clicked.connect(lambda name: workspace.mark_findings(name, frozenset()))
    parts = [ball(grid, (0, 0, 0), name=name, editable=True) for name in ("Wall", "Pool")]
    desk.show(found("other", ball(grid, editable=True)), found("heart", *parts))
    desk.press("R")
    assert "Click the outline" in desk.text()
    desk.click((0, 0, 0))
    workspace.pen_bar.parts.buttons["Pool"].click()
    desk.click((30, 30, 0))
    assert sent == [("heart", "Pool")]


def test_a_finding_marked_in_a_prior_opens_it_beside_at_that_place(desk, made):
    workspace = desk.open(made("ct"), made("prior", frame_of_reference="2"))
    there = Marker((-30, 10, -24), 8, "Before", series_key="prior")
    nodule = found("nodule", Marker(BALL, 8, "Now"), there)
    desk.show(nodule)
    workspace.go_to(nodule)
    desk.settle()
    now, before = desk.text(0), desk.text(1)
    assert "Now" in now and "z 20.0" in now and "Before" not in now
    assert "Before" in before and "z −24.0" in before and "Now" not in before
    desk.press("Down")
    assert "z −28.0" in desk.text(1)


def test_a_key_image_brings_back_the_plane_slice_and_window(desk, made):
    workspace = desk.open(made("ct"))
    desk.press("P", "Down", "2")
    view, text = workspace.key_image(), desk.text()
    desk.press("Down", "P", "1")
    workspace.show_key_image(view)
    assert desk.text() == text
    assert (view.normal, view.window) == ((0, 1, 0), (-600, 1500))


def test_a_finding_in_the_lung_gets_the_lung_window_unless_the_reader_chose_one(desk, made):
    workspace = desk.open(made("ct", inside=-600, outside=-850))
    workspace.go_to(found("faint"))
    assert "W 1,500  L −600" in desk.text()
    desk.press("3")
    workspace.go_to(found("faint"))
    assert "W 1,800  L 400" in desk.text()


def test_the_rotating_mip_outlines_every_lobe_of_a_finding_from_every_side(desk, made):
    pet = made.pet()
    grid, workspace = pet.volume.geometry, desk.open(made("ct"), pet)
    points = grid.index_to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    lobes = [np.linalg.norm(points - at, axis=-1) <= 12 for at in (BALL, (40, -20, 0))]
    desk.show(found("spot", Mask(np.any(lobes, 0), grid), Marker(BALL, 3, "")), source=pet.info)
    clicked = []
    workspace.finding_clicked.connect(clicked.append)
    for _ in range(4):
        [drawn] = desk.drawn(3)
        [line_mm] = drawn.strokes_mm
        assert (line_mm[:, 2].min(), line_mm[:, 2].max()) == pytest.approx((-12.5, 32.5), abs=1)
        right = workspace.views[3].viewport.right
        across_mm = line_mm @ right - np.dot(BALL, right)
        assert (across_mm.min(), across_mm.max()) == pytest.approx((-13.5, 13.5), abs=2)
        desk.click((40, -20, -5), pane=3)
        desk.wheel(-5 * 120, pane=3)
    assert clicked == ["spot"] * 4
    assert "z −4.0" in desk.text()


def test_small_panes_label_few_findings_and_do_not_repeat_each_other(desk, made):
    pet = made.pet()
    workspace = desk.open(made("ct"), pet)
    places = [(x, 0, 0) for x in range(-60, 61, 30)]
    desk.show(*(found(str(at), Marker(at, 4, "Spot"), point_mm=at) for at in places))
    workspace.mark_findings(str(places[-1]), frozenset())
    assert [desk.text(pane).count("Spot") for pane in range(4)] == [1, 1, 2, 1]
    desk.press("Ctrl+1")
    assert desk.text().count("Spot") == 5

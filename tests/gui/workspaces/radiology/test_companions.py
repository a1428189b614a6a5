from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from gui.workspaces.radiology.dialogs import Form

BALL = (40, -20, 20)


def measure_the_ball(desk):
    desk.workspace.lightbox.move_cursor(desk.workspace.lightbox.main, BALL)
    desk.press("O")
    desk.drag(BALL, (47, -20, 20))


def correct(workspace, field, text):
    workspace.pet_bar.inputs.click()
    [form] = [form for form in workspace.findChildren(Form) if form.isVisible()]
    form.edits[field].setText(text)
    form.accept()
    return form


@pytest.mark.parametrize("first", ["ct", "pet"])
def test_a_pet_ct_fuses_by_itself_and_one_region_gives_both(desk, made, first):
    series = {"ct": made("ct"), "nac": made.pet("nac", corrected=False), "pet": made.pet()}
    workspace = desk.open(series.pop(first), *series.values())
    assert {info.key for info in workspace.shown()} == {"ct", "pet"}
    measure_the_ball(desk)
    for pane in range(3):
        assert "1,000 ± 0 HU" in desk.text(pane)
        assert "SUVmax 4.00" in desk.text(pane)
    desk.press("Space")
    red, _, blue = desk.colour(BALL, pane=2)
    assert red > blue + 100
    desk.press("F")
    assert desk.colour(BALL, pane=2) == [255] * 3


def test_a_click_on_the_rotating_projection_goes_to_the_hot_spot(desk, made):
    workspace = desk.open(made("ct"), made.pet())
    desk.wheel(-120 * 9, pane=3)
    assert "MIP from L" in desk.text(3)
    desk.click(BALL, pane=3)
    assert np.linalg.norm(workspace.lightbox.main.cursor_mm - BALL) <= 12


@pytest.mark.parametrize(
    ("field", "text", "suv"),
    [(0, "35", "2.00"), (1, "175", "8.00"), (2, "2020-01-01 10:00", "2.00")],
)
def test_a_correction_reaches_every_suv_and_lasts(desk, made, field, text, suv):
    ct, pet = made("ct"), made.pet()
    workspace = desk.open(ct, pet)
    measure_the_ball(desk)
    desk.press("Space")
    before = [desk.colour(BALL, pane) for pane in (1, 2)]
    desk.press("Space")
    correct(workspace, field, text)
    desk.settle()
    for pane in (1, 3):
        desk.hover(BALL, pane)
        assert f"SUV {suv}" in desk.text(pane)
    assert f"SUVmax {suv}" in desk.text(0)
    desk.press("Space")
    assert all(desk.colour(BALL, pane) != old for pane, old in zip((1, 2), before, strict=True))
    desk.open(pet, ct).lightbox.move_cursor(desk.workspace.lightbox.main, BALL)
    assert f"SUVmax {suv}" in desk.text(0)


def test_without_a_weight_values_are_native_until_it_is_supplied(desk, made):
    workspace = desk.open(made("ct"), made.pet(weight_kg=None))
    measure_the_ball(desk)
    assert "10,000 ± 0 Bq/ml" in desk.text(2)
    assert "SUV" not in desk.text(2)
    assert "weight is missing" in workspace.pet_bar.note.text()
    form = correct(workspace, 0, "7000")
    assert "not plausible" in form.problem.text()
    form.reject()
    correct(workspace, 0, "70")
    assert "SUVmax 4.00" in desk.text(2)
    assert "SUV 8" in desk.text(2)


def test_a_series_in_the_same_frame_scrolls_in_step_by_position(desk, made):
    grid = made("ct").volume.geometry
    prior = made("prior", replace(grid, origins_mm=grid.origins_mm[10::2]))
    desk.open(made("ct"), prior).show_beside("prior")
    desk.settle()
    desk.press("Up", "Up", "Up", "2")
    assert all("z 12.0" in desk.text(pane) and "W 1,500" in desk.text(pane) for pane in (0, 1))
    desk.press("End")
    assert "nearest slice, 40 mm away" in desk.text(1)
    desk.press("L", "Home")
    assert "z −20.0" in desk.text(1)
    assert "Not in step" in desk.text(1)
    desk.workspace.compare_bar.align.click()
    desk.wheel(120, pane=1)
    assert desk.workspace.compare_bar.note.text() == "Aligned by hand"
    assert desk.workspace.lightbox.main.cursor_mm[2] == pytest.approx(68)
    desk.workspace.compare_bar.end.click()
    assert len(desk.workspace.shown()) == len(desk.workspace.views) == 1


def test_a_prior_in_another_frame_is_registered(desk, made):
    ct, prior = made("ct"), made("prior", frame_of_reference="2")
    grid = ct.volume.geometry
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 3) * 1e4
    ct.volume.voxels[:] = prior.volume.voxels[:] = texture
    prior.volume.geometry = replace(grid, origins_mm=grid.origins_mm + np.array([15, 0, 500]))
    workspace = desk.open(ct, prior)
    workspace.show_beside("prior")
    desk.settle()
    desk.press("Up", "Up")
    assert "Registered" in workspace.compare_bar.note.text()
    assert workspace.lightbox.beside.cursor_mm == pytest.approx([15, 0, 508], abs=1)


def test_a_failed_registration_leaves_the_scans_apart_and_says_so(desk, made):
    desk.open(made("ct"), made("blank", inside=-100, frame_of_reference="2")).show_beside("blank")
    desk.settle()
    desk.press("Up")
    assert "Not registered" in desk.text(1)
    assert "z 0.0" in desk.text(1)
    assert "Align here" in desk.host.notices[0]


def test_another_patient_is_flagged_and_never_linked_or_marked(desk, made):
    workspace, points = desk.open(made("ct"), made("stranger", patient="Bob")), []
    workspace.placed.connect(points.append)
    with desk.qtbot.waitSignal(workspace.shown_changed):
        workspace.show_beside("stranger")
    desk.press("Up", "Space")
    workspace.set_place_tool("Click it")
    desk.click((0, 0, 0), pane=1)
    assert "DIFFERENT PATIENT" in desk.text(1)
    assert workspace.compare_bar.alarm.isVisible()
    assert workspace.lightbox.beside.cursor_mm[2] == 0
    assert not points
    desk.press("Ctrl+1")
    assert [info.key for info in workspace.shown()] == ["ct"]


def test_a_studys_own_pet_goes_beside_it_unfused(desk, made):
    workspace = desk.open(made("ct"), made.pet())
    workspace.show_beside("pet")
    assert [view.pane.base.info.key for view in workspace.views] == ["ct", "pet"]
    assert not any(view.pane.fusion for view in workspace.views)

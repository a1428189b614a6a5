import pytest
from PySide6.QtCore import QPoint, Qt

from core.runtime.cards import OperatingPoint

EPISODES = {1_000: 0.7, 5_000: 0.9, 5_001: 0.95, 9_000: 0.6, 20_000: 0.3}
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def workspace(workspace, show):
    show(workspace, EPISODES)
    return workspace


def listed(workspace):
    return [(mark.key_frame, mark.decision[0]) for mark in workspace.study.findings.values()]


def test_one_key_decides_and_moves_on_and_undo_goes_back(workspace, press):
    press("A")  # Nothing was in sight, so this only shows the first.
    assert (workspace.player.number, listed(workspace)[0]) == (5_001, (5_001, "p"))
    press("2", "A", "R")
    assert listed(workspace) == [(5_001, "a"), (1_000, "r"), (9_000, "p")]
    assert workspace.player.number == 9_000
    assert workspace.panel.findings.tally.text() == "1 of 3 to decide"
    press("Ctrl+Z")
    assert (workspace.player.number, listed(workspace)[1]) == (1_000, (1_000, "p"))
    assert workspace.study.findings["m:5000"].grade == "P2"
    assert not any(a.autoRepeat() for a in workspace.actions() if a.shortcut() in ("A", "R"))


def test_a_key_never_decides_on_a_finding_that_is_out_of_sight(workspace, press):
    workspace.step_finding(1)
    press("End", "R")
    assert (workspace.player.number, listed(workspace)[0]) == (5_001, (5_001, "p"))


def test_a_decision_goes_to_the_finding_that_the_reader_has_stopped_on(workspace, press, qtbot):
    workspace.step_finding(1)
    workspace.player.stop_at(8_999)
    press("Right", "R")
    assert listed(workspace) == [(5_001, "p"), (1_000, "p"), (9_000, "r")]


def test_the_selection_follows_an_episode_that_grows_while_frames_are_scored(workspace, show):
    workspace.step_finding(1)
    show(workspace, {**EPISODES, 4_998: 0.6, 100: 0.99})
    assert (workspace.study.selected.first, workspace.study.selected.last) == (4_998, 5_001)


def test_the_slider_shows_the_cards_figures_and_keeps_decisions(workspace, host, card, show, press):
    points = tuple(
        OperatingPoint(threshold=threshold, sensitivity=sensitivity, specificity=specificity)
        for threshold, sensitivity, specificity in ((0.25, 0.97, 0.8), (0.8, 0.7, 0.995))
    )
    measured = card.evaluation.model_copy(update={"operating_points": points})
    host.cards["m"] = card.model_copy(update={"evaluation": measured})
    show(workspace, EPISODES)
    press("A", "A", "R")
    sensitivity = workspace.panel.sensitivity
    assert "no figures" in sensitivity.figures.text()
    sensitivity.slider.setValue(0)
    assert "sensitivity 70.0%, specificity 99.5%" in sensitivity.figures.text()
    assert listed(workspace) == [(5_001, "a"), (1_000, "r")]
    sensitivity.slider.setValue(2)
    show(workspace, EPISODES)
    assert listed(workspace) == [(5_001, "a"), (1_000, "r"), (9_000, "p"), (20_000, "p")]


def test_a_comment_takes_the_keys_and_an_own_finding_is_on_the_clicked_frame(
    workspace, qtbot, press
):
    workspace.tools.set_layout(4)
    press("Home")
    qtbot.mouseClick(workspace.view, LEFT, pos=workspace.view.frame_rects()[2].center().toPoint())
    press("F", "C")
    qtbot.keyClicks(workspace.panel.findings.comment, "a <b>red</b> spot")
    qtbot.keyClick(workspace.panel.findings.comment, Qt.Key.Key_Return)
    mark = workspace.study.selected
    assert (mark.key_frame, mark.origin, mark.comment) == (2, None, "a <b>red</b> spot")
    press("Del")
    assert len(listed(workspace)) == 3
    press("Ctrl+Z")
    assert workspace.study.selected == mark


def test_a_click_on_a_row_goes_to_its_best_frame(workspace, qtbot):
    rows = workspace.panel.findings.rows
    qtbot.mouseClick(rows.viewport(), LEFT, pos=QPoint(100, rows.cell_height_px + 10))
    qtbot.waitUntil(lambda: workspace.player.number == 1_000)


def test_times_wait_for_a_confirmed_rate_and_all_is_there_on_reopening(
    workspace, host, press, qtbot, open_workspace
):
    for frame, key in ((100, "S"), (1_900, "D"), (50, "C"), (30_700, "C")):
        workspace.study.visit(frame)
        qtbot.waitUntil(workspace.is_idle)
        press(f"Shift+{key}")
    assert len(host.notices) == 1
    page = workspace.panel.transit
    page.rate.setValue(2)
    assert page.times.text().count("needs the capture rate") == 2
    assert "plays at 25 frames/s" in page.basis.text()
    page.confirm.click()
    assert page.times.text() == "Gastric: 0:15:00\nSmall bowel: 4:00:00"
    press("A", "A", "R")
    assert workspace.transport.counter.text().endswith("1:15:00 · 25% of small-bowel time")
    workspace.view.repaint()
    workspace.release()

    again = open_workspace()
    qtbot.waitUntil(again.is_idle)
    assert (again.player.number, again.player.playing) == (9_000, False)
    assert listed(again) == [(5_001, "a"), (1_000, "r")]
    assert again.panel.transit.times.text() == page.times.text()
    assert again.study.review.seen[[9_000, 9_001]].tolist() == [True, False]

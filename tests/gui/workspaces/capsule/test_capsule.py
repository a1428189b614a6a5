import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from core.analyses.overlays import Heatmap, ScoreTrack
from gui import theme
from gui.focus import Ring
from gui.workspaces.capsule import timeline

FRAMES = 60_000
BROKEN = 30_000
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def colour_at(workspace, qtbot):
    def colour_at(across=0.5, down=0.5, tile=0):
        qtbot.waitUntil(workspace.is_idle)
        rect = list(workspace.view.frame_rects().values())[tile]
        x, y = rect.x() + across * rect.width(), rect.y() + down * rect.height()
        return workspace.view.grab().toImage().pixelColor(int(x), int(y))

    return colour_at


@pytest.fixture
def number_at(colour_at):
    return lambda tile=0: 256 * (colour := colour_at(0.5, 0.8, tile)).red() + colour.green()


@pytest.fixture
def played(workspace, qtbot):
    """Plays from a frame until so many others have been painted, and lists them."""

    def played(start, count, direction=1):
        player, painted = workspace.player, {}
        player.stop_at(start)
        qtbot.waitUntil(workspace.is_idle)
        player.seen.connect(lambda numbers: painted.update(dict.fromkeys(numbers)))
        player.set_rate(60)
        player.play(direction)
        qtbot.waitUntil(lambda: len(painted) >= count or not player.playing)
        return list(painted)[:count]

    return played


def test_it_plays_at_once_and_paints_every_frame_when_decoding_is_slow(workspace, played):
    assert workspace.player.playing
    workspace.player.frames.delay_s = 0.025
    assert played(100, 20) == list(range(100, 120))
    assert threading.get_ident() not in workspace.player.frames.threads


def test_reverse_paints_every_frame_yet_decodes_forwards(workspace, played):
    assert played(1_000, 40, -1) == list(range(1_000, 960, -1))
    assert np.sum(np.diff(workspace.player.frames.asked) < 0) <= 4


@pytest.mark.parametrize("size", [2, 4, 12])
def test_a_page_shows_consecutive_frames_and_playback_misses_none(
    workspace, played, number_at, size
):
    workspace.tools.set_layout(size)
    assert played(500, 3 * size) == list(range(500, 500 + 3 * size))
    workspace.player.stop_at(700)
    workspace.player.step(-1)
    assert [number_at(tile) for tile in range(size)] == list(range(700 - size, 700))


def test_keys_wheel_and_timeline_land_on_the_exact_frame(
    workspace, qtbot, press, number_at, turn_wheel
):
    press("End", "Right")
    assert number_at() == FRAMES - 1
    press("Left")
    for _ in range(8):
        turn_wheel(workspace, 0.25)
    assert number_at() == FRAMES - 4
    strip = workspace.timeline
    qtbot.mouseClick(strip, LEFT, pos=QPoint(strip.width() // 4, 5))
    assert number_at() == FRAMES // 4
    assert workspace.transport.counter.text() == "Frame 15,000 of 0–59,999"


def test_a_click_on_a_flagged_column_lands_on_its_frame(workspace, qtbot, show, number_at):
    show(workspace, {15_037: 0.9})
    qtbot.mouseClick(workspace.timeline, LEFT, pos=QPoint(workspace.timeline.width() // 4, 30))
    assert number_at() == 15_037


def test_playback_stops_at_the_end(played):
    assert played(FRAMES - 3, 9) == [FRAMES - 3, FRAMES - 2, FRAMES - 1]


def test_an_unreadable_frame_never_shows_its_neighbour_nor_counts_as_seen(workspace, colour_at):
    workspace.player.stop_at(BROKEN - 1)
    assert colour_at().red() > 100
    workspace.player.step(1)
    assert colour_at(0.2, 0.8).red() < 100
    assert workspace.study.review.seen[BROKEN - 1 : BROKEN + 1].tolist() == [True, False]


def test_flagged_only_plays_just_those(workspace, show, press, played):
    show(workspace, {50: 0.9, 51: 0.5, 40_000: 0.7})
    press("S")
    assert workspace.tools.flagged_only.text() == "Blood only"
    assert workspace.tools.omitted.text() == "Playing only 3 flagged frames"
    assert played(50, 9) == [50, 51, 40_000]


def test_skipping_spares_flagged_frames_and_says_how_many(workspace, show, press, played):
    show(workspace, {105: 0.9}, repeats=range(101, 110))
    press("K")
    assert workspace.tools.omitted.text() == "Skipping 8 near-identical frames"
    assert played(100, 4) == [100, 105, 110, 111]
    assert not workspace.study.review.seen[101]


def test_the_gallery_leads_to_the_frame(workspace, qtbot, show, press, number_at):
    show(workspace, {50: 0.6, 40_000: 0.9})
    press("G")
    gallery = workspace.gallery
    assert (gallery.frames[:2], len(gallery.frames)) == ([40_000, 50], 100)
    centre = gallery.cell_rect(0).center()
    qtbot.waitUntil(lambda: gallery.grab().toImage().pixelColor(centre).red() == 40_000 // 256)
    qtbot.mouseClick(gallery.viewport(), LEFT, pos=centre)
    assert (workspace.view.isVisible(), number_at()) == (True, 40_000)


def test_heat_covers_its_bounds_on_its_frame_and_the_lens_looks_under_it(
    workspace, qtbot, show, colour_at
):
    heatmap = Heatmap("Likelihood", (40, 0, 40, 20), (4, 4))
    heatmap.put(3, np.full((4, 4), 255, np.uint8))
    show(workspace, {}, heatmap)
    workspace.player.stop_at(3)
    assert 15 < colour_at(0.75, 0.25).blue() < 30  # Faint, so that blood stays red.
    assert colour_at(0.25, 0.25).blue() == colour_at(0.75, 0.75).blue() == 0
    rect = workspace.view.frame_rects()[3]
    on_heat = QPoint(int(rect.x() + 0.75 * rect.width()), int(rect.y() + 0.25 * rect.height()))
    qtbot.mousePress(workspace.view, LEFT, pos=on_heat)
    assert colour_at(0.75, 0.25).getRgb()[:3] == (0, 3, 0)
    qtbot.mouseRelease(workspace.view, LEFT, pos=on_heat)
    workspace.player.step(1)
    assert colour_at(0.75, 0.25).blue() == 0
    workspace.player.step(-1)
    workspace.heat_control.slider.setValue(0)
    assert colour_at(0.75, 0.25).blue() == 0


def test_the_timeline_keeps_single_frames_and_marks_what_is_not_scored(workspace, qtbot, show):
    show(workspace, {15_001: 1, range(45_000, FRAMES): np.nan}, dark=range(6_000, 6_600))
    strip, top = workspace.timeline.grab().toImage(), timeline.SCORES_TOP_PX
    width = strip.width()
    assert strip.pixelColor(width // 4, top + 20).name() == theme.FINDING
    assert strip.pixelColor(width // 2, top + 1).name() == timeline.UNREADABLE
    assert strip.pixelColor(width // 10 + 3, top + 7).name() == timeline.POOR_VIEW
    assert strip.pixelColor(width // 3, timeline.COLOUR_TOP_PX + 3).name() == "#c8783c"
    assert [text for _, text in workspace.key.entries()[1:]] == [
        "1 flagged, from 50%",
        "15,001 not analysed",
        "1 unreadable",
        "600 in poor view",
    ]
    captions = [[text for text, _ in workspace.view.captions(n)] for n in (6_000, 50_000)]
    assert captions == [["Blood <1% · experimental", "Dark"], ["Not analysed"]]


def test_a_short_study_spreads_over_the_timeline():
    scores = np.array([0.25, np.nan, 0.75])
    columns = timeline.Columns.of(ScoreTrack("", scores, 0.5, np.isnan(scores)), 6)
    np.testing.assert_array_equal(columns.peak, scores.repeat(2))
    assert columns.unscored.tolist() == [False, False, True, True, False, False]


def test_the_gallery_is_walked_and_chosen_from_by_keys(workspace, qtbot, show, press, number_at):
    show(workspace, {50: 0.6, 40_000: 0.9})
    press("G")
    Ring(workspace.gallery)  # As if it had been tabbed to.
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Return):
        qtbot.keyClick(workspace.gallery, key)
    assert (workspace.view.isVisible(), number_at()) == (True, 50)

import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from core.analyses.findings import Result, Status
from core.analyses.overlays import Heatmap, ScoreTrack
from core.images.frames import FrameSequence
from core.readers.series import Kind, OpenSeries, SeriesInfo
from gui import keys, theme
from gui.workspaces.capsule.timeline import UNREADABLE, Columns
from gui.workspaces.capsule.workspace import CapsuleWorkspace

FRAMES = 60_000
BROKEN = 30_000
INFO = SeriesInfo("k", Kind.FRAMES, Path("v"), "", 40, 80, FRAMES)


class Numbered(FrameSequence):
    """A frame's red and green spell its number."""

    rows, columns, delay_s = 40, 80, 0

    def __init__(self):
        self.threads = set()

    def __len__(self):
        return FRAMES

    def frame(self, number):
        self.threads.add(threading.get_ident())
        time.sleep(self.delay_s)
        colour = (*divmod(number, 256), 0)
        return None if number == BROKEN else np.full((40, 80, 3), colour, np.uint8)


@pytest.fixture
def workspace(qtbot, host):
    workspace = CapsuleWorkspace(host, OpenSeries(INFO, Numbered()))
    qtbot.addWidget(workspace, before_close_func=CapsuleWorkspace.release)
    keys.install(workspace.bindings(), workspace)
    workspace.resize(800, 600)
    with qtbot.waitActive(workspace):
        workspace.show()
    return workspace


@pytest.fixture
def colour_at(workspace, qtbot):
    def colour_at(across=0.5, down=0.5):
        qtbot.waitUntil(workspace.is_idle)
        rect = workspace.view.frame_rect()
        x, y = rect.x() + across * rect.width(), rect.y() + down * rect.height()
        return workspace.view.grab().toImage().pixelColor(int(x), int(y))

    return colour_at


def track(scores):
    return ScoreTrack("blood", scores, 0.5, np.arange(FRAMES) == BROKEN)


def show(workspace, *overlays):
    workspace.show_results([Result("m", (INFO,), Status.OK, "experimental", overlays=overlays)])


def test_it_plays_at_once_and_skips_nothing_when_decoding_is_slow(workspace, qtbot):
    player, seen = workspace.player, []
    assert player.playing
    player.frames.delay_s = 0.025
    player.set_rate(60)
    player.moved.connect(lambda: seen.append(player.number))
    qtbot.waitUntil(lambda: len(seen) > 20)
    assert seen == list(range(seen[0], seen[0] + len(seen)))
    assert threading.get_ident() not in player.frames.threads


def test_keys_wheel_and_timeline_land_on_the_exact_frame(workspace, qtbot, colour_at, turn_wheel):
    def number():
        colour = colour_at()
        return 256 * colour.red() + colour.green()

    qtbot.keyClick(workspace, Qt.Key.Key_End)
    qtbot.keyClick(workspace, Qt.Key.Key_Right)
    assert number() == FRAMES - 1
    qtbot.keyClick(workspace, Qt.Key.Key_Left)
    for _ in range(8):
        turn_wheel(workspace, 0.25)
    assert number() == FRAMES - 4
    timeline = workspace.timeline
    qtbot.mouseClick(timeline, Qt.MouseButton.LeftButton, pos=QPoint(timeline.width() // 4, 5))
    assert number() == FRAMES // 4
    assert workspace.counter.text().startswith("Frame 15,000 ")


def test_playback_stops_at_the_end(workspace, qtbot):
    workspace.player.set_rate(60)
    workspace.player.seek(FRAMES - 3)
    qtbot.waitUntil(lambda: not workspace.player.playing)
    assert workspace.player.number == FRAMES - 1


def test_an_unreadable_frame_never_shows_its_neighbour(workspace, colour_at):
    workspace.player.stop_at(BROKEN - 1)
    assert colour_at().red() > 100
    workspace.player.step(1)
    assert colour_at(0.2, 0.8).red() < 100


def test_heat_covers_its_bounds_on_its_frame_and_fades(workspace, colour_at):
    heatmap = Heatmap("Likelihood", (40, 0, 40, 20), (4, 4))
    heatmap.put(3, np.full((4, 4), 255, np.uint8))
    show(workspace, heatmap)
    workspace.player.stop_at(3)
    assert colour_at(0.75, 0.25).blue() > 100
    assert colour_at(0.25, 0.25).blue() == colour_at(0.75, 0.75).blue() == 0
    assert workspace.heat_control.isVisible()
    workspace.player.step(1)
    assert colour_at(0.75, 0.25).blue() == 0
    workspace.player.step(-1)
    workspace.heat_control.slider.setValue(0)
    assert colour_at(0.75, 0.25).blue() == 0


def test_the_timeline_keeps_single_frames_and_marks_what_is_not_scored(workspace, qtbot):
    scores = np.full(FRAMES, 0.0, np.float32)
    scores[[15_001, BROKEN]], scores[45_000:] = (1.0, np.nan), np.nan
    show(workspace, track(scores))
    strip = workspace.timeline.grab().toImage()
    width = strip.width()
    assert strip.pixelColor(width // 4, 10).name() == theme.FINDING
    assert strip.pixelColor(width // 2, 1).name() == UNREADABLE
    assert [text for _, text in workspace.key.entries[2:]] == [
        "15,001 not analysed",
        "1 unreadable",
    ]
    for number, caption in [(0, "Blood <1% · experimental"), (50_000, "Not analysed")]:
        workspace.player.stop_at(number)
        qtbot.waitUntil(workspace.is_idle)
        assert workspace.view.captions()[0][0] == caption


def test_a_short_study_spreads_over_the_timeline():
    scores = np.array([0.25, np.nan, 0.75])
    columns = Columns.of(ScoreTrack("", scores, 0.5, np.isnan(scores)), 6)
    np.testing.assert_array_equal(columns.peak, scores.repeat(2))
    assert columns.unscored.tolist() == [False, False, True, True, False, False]

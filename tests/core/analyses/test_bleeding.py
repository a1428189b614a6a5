from dataclasses import astuple

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.analyses.bleeding.episodes import Episode, find_episodes
from core.analyses.bleeding.field import Field
from core.analyses.registry import ANALYSES
from core.errors import CancelledError
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.series import OpenSeries

BLEEDING = ANALYSES["bleeding"]


class Frames(FrameSequence):
    def __init__(self, frames):
        self._frames = frames

    def __len__(self):
        return len(self._frames)

    def frame(self, number):
        return self._frames[number]


@pytest.fixture
def capsule(demo, open_series):
    return open_series(demo.capsule.path)


@pytest.fixture
def analyse(capsule, runtime):
    def analyse(frames):
        return BLEEDING.run(BLEEDING.request(OpenSeries(capsule.info, Frames(frames))), runtime)

    return analyse


def on_a_screen(frame):
    """As a vendor's viewer exports it: off centre in a wider picture, with text."""
    screen = np.zeros((400, 640, 3), np.uint8)
    screen[50:370, 200:520] = frame
    cv2.putText(screen, "DOE 01:23:45", (5, 30), 0, 0.8, (255, 40, 40), 2)
    return screen


def test_the_bleed_in_the_sample_is_found(data, open_series, runtime):
    request = BLEEDING.request(open_series(data / "samples/capsule-montage.mp4"))
    result = BLEEDING.run(request, runtime)
    track, heatmap = result.overlays
    flagged = track.scores >= track.threshold
    assert flagged[200:269].mean() > 0.8
    assert np.delete(flagged, np.s_[200:269]).mean() < 0.15
    assert heatmap.at(result.findings[0].key_frame).max() > 128


def test_the_heat_lies_on_a_small_spot_in_the_frames_own_pixels(capsule, analyse):
    frame = capsule.image.frame(10).copy()
    cv2.circle(frame, (230, 110), 6, (150, 30, 25), -1)
    result = analyse([on_a_screen(frame)])
    heatmap = result.overlays[1]
    row, column = np.argwhere(heatmap.at(0) > 128).mean(0) + 0.5
    left, top, width, height = heatmap.bounds_px
    assert left + column / 56 * width == pytest.approx(430, abs=6)
    assert top + row / 56 * height == pytest.approx(160, abs=6)
    assert result.findings[0].frames == (0, 0)


def test_a_border_text_and_a_colour_cast_do_not_flip_the_result(capsule, analyse):
    frames = [capsule.image.frame(number) for number in (10, 70)]
    casts = [(1.06, 1, 0.94), (0.94, 1, 1.06)]
    tinted = [[(frame * cast).clip(0, 255).astype(np.uint8) for frame in frames] for cast in casts]
    for changed in (frames, list(map(on_a_screen, frames)), *tinted):
        assert [finding.frames for finding in analyse(changed).findings] == [(1, 1)]


def test_an_unreadable_frame_is_not_analysed_and_shifts_no_other(capsule, analyse):
    result = analyse([capsule.image.frame(10), None, capsule.image.frame(70), None])
    track = result.overlays[0]
    assert track.unreadable.tolist() == np.isnan(track.scores).tolist() == [False, True] * 2
    assert result.findings[0].frames == (2, 2)
    assert "2 of 4 frames" in result.reason


def test_a_study_without_a_readable_frame_fails(analyse):
    assert analyse([None, None]).status == "failed"


def test_scores_stream_and_the_run_can_be_cancelled(capsule, runtime):
    partials = []
    progress = Progress(on_partial=lambda result: (partials.append(result), progress.cancel()))
    with pytest.raises(CancelledError):
        BLEEDING.run(BLEEDING.request(capsule), runtime, progress)
    track = partials[0].overlays[0]
    assert np.isfinite(track.scores[0])
    assert np.isnan(track.scores[-1])
    assert not track.unreadable.any()


def test_colour_ultrasound_does_not_fit_and_dicom_endoscopy_does(data, open_series):
    ultrasound = open_series(data / "dicom-corpus/ybr422_jpeg_cine")
    endoscopy = open_series(data / "dicom-corpus/synthetic_video_h264")
    assert "endoscopy" in BLEEDING.misfit(BLEEDING.request(ultrasound, vouched=True))
    assert BLEEDING.misfit(BLEEDING.request(endoscopy)) is None


def test_dark_lumen_at_the_edge_does_not_shrink_the_field():
    frame = np.zeros((224, 224, 3), np.uint8)
    cv2.circle(frame, (112, 112), 112, (180, 110, 70), -1)
    frame[:, 150:] = 5
    assert astuple(Field.find([frame])) == pytest.approx((0, 0, 224, 224), abs=2)


def test_episodes_bridge_short_gaps_and_keep_single_frames():
    scores = np.zeros(40)
    scores[[3, 4, 8, 30, 31]] = 0.6, 0.7, 0.6, 0.9, np.nan
    assert find_episodes(scores, 0.5) == [Episode(30, 30, 30, 1), Episode(3, 8, 4, 3)]


@given(st.lists(st.floats(0, 1), max_size=60))
def test_every_flagged_frame_is_in_exactly_one_episode(scores):
    episodes = find_episodes(np.array(scores), 0.7)
    for frame in np.flatnonzero(np.array(scores) >= 0.7):
        assert sum(one.first <= frame <= one.last for one in episodes) == 1

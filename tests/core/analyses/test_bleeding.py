from dataclasses import astuple

import cv2
import numpy as np
import pytest

from core.analyses.bleeding.field import Field
from core.analyses.registry import ANALYSES
from core.errors import CancelledError
from core.export.records import scores_csv
from core.images.frames import FrameSequence
from core.images.outlines import outlines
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
    assert np.delete(flagged, np.s_[200:269]).mean() < 0.25
    assert result.findings[0].frames == (200, 268)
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


def test_grey_frames_are_not_called_free_of_blood(capsule, analyse):
    result = analyse([capsule.image.frame(70)[..., [1, 1, 1]]])
    assert (result.status, result.findings) == ("not_analysed", ())


def test_a_study_without_a_readable_frame_fails(analyse):
    assert analyse([None, None]).status == "failed"


def test_scores_stream_and_the_run_can_be_cancelled(capsule, runtime):
    partials = []
    progress = Progress(on_partial=lambda result: (partials.append(result), progress.cancel()))
    with pytest.raises(CancelledError):
        BLEEDING.run(BLEEDING.request(capsule), runtime, progress)
    track = partials[0].overlays[0]
    assert np.isfinite(track.scores).any()
    assert np.isnan(track.scores).any()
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


def test_dark_and_obscured_stretches_are_reported_and_still_scored(capsule, analyse, tmp_path):
    clear = capsule.image.frame(10)
    bile = (clear.mean(2, keepdims=True) * (1.1, 1.1, 0.4)).astype(np.uint8)
    result = analyse([clear] * 6 + [clear // 8] * 7 + [clear] * 6 + [bile] * 5)
    track = result.overlays[0]
    assert "frames 6–12 (dark), 19–23 (obscured)." in result.reason
    assert np.isfinite(track.scores).all()
    (tmp_path / "scores.csv").write_bytes(scores_csv(track, result))
    views = [line.split(",")[4] for line in (tmp_path / "scores.csv").read_text().splitlines()]
    assert views == ["poor_view", *[""] * 6, *["dark"] * 7, *[""] * 6, *["obscured"] * 5]
    assert track.looks.colours[0] == pytest.approx(clear[60:260, 60:260].mean((0, 1)), rel=0.25)


def test_noise_is_a_repeat_but_a_new_speck_and_slow_drift_are_not(capsule, analyse):
    still = capsule.image.frame(10)
    noisy = cv2.add(still, np.random.default_rng(0).integers(0, 6, still.shape, np.uint8))
    speck = cv2.circle(still.copy(), (230, 110), 4, (150, 30, 25), -1)
    assert analyse([still, noisy, speck]).overlays[0].looks.repeats.tolist() == [0, 1, 0]
    fading = [cv2.subtract(still, (4 * step,) * 3) for step in range(5)]
    assert analyse(fading).overlays[0].looks.repeats.tolist() == [0, 1, 1, 0, 1]


def test_two_bleeds_in_one_frame_each_have_an_outline(capsule, analyse):
    frame, centres = capsule.image.frame(10).copy(), [(230, 110), (90, 200)]
    for centre in centres:
        cv2.circle(frame, centre, 12, (150, 30, 25), -1)
    heatmap = analyse([frame]).overlays[1]
    corner, size = np.reshape(heatmap.bounds_px, (2, 2))
    drawn = [(corner + size * one).astype(np.float32) for one in outlines(heatmap.at(0), 128)]
    around = [
        [index for index, one in enumerate(drawn) if cv2.pointPolygonTest(one, centre, False) > 0]
        for centre in centres
    ]
    assert len(around[0]) == len(around[1]) == 1
    assert around[0] != around[1]


@pytest.mark.parametrize("seeks_quickly", [True, False])
def test_several_workers_score_as_one_does(capsule, runtime, seeks_quickly):
    import torch

    frames, scores = Frames(list(capsule.image.stream(40))), []
    frames.seeks_quickly, before = seeks_quickly, torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            result = BLEEDING.run(BLEEDING.request(OpenSeries(capsule.info, frames)), runtime)
            scores.append(result.overlays[0].scores)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert scores[0] == pytest.approx(scores[1], abs=0.02)

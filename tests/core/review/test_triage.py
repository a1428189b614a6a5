from types import SimpleNamespace

import numpy as np

from core.analyses.overlays import Looks, ScoreTrack
from core.review.triage import Setting, distinct_frames, settings_of, top_frames
from core.runtime.cards import OperatingPoint


def track(scores, repeats=None):
    scores = np.array(scores, np.float32)
    return ScoreTrack("", scores, 0.5, np.isnan(scores), Looks(None, None, None, repeats))


def test_only_repeats_that_are_scored_unflagged_and_unmarked_are_skipped():
    still = track([0.1, 0.1, 0.5, np.nan, 0.1, 0.1], np.arange(6) > 0)
    assert distinct_frames(still, [5]).tolist() == [0, 2, 3, 5]
    assert len(distinct_frames(still)) == 3


def test_a_long_bleed_does_not_crowd_a_single_frame_out_of_the_gallery():
    scores = np.full(60_000, 0.1)
    scores[:5_000], scores[40_000], scores[50_000:] = 0.99, 0.6, np.nan
    top = top_frames(track(scores))
    assert (len(top), top[-1]) == (100, 40_000)
    assert np.diff(sorted(top)).min() > 4
    assert top_frames(track([np.nan, np.nan])) == []


def test_settings_never_borrow_the_figures_of_another_threshold():
    points = [
        OperatingPoint(threshold=0.2, sensitivity=0.9, specificity=0.5),
        OperatingPoint(threshold=0.8, sensitivity=0.6, specificity=0.99),
    ]
    figures = {"sensitivity": SimpleNamespace(value=0.8), "specificity": SimpleNamespace(value=0.7)}
    measured = SimpleNamespace(operating_points=points, figures=figures)
    card = SimpleNamespace(threshold=0.47, evaluation=measured)
    assert settings_of(card) == [(0.8, 0.6, 0.99), (0.47, 0.8, 0.7), (0.2, 0.9, 0.5)]
    card.evaluation = None
    assert {Setting(0.47), Setting(0.95)} < set(settings_of(card))

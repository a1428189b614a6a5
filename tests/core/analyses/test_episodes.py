import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from core.analyses.episodes import Episode, Stretch, find_episodes, poor_stretches
from core.analyses.overlays import Looks


def test_episodes_bridge_short_gaps_and_keep_single_frames():
    scores = np.zeros(40)
    scores[[3, 4, 8, 30, 31]] = 0.6, 0.7, 0.6, 0.9, np.nan
    assert find_episodes(scores, 0.5) == [Episode(30, 30, 30, 1), Episode(3, 8, 4, 3)]


@given(st.lists(st.floats(0, 1), max_size=60))
def test_every_flagged_frame_is_in_exactly_one_episode_whose_best_is_its_highest(scores):
    episodes = find_episodes(np.array(scores), 0.7)
    for frame in np.flatnonzero(np.array(scores) >= 0.7):
        (own,) = (one for one in episodes if one.first <= frame <= one.last)
        assert scores[own.best] == max(scores[own.first : own.last + 1])


def test_a_stretch_bridges_a_glimpse_and_takes_its_commoner_cause():
    view = np.array(list("dd.......ddd.ddo......oodooo"))
    looks = Looks(None, view == "d", view == "o", None)
    assert poor_stretches(looks) == [Stretch(9, 15, "dark"), Stretch(22, 27, "obscured")]
    assert poor_stretches(Looks(None, view == "x", view == "x", None)) == []

import numpy as np
import pytest

from core.review.transit import Organ, Transit, clock

LANDMARKS = dict(zip(Organ, (100, 1_900, 30_700), strict=True))


def test_a_confirmed_rate_gives_transit_times_and_shares():
    transit = Transit(LANDMARKS, frames_per_s=2)
    assert (clock(transit.gastric_s), clock(transit.small_bowel_s)) == ("0:15:00", "4:00:00")
    assert [transit.place(frame) for frame in (99, 100, 1_900, 9_100, 30_700)] == [
        "before the stomach",
        "stomach",
        "0% of small-bowel time",
        "25% of small-bowel time",
        "colon",
    ]


def test_without_true_times_there_is_no_time_and_no_share():
    transit = Transit(LANDMARKS)
    assert transit.time_s(5) is transit.gastric_s is transit.small_bowel_share(9_100) is None
    assert transit.place(9_100) == "small bowel"


def test_a_share_is_of_time_and_not_of_frames():
    transit = Transit({Organ.DUODENUM: 1, Organ.CAECUM: 3}, np.array([0, 10, 100, 110.0]))
    assert transit.small_bowel_share(2) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("organs", "region"),
    [
        ((), ""),
        ((Organ.STOMACH,), "stomach or beyond"),
        ((Organ.DUODENUM,), "past the pylorus"),
        ((Organ.CAECUM,), "before the caecum"),
    ],
)
def test_missing_landmarks_are_not_guessed(organs, region):
    assert Transit({organ: LANDMARKS[organ] for organ in organs}, None, 2).place(9_100) == region


def test_landmarks_keep_their_order():
    transit = Transit(LANDMARKS)
    assert "after the first gastric frame" in transit.objection(Organ.DUODENUM, 100)
    assert "before the first caecal frame" in transit.objection(Organ.DUODENUM, 40_000)
    assert transit.objection(Organ.DUODENUM, 101) == ""

import cv2
import numpy as np
import pytest

from core.images.micrograph import looks_like_micrograph

EOSIN, MUCOSA, BLOOD, BILE = (225, 150, 195), (190, 120, 70), (140, 40, 45), (130, 140, 50)


@pytest.mark.parametrize(
    ("colour", "is_round", "expected"),
    [
        (EOSIN, False, True),
        (EOSIN, True, True),
        ((215, 200, 185), False, True),
        (MUCOSA, True, False),
        (MUCOSA, False, False),
        (BLOOD, True, False),
        (BILE, True, False),
        ((0, 0, 0), False, False),
    ],
)
def test_colour_and_corners_tell_the_instrument(colour, is_round, expected):
    picture = cv2.circle(
        np.zeros((200, 200, 3), np.uint8), (100, 100), 100 if is_round else 200, colour, -1
    )
    assert looks_like_micrograph(picture) is expected

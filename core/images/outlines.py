"""The edges of the hot parts of a coarse map."""

import cv2
import numpy as np

FINENESS = 4


def outlines(heat: np.ndarray, level: int) -> list[np.ndarray]:
    """(corners, 2) polygons round the parts at `level` or above, as x and y from 0 to 1."""
    fine = cv2.resize(heat, None, fx=FINENESS, fy=FINENESS, interpolation=cv2.INTER_LINEAR)
    hot = (fine >= level).view(np.uint8)
    edges = cv2.findContours(hot, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)[0]
    return [(edge[:, 0] + 0.5) / fine.shape[::-1] for edge in edges]

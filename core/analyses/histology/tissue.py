"""Telling stained tissue from glass, shadows and ink."""

import cv2
import numpy as np

NO_TISSUE = "No tissue stained with haematoxylin and eosin was found."
LEAST_TISSUE = 0.1
"""The share of a window below which it is not scored."""
_GREEN_ABSORBED = 6
_RED_ABSORBED = 12
_TESTS = np.array([[0.5, -1, 0.5, -_GREEN_ABSORBED], [1, -1, 0, _RED_ABSORBED]])


def stained(picture: np.ndarray) -> np.ndarray:
    """Both stains absorb green most. Glass and black ink are grey; other inks absorb red."""
    margins = cv2.transform(picture, _TESTS)
    return np.minimum(margins[..., 0], margins[..., 1]) > 0

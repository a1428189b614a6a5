"""Guessing whether a lone picture was taken through a microscope or an endoscope."""

import numpy as np

SAMPLES = 64
"""Along the shorter side."""
DARK = 40


def looks_like_micrograph(picture: np.ndarray) -> bool:
    """Mucosa and blood absorb blue most, and H&E green. An eyepiece has dark corners too."""
    step = max(1, min(picture.shape[:2]) // SAMPLES)
    small = picture[::step, ::step]
    brightest = small.max(axis=2)
    if not (lit := brightest > DARK).any():
        return False
    red, green, blue = small[lit].mean(axis=0)
    side = max(1, min(brightest.shape) // 16)
    ends = slice(side), slice(-side, None)
    has_dark_corners = all(np.median(brightest[y, x]) <= DARK for y in ends for x in ends)
    if has_dark_corners:
        return bool(blue > 1.05 * green and blue > 0.72 * red)
    return bool(blue > green or red < 1.3 * green)

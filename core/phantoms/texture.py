"""Smooth random fields, from which tissue-like pictures are made."""

import cv2
import numpy as np


def smooth_noise(
    random: np.random.Generator, rows: int, columns: int, grain_px: float
) -> np.ndarray:
    """float32 of about unit spread, with features about `grain_px` across."""
    shape = int(rows / grain_px) + 2, int(columns / grain_px) + 2
    coarse = random.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)


def blend(
    below: np.ndarray, colour: np.ndarray | tuple[int, int, int], cover: np.ndarray
) -> np.ndarray:
    """`colour` over float32 RGB, as far as `cover`, clipped to 0 to 1, says."""
    return below + np.clip(cover, 0, 1)[..., None] * (np.asarray(colour, np.float32) - below)

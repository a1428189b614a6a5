"""What a frame looks like apart from blood: its colour, a poor view, a repeat of the last one."""

import cv2
import numpy as np

from core.analyses.bleeding.field import INSIDE

CELL_PX = 8
DARK_LEVEL = 40
GLARE_LEVEL = 230
DEBRIS_GREEN_OVER_RED = 0.85
DEBRIS_BLUE_OVER_GREEN = 0.7
"""Bile and food are yellow to green. Mucosa is redder or, where it is pale, bluer."""
HIDDEN_SHARE = 0.6
"""A view is poor when at least this much of it is dark, glare or debris."""
SAME_LEVELS = 10
"""The most that any one cell may change, so a speck that comes into view is a new picture."""

_CELLS = len(INSIDE) // CELL_PX
_WHOLE_CELLS = INSIDE.reshape(_CELLS, CELL_PX, _CELLS, CELL_PX).all(axis=(1, 3))


def cells_of(inputs: np.ndarray) -> np.ndarray:
    """The network's inputs as (frames, cells, 3) mean colours inside the field of view."""
    tall = inputs.reshape(-1, *inputs.shape[2:])
    small = cv2.resize(tall, (_CELLS, _CELLS * len(inputs)), interpolation=cv2.INTER_AREA)
    return small.reshape(-1, _CELLS, _CELLS, 3)[:, _WHOLE_CELLS]


def dark_and_obscured(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame; never both."""
    red, green, blue = np.moveaxis(cells, 2, 0)
    unlit = np.maximum(np.maximum(red, green), blue) < DARK_LEVEL
    debris = (green > DEBRIS_GREEN_OVER_RED * red) & (blue < DEBRIS_BLUE_OVER_GREEN * green)
    covered = ~unlit & (debris | (green > GLARE_LEVEL))
    poor = (unlit | covered).mean(1) >= HIDDEN_SHARE
    dark = poor & (unlit.sum(1) >= covered.sum(1))
    return dark, poor & ~dark


class Repeats:
    """Compares with the last frame that was no repeat, so that slow drift is still seen."""

    def __init__(self) -> None:
        self._kept: np.ndarray | None = None

    def __call__(self, cells: np.ndarray) -> bool:
        if self._kept is not None and cv2.norm(cells, self._kept, cv2.NORM_INF) <= SAME_LEVELS:
            return True
        self._kept = cells
        return False

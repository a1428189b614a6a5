"""The network's input: the camera's round field of view, the same for every source."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Self

import cv2
import numpy as np

INPUT_PX = 224
RADIUS_PX = 110
LIT_LEVEL = 20
"""Above the black of a compressed video's border."""

_offsets = np.arange(INPUT_PX) - (INPUT_PX - 1) / 2
INSIDE = np.hypot(_offsets[:, None], _offsets) <= RADIUS_PX
_KEEP = np.repeat(INSIDE[..., None], 3, axis=2).astype(np.uint8)


@dataclass(frozen=True)
class Field:
    """The box, in a frame's pixels, that holds the camera's picture."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def find(cls, frames: Iterable[np.ndarray]) -> Self:
        """From one or more RGB frames of one size, ignoring borders and burned-in text."""
        brightest = np.maximum.reduce([frame.max(axis=2) for frame in frames])
        rows, columns = brightest.shape
        stroke = np.ones([min(rows, columns) // 48 * 2 + 1] * 2, np.uint8)
        lit = cv2.morphologyEx((brightest > LIT_LEVEL).view(np.uint8), cv2.MORPH_OPEN, stroke)
        boxes = cv2.connectedComponentsWithStats(lit)[2][1:]
        if len(boxes):
            left, top, width, height = boxes[boxes[:, cv2.CC_STAT_AREA].argmax(), :4].tolist()
            # The field is round, so a box that is not square ends at dark lumen, not its edge.
            side = max(width, height)
            if side > 0.6 * min(rows, columns):
                left, width = _widen(left, width, side, columns)
                top, height = _widen(top, height, side, rows)
                return cls(left, top, width, height)
        return cls(0, 0, columns, rows)

    def crop(self, image: np.ndarray) -> np.ndarray:
        """The box at the network's size."""
        left, top, width, height = astuple(self)
        box = image[top : top + height, left : left + width]
        # Averaging keeps a share of every pixel, so a speck of blood cannot fall between samples.
        if INPUT_PX < width < 3 * INPUT_PX:  # Averaging is much faster at exactly two to one.
            box = cv2.resize(box, (2 * INPUT_PX, 2 * INPUT_PX))
        how = cv2.INTER_AREA if width > INPUT_PX else cv2.INTER_LINEAR
        return cv2.resize(box, (INPUT_PX, INPUT_PX), interpolation=how)

    def network_input(self, frame: np.ndarray) -> np.ndarray:
        """Black outside the circle, because a frame's border gives away where it came from."""
        return self.crop(frame) * _KEEP


def _widen(start: int, length: int, wanted: int, limit: int) -> tuple[int, int]:
    wanted = min(wanted, limit)
    return int(np.clip(start - (wanted - length) // 2, 0, limit - wanted)), wanted

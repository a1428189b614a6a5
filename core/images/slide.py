"""A tiled pyramid of a microscope slide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Level:
    width_px: int
    height_px: int
    downsample: float
    """Level-0 pixels to one pixel of this level."""


class Slide(ABC):
    levels: tuple[Level, ...]
    """Finest first."""
    microns_per_px: float | None
    """At level 0; `None` if the file gives no plausible size."""
    origin_px: tuple[int, int] = (0, 0)
    """Where pixel (0, 0) lies in the scanner's own level-0 frame, of which only a part is kept."""

    @abstractmethod
    def read(self, level: int, x_px: int, y_px: int, width: int, height: int) -> np.ndarray:
        """(height, width, 3) uint8 sRGB whose corner is at level-0 pixel (`x_px`, `y_px`).

        What was not scanned, or lies outside, is white.
        Safe to call from any thread. Raises `UnreadableError` for a damaged region alone.
        """

    def close(self) -> None:  # noqa: B027 (not every slide holds a file open)
        """Release open files."""

"""A tiled pyramid of a microscope slide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

MICRONS_PER_PX_RANGE = (0.02, 20.0)
"""Print resolutions that writers put in by default lie beyond it: 1,200 dpi is 21 µm."""
MICRONS_PER_PX_AT_1X = 10.0
"""By the scanners' convention: 20× is 0.5 µm a pixel and 40× is 0.25."""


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
    tile_px: int = 256
    """The side of its stored tiles: reads that follow them are the quickest."""
    attachments: tuple[str, ...] = ()
    """The names of its label and macro pictures, which may identify the patient."""

    @abstractmethod
    def read(self, level: int, x_px: int, y_px: int, width: int, height: int) -> np.ndarray:
        """(height, width, 3) uint8 sRGB whose corner is at level-0 pixel (`x_px`, `y_px`).

        What was not scanned, or lies outside, is white.
        Safe to call from any thread. Raises `UnreadableError` for a damaged region alone.
        """

    def read_shrunk(
        self, level: int, x_px: int, y_px: int, width: int, height: int, shrink: int
    ) -> np.ndarray:
        """As `read`, averaged down `shrink` times. A part of a pixel at the edge counts as one."""
        import cv2

        size = -(-width // shrink), -(-height // shrink)
        pixels = self.read(level, x_px, y_px, width, height)
        return pixels if shrink == 1 else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def attachment(self, name: str) -> np.ndarray:
        """One of `attachments`, as uint8 RGB."""
        raise KeyError(name)

    def close(self) -> None:  # noqa: B027 (not every slide holds a file open)
        """Release open files."""

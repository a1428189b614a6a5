"""A picture of any size and scale, as the square windows that a network learned from."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

ORIENTATIONS = 8
FINEST_MICRONS_PER_PX = 0.02
"""No light microscope samples more finely."""


@dataclass(frozen=True)
class Scale:
    window_px: int
    microns_per_px: float
    """As the network sees it."""
    native_microns_per_px: float
    """Of the training images, and so of any manifest row that gives no `mpp`."""
    coarsest_microns_per_px: float
    """The least detail that training showed it."""
    shortest_side_mm: float
    largest_mm2: float

    def too_coarse(self, microns_per_px: float) -> str | None:
        if microns_per_px <= self.coarsest_microns_per_px:
            return None
        return (
            f"At {microns_per_px:.3g} µm a pixel this image is too coarse: the model needs "
            f"{self.coarsest_microns_per_px:g} µm a pixel or finer."
        )

    def wrong_size(self, columns: int, rows: int) -> str | None:
        """Why a picture of this size, at the network's scale, is refused."""
        width_mm, height_mm = (n * self.microns_per_px / 1000 for n in (columns, rows))
        if min(width_mm, height_mm) < self.shortest_side_mm:
            limit = f"too small: the model needs {self.shortest_side_mm:g} mm each way"
        elif width_mm * height_mm > self.largest_mm2:
            limit = f"over the model's limit of {self.largest_mm2:,g} mm²"
        else:
            return None
        return (
            f"At {width_mm:.3g} × {height_mm:.3g} mm this area is {limit}. "
            "Check the pixel size, or choose another region."
        )

    def size_px(self, width_px: float, height_px: float, microns_per_px: float) -> tuple[int, int]:
        """The width and height that such a picture has at the network's scale."""
        zoom = microns_per_px / self.microns_per_px
        return max(1, round(width_px * zoom)), max(1, round(height_px * zoom))


def resized(picture: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    shrinking = size_px[0] < picture.shape[1]
    return cv2.resize(
        picture, size_px, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    )


def mirrored_to(picture: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Extended to at least that size by its own reflection, which keeps the tissue's make-up."""
    below, beside = max(0, rows - picture.shape[0]), max(0, columns - picture.shape[1])
    return cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_REFLECT)


def cover(picture: np.ndarray, window_px: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The fewest evenly spread windows that cover the picture, and each one's top and left."""
    picture = mirrored_to(picture, window_px, window_px)
    tops, lefts = (
        np.linspace(0, length - window_px, math.ceil(length / window_px)).round().astype(int)
        for length in picture.shape[:2]
    )
    corners = [(int(top), int(left)) for top in tops for left in lefts]
    return np.stack([picture[y : y + window_px, x : x + window_px] for y, x in corners]), corners


def oriented(windows: np.ndarray, orientation: int) -> np.ndarray:
    """(count, rows, columns, ...) in one of its eight orientations; 0 leaves it as it is."""
    return np.rot90(windows[:, :, ::-1] if orientation % 2 else windows, orientation // 2, (1, 2))


def upright(windows: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `oriented`."""
    turned = np.rot90(windows, -(orientation // 2), (1, 2))
    return turned[:, :, ::-1] if orientation % 2 else turned

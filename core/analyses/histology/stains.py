"""Haematoxylin and eosin: their densities, and Vahadane's stain normalisation.

Pictures are uint8 RGB with any leading axes. A stain is a unit vector of optical density.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

_RUIFROK = np.array([[0.650, 0.704, 0.286], [0.216, 0.801, 0.558]])
REFERENCE_STAINS = (_RUIFROK / np.linalg.norm(_RUIFROK, axis=1, keepdims=True)).astype(np.float32)
"""Haematoxylin, then eosin."""
REFERENCE_PEAKS = np.array([1.6, 0.8], np.float32)
"""The 99th percentile of each stain's density after normalisation."""
OPTICAL_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
"""Of each 8-bit value."""
FAINTEST_STAIN = 0.25
"""Optical density, summed over the channels, below which a pixel says nothing of the stains."""
FAINTEST_PEAK = 0.2
"""A stain that is all but absent is not amplified into noise."""
WHITE = 250.0
GAP_PERCENTILE = 99.0
DIMMEST_LAMP = 150.0
SPARSITY = 0.1
SAMPLE_PIXELS = 2000
ITERATIONS = 30


@dataclass(frozen=True, eq=False)
class Stains:
    """How one slide is stained."""

    colours: np.ndarray
    """(2, 3): haematoxylin, then eosin."""
    peaks: np.ndarray

    def normalise(self, pictures: np.ndarray) -> np.ndarray:
        """Parts of that slide, as if stained like the reference."""
        amounts = _amounts(OPTICAL_DENSITY[pictures].reshape(1, -1, 3), self.colours[None], 0)[0]
        density = amounts @ (REFERENCE_STAINS * (REFERENCE_PEAKS / self.peaks)[:, None])
        return (256 * np.exp(-density) - 0.5).clip(0, 255).astype(np.uint8).reshape(pictures.shape)


def fit_stains(slides: Sequence[np.ndarray]) -> list[Stains]:
    """Sparse non-negative factorisation (Vahadane et al. 2016), of all the slides in one batch."""
    density = np.stack([_stained_sample(pixels) for pixels in slides])
    colours = np.tile(REFERENCE_STAINS, (len(density), 1, 1))
    for _ in range(ITERATIONS):
        amounts = _amounts(density, colours, SPARSITY)
        explained, overlap = amounts.mT @ density, amounts.mT @ amounts
        for one, other in ((0, 1), (1, 0)):
            wanted = (explained[:, one] - overlap[:, one, other, None] * colours[:, other]).clip(0)
            wanted += 1e-3 * REFERENCE_STAINS[one]  # Keeps a stain that no pixel uses.
            colours[:, one] = wanted / np.linalg.norm(wanted, axis=1, keepdims=True)
    # Haematoxylin absorbs the more red.
    colours = np.where(colours[:, :1, :1] >= colours[:, 1:, :1], colours, colours[:, ::-1])
    peaks = np.percentile(_amounts(density, colours, 0), 99, axis=1).clip(FAINTEST_PEAK)
    return [Stains(*one) for one in zip(colours, peaks.astype(np.float32), strict=True)]


def white_balanced(picture: np.ndarray) -> np.ndarray:
    """With its brightest gaps made white, whatever the lamp and the exposure."""
    # Blurred first: a camera's sharpening leaves haloes that are brighter than the lamp.
    lamp = np.percentile(cv2.blur(picture, (3, 3)).reshape(-1, 3), GAP_PERCENTILE, axis=0)
    return cv2.transform(picture, np.diag(WHITE / lamp.clip(DIMMEST_LAMP)))


def haematoxylin_density(picture: np.ndarray) -> float:
    """The mean over the picture, by the reference stains: roughly, how many nuclei there are."""
    density = OPTICAL_DENSITY[picture].reshape(1, -1, 3)
    return float(_amounts(density, REFERENCE_STAINS[None], 0)[..., 0].mean())


def _stained_sample(pixels: np.ndarray) -> np.ndarray:
    pixels, random = pixels.reshape(-1, 3), np.random.default_rng(0)
    density = OPTICAL_DENSITY[pixels[random.integers(len(pixels), size=10 * SAMPLE_PIXELS)]]
    stained = density[density.sum(1) > FAINTEST_STAIN]
    return np.resize(stained, (SAMPLE_PIXELS, 3))


def _amounts(density: np.ndarray, colours: np.ndarray, sparsity: float) -> np.ndarray:
    """(slides, pixels, 2): the non-negative lasso, which for two stains has a closed form."""
    alone = density @ colours.mT - sparsity
    likeness = (colours[:, :1] @ colours[:, 1:].mT).clip(max=0.999)
    together = (alone - likeness * alone[..., ::-1]) / (1 - likeness**2)
    # Where the joint fit wants a negative amount of one stain, the other explains the pixel alone.
    return np.minimum(together, alone).clip(0)

"""A slide as if it were stained like the reference, for looking at."""

import numpy as np

from core.analyses.histology.section import Photograph, Section
from core.analyses.histology.stains import fit_stains, white_balanced
from core.analyses.histology.windows import Scale
from core.images.slide import Slide

FIT_SCALE = Scale(0, 2.0, 2.0, np.inf, 0, np.inf)
"""Nuclei and the stroma between them are still apart at 2 µm a pixel."""
USUAL_MICRONS_PER_PX = 0.5


class NormalisedSlide(Slide):
    """Making one fits the stains, once for all of the slide. Closing it leaves the slide open."""

    def __init__(self, slide: Slide, microns_per_px: float | None) -> None:
        self.levels, self.microns_per_px = slide.levels, slide.microns_per_px
        if isinstance(slide, Photograph):  # No scanner has balanced its lamp.
            whole = slide.read(0, 0, 0, slide.levels[0].width_px, slide.levels[0].height_px)
            balanced = white_balanced(whole)
            self._slide: Slide = Photograph(balanced)
            self._stains = fit_stains([balanced])[0]
        else:
            scale = min(microns_per_px or USUAL_MICRONS_PER_PX, FIT_SCALE.microns_per_px)
            self._slide, self._stains = slide, Section(slide, scale, FIT_SCALE).stains()

    def read(self, level: int, x_px: int, y_px: int, width: int, height: int) -> np.ndarray:
        return self.read_shrunk(level, x_px, y_px, width, height, 1)

    def read_shrunk(
        self, level: int, x_px: int, y_px: int, width: int, height: int, shrink: int
    ) -> np.ndarray:
        pixels = self._slide.read_shrunk(level, x_px, y_px, width, height, shrink)
        return self._stains.normalise(pixels)

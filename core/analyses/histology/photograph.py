"""A lone picture as a slide, for a caller that must not wait while it is decoded."""

import threading

import numpy as np

from core.analyses.histology.section import Photograph, as_slide
from core.images.frames import FrameSequence
from core.images.slide import Level, Slide


class DeferredPhotograph(Photograph):
    def __init__(self, frames: FrameSequence) -> None:
        self.levels = (Level(frames.columns, frames.rows, 1.0),)
        self._frames, self._lock = frames, threading.Lock()
        self._decoded: Slide | None = None

    def read(self, level: int, x_px: int, y_px: int, width: int, height: int) -> np.ndarray:
        with self._lock:
            self._decoded = self._decoded or as_slide(self._frames)
        return self._decoded.read(level, x_px, y_px, width, height)

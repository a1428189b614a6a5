"""A series that opens as a sequence of frames, and the thumbnail that every series shares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from core.errors import UnreadableError
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.series import Series, SeriesInfo
from core.readers.sources import File


class FramesInFiles(FrameSequence):
    files: Sequence[File]
    """In order. Together their bytes decide every frame."""


class FrameSeries(Series):
    def __init__(self, info: SeriesInfo, open_frames: Callable[[], FrameSequence]) -> None:
        self.info = info
        self._open_frames = open_frames

    def open(self, progress: Progress | None = None) -> FrameSequence:
        return self._open_frames()

    def thumbnail(self, size_px: int) -> np.ndarray | None:
        with closing(self.open()) as frames:
            frame = frames.frame(0)
        return None if frame is None else fitted(frame, size_px, size_px)

    def acquired_frames(self) -> Iterator[np.ndarray]:
        with closing(self.open()) as frames:
            for number, frame in enumerate(frames.stream()):
                if frame is None:
                    raise UnreadableError(self.info.source, f"frame {number} cannot be decoded")
                yield frame


def fitted(picture: np.ndarray, rows: int, columns: int, pixel_aspect: float = 1.0) -> np.ndarray:
    """As large as fits, in true proportion. `pixel_aspect` is a pixel's height over its width."""
    height, width = picture.shape[0] * pixel_aspect, picture.shape[1]
    scale = min(rows / height, columns / width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def grey_thumbnail(
    values: np.ndarray,
    size_px: int,
    pixel_aspect: float,
    limits: tuple[float, float] | None = None,
    inverted: bool = False,
) -> np.ndarray:
    small = fitted(np.nan_to_num(values.astype(np.float32)), size_px, size_px, pixel_aspect)
    low, high = limits or np.percentile(small, (0.5, 99.8))
    grey = np.clip((small - low) / ((high - low) or 1), 0, 1)
    return cv2.cvtColor(
        (255 * (1 - grey if inverted else grey)).astype(np.uint8), cv2.COLOR_GRAY2RGB
    )

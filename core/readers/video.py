"""Video, frame by exact frame.

OpenCV seeks by the mean frame rate, and so misses when the rate varies. Here a decoded frame is
known by its timestamp, which also keeps the numbers true after one that cannot be decoded.
"""

import io
import threading
from collections.abc import Iterator

import cv2
import numpy as np

from core.readers.frame_series import FrameSeries, FramesInFiles
from core.readers.series import Kind, Series, SeriesInfo
from core.readers.sources import READ_ERRORS, File, series_key, unreadable
from core.readers.video_index import (
    MOST_FAILED_GRABS,
    TIME_TOLERANCE_MS,
    Capture,
    Opener,
    VideoIndex,
    index_video,
)

NEAR_FRAMES = 32
"""Decoding this many frames is no slower than seeking."""


class _Decoder:
    """Reads forwards where it can, and seeks where it must."""

    def __init__(self, opener: Opener, index: VideoIndex) -> None:
        self._opener, self._index = opener, index
        self._capture = Capture(opener)
        self._held = -1
        """The number of the frame last decoded; the video's length once it has ended."""
        self._skipped_from = 0
        """Frames from this one up to the one held were passed over as undecodable."""

    def read(self, number: int) -> np.ndarray | None:
        times = self._index.times_ms
        if number in self._index.spoiled or (times is not None and number >= len(times)):
            return None
        if number < self._skipped_from or (times is not None and number > self._held + NEAR_FRAMES):
            self._seek(number)
        while self._held < number:
            self._advance()
        if self._held != number:
            return None
        decoded, frame = self._capture.video.retrieve()
        if not decoded or frame.shape[:2] != (self._index.rows, self._index.columns):
            return None
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, frame)

    def close(self) -> None:
        self._capture.close()

    def _advance(self) -> None:
        self._skipped_from = following = self._held + 1
        for failed in range(min(self._index.frames - following, MOST_FAILED_GRABS)):
            if self._capture.video.grab():
                counted = self._index.times_ms is None
                self._held = following + failed if counted else max(following, self._identify())
                return
        self._held = self._index.frames

    def _identify(self) -> int:
        """0 also for a frame without a timestamp, as the last few of an AVI can be."""
        assert self._index.times_ms is not None
        return int(np.searchsorted(self._index.times_ms, self._capture.time_ms - TIME_TOLERANCE_MS))

    def _seek(self, number: int) -> None:
        """Land on `number` or before it, aiming earlier each time that OpenCV overshoots."""
        times, lead = self._index.times_ms, 0
        while times is not None and lead < number:
            self._capture.video.set(cv2.CAP_PROP_POS_MSEC, float(times[number - lead]))
            if self._capture.video.grab() and 0 < (landed := self._identify()) <= number:
                self._held = self._skipped_from = landed
                return
            lead = 4 * lead + 4
        self._capture.close()
        self._capture = Capture(self._opener)
        self._held, self._skipped_from = -1, 0


class Video(FramesInFiles):
    def __init__(self, file: File, opener: Opener, index: VideoIndex) -> None:
        self.files = (file,)
        self.seeks_quickly = index.times_ms is not None
        self._opener, self._index = opener, index
        self.rows, self.columns = index.rows, index.columns
        self.frames_per_second = index.frames_per_second
        self._decoder: _Decoder | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._index.frames

    def frame(self, number: int) -> np.ndarray | None:
        number = range(len(self))[number]
        with self._lock:
            self._decoder = self._decoder or _Decoder(self._opener, self._index)
            return self._decoder.read(number)

    def stream(self, start: int = 0) -> Iterator[np.ndarray | None]:
        decoder = _Decoder(self._opener, self._index)
        try:
            yield from map(decoder.read, range(start, len(self)))
        finally:
            decoder.close()

    def close(self) -> None:
        with self._lock:
            if self._decoder:
                self._decoder.close()
            self._decoder = None


def video_series(file: File) -> tuple[Series, str]:
    """The series, and what is wrong with a file of which only a part can be shown."""

    def opener() -> str | io.BufferedIOBase:
        try:
            path = file.on_disk()
            # OpenCV crashes on a name that is not valid UTF-8.
            return str(path) if str(path).isascii() else path.open("rb")
        except READ_ERRORS as error:
            raise unreadable(file.path, error) from error

    index = index_video(file.path, opener)
    path, size = file.path, (index.rows, index.columns, index.frames)
    info = SeriesInfo(series_key(file.name), Kind.FRAMES, path, path.name, *size)
    return FrameSeries(info, lambda: Video(file, opener, index)), index.damage

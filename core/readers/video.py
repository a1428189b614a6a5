"""Video, frame by exact frame.

OpenCV seeks by the mean frame rate, and so misses when the rate varies. Here every packet's
timestamp is listed once, without decoding, and a decoded frame is known by its timestamp. That also
keeps the numbers true after a frame that cannot be decoded.
"""

import io
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from core.errors import UnreadableError
from core.images.frames import FrameSequence
from core.readers import limits
from core.readers.frame_series import FrameSeries
from core.readers.series import Kind, Series, SeriesInfo
from core.readers.sources import File, series_key

# Failures are reported with the file's name; these two would print their own as well.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Opener = Callable[[], str | io.BufferedIOBase]
"""Gives a video's path, or a fresh stream of its bytes."""

TIME_TOLERANCE_MS = 0.01
PROBE_FRAMES = 8
NEAR_FRAMES = 32
"""Decoding this many frames is no slower than seeking."""


@dataclass(frozen=True, eq=False)
class VideoIndex:
    rows: int
    columns: int
    frames: int
    frames_per_second: float | None
    times_ms: np.ndarray | None
    """Ascending. `None` if timestamps do not identify frames, which are then counted."""


class _Capture:
    def __init__(self, opener: Opener, *options: int) -> None:
        self._source = opener()
        self.video = cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, list(options))  # type: ignore[arg-type]

    def times_ms(self, most: int) -> list[float]:
        times: list[float] = []
        while len(times) < most and self.video.grab():
            times.append(self.video.get(cv2.CAP_PROP_POS_MSEC))
        return times

    def __enter__(self) -> "_Capture":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.video.release()
        if not isinstance(self._source, str):
            self._source.close()


class _Decoder:
    """Reads forwards where it can, and seeks where it must."""

    def __init__(self, opener: Opener, index: VideoIndex) -> None:
        self._opener, self._index = opener, index
        self._capture = _Capture(opener)
        self._held = -1
        """The number of the frame last decoded; the video's length once it has ended."""
        self._skipped_from = 0
        """Frames from this one up to the one held were passed over as undecodable."""

    def read(self, number: int) -> np.ndarray | None:
        far = self._index.times_ms is not None and number > self._held + NEAR_FRAMES
        if far or number < self._skipped_from:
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
        self._skipped_from = self._held + 1
        # A damaged packet fails one grab; only failing for all that are left is the end.
        for _ in range(self._index.frames - self._held):
            if self._capture.video.grab():
                self._held = self._identify()
                return
            if self._index.times_ms is None:
                self._held += 1
                self._skipped_from = self._held + 1
                self._capture.video.grab()
        self._held = self._index.frames

    def _identify(self) -> int:
        times = self._index.times_ms
        if times is None:
            return self._held + 1
        time_ms = self._capture.video.get(cv2.CAP_PROP_POS_MSEC)
        return int(np.searchsorted(times, time_ms - TIME_TOLERANCE_MS))

    def _seek(self, number: int) -> None:
        """Land on `number` or before it, aiming earlier each time that OpenCV overshoots."""
        times, lead = self._index.times_ms, 0
        while times is not None and lead < number:
            self._capture.video.set(cv2.CAP_PROP_POS_MSEC, float(times[number - lead]))
            if self._capture.video.grab() and (landed := self._identify()) <= number:
                self._held = self._skipped_from = landed
                return
            lead = 4 * lead + 4
        self._capture.close()
        self._capture = _Capture(self._opener)
        self._held, self._skipped_from = -1, 0


class Video(FrameSequence):
    def __init__(self, opener: Opener, index: VideoIndex) -> None:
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


def index_video(path: Path, opener: Opener) -> VideoIndex:
    with _Capture(opener) as capture:
        video = capture.video
        rows, columns = (
            int(video.get(p)) for p in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH)
        )
        rate = video.get(cv2.CAP_PROP_FPS)
        if video.isOpened():
            limits.check_size(path, rows, columns, 1)
        decoded = capture.times_ms(PROBE_FRAMES)
    if not decoded:
        raise UnreadableError(path, "the video is truncated, damaged or in an unknown encoding")
    with _Capture(opener, cv2.CAP_PROP_FORMAT, -1) as capture:
        times = np.sort(capture.times_ms(limits.FRAMES + 1))
    limits.check_size(path, rows, columns, len(times))
    # A clip cut without re-encoding starts with packets that are decoded but never shown.
    shown = times[times > min(decoded[0], 0) - TIME_TOLERANCE_MS]
    identifiable = np.all(np.diff(shown) > 2 * TIME_TOLERANCE_MS) and all(
        np.any(np.abs(shown - time_ms) < TIME_TOLERANCE_MS) for time_ms in decoded
    )
    if identifiable and np.all(np.diff(decoded) > 0):
        return VideoIndex(rows, columns, len(shown), rate if rate > 0 else None, shown)
    return VideoIndex(rows, columns, len(times), rate if rate > 0 else None, None)


def video_series(file: File) -> Series:
    def opener() -> str:
        return str(file.on_disk())

    index = index_video(file.path, opener)
    info = SeriesInfo(
        series_key(file.name),
        Kind.FRAMES,
        file.path,
        file.path.name,
        index.rows,
        index.columns,
        index.frames,
    )
    return FrameSeries(info, lambda: Video(opener, index))

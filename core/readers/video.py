"""Video, frame by exact frame.

OpenCV seeks by the mean frame rate, and so misses when the rate varies. Here a decoded frame is
known by its timestamp, which also keeps the numbers true after one that cannot be decoded.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from core.readers.frame_series import FrameSeries, FramesInFiles
from core.readers.series import Kind, Series, SeriesInfo
from core.readers.sources import READ_ERRORS, File, series_key, unreadable
from core.readers.video_capture import MOST_FAILED_GRABS, Capture
from core.readers.video_index import TIME_TOLERANCE_MS, VideoIndex, index_video
from core.readers.video_mpeg import GroupDecoder

NEAR_FRAMES = 32
"""Decoding this many frames is no slower than seeking."""
KEPT_DECODERS = 2


class _Decoder:
    """Reads forwards where it can, and seeks where it must."""

    def __init__(self, index: VideoIndex) -> None:
        self._index = index
        self._capture = Capture(index.opener)
        self.held = -1
        """The number of the frame last decoded; the video's length once it has ended."""
        self._skipped_from = 0
        """Frames from this one up to the one held were passed over as undecodable."""

    def read(self, number: int) -> np.ndarray | None:
        """As OpenCV gives it, in BGR."""
        times = self._index.times_ms
        if times is not None and number >= len(times):
            return None
        if number < self._skipped_from or (times is not None and number > self.held + NEAR_FRAMES):
            self._seek(number)
        while self.held < number:
            self._advance()
        return self._capture.video.retrieve()[1] if self.held == number else None

    def close(self) -> None:
        self._capture.close()

    def _advance(self) -> None:
        self._skipped_from = following = self.held + 1
        for failed in range(min(self._index.frames - following, MOST_FAILED_GRABS)):
            if self._capture.video.grab():
                counted = self._index.times_ms is None
                self.held = following + failed if counted else max(following, self._identify())
                return
        self.held = self._index.frames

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
                self.held = self._skipped_from = landed
                return
            lead = 4 * lead + 4
        self._capture.close()
        self._capture = Capture(self._index.opener)
        self.held, self._skipped_from = -1, 0


class Video(FramesInFiles):
    def __init__(self, file: File, index: VideoIndex) -> None:
        self.files, self._index = (file,), index
        self.rows, self.columns = index.rows, index.columns
        self.frames_per_second = index.frames_per_second
        self.seeks_quickly = index.times_ms is not None or index.groups is not None
        self._idle: list[_Decoder | GroupDecoder] = []
        """The one used longest ago first."""
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._index.frames

    def frame(self, number: int) -> np.ndarray | None:
        number = range(len(self))[number]
        decoder = self._take_idle(number) or self._new_decoder()
        try:
            return self._read(decoder, number)
        finally:
            with self._lock:
                self._idle.append(decoder)

    def stream(self, start: int = 0) -> Iterator[np.ndarray | None]:
        with closing(self._new_decoder()) as decoder:
            for number in range(start, len(self)):
                yield self._read(decoder, number)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take_idle(self, number: int) -> _Decoder | GroupDecoder | None:
        """Several are kept, so that a thumbnail from afar does not cost playback its place."""
        with self._lock:
            reach = NEAR_FRAMES if self.seeks_quickly else len(self)
            near = [one for one in self._idle if 0 <= number - one.held <= reach]
            if not near and len(self._idle) < KEPT_DECODERS:
                return None
            decoder = max(near, key=lambda one: one.held, default=self._idle[0])
            self._idle.remove(decoder)
            return decoder

    def _new_decoder(self) -> _Decoder | GroupDecoder:
        index = self._index
        return GroupDecoder(index.opener, index.groups) if index.groups else _Decoder(index)

    def _read(self, decoder: _Decoder | GroupDecoder, number: int) -> np.ndarray | None:
        frame = None if number in self._index.spoiled else decoder.read(number)
        if frame is None or frame.shape[:2] != (self.rows, self.columns):
            return None
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, frame)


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
    return FrameSeries(info, lambda: Video(file, index)), index.damage

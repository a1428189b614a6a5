"""OpenCV's FFmpeg reader, on a path or on a stream of bytes."""

import io
import os
from bisect import bisect_left
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, Self

import cv2

from core.readers import limits

# Failures are reported with the file's name; these two would print their own as well.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Opener = Callable[[], str | io.BufferedIOBase]
"""Gives a video's path, or a fresh stream of its bytes."""
PACKETS = (cv2.CAP_PROP_FORMAT, -1)
"""Options that make a `Capture` give packets as they are stored, undecoded."""
MOST_FAILED_GRABS = 1000
"""A damaged packet fails one grab. This many in a row are taken for the end."""


class Capture:
    def __init__(self, opener: Opener, *options: int) -> None:
        self._source = opener()
        self.video = cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, list(options))  # type: ignore[arg-type]

    @property
    def time_ms(self) -> float:
        """Of the frame last grabbed; 0 if it has no timestamp."""
        return self.video.get(cv2.CAP_PROP_POS_MSEC)

    @property
    def is_key(self) -> bool:
        """Of the packet last grabbed."""
        return bool(self.video.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME))

    def packet(self) -> bytes:
        content = self.video.retrieve()[1]
        return b"" if content is None else content.tobytes()

    def times_ms(self, most: int = limits.FRAMES + 1) -> list[float]:
        times: list[float] = []
        while len(times) < most and self.video.grab():
            times.append(self.time_ms)
        return times

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.video.release()
        if not isinstance(self._source, str):
            self._source.close()


def open_bytes(opener: Opener) -> IO[bytes] | io.BufferedIOBase:
    source = opener()
    return Path(source).open("rb") if isinstance(source, str) else source


def altered(opener: Opener, start: int = 0, patches: Mapping[int, bytes] | None = None) -> Opener:
    """The video from byte `start` on, with `patches` laid over it at their offsets."""
    return lambda: io.BufferedReader(_Altered(opener, start, patches or {}), 2**16)


class _Altered(io.RawIOBase):
    def __init__(self, opener: Opener, start: int, patches: Mapping[int, bytes]) -> None:
        self._start, self._patches = start, patches
        self._offsets = sorted(patches)
        self._longest = max(map(len, patches.values()), default=0)
        self._stream = open_bytes(opener)
        self._stream.seek(start)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset + self._start * (whence == 0), whence) - self._start

    def readinto(self, buffer: Any) -> int:
        here = self._stream.tell()
        count = len(data := self._stream.read(len(buffer)))
        buffer[:count] = data
        first, stop = (
            bisect_left(self._offsets, at) for at in (here - self._longest, here + count)
        )
        for offset in self._offsets[first:stop]:
            part = self._patches[offset][max(0, here - offset) : here + count - offset]
            at = max(0, offset - here)
            buffer[at : at + len(part)] = part
        return count

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()

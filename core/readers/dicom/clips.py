"""DICOM endoscopy and DICOM video as sequences of frames."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any

import numpy as np

from core.errors import UnreadableError
from core.images.frames import FrameSequence
from core.readers.dicom import pixels, values
from core.readers.dicom.instance import Frame, Instance, fragments
from core.readers.frame_series import FramesInFiles
from core.readers.sources import READ_ERRORS, unreadable
from core.readers.video import Video
from core.readers.video_index import index_video

ROUNDING_MS = 1


class _StoredFrames(FramesInFiles):
    def __init__(self, instances: Sequence[Instance]) -> None:
        attributes = instances[0].attributes
        self.files = [one.file for one in instances]
        self._frames = [
            Frame(one, index, one.attributes)
            for one in instances
            for index in range(one.frame_count)
        ]
        self.rows, self.columns = attributes.integer("Rows"), attributes.integer("Columns")
        interval_ms = attributes.number("FrameTime")
        self.frames_per_second = 1000 / interval_ms if interval_ms and interval_ms > 0 else None

    def __len__(self) -> int:
        return len(self._frames)

    def frame(self, number: int) -> np.ndarray | None:
        frame = self._frames[number]
        try:
            picture = pixels.to_8_bits(pixels.read_stored(frame), frame.attributes)
        except UnreadableError:
            return None
        if picture.ndim == 3:
            return picture
        grey = 255 - picture if values.is_inverted(frame.attributes) else picture
        return np.repeat(grey[..., None], 3, axis=2)


class _Fragments(io.RawIOBase):
    """The video inside a DICOM file, read in place as if it were a file of its own."""

    def __init__(self, instance: Instance) -> None:
        assert instance.pixels is not None
        self._stream = instance.open()
        self._spans = fragments(self._stream, instance.pixels.offset)[0][1:]
        self._starts = [0, *accumulate(length for _, length in self._spans)]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._starts[-1])[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index >= len(self._spans):
            return 0
        self._stream.seek(self._spans[index][0] + self._position - self._starts[index])
        data = self._stream.read(min(len(buffer), self._starts[index + 1] - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()


def open_clip(instances: Sequence[Instance]) -> FrameSequence:
    frames = _video(instances[0]) if instances[0].is_video else _StoredFrames(instances)
    times_s = _moments_s(instances) or _intervals_s(instances)
    if len(times_s) == len(frames) and times_s[-1] > times_s[0] and np.diff(times_s).min() >= 0:
        frames.captured_s = np.array(times_s) - times_s[0]
    return frames


def _video(instance: Instance) -> Video:
    def opener() -> io.BufferedIOBase:
        try:
            return io.BufferedReader(_Fragments(instance))
        except READ_ERRORS as error:
            raise unreadable(instance.file.path, error) from error

    return Video(instance.file, index_video(instance.file.path, opener))


def _moments_s(instances: Sequence[Instance]) -> list[float]:
    """Empty unless every frame says when it was acquired."""
    texts = []
    for own in (one.attributes for one in instances):
        groups = own.get("PerFrameFunctionalGroupsSequence", ())
        texts += [
            group.item("FrameContentSequence").code("FrameAcquisitionDateTime") for group in groups
        ] or [own.code("AcquisitionDate") + own.code("AcquisitionTime")]
    try:
        moments = [datetime.fromisoformat(f"{text[:8]}T{text[8:]}") for text in texts]
        seconds = [(moment - moments[0]).total_seconds() for moment in moments]
    except (ValueError, TypeError):
        return []
    return seconds if len(seconds) == sum(one.frame_count for one in instances) else []


def _intervals_s(instances: Sequence[Instance]) -> list[float]:
    """Equal intervals, like a frame time, may be no more than the rate of an export."""
    intervals_ms = instances[0].attributes.numbers("FrameTimeVector")
    varying = len(intervals_ms) > 2 and np.ptp(intervals_ms[1:]) > ROUNDING_MS
    return (np.cumsum(intervals_ms) / 1000).tolist() if varying else []

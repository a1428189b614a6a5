"""Listing a video's frames and their timestamps, from its packets and without decoding them."""

import io
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from core.errors import UnreadableError
from core.readers import limits

# Failures are reported with the file's name; these two would print their own as well.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Opener = Callable[[], str | io.BufferedIOBase]
"""Gives a video's path, or a fresh stream of its bytes."""

TIME_TOLERANCE_MS = 0.01
PROBE_FRAMES = 8
MOST_FAILED_GRABS = 1000
"""A damaged packet fails one grab. This many in a row are taken for the end."""


@dataclass(frozen=True, eq=False)
class VideoIndex:
    rows: int
    columns: int
    frames: int
    """With those that the file states but has lost."""
    frames_per_second: float | None
    times_ms: np.ndarray | None
    """Ascending. `None` if timestamps do not identify frames, which are then counted."""
    damage: str = ""
    spoiled: frozenset[int] = frozenset()
    """Frames that depend on a lost one. The decoder would fill them in from their neighbours."""


class Capture:
    def __init__(self, opener: Opener, *options: int) -> None:
        self._source = opener()
        self.video = cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, list(options))  # type: ignore[arg-type]

    @property
    def time_ms(self) -> float:
        """Of the frame last grabbed; 0 if it has no timestamp."""
        return self.video.get(cv2.CAP_PROP_POS_MSEC)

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


def index_video(path: Path, opener: Opener) -> VideoIndex:
    with Capture(opener) as capture:
        get = capture.video.get
        rows, columns = int(get(cv2.CAP_PROP_FRAME_HEIGHT)), int(get(cv2.CAP_PROP_FRAME_WIDTH))
        stated = int(min(max(get(cv2.CAP_PROP_FRAME_COUNT), 0), limits.FRAMES))
        rate = get(cv2.CAP_PROP_FPS) if get(cv2.CAP_PROP_FPS) > 0 else None
        if rows > 0:
            limits.check_size(path, rows, columns, 1)
        decoded = capture.times_ms(1)
        if not decoded:
            raise UnreadableError(path, "the video is truncated, damaged or in an unknown encoding")
        starts_plainly = decoded[0] == 0 and get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
        decoded += capture.times_ms(PROBE_FRAMES)
        packets, spoiled = _packet_times_ms(opener, stated)
        limits.check_size(path, rows, columns, len(packets))
        shift_ms = 0.0 if starts_plainly else _shift_ms(capture, packets)

    container, cut_short = _inspect(opener)
    times = _shown_ms(packets + shift_ms, decoded)
    times = _shown_ms(packets, decoded) if times is None else times
    found = len(packets if times is None else times)
    evenly = len(packets) > 1 and np.ptp(np.diff(packets)) < 2 * TIME_TOLERANCE_MS
    # An AVI has no timestamps of its own: past a damaged stretch they are made up, and seeks miss.
    renumbered = container == "avi" and not cut_short and evenly and stated > len(packets) + 1
    if not (cut_short or spoiled or renumbered):
        return VideoIndex(rows, columns, found, rate, times)
    if renumbered:
        times = None
    elif spoiled and times is not None and len(times) > 1:
        times = _with_lost_frames(times, stated)
    lost = f": {stated - found:,} of {stated:,} frames are lost" if stated > found else ""
    damage = f"the video is {'truncated' if cut_short else 'damaged'}{lost}"
    numbers = [] if times is None else np.searchsorted(times + TIME_TOLERANCE_MS, spoiled).tolist()
    return VideoIndex(rows, columns, max(found, stated), rate, times, damage, frozenset(numbers))


def _packet_times_ms(opener: Opener, stated: int) -> tuple[np.ndarray, list[float]]:
    """All of them, ascending, and those from an unreadable packet up to the next key frame."""
    spoiled: list[float] = []
    with Capture(opener, cv2.CAP_PROP_FORMAT, -1) as capture:
        times, tries, spoiling = capture.times_ms(), 1, True
        while tries <= min(stated - len(times), MOST_FAILED_GRABS):
            if not capture.video.grab():
                tries, spoiling = tries + 1, True
                continue
            spoiled += times[-1:] if tries > 1 or not spoiled else []
            spoiling = spoiling and not capture.video.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME)
            times.append(capture.time_ms)
            spoiled += times[-1:] if spoiling else []
            tries = 1
    return np.sort(times), spoiled


def _shift_ms(capture: Capture, packets: np.ndarray) -> float:
    """How much later decoded frames are stamped than their packets, as told by the last ones.

    They differ in a clip cut without re-encoding, and in an AVI whose frames are reordered.
    """
    lead = PROBE_FRAMES
    while True:
        capture.video.set(cv2.CAP_PROP_POS_MSEC, packets[-lead] if lead < len(packets) else 0.0)
        last = capture.times_ms()
        if any(last):
            unstamped = min(len(last) - 1 - int(np.argmax(last)), len(packets) - 1)
            return max(last) - packets[-1 - unstamped]
        if lead >= len(packets):
            return 0.0
        lead *= 4


def _shown_ms(times: np.ndarray, decoded: list[float]) -> np.ndarray | None:
    """The times of the frames that are shown, if they are distinct and the first ones agree."""
    shown = times[times > min(decoded[0], 0) - TIME_TOLERANCE_MS]
    distinct = np.all(np.diff(shown) > 2 * TIME_TOLERANCE_MS) and np.all(np.diff(decoded) > 0)
    agree = all(np.any(np.abs(shown - time_ms) < TIME_TOLERANCE_MS) for time_ms in decoded)
    return shown if distinct and agree else None


def _with_lost_frames(times: np.ndarray, stated: int) -> np.ndarray:
    """At a steady rate, the gaps in the timestamps show where the lost frames belong."""
    steady = np.linspace(times[0], times[-1], stated)
    places = np.rint((times - times[0]) / (times[-1] - times[0]) * (stated - 1)).astype(int)
    return steady if np.allclose(steady[places], times, rtol=0, atol=TIME_TOLERANCE_MS) else times


def _inspect(opener: Opener) -> tuple[str, bool]:
    """The container, and whether it states more bytes than the file has."""
    source = opener()
    with Path(source).open("rb") if isinstance(source, str) else source as stream:
        head, size = stream.read(128), stream.seek(0, io.SEEK_END)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            start = head.find(b"\x18\x53\x80\x67\x01") + 5
            length = int.from_bytes(head[start : start + 7])
            return "mkv", start > 4 and length != 2**56 - 1 and start + 7 + length > size
        container = "avi" if head.startswith(b"RIFF") else "mp4" if head[4:8] == b"ftyp" else ""
        position = 0
        while container and position + 16 <= size:
            stream.seek(position)
            box = stream.read(16)
            if container == "avi":
                length = 8 + int.from_bytes(box[4:8], "little") if box[:4] == b"RIFF" else 0
            else:
                length, name, long_length = struct.unpack(">I4sQ", box)
                length = (long_length if length == 1 else length) if name.isalpha() else 0
            if length < 8:
                break
            position += length
        return container, position > size

"""Listing a video's frames and their timestamps, from its packets and without decoding them."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from core.errors import UnreadableError
from core.readers import limits
from core.readers.video_capture import MOST_FAILED_GRABS, PACKETS, Capture, Opener, altered
from core.readers.video_containers import inspect, is_broken, mend_avi
from core.readers.video_mpeg import Groups, index_groups

TIME_TOLERANCE_MS = 0.01
PROBE_FRAMES = 8
REORDER_FRAMES = 4
"""A frame may depend on one that is shown this much later."""
_MOVED_UP = "and later ones have moved up"


@dataclass(frozen=True, eq=False)
class VideoIndex:
    opener: Opener
    """Of the video that this describes, which may be a mended view of the file."""
    rows: int
    columns: int
    frames: int
    """With those that the file states but has lost."""
    frames_per_second: float | None
    times_ms: np.ndarray | None = None
    """Ascending. `None` if timestamps do not identify frames, which are then counted."""
    damage: str = ""
    spoiled: frozenset[int] = frozenset()
    """Lost frames and those that depend on one, which a decoder would fill in from neighbours."""
    groups: Groups | None = None
    """In place of `times_ms`, for MPEG-1 and MPEG-2."""
    stated: int = 0
    """The number of frames by the file's header, which is often only an estimate."""


def index_video(path: Path, opener: Opener) -> VideoIndex:
    container, cut_short = inspect(opener)
    index = _index(path, opener, container, cut_short)
    short = index.damage or index.frames < index.stated
    if container == "avi" and short and not cut_short and (mending := mend_avi(opener)):
        mended = _index(path, altered(opener, patches=mending.patches), container, cut_short)
        if mended.times_ms is not None and mended.frames == len(mending.lost):
            return _spoilt(mended, mended.spoiled | _dependent(mending.lost, mending.keys))
    return index


def _index(path: Path, opener: Opener, container: str, cut_short: bool) -> VideoIndex:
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
        plain = VideoIndex(opener, rows, columns, 0, rate, stated=stated)
        mpeg = container in ("program", "transport", "elementary")
        if mpeg and rate and (groups := index_groups(opener, rate, container != "elementary")):
            limits.check_size(path, rows, columns, groups.frames)
            return _spoilt(replace(plain, frames=groups.frames, groups=groups), groups.spoiled)
        starts_plainly = decoded[0] == 0 and get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
        decoded += capture.times_ms(PROBE_FRAMES)
        packets, spoiled = _packet_times_ms(opener, stated)
        limits.check_size(path, rows, columns, len(packets))
        shift_ms = 0.0 if starts_plainly else _shift_ms(capture, packets)

    times = _shown_ms(packets + shift_ms, decoded)
    if times is None:
        times, shift_ms = _shown_ms(packets, decoded), 0.0
    found = len(packets if times is None else times)
    evenly = len(packets) > 1 and np.ptp(np.diff(packets)) < 2 * TIME_TOLERANCE_MS
    # An AVI has no timestamps of its own: past a damaged stretch they are made up, and seeks miss.
    renumbered = container == "avi" and not cut_short and evenly and stated > len(packets) + 1
    if not (cut_short or spoiled or renumbered):
        index = replace(plain, frames=found, times_ms=times)
        broken = times is not None and _has_gap(times) and is_broken(opener, container)
        return _past_gaps(index, shift_ms) if broken else index
    if renumbered:
        times = None
    elif spoiled and times is not None:
        times = filled if len(filled := _with_lost_frames(times, rate)) <= stated else times
    lost = f": {stated - found:,} of {stated:,} frames are lost" if stated > found else ""
    damage = f"the video is {'truncated' if cut_short else 'damaged'}{lost}"
    damage += f", {_MOVED_UP}" if renumbered else ""
    numbers = [] if times is None else np.searchsorted(times + TIME_TOLERANCE_MS, spoiled).tolist()
    frames = max(found, stated)
    return replace(plain, frames=frames, times_ms=times, damage=damage, spoiled=frozenset(numbers))


def _packet_times_ms(opener: Opener, stated: int) -> tuple[np.ndarray, list[float]]:
    """All of them, ascending, and those from an unreadable packet up to the next key frame."""
    spoiled: list[float] = []
    with Capture(opener, *PACKETS) as capture:
        times, tries, spoiling = capture.times_ms(), 1, True
        while tries <= min(stated - len(times), MOST_FAILED_GRABS):
            if not capture.video.grab():
                tries, spoiling = tries + 1, True
                continue
            spoiled += times[-1:] if tries > 1 or not spoiled else []
            spoiling = spoiling and not capture.is_key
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


def _with_lost_frames(times: np.ndarray, rate: float | None) -> np.ndarray:
    """At a steady rate, the gaps in the timestamps show where the lost frames belong."""
    steps = np.diff(times) * (rate or 0) / 1000
    whole = np.rint(steps)
    if not (np.all((whole > 0) & (abs(steps - whole) < 0.2)) and whole.sum() < limits.FRAMES):
        return times
    return np.interp(np.arange(whole.sum() + 1), np.append(0, whole.cumsum()), times)


def _has_gap(times: np.ndarray) -> bool:
    return len(times) > 2 and np.diff(times).max() > 1.5 * np.median(np.diff(times))


def _past_gaps(index: VideoIndex, shift_ms: float) -> VideoIndex:
    """For a container that is known to be broken, and whose timestamps have gaps."""
    assert index.times_ms is not None
    times = _with_lost_frames(index.times_ms, index.frames_per_second)
    if len(times) == len(index.times_ms):
        return replace(index, damage=f"the video is damaged: frames are lost, {_MOVED_UP}")
    key_times = []
    with Capture(index.opener, *PACKETS) as capture:
        while capture.video.grab():
            key_times += [capture.time_ms + shift_ms] if capture.is_key else []
    keys = np.isin(range(len(times)), np.searchsorted(times + TIME_TOLERANCE_MS, key_times))
    spoiled = _dependent(~np.isin(times, index.times_ms), keys)
    return _spoilt(replace(index, frames=len(times), times_ms=times), spoiled)


def _dependent(lost: np.ndarray, keys: np.ndarray) -> frozenset[int]:
    """The lost frames, the last before them, where damage began, and all up to a key frame."""
    numbers = np.arange(len(lost))
    reach = 0 if keys[~lost].all() else REORDER_FRAMES
    hit = np.convolve(lost, np.ones(reach + 2))[reach + 1 :] > 0
    last_hit, last_key = (np.maximum.accumulate(np.where(at, numbers, -1)) for at in (hit, keys))
    # Frames that are stored just after a key frame may still draw on those before it.
    spoiled = np.convolve((last_hit >= 0) & (last_hit >= last_key), np.ones(reach + 1))
    return frozenset(np.flatnonzero(spoiled[: len(lost)]).tolist())


def _spoilt(index: VideoIndex, spoiled: frozenset[int]) -> VideoIndex:
    damage = f"the video is damaged: {len(spoiled):,} of {index.frames:,} frames are lost"
    return replace(index, spoiled=spoiled, damage=damage) if spoiled else index

"""Which frames show, and the decoding that keeps ahead of them."""

from functools import partial

import numpy as np
from cachetools import LRUCache
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.progress import Progress
from gui.jobs import Job, JobRunner
from gui.pictures import rgb_image

RATES_PER_S = (1, 2, 3, 5, 8, 10, 12, 15, 20, 25, 30, 40, 60)
DEFAULT_RATE_PER_S = 10
CACHE_BYTES = 128 * 2**20
MOST_AHEAD = 48
FRAMES_PER_JOB = 4


class Player(QObject):
    """Playback waits until a page is decoded and painted: a skipped frame might hold the bleed."""

    moved = Signal()
    """`page` has changed."""
    playing_changed = Signal()
    seen = Signal(list)
    """These frames were painted, other than in passing during a drag along the timeline."""

    def __init__(self, frames: FrameSequence, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self.frames = frames
        self.page: dict[int, QImage] = {}
        """The frames on screen, in order. An unreadable one has a null image."""
        self.target = 0
        """The first frame of the page that shows as soon as it is decoded."""
        self.direction = 1
        self.page_size = 1
        self.rate_per_s = DEFAULT_RATE_PER_S
        self.scrubbing = False
        self.order = np.arange(len(frames))
        """The frames that playing and stepping visit, ascending. A seek can reach any other."""
        self._jobs = jobs
        self._job: Job | None = None
        self._job_frames: list[int] = []
        self._job_is_ahead = self._painted = False
        self._wanted = [0]
        self._cache: LRUCache[int, QImage] = LRUCache(self._capacity())
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self.set_rate(DEFAULT_RATE_PER_S)

    @property
    def number(self) -> int | None:
        """The first frame on screen."""
        return next(iter(self.page), None)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def arrived(self) -> bool:
        return list(self.page) == self._wanted

    @property
    def last(self) -> int:
        return len(self.frames) - 1

    def set_rate(self, frames_per_s: int) -> None:
        self.rate_per_s = frames_per_s
        self._timer.setInterval(round(1000 * self.page_size / frames_per_s))

    def set_page_size(self, frames: int) -> None:
        self.page_size = frames
        self._cache = LRUCache(self._capacity())
        self._cache.update(list(self.page.items())[:frames])
        self.set_rate(self.rate_per_s)
        self.seek(self.target)

    def set_order(self, order: np.ndarray) -> None:
        if not np.array_equal(order, self.order):
            self.order = order
            self.seek(self.target)

    def play(self, direction: int = 1) -> None:
        """From the other end, if there is nothing further that way."""
        self.direction = direction
        self._timer.start()
        ended = len(self.order) and self._next_page() is None
        self.seek(int(self.order[0 if direction > 0 else -1]) if ended else self.target)
        self.playing_changed.emit()

    def pause(self) -> None:
        if self.playing:
            self._timer.stop()
            self.playing_changed.emit()

    def toggle(self, direction: int = 1) -> None:
        if self.playing and (direction > 0 or self.direction < 0):
            self.pause()
        else:
            self.play(direction)

    def stop_at(self, number: int) -> None:
        self.direction = 1
        self._timer.stop()
        self.seek(number)
        self.playing_changed.emit()

    def step(self, pages: int) -> None:
        self.leap(pages * self.page_size)

    def leap(self, frames: int) -> None:
        self.pause()
        self.direction = 1 if frames > 0 else -1
        if passed := self._beyond(self.target, frames):
            self.seek(passed[-1])

    def seek(self, number: int) -> None:
        self.target = max(0, min(number, self.last))
        self._wanted = [self.target, *self._beyond(self.target, self.page_size - 1)]
        self._catch_up()

    def note_painted(self) -> None:
        self._painted = True
        if not self.scrubbing:
            self.seen.emit([number for number, image in self.page.items() if not image.isNull()])

    def release(self) -> None:
        self._timer.stop()
        self._cache.clear()

    def _capacity(self) -> int:
        frame_bytes = 4 * self.frames.rows * self.frames.columns
        return max(3 * max(self.page_size, FRAMES_PER_JOB), CACHE_BYTES // frame_bytes)

    def _beyond(self, number: int, frames: int) -> list[int]:
        """So many frames of the order after this one, or before it if negative; nearest first."""
        if frames >= 0:
            start = int(np.searchsorted(self.order, number, "right"))
            return self.order[start : start + frames].tolist()
        stop = int(np.searchsorted(self.order, number))
        return self.order[max(0, stop + frames) : stop][::-1].tolist()

    def _next_page(self) -> int | None:
        if self.direction > 0:
            return next(iter(self._beyond(self._wanted[-1], 1)), None)
        return min(self._beyond(self.target, -self.page_size), default=None)

    def _tick(self) -> None:
        if self.arrived and self._painted:
            if (following := self._next_page()) is None:
                self.pause()
            else:
                self.seek(following)

    def _show(self, numbers: list[int]) -> None:
        self.page, self._painted = {number: self._cache[number] for number in numbers}, False
        self.moved.emit()

    def _missing(self, numbers: list[int]) -> list[int]:
        return [number for number in numbers if self._cache.get(number) is None]  # Also renews.

    def _catch_up(self) -> None:
        needed = self._missing(self._wanted)
        if not needed and not self.arrived:
            self._show(self._wanted)
        if self._job and self._job_is_ahead and needed and needed[0] not in self._job_frames:
            self._job.cancel()
            self._job = None
        if not self._job and (numbers := needed or self._due_ahead()):
            self._job_frames, self._job_is_ahead = numbers, not needed
            self._job = self._jobs.start(
                partial(_decode, self.frames, numbers),
                self,
                on_done=self._decoded,
                on_failed=self._failed,
            )

    def _due_ahead(self) -> list[int]:
        reach = min(MOST_AHEAD, int(self._cache.maxsize) // 3)
        if self.direction > 0:
            coming = self._beyond(self._wanted[-1], min(reach, 2 * FRAMES_PER_JOB + self.page_size))
            return self._missing(coming)[:FRAMES_PER_JOB]
        # A video decodes only forwards, so going back takes a long run for each seek.
        coming = self._beyond(self.target, -reach)
        due = self._missing(coming[: max(reach // 2, self.page_size)])
        return sorted(self._missing(coming)) if due else []

    def _decoded(self, images: dict[int, QImage]) -> None:
        self._job = None
        self._cache.update(images)
        if self.scrubbing and not self._job_is_ahead and self._missing(self._wanted):
            self._show(list(images))  # The picture keeps up with a drag along the timeline.
        self._catch_up()

    def _failed(self, error: CapsightError) -> None:
        self.pause()
        self._jobs.failed.emit(str(error))
        self._decoded(dict.fromkeys(self._job_frames, QImage()))


def _decode(frames: FrameSequence, numbers: list[int], progress: Progress) -> dict[int, QImage]:
    images = {}
    for number in numbers:
        progress.check()
        images[number] = decoded_image(frames, number)
    return images


def decoded_image(frames: FrameSequence, number: int) -> QImage:
    pixels = frames.frame(number)
    return QImage() if pixels is None else rgb_image(pixels)

"""Which frame shows, and the decoding that keeps ahead of it."""

from functools import partial

from cachetools import LRUCache
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.progress import Progress
from gui.jobs import JobRunner
from gui.pictures import rgb_image

RATES_PER_S = (1, 2, 5, 10, 15, 20, 30, 60)
DEFAULT_RATE_PER_S = 10
CACHE_BYTES = 128 * 2**20
FRAMES_AHEAD = 8
FRAMES_PER_JOB = 4


class Player(QObject):
    """Playback waits for a slow decoder rather than skip a frame, which might hold the bleed."""

    moved = Signal()
    """`number` and `image` have changed, always together."""
    playing_changed = Signal(bool)

    def __init__(self, frames: FrameSequence, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self.frames = frames
        self.number: int | None = None
        self.image = QImage()
        """Null for an unreadable frame."""
        self.target = 0
        """The frame that shows as soon as it is decoded."""
        self._jobs = jobs
        self._decoding = False
        frame_bytes = 4 * frames.rows * frames.columns
        self._cache: LRUCache[int, QImage] = LRUCache(
            max(2 * FRAMES_AHEAD, CACHE_BYTES // frame_bytes)
        )
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self.set_rate(DEFAULT_RATE_PER_S)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def last(self) -> int:
        return len(self.frames) - 1

    def set_rate(self, frames_per_s: int) -> None:
        self._timer.setInterval(round(1000 / frames_per_s))

    def play(self) -> None:
        self._timer.start()
        self.seek(0 if self.target >= self.last else self.target)
        self.playing_changed.emit(True)

    def pause(self) -> None:
        self._timer.stop()
        self.playing_changed.emit(False)

    def toggle(self) -> None:
        (self.pause if self.playing else self.play)()

    def stop_at(self, number: int) -> None:
        self.pause()
        self.seek(number)

    def step(self, frames: int) -> None:
        self.stop_at(self.target + frames)

    def seek(self, number: int) -> None:
        self.target = max(0, min(number, self.last))
        self._catch_up()

    def release(self) -> None:
        self._timer.stop()
        self._cache.clear()

    def _tick(self) -> None:
        if self.number != self.target:
            return
        if self.target >= self.last:
            self.pause()
        else:
            self.seek(self.target + 1)

    def _show(self, number: int) -> None:
        self.number, self.image = number, self._cache[number]
        self.moved.emit()

    def _catch_up(self) -> None:
        if self.number != self.target and self.target in self._cache:
            self._show(self.target)
        if self._decoding:
            return
        ahead = range(self.target, min(self.target + FRAMES_AHEAD, self.last) + 1)
        # `get` keeps the coming frames fresh in the cache.
        missing = [number for number in ahead if self._cache.get(number) is None]
        if missing:
            numbers = missing[: 1 if missing[0] == self.target else FRAMES_PER_JOB]
            self._decoding = True
            self._jobs.start(
                partial(_decode, self.frames, numbers),
                self,
                on_done=self._decoded,
                on_failed=partial(self._failed, numbers),
            )

    def _decoded(self, images: dict[int, QImage]) -> None:
        self._decoding = False
        self._cache.update(images)
        if self.target not in self._cache and len(images) == 1 and not self.playing:
            self._show(next(iter(images)))  # the picture keeps up with a drag along the timeline
        self._catch_up()

    def _failed(self, numbers: list[int], error: CapsightError) -> None:
        self.pause()
        self._jobs.failed.emit(str(error))
        self._decoded(dict.fromkeys(numbers, QImage()))


def _decode(frames: FrameSequence, numbers: list[int], progress: Progress) -> dict[int, QImage]:
    images = {}
    for number in numbers:
        progress.check()
        pixels = frames.frame(number)
        images[number] = QImage() if pixels is None else rgb_image(pixels)
    return images

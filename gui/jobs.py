"""Work on other threads, whose reports arrive on the window's thread or not at all."""

import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from functools import partial
from typing import Any

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from shiboken6 import isValid

from core.errors import CancelledError, CapsightError
from core.progress import Progress

type Work = Callable[[Progress], Any]
type Listener = Callable[[Any], object]
REPORT_INTERVAL_MS = 100


class Lane(Enum):
    """Each lane has its own threads, so that a long job never holds up a short one."""

    READ = auto()
    """Cataloguing and opening."""
    MODEL = auto()
    """Networks, one job at a time."""
    VIEW = auto()
    """What the user is waiting to see: tiles, frames, projections."""
    BACKGROUND = auto()
    """What nobody waits for, such as thumbnails."""


_THREADS = {Lane.READ: 4, Lane.MODEL: 1, Lane.VIEW: 3, Lane.BACKGROUND: 1}


class Job:
    """Once it is cancelled, or its owner is deleted, none of its listeners is called again."""

    def __init__(
        self,
        work: Work,
        owner: QObject,
        title: str,
        on_done: Listener | None,
        on_partial: Listener | None,
        on_failed: Listener | None,
        on_cancelled: Callable[[], object] | None,
    ) -> None:
        self.work: Work | None = work
        self.outcome: tuple[object, Exception | None] = None, None
        self.owner = owner
        self.title = title
        self.on_done, self.on_partial = on_done, on_partial
        self.on_failed, self.on_cancelled = on_failed, on_cancelled
        self.steps = (0, 0)
        self.cancelled = False
        self.unreported: list[object] = []
        self.progress = Progress(self._step, self._partial)
        self.announce_partial: Callable[[], None] | None = None

    @property
    def wanted(self) -> bool:
        return not self.cancelled and isValid(self.owner)

    def cancel(self) -> None:
        """Stop the work at its next step. `on_cancelled` is called now."""
        wanted, self.cancelled = self.wanted, True
        self.progress.cancel()
        if wanted and self.on_cancelled:
            self.on_cancelled()

    def attempt(self) -> None:
        assert self.work
        try:
            self.progress.check()
            self.outcome = self.work(self.progress), None
        except Exception as error:
            self.outcome = None, error

    def _step(self, done: int, total: int) -> None:
        self.steps = (done, total)

    def _partial(self, result: object) -> None:
        self.unreported[:] = [result]
        # The first goes out at once; the rest wait for the timer, and only the newest survives.
        announce, self.announce_partial = self.announce_partial, None
        if announce:
            announce()


class JobRunner(QObject):
    progressed = Signal()
    """The titled jobs, or how far they have come, may have changed."""
    failed = Signal(str)
    """An expected failure of a job that has no `on_failed`."""
    _posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        _build_qt_classes()
        self._pools = {lane: ThreadPoolExecutor(_THREADS[lane], lane.name) for lane in Lane}
        self._jobs: dict[Job, None] = {}
        self._waiting: list[tuple[set[Job], Callable[[], object]]] = []
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=REPORT_INTERVAL_MS)
        self._timer.timeout.connect(self._report)

    def start(
        self,
        work: Work,
        owner: QObject,
        lane: Lane = Lane.VIEW,
        *,
        title: str = "",
        on_done: Listener | None = None,
        on_partial: Listener | None = None,
        on_failed: Listener | None = None,
        on_cancelled: Callable[[], object] | None = None,
    ) -> Job:
        """Run `work(progress)`, which must touch no widget. A `title` shows it with a cancel.

        `on_failed` gets a `CapsightError`. An unexpected error is also raised on this thread.
        """
        job = Job(work, owner, title, on_done, on_partial, on_failed, on_cancelled)
        if self._closed:
            return job
        job.announce_partial = partial(self.post, self._report)
        self._jobs[job] = None
        self._pools[lane].submit(self._run, weakref.ref(job))
        if not self._timer.isActive():
            self._timer.start()
        if title:
            self.progressed.emit()
        return job

    def post(self, call: Callable[[], object]) -> None:
        """From any thread: make `call` on the window's thread."""
        self._posted.emit(call)

    @property
    def titled(self) -> list[Job]:
        return [job for job in self._jobs if job.title and job.wanted]

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    def cancel_owned(self, owner: QObject) -> None:
        """Silently cancel the jobs of `owner` and of its descendants."""
        owners = {owner, *owner.findChildren(QObject)}
        for job in list(self._jobs):
            if job.owner in owners:
                job.on_cancelled = None
                job.cancel()

    def after_cancelled(self, call: Callable[[], object]) -> None:
        """Make `call` once the jobs cancelled so far have stopped: to close what they read."""
        self._waiting.append(({job for job in self._jobs if not job.wanted}, call))
        self._release_waiting()

    def shut_down(self) -> None:
        """Cancel everything and wait: a thread left inside a network would abort the exit."""
        self._closed = True
        for job in list(self._jobs):
            job.on_cancelled = None
            job.cancel()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._jobs.clear()
        self._release_waiting()
        self._timer.stop()

    def _release_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for jobs, call in waiting:
            if jobs.isdisjoint(self._jobs):
                call()
            else:
                self._waiting.append((jobs, call))

    def _run(self, reference: weakref.ref[Job]) -> None:
        """A worker lets go before it reports: the last to hold a Qt object deletes it."""
        if job := reference():
            job.attempt()
        del job
        self.post(partial(self._finish, reference))

    def _call(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def _report(self) -> None:
        for job in list(self._jobs):
            if not job.wanted:
                job.cancel()
            elif job.unreported and job.on_partial:
                job.on_partial(job.unreported.pop())
        if not self._jobs:
            self._timer.stop()
        self.progressed.emit()

    def _finish(self, reference: weakref.ref[Job]) -> None:
        job = reference()
        assert job
        del self._jobs[job]
        (result, error), job.outcome = job.outcome, (None, None)
        job.work = job.on_cancelled = job.announce_partial = None
        job.unreported.clear()
        job.progress = Progress()  # The old one refers back to the job, which would keep both.
        self._release_waiting()
        if job.title:
            self.progressed.emit()
        if not job.wanted or isinstance(error, CancelledError):
            return
        if error is None:
            if job.on_done:
                job.on_done(result)
        elif not isinstance(error, CapsightError):
            if job.on_failed:
                job.on_failed(CapsightError(f"Unexpected error ({type(error).__name__})."))
            raise error
        elif job.on_failed:
            job.on_failed(error)
        else:
            self.failed.emit(str(error))


def _build_qt_classes() -> None:
    """PySide builds each at its first use, and crashes or hangs if two threads do so at once.

    Its variable for this would be set too late in an installed build, which imports Qt first.
    """
    for module in (QtCore, QtGui, QtWidgets):
        for name in dir(module):
            getattr(module, name)


class Latest:
    """Runs one piece of work at a time; of those asked for meanwhile, only the last follows."""

    def __init__(
        self, jobs: JobRunner, owner: QObject, on_done: Listener, lane: Lane = Lane.VIEW
    ) -> None:
        self._start = partial(jobs.start, owner=owner, lane=lane)
        self._report_failure = jobs.failed.emit
        self._on_done = on_done
        self._running: Job | None = None
        self._waiting: Work | None = None

    def request(self, work: Work) -> None:
        self._waiting = work
        if self._running is None:
            self._next()

    def cancel(self) -> None:
        if self._running:
            self._running.cancel()
        self._running = self._waiting = None

    def _next(self) -> None:
        work, self._waiting = self._waiting, None
        self._running = (
            self._start(work, on_done=self._done, on_failed=self._failed) if work else None
        )

    def _done(self, result: object) -> None:
        self._next()
        self._on_done(result)

    def _failed(self, error: CapsightError) -> None:
        self._next()
        self._report_failure(str(error))

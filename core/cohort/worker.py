"""A process that analyses one unit after another, so that a crash or a hang ends only itself."""

import faulthandler
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, NamedTuple

from core.cohort.job import Job
from core.cohort.outcome import Outcome
from core.cohort.unit import Unit, stamp
from core.errors import CapsightError, UnreadableError
from core.progress import Progress
from core.runtime.allocator import keep_freed_memory, seldom_collecting

COMMAND = "worker"
"""Of an installed `capsight-cli`, which has no interpreter to start."""
IDLE_S = 600
"""After this a worker that has been forgotten gives its memory back."""
_OTHER_FILES = "its files have changed since the run began, or the worker sees others there"
_STALLED = "stalled"
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"


class Lost(NamedTuple):
    """A unit's worker has ended."""

    cause: str
    series_key: str = ""
    """Of the series that it was reading or analysing."""
    stalled: bool = False


class Worker:
    """One thread at a time may `analyse`. The process is started when it is needed."""

    def __init__(self, job: Job, threads: int) -> None:
        self._job, self._threads = job, threads
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch = Path()
        self._turn = threading.Lock()
        self._is_closed = False

    def analyse(self, unit: Unit) -> bytes | Lost:
        """The packed outcome. Raises `CapsightError` if the worker could analyse nothing."""
        with self._turn:
            if self._process and self._process.poll() is not None:
                self._clear()
            if self._is_closed:
                return Lost("the run was stopped")
            process, series_key = self._process or self._start(), ""
            assert process.stdin and process.stdout
            try:
                _send((self._job, unit), process.stdin)
                while isinstance(reply := pickle.load(process.stdout), str):
                    series_key = reply
            except (OSError, EOFError, pickle.UnpicklingError):
                lost = self._lost(process.wait(), series_key)
                self._clear()
                return lost
        if isinstance(reply, CapsightError):
            raise reply
        return reply

    def close(self) -> None:
        self._is_closed = True
        while not self._turn.acquire(timeout=0.01):
            if process := self._process:
                process.kill()
        self._clear()
        self._turn.release()

    def _start(self) -> subprocess.Popen[bytes]:
        self._scratch = Path(tempfile.mkdtemp(prefix="capsight-"))
        is_installed = getattr(sys, "frozen", False)
        command = [sys.executable, *([COMMAND] if is_installed else ["-P", "-m", __name__])]
        folder = self._job.working_folder
        self._process = subprocess.Popen(
            [*command, self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder if folder.is_dir() else None,
            env={**dict.fromkeys(_THREAD_LIMITS, str(self._threads)), **os.environ},
            # Ctrl+C is for the command, which then ends its workers.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        return self._process

    def _lost(self, status: int, series_key: str) -> Lost:
        with suppress(OSError):
            if (self._scratch / _STALLED).stat().st_size:
                cause = f"work on it made no progress for {self._job.timeout_s:g} s"
                return Lost(cause, series_key, stalled=True)
        if status == -9:
            return Lost("work on it was killed, probably for lack of memory", series_key)
        how = signal.strsignal(-status) if status < 0 else f"status {status:#x}"
        return Lost(f"work on it crashed ({how})", series_key)

    def _clear(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), process:  # What could not be sent cannot be flushed either.
                pass
            process.wait()
            shutil.rmtree(self._scratch, ignore_errors=True)


class _Watchdog(Progress):
    """Ends the process when progress stops. It works even while a decoder holds Python's lock."""

    def __init__(self, timeout_s: float, report: IO[bytes]) -> None:
        super().__init__()
        self._timeout_s, self._report = timeout_s, report
        self._next = 0.0

    def check(self) -> None:
        if (now := time.monotonic()) > self._next:
            self._next = now + self._timeout_s / 100
            faulthandler.dump_traceback_later(self._timeout_s, exit=True, file=self._report)

    def rest(self, nowhere: IO[bytes]) -> None:
        self._next = 0.0
        faulthandler.dump_traceback_later(IDLE_S, exit=True, file=nowhere)


def serve(scratch: Path) -> None:
    """Answers on standard output until standard input is closed."""
    from core.cohort.work import Analyst

    tempfile.tempdir = str(scratch)
    keep_freed_memory()
    with (
        seldom_collecting(),
        os.fdopen(os.dup(0), "rb") as requests,
        os.fdopen(os.dup(1), "wb") as replies,
        Path(os.devnull).open("r+b") as nowhere,
        (scratch / _STALLED).open("wb") as report,
    ):
        # Libraries print, and on Windows they cannot be loaded while standard input is being read.
        os.dup2(nowhere.fileno(), 0)
        os.dup2(nowhere.fileno(), 1)

        def leave() -> None:
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

        def reply(message: object) -> None:
            try:
                _send(message, replies)
            except OSError:
                leave()

        waiting = queue.SimpleQueue[tuple[Job, Unit]]()
        threading.Thread(target=_listen, args=(requests, waiting.put, leave), daemon=True).start()
        job, unit = waiting.get()
        watchdog = _Watchdog(job.timeout_s, report)
        try:
            analyst = Analyst(job, lambda _: nullcontext(watchdog), watchdog, reply)
        except CapsightError as error:
            reply(error)
            leave()
        while True:
            watchdog.check()
            if stamp(unit.entries).rough == unit.rough_stamp:
                packed = analyst.analyse(unit).pack()
            else:
                errors = (UnreadableError(source, _OTHER_FILES) for source in unit.sources)
                packed = Outcome.failed(errors, job.hide_identity).pack()
            watchdog.rest(nowhere)
            reply(packed)
            _, unit = waiting.get()


def _listen(
    requests: IO[bytes], put: Callable[[tuple[Job, Unit]], None], leave: Callable[[], None]
) -> None:
    """However the command ends, its end of the pipe is closed, and no worker outlives it."""
    try:
        while True:
            put(pickle.load(requests))
    finally:
        leave()


def _send(message: object, stream: IO[bytes]) -> None:
    pickle.dump(message, stream)
    stream.flush()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))

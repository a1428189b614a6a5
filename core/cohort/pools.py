"""Where units are analysed."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager

from core.cohort.job import Job
from core.cohort.unit import Unit
from core.cohort.worker import Lost, Worker
from core.progress import Progress

MOST_WORKERS_UNASKED = 4
"""Each holds a study and its networks. More cores go to each worker's threads."""


class Pool(ABC):
    @abstractmethod
    def submit(self, unit: Unit) -> Future[bytes | Lost]: ...

    def room(self) -> int:
        """How many units may be under way. Raises `CapsightError` if none will ever finish."""
        return 1

    def answer(self, future: Future[bytes | Lost]) -> bytes | Lost:
        return future.result()

    @abstractmethod
    def close(self) -> None:
        """Ends whatever is under way."""


class ThisProcess(Pool):
    """For a lone study, which has no others to spare and should not wait for a worker to start."""

    def __init__(self, job: Job, watch: Callable[[str], AbstractContextManager[Progress]]) -> None:
        self._job, self._watch = job, watch

    def submit(self, unit: Unit) -> Future[bytes | Lost]:
        from core.cohort.work import Analyst

        future = Future[bytes | Lost]()
        future.set_result(Analyst(self._job, self._watch, Progress()).analyse(unit).pack())
        return future

    def close(self) -> None:
        pass


class Crew:
    """A worker for each thread that asks."""

    def __init__(self, job: Job, threads_each: int) -> None:
        self._job, self._threads_each = job, threads_each
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def analyse(self, unit: Unit) -> bytes | Lost:
        with self._lock:
            if self._is_closed:
                return Lost("the run was stopped")
            if not self._idle:
                self._idle.append(Worker(self._job, self._threads_each))
                self._all += self._idle
            worker = self._idle.pop()
        try:
            return worker.analyse(unit)
        finally:
            with self._lock:
                self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._all:
            worker.close()


class Processes(Pool):
    def __init__(self, job: Job, units: int, workers: int | None) -> None:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        self._workers = min(workers or min(cores, MOST_WORKERS_UNASKED), units)
        self._crew = Crew(job, max(1, cores // self._workers))
        self._threads = ThreadPoolExecutor(self._workers, "worker")

    def submit(self, unit: Unit) -> Future[bytes | Lost]:
        return self._threads.submit(self._crew.analyse, unit)

    def room(self) -> int:
        return 2 * self._workers

    def close(self) -> None:
        self._crew.close()
        self._threads.shutdown(cancel_futures=True)

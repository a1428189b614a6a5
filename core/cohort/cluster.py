"""The same work on a Dask cluster, each of whose threads drives a worker process of its own."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path

from distributed import Client, KilledWorker

from core import __version__
from core.cohort.job import Job
from core.cohort.pools import Crew, Pool
from core.cohort.unit import Unit
from core.cohort.worker import Lost
from core.errors import CapsightError

CENSUS_INTERVAL_S = 2.0
NO_SCHEDULER = "The scheduler no longer answers, or has dropped the work."
_crews: dict[str, Crew] = {}
"""On a Dask worker, by run."""
_crews_lock = threading.Lock()


class Cluster(Pool):
    def __init__(
        self, job: Job, address: str, paths: Sequence[Path], say: Callable[[str], object]
    ) -> None:
        """Raises `CapsightError` unless every worker there can do the job."""
        self._job, self._say, self._run = job, say, uuid.uuid4().hex
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Its errors are said in words.
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise CapsightError(f"The scheduler at {address} cannot be used: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self._threads, self._counted = 0, -CENSUS_INTERVAL_S
        self._deserted: float | None = None
        try:
            self._check([path.absolute() if path.exists() else None for path in paths])
        except BaseException:
            self._client.close()
            raise

    def submit(self, unit: Unit) -> Future[bytes | Lost]:
        return self._executor.submit(_Task(self._run, __version__, self._job, unit))

    def room(self) -> int:
        if (now := time.monotonic()) - self._counted > CENSUS_INTERVAL_S:
            try:
                self._threads, self._counted = sum(self._client.nthreads().values()), now
            except Exception as error:  # A closed client raises several kinds.
                raise CapsightError(NO_SCHEDULER) from error
            if self._threads:
                self._deserted = None
            elif self._deserted is None:
                self._deserted = now
                self._say("The cluster has no workers. Waiting for one.")
            elif now - self._deserted > self._job.timeout_s:
                raise CapsightError(
                    f"The cluster has had no workers for {self._job.timeout_s:g} s."
                )
        return max(1, 2 * self._threads)

    def answer(self, future: Future[bytes | Lost]) -> bytes | Lost:
        try:
            return future.result()
        except KilledWorker:
            return Lost("the cluster's workers died while they had it")
        except CancelledError as error:
            raise CapsightError(NO_SCHEDULER) from error
        except CapsightError:
            raise
        except Exception as error:
            raise CapsightError(f"The cluster has failed: {error!r}") from error

    def close(self) -> None:
        with suppress(Exception):  # If the cluster cannot be reached, its workers end when idle.
            self._client.run(_dismiss, self._run, on_error="ignore", callback_timeout=5)
        self._client.close()

    def _check(self, paths: Sequence[Path | None]) -> None:
        try:
            faults = self._client.run(_fault, __version__, self._job, paths)
        except Exception as error:
            needed = f"Every worker of the cluster needs Capsight {__version__}"
            raise CapsightError(f"{needed}: {error!r}") from error
        if lines := [f"The worker at {one} {fault}" for one, fault in faults.items() if fault]:
            raise CapsightError("\n".join(lines))


class _Task:
    """Dask would search plain arguments for its own keys, and quote them in its logs."""

    def __init__(self, run: str, version: str, job: Job, unit: Unit) -> None:
        self._run, self._version, self._job, self._unit = run, version, job, unit

    def __repr__(self) -> str:
        return "capsight"

    def __call__(self) -> bytes | Lost:
        with _crews_lock:
            if self._run not in _crews:  # A worker may have joined since the run began.
                if fault := _fault(self._version, self._job, ()):
                    raise CapsightError(f"A worker that has joined the cluster {fault}")
                _crews[self._run] = Crew(self._job, threads_each=1)
            crew = _crews[self._run]
        return crew.analyse(self._unit)


def _fault(version: str, job: Job, paths: Sequence[Path | None]) -> str:
    if version != __version__:
        return f"has Capsight {__version__}, not {version}."
    try:
        job.weights.store()
    except CapsightError:
        return "does not have the same weights and cards."
    for number, path in enumerate(paths, 1):
        if path and not path.exists():
            return f"does not see {f'input {number}' if job.hide_identity else path}."
    return ""


def _dismiss(run: str) -> None:
    if crew := _crews.get(run):  # It stays listed, to turn away tasks that are yet to start.
        crew.close()

"""From paths to a finished output folder."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from core.analyses.wording import count
from core.cohort.job import Job
from core.cohort.outcome import Failure, Outcome
from core.cohort.output import Output
from core.cohort.parting import MOST_STUDIES
from core.cohort.pools import Pool, Processes, ThisProcess
from core.cohort.publisher import Publisher
from core.cohort.survey import Plan, Survey
from core.cohort.unit import Unit
from core.cohort.worker import Lost
from core.errors import CapsightError, UnreadableError
from core.export.privacy import Veil
from core.progress import Progress

MOST_SPOILED_SERIES = 4
POLL_S = 0.5


@dataclass
class Tally:
    """In studies."""

    total: int = 0
    done: int = 0
    kept: int = 0
    """Those done by an earlier run."""
    failed: int = 0
    unread_files: int = 0
    """Those that belong to no known study."""


class Watcher(Protocol):
    def say(self, text: str) -> None: ...

    def looking(self, files: int) -> None: ...

    def counting(self, tally: Tally) -> None:
        """Not for a lone study, whose analyses are followed instead."""

    def following(self, task: str) -> AbstractContextManager[Progress]: ...


def analyse_cohort(
    job: Job,
    paths: Sequence[Path],
    out: Path,
    watcher: Watcher,
    *,
    workers: int | None = None,
    cluster: Callable[[], Pool] | None = None,
) -> tuple[Path, bool]:
    """Returns the path of `findings.json`, and whether anything failed."""
    with ExitStack() as stack:
        pool = stack.enter_context(closing(cluster())) if cluster else None
        output = stack.enter_context(closing(Output(out, job.hide_identity, watcher.say)))
        survey = stack.enter_context(closing(Survey(job, output.listing, watcher.looking)))
        survey.run(paths)
        output.sources.files += [str(path) for path in paths if path.is_file()]
        output.sources.frame_folders = set(map(Path, survey.frame_folders))
        if output.passed_over:
            others = count(output.passed_over, "other file")
            watcher.say(f"The output folder is not read as input. It holds {others}.")
        if survey.shared_ids:
            ids = count(survey.shared_ids, "patient ID")
            watcher.say(
                f"Studies take no priors under {ids} with more than {MOST_STUDIES} studies, "
                "which is taken for an anonymiser's."
            )
        keys = {plan.key for plan in survey.plans}
        output.begin(keys)

        if not pool and sum(plan.studies for plan in survey.plans) > 1:
            pool = stack.enter_context(closing(Processes(job, len(survey.plans), workers)))
        publisher = stack.enter_context(closing(Publisher(job, output)))
        run = _Run(job, survey, output, publisher, watcher)
        run.go(pool or ThisProcess(job, watcher.following))

        unread = (
            (position, Failure.of(error, Veil() if job.hide_identity else None))
            for position, error in survey.failures
        )
        for reason in publisher.add_failures(unread):
            watcher.say(reason)
        # A drive that is not mounted today must not cost the work on it.
        links = (error.path for _, error in survey.failures if os.path.islink(error.path))  # noqa: PTH114
        output.finish(keys if all(map(os.path.exists, (*paths, *links))) else None)
        written = publisher.finish()
        output.settle()
    for note in publisher.layout.notes:
        watcher.say(note)
    return written, bool(run.tally.failed or survey.failures or publisher.layout.refused)


class _Run:
    def __init__(
        self, job: Job, survey: Survey, output: Output, publisher: Publisher, watcher: Watcher
    ) -> None:
        self.tally = Tally(sum(plan.studies for plan in survey.plans))
        self.tally.unread_files = len(survey.failures)
        self._job, self._survey, self._output = job, survey, output
        self._publisher, self._watcher = publisher, watcher
        self._unpublished = deque(survey.plans)
        self._finished: set[str] = set()

    def go(self, pool: Pool) -> None:
        lost = []
        for plan, answer in self._answers(pool, deque(filter(self._is_due, self._survey.plans))):
            if isinstance(answer, Lost):
                lost.append((plan, answer))
            else:
                self._keep(plan, answer)
        for plan, loss in lost:
            self._keep(plan, self._salvage(pool, self._survey.unit(plan, False), loss))

    def _is_due(self, plan: Plan) -> bool:
        outcome = self._output.kept.get(plan.key)
        if outcome is None or outcome.has_failed:
            return True
        self.tally.kept += plan.studies
        self._take(plan, outcome)
        return False

    def _answers(self, pool: Pool, due: deque[Plan]) -> Iterator[tuple[Plan, bytes | Lost]]:
        under_way: dict[Future[bytes | Lost], Plan] = {}
        while due or under_way:
            self._count()
            room = pool.room()
            while due and len(under_way) < room:
                plan = due.popleft()
                unit = self._survey.unit(plan, isinstance(pool, ThisProcess))
                under_way[pool.submit(unit)] = plan
            wait(under_way, POLL_S, FIRST_COMPLETED)
            for future in [one for one in under_way if one.done()]:
                yield under_way.pop(future), pool.answer(future)

    def _salvage(self, pool: Pool, unit: Unit, loss: Lost) -> bytes:
        """Alone, since another may have taken the memory; then without the series at fault."""
        answer = loss if loss.stalled else self._alone(pool, unit)
        while isinstance(answer, Lost):
            key = answer.series_key
            if not key or key in unit.spoiled or len(unit.spoiled) == MOST_SPOILED_SERIES:
                errors = (UnreadableError(source, answer.cause) for source in unit.sources)
                return Outcome.failed(errors, self._job.hide_identity).pack()
            unit = replace(unit, spoiled={**unit.spoiled, key: answer.cause})
            answer = self._alone(pool, unit)
        return answer

    def _alone(self, pool: Pool, unit: Unit) -> bytes | Lost:
        future = pool.submit(unit)
        while wait([future], POLL_S).not_done and not future.done():
            pool.room()
        return pool.answer(future)

    def _keep(self, plan: Plan, packed: bytes) -> None:
        outcome = Outcome.unpack(packed)
        self._output.kept.put(plan.key, outcome)
        self._take(plan, outcome)

    def _take(self, plan: Plan, outcome: Outcome) -> None:
        self.tally.done += plan.studies
        self.tally.failed += outcome.has_failed
        for line in outcome.said:
            self._watcher.say(line)
        self._finished.add(plan.key)
        while self._unpublished and self._unpublished[0].key in self._finished:
            first = self._unpublished.popleft()
            self._finished.remove(first.key)
            if not (ready := outcome if first is plan else self._output.kept.get(first.key)):
                raise CapsightError(f"{self._output.state} was changed while the run used it.")
            self._publisher.add(ready, first.key, first.position)
        self._count()

    def _count(self) -> None:
        if self.tally.total > 1:
            self._watcher.counting(self.tally)

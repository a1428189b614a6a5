"""Giving outcomes their places in the output folder, in order, as they come in."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from core.cohort.job import Job
from core.cohort.outcome import Failure, Outcome
from core.cohort.output import RESULTS_CSV, WORKLIST, Output
from core.cohort.table import results_csv
from core.export.formats import FINDINGS_JSON
from core.export.records import Record, as_json, failure_record
from core.export.results import Layout
from core.files import write_atomically

WORKLIST_FORMAT = 1


class Publisher:
    """The records wait in a file, so that memory does not grow with them."""

    def __init__(self, job: Job, output: Output) -> None:
        self.layout = Layout(self._write, job.formats, job.hide_identity)
        self._job, self._output, self._key = job, output, ""
        self._spool = tempfile.TemporaryFile(dir=output.state)  # noqa: SIM115
        self._failures: list[tuple[int, Failure]] = []

    def __iter__(self) -> Iterator[Record]:
        return (record for record, _ in self._results())

    def close(self) -> None:
        self._spool.close()

    def add(self, outcome: Outcome, key: str, position: int) -> None:
        self._key = key
        for pair in zip(self.layout.place(outcome.parcel), outcome.details, strict=True):
            self._spool.write(f"{as_json(pair)}\n".encode())
        self._failures += [(position, failure) for failure in outcome.failures]

    def add_failures(self, others: Iterable[tuple[int, Failure]]) -> Iterator[str]:
        """After every outcome: theirs and these, by position. Yields each reason as written."""
        failures = [*self._failures, *others]
        failures.sort(key=lambda pair: (pair[1].was_catalogued, pair[0]))
        for number, (_, failure) in enumerate(failures, 1):
            source = Path(failure.source or f"Unread file {number}")
            details = {"paths": [str(source.absolute())]} if failure.source else {}
            record = failure_record(source, f"{source}: {failure.cause}")
            self._spool.write(f"{as_json((record, details))}\n".encode())
            yield record["reason"]

    def finish(self) -> Path:
        """`findings.json` comes after all that it lists, so it is there only for a whole run."""
        self._key = ""
        self.layout.written(RESULTS_CSV, results_csv(self._results()))
        self.layout.index(self)
        path = self._output.folder / FINDINGS_JSON
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        write_atomically(self._output.folder / WORKLIST, self._worklist(sha256))
        return path

    def _worklist(self, sha256: str) -> Iterator[bytes]:
        job = self._job
        run: Record = {"places_mm": job.places_mm, "microns_per_px": job.microns_per_px}
        if not job.hide_identity:
            run["weights"] = asdict(job.weights)
        yield as_json({"format": WORKLIST_FORMAT, "findings": sha256, **run})[:-1].encode()
        yield b', "details": ['
        for number, (_, details) in enumerate(self._results()):
            yield f"{',' * bool(number)}\n{as_json(details)}".encode()
        yield b"]}\n"

    def _results(self) -> Iterator[tuple[Record, Record]]:
        self._spool.seek(0)
        yield from map(json.loads, self._spool)

    def _write(self, name: str, content: bytes | Iterable[bytes]) -> None:
        self._output.write(name, content, self._key)

"""A run's results as rows to be read one after another, the most suspicious first."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from core.analyses import wording
from core.analyses.batch import ANALYSED_ON, NO_IMAGE, ONLY_PLACES
from core.analyses.findings import Status
from core.analyses.registry import ANALYSES
from core.analyses.settings import Value
from core.cohort.job import Weights
from core.cohort.output import WORKLIST
from core.cohort.publisher import WORKLIST_FORMAT
from core.errors import UnreadableError
from core.export.records import SCHEMA
from core.images.geometry import PointMm
from core.readers.fingerprint import Fingerprint
from core.readers.sources import unreadable
from core.review.case import State
from core.review.store import Store
from core.review.work import Work

MOST_BYTES = 2**31
SUSPICIOUS_FROM = 0.5
EDITED = "edited", "true"
NOTHING_FOUND = "Nothing proposed"


@dataclass(slots=True)
class Listed:
    """As much of a finding as a list needs."""

    id: str
    label: str
    probability: Annotated[float, Field(ge=0, le=1)] | None = None
    measurements: dict[str, float] = field(default_factory=dict)
    point_mm: PointMm | None = None
    frames: tuple[int, int] | None = None
    caution: str = ""
    state: State = State.PROPOSED


@dataclass(slots=True)
class Details:
    """What a run notes beside `findings.json`."""

    patient: str = ""
    date: str = ""
    paths: tuple[str, ...] = ()
    """Of the result's series and the rest of its study."""
    keys: tuple[str, ...] = ()
    stamp: str = ""
    fingerprint: Fingerprint | None = None


@dataclass(slots=True, eq=False)
class Row:
    sources: Annotated[tuple[str, ...], Field(min_length=1)]
    status: Status
    model: str | None = None
    series: tuple[str, ...] = ()
    evidence: str | None = None
    reason: str | None = None
    weights: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Value] = field(default_factory=dict)
    findings: tuple[Listed, ...] = ()
    number: int = 0
    """Its place in `findings.json`, from 1."""
    details: Details = field(default_factory=Details)
    decided: int | None = None
    """How many findings the reader has accepted or rejected; `None` while that is not known."""

    @property
    def title(self) -> str:
        analysis = ANALYSES.get(self.model or "")
        return analysis.title if analysis else self.model or ""

    @property
    def is_spare(self) -> bool:
        """It was not analysed and had no need to be, as a dose report or an uncorrected PET."""
        reason = self.reason or ""
        return self.status is Status.NOT_ANALYSED and (reason == NO_IMAGE or ANALYSED_ON in reason)

    @property
    def is_gap(self) -> bool:
        return self.status is not Status.OK and not self.is_spare

    @property
    def top(self) -> Listed | None:
        return max(self.findings, key=lambda one: one.probability or 0, default=None)

    @property
    def verdict(self) -> str:
        """Its top score in the words of what that measures, or why it has none."""
        if self.status is not Status.OK:
            return wording.sentence((self.reason or "").removeprefix(f"{self.sources[0]}: "))
        if not (top := self.top):
            return NOTHING_FOUND
        if top.probability is not None:
            return f"{top.label} {wording.percent(top.probability)}"
        first = next(iter(top.measurements.items()), None)
        return f"{top.label}: {wording.measurement(*first)}" if first else top.label

    @property
    def rank(self) -> tuple[int, str, float]:
        """What was not analysed comes before what seems harmless, since it may be anything."""
        if self.status is not Status.OK:
            return 2 if self.status is Status.FAILED else 6 if self.is_spare else 3, "", 0
        if not (top := self.top):
            return 5, "", 0
        if top.probability is None:
            name, value = next(iter(top.measurements.items()), ("", 0.0))
            return 1, f"{self.model} {name}", -value
        return 0 if top.probability >= SUSPICIOUS_FROM else 4, "", -top.probability


@dataclass(slots=True)
class Run:
    """What is known of the command beyond its results."""

    places_mm: tuple[PointMm, ...] = ()
    microns_per_px: float | None = None
    weights: Weights | None = None
    details: tuple[Details, ...] = ()


@dataclass(frozen=True)
class Worklist:
    file: Path
    rows: Sequence[Row]
    run: Run
    written_s: float

    def places_mm(self, row: Row) -> tuple[PointMm, ...]:
        """Those that the run was given, if this result is of places."""
        if not (row.reason or "").startswith(ONLY_PLACES):
            return ()
        return self.run.places_mm or tuple(one.point_mm for one in row.findings if one.point_mm)


def read_worklist(file: Path) -> Worklist:
    """From any `findings.json` of schema 1. Raises `UnreadableError`."""
    try:
        status = file.stat()
        if status.st_size > MOST_BYTES:
            raise UnreadableError(file, f"it is over the limit of {MOST_BYTES >> 30} GiB")
        content = file.read_bytes()
        document = json.loads(content)
        if document["schema"] != SCHEMA:
            raise UnreadableError(file, "it was written by another version of Capsight")
        rows = TypeAdapter(list[Row]).validate_python(document["results"])
    except OSError as error:
        raise unreadable(file, error) from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableError(file, "it is damaged, or holds no results of Capsight's") from error
    run = _run(file.parent / WORKLIST, hashlib.sha256(content).hexdigest(), len(rows))
    for index, row in enumerate(rows):
        row.number = index + 1
        row.details = run.details[index] if run.details else row.details
        # The window's own exports hold the reader's decisions.
        row.decided = sum(one.state is not State.PROPOSED for one in row.findings) or None
    return Worklist(file, sorted(rows, key=lambda row: row.rank), run, status.st_mtime)


def decisions(rows: Iterable[Row], store: Store) -> Mapping[Row, int]:
    """`decided`, for each row whose series is known. Waits for the disk."""
    worked_on, counts = store.identifiers(), {}
    for row in rows:
        if not ((series := row.details.fingerprint) and row.details.keys):
            continue
        has_work = series.identifiers in worked_on
        counts[row] = _decided(row, store.load(series)) if has_work else 0
    return counts


def _decided(row: Row, work: Work) -> int:
    from core.review.capsule import MARKS
    from core.review.decisions import VERDICTS, with_key
    from core.review.redrawing import standing_for
    from core.review.slide_notes import ANNOTATIONS

    names = [name for name, one in work.records(VERDICTS).items() if one.state != State.PROPOSED]
    # An outline that was redrawn on a slide is thereby confirmed.
    redrawn = (one for one in work.records(ANNOTATIONS).values() if EDITED in one.metadata)
    keyed = {with_key(name, row.details.keys[0]) for name in (*names, *map(standing_for, redrawn))}
    marks = [m for m in work.records(MARKS).values() if m.origin and m.decision != State.PROPOSED]

    def is_decided(one: Listed) -> bool:
        if not one.frames:
            return f"{row.model} {one.id}" in keyed
        return any(mark.first <= one.frames[1] and one.frames[0] <= mark.last for mark in marks)

    return sum(map(is_decided, row.findings))


def _run(file: Path, sha256: str, results: int) -> Run:
    """Nothing, unless the file belongs to this very `findings.json`."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        noted = json.loads(file.read_bytes())
        belongs = (noted["format"], noted["findings"]) == (WORKLIST_FORMAT, sha256)
        if belongs and len(noted["details"]) == results:
            return TypeAdapter(Run).validate_python(noted)
    return Run()

"""Results as the records of `findings.json`, and those as the rows of `findings.csv`."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from core.analyses.findings import Result, Status
from core.analyses.overlays import ScoreTrack
from core.export.phrases import weights_text
from core.export.table import Cell, table, table_lines
from core.review.case import Case, Entry, State

type Record = dict[str, Any]
SCHEMA = 1
CSV_COLUMNS = (
    *("source", "model", "evidence", "status", "reason", "label", "probability", "caution"),
    *("x_mm", "y_mm", "z_mm", "first_frame", "last_frame"),
)
REVIEW_COLUMNS = ("state", "comment", "stale")


def result_record(case: Case, result: Result) -> Record:
    """Its `files` are yet to be listed. A rejected finding is kept apart from the others."""
    record = _about(result, [info.source for info in result.sources])
    drawn = {one.id: {"points_mm": one.points_mm} for one in case.measurements}
    for entry in case.entries_of(result):
        where = "rejected" if entry.verdict.state is State.REJECTED else "findings"
        record.setdefault(where, []).append(_finding(entry) | drawn.get(entry.finding.id, {}))
    return record


def failure_record(source: Path, reason: str) -> Record:
    return _about(Result(None, (), Status.FAILED, reason=reason), [source])


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, allow_nan=False, default=np.generic.item)


def findings_json(records: Iterable[Record]) -> bytes:
    return b"".join(findings_json_pieces(records))


def findings_json_pieces(records: Iterable[Record]) -> Iterator[bytes]:
    yield b'{\n  "schema": %d,\n  "results": [' % SCHEMA
    comma = ""
    for record in records:
        yield f"{comma}\n{as_json(record, 2)}".replace("\n", "\n    ").encode()
        comma = ","
    yield b"\n  ]\n}\n"


def findings_csv(records: Iterable[Record]) -> bytes:
    return b"".join(findings_csv_lines(records))


def findings_csv_lines(records: Iterable[Record]) -> Iterator[bytes]:
    """`records` are gone through twice."""
    names, facts = set[str](), dict[str, str]()
    for finding in (one for record in records for one in record["findings"]):
        names.update(finding["measurements"])
        facts.update(finding.get("facts", ()))
    measured = sorted(names)
    header = [*CSV_COLUMNS, *measured, *REVIEW_COLUMNS, *facts, "weights"]
    return table_lines(header, _rows(records, measured, list(facts)))


def scores_csv(track: ScoreTrack, result: Result) -> bytes:
    evidence, weights = result.evidence, weights_text(result.weights)
    views = np.full(len(track.scores), "", object)
    if track.looks:
        views[track.looks.dark], views[track.looks.obscured] = "dark", "obscured"
    views[track.unreadable] = "unreadable"
    rows = (
        (frame, None, None, evidence, view, weights)
        if np.isnan(score)
        else (frame, float(score), int(score >= track.threshold), evidence, view, weights)
        for frame, (score, view) in enumerate(zip(track.scores, views, strict=True))
    )
    return table(("frame", "probability", "flagged", "evidence", "poor_view", "weights"), rows)


def _about(result: Result, sources: Sequence[Path]) -> Record:
    return {
        "sources": list(map(str, sources)),
        "series": [info.description for info in result.sources],
        "model": result.model,
        "evidence": result.evidence,
        "status": result.status,
        "reason": result.reason or None,
        "weights": dict(result.weights),
        "settings": dict(result.settings),
        "files": [],
        "findings": [],
    }


def _finding(entry: Entry) -> Record:
    finding, verdict = entry.finding, entry.verdict
    optional = {
        "point_mm": finding.point_mm,
        "polygon_px": finding.polygon_px,
        "frames": finding.frames,
        "key_frame": finding.key_frame,
        "caution": finding.caution or None,
        "facts": dict(finding.facts) or None,
        "comment": verdict.comment or None,
        "stale": verdict.stale or None,
    }
    return {
        "id": finding.id,
        "label": finding.label,
        "probability": finding.probability,
        "state": verdict.state,
        "measurements": _finite(finding.measurements),
        **{name: value for name, value in optional.items() if value is not None},
    }


def _finite(measurements: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in measurements.items() if math.isfinite(value)}


def _rows(
    records: Iterable[Record], measured: Sequence[str], facts: Sequence[str]
) -> Iterator[list[Cell]]:
    for record in records:
        about = [record["sources"][0], *(record[name] for name in CSV_COLUMNS[1:5])]
        # A result without findings keeps its row: "not analysed" must not look like "clear".
        for finding in record["findings"] or [{}]:
            yield [
                *about,
                *map(finding.get, CSV_COLUMNS[5:8]),
                *finding.get("point_mm", [None] * 3),
                *finding.get("frames", [None] * 2),
                *map(finding.get("measurements", {}).get, measured),
                *map(finding.get, REVIEW_COLUMNS),
                *map(finding.get("facts", {}).get, facts),
                weights_text(record["weights"]),
            ]

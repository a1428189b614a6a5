"""A folder of results: `findings.json` and the files that it lists."""

import json
from collections.abc import Collection, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import ScoreTrack
from core.errors import UnreadableError
from core.export.pictures import finding_picture, write_png
from core.export.table import Cell, write_table
from core.files import write_atomically
from core.images.slide import Slide
from core.readers.series import Image

SCHEMA = 1
MAX_PICTURES = 100
"""For each result, best first."""
CSV_COLUMNS = (
    *("source", "model", "evidence", "status", "reason", "label", "probability", "caution"),
    *("x_mm", "y_mm", "z_mm", "first_frame", "last_frame"),
)


class Format(StrEnum):
    CSV = "csv"
    GEOJSON = "geojson"


class ResultFolder:
    """Each result's files are written as it is added, so that its image can then be closed."""

    def __init__(self, folder: Path, formats: Collection[Format] = ()) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._formats = formats
        self._results: list[dict[str, Any]] = []

    @property
    def any_failed(self) -> bool:
        return any(result["status"] is Status.FAILED for result in self._results)

    def add(self, result: Result, image: Image | None) -> None:
        # The first result with files keeps them at the top; each later one has a folder.
        crowded = any(earlier["files"] for earlier in self._results)
        prefix = f"{len(self._results) + 1}/" if crowded else ""
        files = []
        for track in (one for one in result.overlays if isinstance(one, ScoreTrack)):
            files.append(f"{prefix}scores.csv")
            _write_scores(self._folder / files[-1], track, result.evidence)
        for number, finding in enumerate(result.findings[:MAX_PICTURES], 1):
            picture = finding_picture(finding, result, image)
            if picture is not None:
                files.append(f"{prefix}{result.model}-{number}.png")
                write_png(self._folder / files[-1], picture)
        if Format.GEOJSON in self._formats and any(one.polygon_px for one in result.findings):
            from core.export.geojson import write_findings

            files.append(f"{prefix}{result.model}.geojson")
            origin_px = image.origin_px if isinstance(image, Slide) else (0, 0)
            write_findings(self._folder / files[-1], result, origin_px)
        self._append(result, [info.source for info in result.sources], files)

    def add_failure(self, error: UnreadableError) -> None:
        self._append(Result(None, (), Status.FAILED, reason=str(error)), [error.path], [])

    def finish(self) -> Path:
        if Format.CSV in self._formats:
            findings = (one for result in self._results for one in result["findings"])
            measured = sorted({name for one in findings for name in one["measurements"]})
            header = [*CSV_COLUMNS, *measured]
            write_table(self._folder / "findings.csv", header, self._csv_rows(measured))
        path = self._folder / "findings.json"
        text = json.dumps({"schema": SCHEMA, "results": self._results}, indent=2, allow_nan=False)
        write_atomically(path, f"{text}\n".encode())
        return path

    def _append(self, result: Result, sources: list[Path], files: list[str]) -> None:
        self._results.append(
            {
                "sources": list(map(str, sources)),
                "series": [info.description for info in result.sources],
                "model": result.model,
                "evidence": result.evidence,
                "status": result.status,
                "reason": result.reason or None,
                "files": files,
                "findings": list(map(_finding_record, result.findings)),
            }
        )

    def _csv_rows(self, measured: list[str]) -> Iterator[list[Cell]]:
        for result in self._results:
            about = [result["sources"][0], *(result[name] for name in CSV_COLUMNS[1:5])]
            # A result without findings keeps its row: "not analysed" must not look like "clear".
            for finding in result["findings"] or [{}]:
                yield [
                    *about,
                    *(finding.get(name) for name in CSV_COLUMNS[5:8]),
                    *finding.get("point_mm", [None] * 3),
                    *finding.get("frames", [None] * 2),
                    *map(finding.get("measurements", {}).get, measured),
                ]


def _finding_record(finding: Finding) -> dict[str, Any]:
    optional = {
        "point_mm": finding.point_mm,
        "polygon_px": finding.polygon_px,
        "frames": finding.frames,
        "key_frame": finding.key_frame,
        "caution": finding.caution or None,
    }
    return {
        "id": finding.id,
        "label": finding.label,
        "probability": finding.probability,
        "measurements": dict(finding.measurements),
        **{name: value for name, value in optional.items() if value is not None},
    }


def _write_scores(path: Path, track: ScoreTrack, evidence: str | None) -> None:
    views = np.full(len(track.scores), "", object)
    if track.looks:
        views[track.looks.dark], views[track.looks.obscured] = "dark", "obscured"
    views[track.unreadable] = "unreadable"
    rows = (
        (frame, None, None, evidence, view)
        if np.isnan(score)
        else (frame, float(score), int(score >= track.threshold), evidence, view)
        for frame, (score, view) in enumerate(zip(track.scores, views, strict=True))
    )
    write_table(path, ("frame", "probability", "flagged", "evidence", "poor_view"), rows)

"""`capsight-cli info`: what files and folders hold."""

import json
import math
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from core.errors import UnreadableError
from core.images.volume import Volume
from core.readers.catalogue import scan
from core.readers.series import Kind, Series


def info(
    paths: Annotated[
        list[Path], typer.Argument(help="Files, folders or ZIP archives.", readable=False)
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    stats: Annotated[
        bool, typer.Option("--stats", help="Read the pixels: minimum, maximum, mean and SUV.")
    ] = False,
) -> None:
    """List the series in files and folders."""
    catalogue = scan(paths)
    failures = {failure.path: failure for failure in catalogue.failures}
    records = []
    for series in catalogue.series:
        record = _describe(series)
        try:
            record |= _statistics(series) if stats else {}
        except UnreadableError as error:
            failures.setdefault(error.path, error)
        records.append(record)
    records += [{"source": str(path), "error": str(error)} for path, error in failures.items()]
    if as_json:
        typer.echo(json.dumps(records, indent=2))
    else:
        for record in records:
            typer.echo(_printable(_line(record)), err="error" in record)
    if failures:
        raise typer.Exit(1)


def _describe(series: Series) -> dict[str, Any]:
    about, (rows, columns, frames) = series.info, series.stored_shape()
    whole = {"width_px": about.columns, "height_px": about.rows} if about.kind is Kind.SLIDE else {}
    return {
        "source": str(about.source),
        "kind": about.kind.value,
        "modality": about.modality,
        "description": about.description,
        "rows": rows,
        "columns": columns,
        "frames": frames,
        **whole,
        "series_uid": about.uid,
    }


def _statistics(series: Series) -> dict[str, Any]:
    low, high, total, count = math.inf, -math.inf, 0.0, 0
    for frame in series.acquired_frames():
        values = frame[np.isfinite(frame)] if frame.dtype.kind == "f" else frame
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
            total, count = total + float(values.sum(dtype=np.float64)), count + values.size
    if not count:
        return {}
    statistics = {"min": low, "max": high, "mean": total / count}
    return statistics | _suv(series) if series.info.modality == "PT" else statistics


def _suv(series: Series) -> dict[str, Any]:
    with closing(series.open()) as volume:
        if not isinstance(volume, Volume) or volume.pet is None:
            return {"suv_max": None, "suv_reason": "The series holds pictures, not activity"}
        suv = volume.pet.suv
        if suv.factors is None:
            return {"suv_max": None, "suv_reason": suv.reason}
        return {"suv_max": float((np.nanmax(volume.voxels, axis=(2, 3)) * suv.factors).max())}


def _line(record: dict[str, Any]) -> str:
    if "error" in record:
        return record["error"]
    size = "{columns} × {rows} × {frames}".format_map(record) if record["frames"] else ""
    parts = [f"{record['kind']:6} {record['modality']:8} {size:18}", record["description"]]
    parts += [
        f"{name} {record[name]:.6g}"
        for name in ("min", "max", "mean", "suv_max")
        if record.get(name) is not None
    ]
    if "suv_reason" in record:
        parts.append(f"no SUV: {record['suv_reason']}")
    return "  ".join([*parts, record["source"]])


def _printable(text: str) -> str:
    """A file's text must not drive the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)

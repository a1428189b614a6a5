"""CSV files."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from core.files import write_atomically

Cell = str | int | float | None
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

"""CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from core.files import write_atomically

type Cell = str | int | float | None
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    write_atomically(path, table(header, rows))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    return b"".join(table_lines(header, rows))


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[bytes]:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        yield text.getvalue().encode(errors="replace")
        text.seek(0)
        text.truncate()


def _cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

"""The `manifest.csv` that lists a data set."""

import csv
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from core.errors import CapsightError, UnreadableError
from core.images.geometry import PointMm

REQUIRED_COLUMNS = ("image", "patient")
DELIMITERS = ",;\t"


@dataclass(frozen=True)
class Row:
    manifest: Path
    line: int
    cells: Mapping[str, str]
    """Those that are not blank, by lower-case column name."""

    def fault(self, cause: str) -> CapsightError:
        return UnreadableError(self.manifest, f"line {self.line}: {cause}")

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise self.fault(f"no {column} is given")
        return self.cells[column]

    def path(self, column: str) -> Path:
        return self.manifest.parent / self.text(column).replace("\\", "/")

    def choice(self, column: str, choices: tuple[str, ...]) -> int:
        """The index of the cell among `choices`, in any letter case."""
        text, folded = self.text(column), [choice.casefold() for choice in choices]
        if text.casefold() not in folded:
            raise self.fault(f"{column} is {text!r}, not one of {', '.join(choices)}")
        return folded.index(text.casefold())

    def number(self, column: str) -> float:
        text = self.text(column)
        try:
            # No value here reaches the thousands' separator, so a comma is a decimal one.
            number = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.fault(f"{column} is {text!r}, which is not a number")
        return number

    @property
    def point_mm(self) -> PointMm | None:
        if not self.cells.keys() & set("xyz"):
            return None
        return self.number("x"), self.number("y"), self.number("z")


def read_manifest(folder: Path) -> list[Row]:
    path = folder / "manifest.csv"
    try:
        text = path.read_text(encoding="utf-8-sig")
        # A spreadsheet may put a title above the header, and picks the delimiter by locale.
        for delimiter in DELIMITERS:
            if rows := _rows(path, text, delimiter):
                return rows
    except OSError as error:
        raise UnreadableError(path, error.strerror or "cannot be read") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnreadableError(path, "not UTF-8 CSV; save it as 'CSV UTF-8'") from error
    raise UnreadableError(path, "no rows under a header with the columns image and patient")


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines = ([cell.strip() for cell in line] for line in reader)
    headers = ([cell.lower() for cell in line] for line in lines)
    header = next((names for names in headers if set(REQUIRED_COLUMNS) <= set(names)), [])
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise UnreadableError(path, f"the column {min(twice)} appears twice")
    rows = []
    for line in filter(any, lines):
        cells = {name: cell for name, cell in zip(header, line, strict=False) if name and cell}
        row = Row(path, reader.line_num, cells)
        if any(line[len(header) :]):
            raise row.fault("more cells than columns; quote any cell that holds the delimiter")
        for column in REQUIRED_COLUMNS:
            row.text(column)
        rows.append(row)
    return rows

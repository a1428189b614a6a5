"""The `manifest.csv` that lists a data set."""

import csv
import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from core.errors import CapsightError, UnreadableError
from core.images.geometry import PointMm
from core.training.patients import canonical

REQUIRED_COLUMNS = ("image", "patient")
DELIMITERS = ",;\t"
NAME = "manifest.csv"
ALIAS_PREFIX = "a-"
"""A spreadsheet would take some bare digests for numbers."""
_END = "\ufffe"
"""No text holds it. Put last, it shows whether an open quotation has swallowed the rest."""


class Side(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


_SIDES = {
    **dict.fromkeys(("train", "training"), Side.TRAIN),
    **dict.fromkeys(("validation", "valid", "val"), Side.VALIDATION),
    **dict.fromkeys(("test", "testing"), Side.TEST),
}


@dataclass(frozen=True)
class Row:
    manifest: Path
    line: int
    cells: Mapping[str, str]
    """Those that are not blank, by lower-case column name."""
    kin: Sequence["Row"] = field(default=(), compare=False, repr=False)
    """All of its patient's rows in the manifest."""

    def fault(self, cause: str) -> CapsightError:
        return UnreadableError(self.manifest, f"line {self.line}: {cause}")

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise self.fault(f"no {column} is given")
        return self.cells[column]

    def path(self, column: str) -> Path:
        text = self.text(column)
        if PureWindowsPath(text).drive and not Path(text).is_absolute():
            raise self.fault(
                f"{text} is a path on a Windows computer; give it from the manifest's folder"
            )
        return _in_any_case(self.manifest.parent / text.replace("\\", "/"))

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
    def side(self) -> Side:
        if "split" not in self.cells:
            return Side.TRAIN
        return list(_SIDES.values())[self.choice("split", tuple(_SIDES))]

    @property
    def point_mm(self) -> PointMm | None:
        if not self.cells.keys() & set("xyz"):
            return None
        return self.number("x"), self.number("y"), self.number("z")


def with_sides(rows: Sequence[Row], validation: Sequence[Row] = ()) -> list[Row]:
    """One list, in which every row's `split` is a `Side`. Raises at one that cannot be."""
    sided = [(row, row.side) for row in rows] + [(row, Side.VALIDATION) for row in validation]
    return [replace(row, cells={**row.cells, "split": side.value}) for row, side in sided]


def folder_for(model_id: str, data: Path) -> Path:
    """Exported cases have a folder for each model, and either that or its parent may be named."""
    if data.name.casefold() == NAME:
        return data.parent
    if data.is_file():
        raise UnreadableError(data, f"not a folder; give the one that holds {NAME}")
    own = data / model_id
    return own if (own / NAME).exists() and not (data / NAME).exists() else data


def read_manifest(folder: Path) -> list[Row]:
    if not (rows := read_table(_in_any_case(folder / NAME), REQUIRED_COLUMNS)):
        raise UnreadableError(folder / NAME, "no rows under the columns image and patient")
    by_patient: dict[str, list[Row]] = {}
    for number, row in enumerate(rows):
        if re.fullmatch(r"\d[.,]\d+E\+\d+", patient := row.text("patient")):
            raise row.fault(f"a spreadsheet has rounded the patient to {patient}; enter it as text")
        kin = by_patient.setdefault(canonical(patient), [])
        rows[number] = replace(row, kin=kin)
        kin.append(rows[number])
    return rows


def read_table(path: Path, required: tuple[str, ...]) -> list[Row]:
    """The rows under the first line that names the `required` columns, which each must fill."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        # A spreadsheet may put a title above the header, and picks the delimiter by locale.
        for delimiter in DELIMITERS:
            if (rows := _rows(path, text, delimiter, required)) is not None:
                return rows
    except OSError as error:
        raise UnreadableError(path, error.strerror or "cannot be read") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnreadableError(path, "not UTF-8 CSV; save it as 'CSV UTF-8'") from error
    raise UnreadableError(path, f"no header with the columns {' and '.join(required)}")


def _rows(path: Path, text: str, delimiter: str, required: tuple[str, ...]) -> list[Row] | None:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=delimiter, skipinitialspace=True)
    lines = ([cell.strip() for cell in line] for line in reader)
    headers = ([cell.lower() for cell in line] for line in lines)
    if not (header := next((names for names in headers if set(required) <= set(names)), [])):
        return None
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise UnreadableError(path, f"the column {min(twice)} appears twice")
    rows, last_line = list[Row](), reader.line_num
    for line in filter(any, lines):
        if line == [_END]:
            break
        if line[-1].endswith(_END):
            raise UnreadableError(path, f"after line {last_line}, a quotation mark is never closed")
        last_line = reader.line_num
        cells = {name: cell for name, cell in zip(header, line, strict=False) if name and cell}
        row = Row(path, reader.line_num, cells)
        if any(line[len(header) :]):
            raise row.fault("more cells than columns; quote any cell that holds the delimiter")
        for column in required:
            row.text(column)
        rows.append(row)
    return rows


def _in_any_case(path: Path) -> Path:
    """As Windows finds it, if just one file answers to the name."""
    if os.path.lexists(path) or path == path.parent:
        return path
    if not os.path.isdir(folder := _in_any_case(path.parent)):  # noqa: PTH112
        return path
    found = _listing(folder, folder.stat().st_mtime_ns).get(path.name.casefold(), ())
    return folder / (found[0] if len(found) == 1 else path.name)


@lru_cache(8)
def _listing(folder: Path, changed_ns: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for file in folder.glob("*"):
        names.setdefault(file.name.casefold(), []).append(file.name)
    return names

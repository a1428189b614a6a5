"""A worklist as a table: what each cell says, and which rows show in what order."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from core.analyses import wording
from core.analyses.findings import Status
from core.cohort.worklist import Row
from core.export.privacy import HIDDEN, Veil
from core.readers.sources import natural_key
from gui import privacy, theme
from gui.widgets import plain_tip

type Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_STATUSES = {Status.OK: "Analysed", Status.FAILED: "FAILED", Status.NOT_ANALYSED: "NOT ANALYSED"}
_COLOURS = {Status.FAILED: theme.DANGER, Status.NOT_ANALYSED: theme.WARNING}
_ROOT = QModelIndex()


class Column(NamedTuple):
    title: str
    width_px: int
    text: Callable[[Row], str]
    identifies: bool = False


def status(row: Row) -> str:
    return "Not needed" if row.is_spare else _STATUSES[row.status]


def is_reviewed(row: Row) -> bool:
    return bool(row.findings) and (row.decided or 0) >= len(row.findings)


def said(row: Row, text: str) -> str:
    """Of what the run wrote about this row, which may quote its files."""
    return _veil(row).text(text) if privacy.is_on() else text


@lru_cache(256)
def _veil(row: Row) -> Veil:
    return Veil(paths=map(PurePath, row.sources))  # type: ignore[arg-type]


def _place(row: Row) -> str:
    """The end of a path tells studies apart."""
    return "/".join(row.sources[0].replace("\\", "/").rsplit("/", 2)[-2:])


def _result(row: Row) -> str:
    if top := row.top:
        return row.verdict + " · caution" * bool(top.caution)
    # The reason may say that a part was not analysed.
    return row.verdict + " · see the note" * bool(row.status is Status.OK and row.reason)


def _review(row: Row) -> str:
    if not row.findings:
        return ""
    return f"{'?' if row.decided is None else row.decided} of {len(row.findings):,}"


def _evidence(row: Row) -> str:
    return row.evidence or ("measurement" if row.status is Status.OK and row.model else "")


COLUMNS = (
    Column("Result", 330, _result),
    Column(
        "Patient",
        150,
        lambda row: row.details.patient or _place(row).rpartition("/")[2],
        identifies=True,
    ),
    Column("Status", 115, status),
    Column("Reviewed", 85, _review),
    Column("Model", 150, lambda row: row.title),
    Column("Evidence", 105, _evidence),
    Column("Date", 90, lambda row: wording.date(row.details.date), identifies=True),
    Column("Series", 150, lambda row: "".join(row.series[:1]), identifies=True),
    Column("Source", 150, _place, identifies=True),
)
RESULT, _, _STATUS, REVIEWED, _, _EVIDENCE, _, _, SOURCE = range(len(COLUMNS))
FILTERS: dict[str, Callable[[Row], bool]] = {
    "All results": lambda _: True,
    "To review": lambda row: bool(row.findings) and not is_reviewed(row),
    "Reviewed": is_reviewed,
    "Failed or not analysed": lambda row: row.is_gap,
}


class Rows(QAbstractTableModel):
    """Sorts and filters its own list: Qt's proxy would call into Python for every comparison."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.all: Sequence[Row] = ()
        """The most suspicious first."""
        self.shown: list[Row] = []
        self.words = Words()

    def load(self, rows: Sequence[Row]) -> None:
        self.all, self.words = rows, Words()
        _veil.cache_clear()

    def arrange(self, kind: str, search: str, column: int, descending: bool) -> None:
        rows = list(filter(FILTERS[kind], self.all))
        hidden = privacy.is_on()
        for word in search.casefold().split():
            rows = [row for row in rows if word in self.words[row][hidden]]
        if column != RESULT:
            rows.sort(key=_order(column), reverse=descending)
        elif descending:
            rows.reverse()
        self.beginResetModel()
        self.shown = rows
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = orientation is Qt.Orientation.Horizontal and role == Role.DisplayRole
        return COLUMNS[section].title if is_title else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in _ROLES:
            return None
        row, column = self.shown[index.row()], index.column()
        if role == Role.ForegroundRole:
            colour = _colour(row, column)
            return QColor(colour) if colour else None
        text = _text(row, column)
        return plain_tip(text) if role == Role.ToolTipRole else " ".join(text.split())


_ROLES = frozenset(map(int, (Role.DisplayRole, Role.ForegroundRole, Role.ToolTipRole)))


class Words(dict[Row, tuple[str, str]]):
    """What a search goes through, with identity shown and hidden."""

    def __missing__(self, row: Row) -> tuple[str, str]:
        top, details = row.top, row.details
        plain = f"{status(row)} {row.title} {row.model or ''} {_evidence(row)}"
        plain += f" {top.label}" if top else ""
        own = _result(row), details.patient, wording.date(details.date), *row.series, *row.sources
        self[row] = f"{plain} {' '.join(own)}".casefold(), plain.casefold()
        return self[row]


def _text(row: Row, column: int) -> str:
    text = COLUMNS[column].text(row)
    if not privacy.is_on():
        return text
    if column == SOURCE:
        return f"Result {row.number}"
    if COLUMNS[column].identifies:
        return text and HIDDEN
    return said(row, text) if column == RESULT and row.status is not Status.OK else text


def _colour(row: Row, column: int) -> str | None:
    if column == REVIEWED and is_reviewed(row):
        return theme.ACCEPTED
    if column == _EVIDENCE and row.evidence == "experimental":
        return theme.WARNING
    return _COLOURS[row.status] if row.is_gap else None


def _order(column: int) -> Callable[[Row], Any]:
    if column == REVIEWED:
        return lambda row: (row.decided or 0) / len(row.findings) if row.findings else 2
    if column == _STATUS:
        return lambda row: (not row.is_gap, row.status)
    if COLUMNS[column].identifies and privacy.is_on():
        return lambda row: row.number
    if column == SOURCE:
        return lambda row: natural_key(_place(row))
    text = COLUMNS[column].text
    return lambda row: text(row).casefold()

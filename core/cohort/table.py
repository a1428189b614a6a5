"""`results.csv`: one row for each result."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from core.analyses.wording import date
from core.export.phrases import weights_text
from core.export.records import Record
from core.export.table import Cell, table_lines

COLUMNS = (
    *("result", "source", "series", "patient", "study_date", "model", "evidence", "status"),
    *("reason", "findings", "top_label", "top_probability", "top_measurement", "top_value"),
    *("caution", "weights"),
)


def results_csv(results: Iterable[tuple[Record, Record]]) -> Iterator[bytes]:
    """Of records with their details."""
    yield BOM_UTF8  # Without it Excel misreads every name that is not ASCII.
    yield from table_lines(COLUMNS, (_row(n, *one) for n, one in enumerate(results, 1)))


def _row(number: int, record: Record, details: Record) -> list[Cell]:
    top: Record = max(record["findings"], key=lambda one: one["probability"] or 0, default={})
    return [
        number,
        record["sources"][0],
        next(iter(record["series"]), None),
        details.get("patient"),
        date(details.get("date", "")),
        *map(record.get, ("model", "evidence", "status", "reason")),
        len(record["findings"]) if record["status"] == "ok" else None,
        top.get("label"),
        top.get("probability"),
        *next(iter(top.get("measurements", {}).items()), (None, None)),
        top.get("caution"),
        weights_text(record["weights"]),
    ]

"""The SQLite file that holds saved work. Its format is described in docs/saved-work.md."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from core.errors import CapsightError
from core.readers.fingerprint import Fingerprint
from core.review.work import Change

SCHEMA_VERSION = 1
APPLICATION_ID = 0x43415053
BUSY_WAIT_S = 2.0
_SCHEMA = (
    """CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    identifiers TEXT NOT NULL,
    samples TEXT NOT NULL
)""",
    """CREATE TABLE records (
    position INTEGER PRIMARY KEY,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    changed TEXT NOT NULL,
    UNIQUE (series, kind, id)
)""",
    "CREATE INDEX series_by_identifiers ON series (identifiers)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_PUT = """INSERT INTO records (series, kind, id, body, changed) VALUES (?, ?, ?, ?, ?)
ON CONFLICT (series, kind, id) DO UPDATE SET body = excluded.body, changed = excluded.changed"""

type Row = tuple[str, str, str]
"""A record's kind, id and JSON body."""


class StoreError(CapsightError):
    """The file cannot be used for now. Nothing in it has been changed."""


class DamagedError(StoreError):
    """It never will be usable again."""


class Database:
    """Nothing is held open between calls, so any number of processes can share the file."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def read(self, series: Fingerprint) -> list[Row]:
        """Oldest first. Reading makes no file."""
        with self._transaction(writing=False) as connection:
            return _work(connection, series) if connection else []

    def identifiers(self) -> set[str]:
        """Those of every series that has work."""
        with self._transaction(writing=False) as connection:
            rows = connection.execute("SELECT identifiers FROM series") if connection else ()
            return {identifiers for (identifiers,) in rows}

    def write(self, edits: Iterable[tuple[Fingerprint, Iterable[Change | Row]]]) -> None:
        """All or none. When this returns, they are on the disk."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._transaction(writing=True) as connection:
            assert connection
            for series, rows in edits:
                number = next(iter(_matches(connection, series)), None)
                inherited = [] if number else _work(connection, series)
                number = number or _add(connection, series)
                for kind, record_id, body in (*inherited, *rows):
                    if body is None:
                        connection.execute(
                            "DELETE FROM records WHERE series = ? AND kind = ? AND id = ?",
                            (number, kind, record_id),
                        )
                    else:
                        connection.execute(_PUT, (number, kind, record_id, body, now))

    def delete(self, many: Iterable[Fingerprint]) -> None:
        """Their records are overwritten with zeros."""
        if not os.path.lexists(self.file):
            return
        with self._transaction(writing=True) as connection:
            assert connection
            for series in (one for whole in many for one in (whole, *whole.parts)):
                for number in _matches(connection, series):
                    connection.execute("DELETE FROM series WHERE id = ?", (number,))

    def set_aside(self) -> Path:
        """Rename a damaged file, and start a new one with every series that can still be read."""
        aside = self.file.with_stem(f"{self.file.stem}-damaged-{datetime.now():%Y%m%d-%H%M%S-%f}")
        draft = aside.with_suffix(".part")
        try:
            Database(draft).write(_salvaged(self.file))
            self.file.rename(aside)
            draft.rename(self.file)
        except (OSError, StoreError) as error:
            with suppress(OSError):
                draft.unlink()
            raise StoreError(f"{self.file} is damaged, and no new one can be made.") from error
        return aside

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection | None]:
        """A reader is given `None` if nothing has ever been saved."""
        try:
            if not self.file.exists():
                if not writing:
                    yield None
                    return
                self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.file.touch(0o600)
            opened = sqlite3.connect(self.file, timeout=BUSY_WAIT_S, isolation_level=None)
            with closing(opened):
                self._refuse_newer(opened)  # First, because its tables may not even parse here.
                # A rollback journal, because a write-ahead log is not safe on a network drive.
                for setting in ("synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON"):
                    opened.execute(f"PRAGMA {setting}")
                opened.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                blank = self._is_blank(opened)
                for statement in _SCHEMA if blank and writing else ():
                    opened.execute(statement)
                yield None if blank and not writing else opened
                opened.execute("COMMIT")
        except OSError as error:
            raise StoreError(f"{self.file} cannot be used: {error.strerror}.") from error
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _refuse_newer(self, connection: sqlite3.Connection) -> None:
        maker, version = _stamp(connection)
        if maker == APPLICATION_ID and version > SCHEMA_VERSION:
            raise StoreError(
                f"{self.file} was made by a newer version of Capsight, and is left as it is. "
                "Update Capsight to use it."
            )

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        """Raises unless the file is blank or one that this version knows."""
        self._refuse_newer(connection)
        [(tables,)] = connection.execute("SELECT count(*) FROM sqlite_master")
        if tables and _stamp(connection) != (APPLICATION_ID, SCHEMA_VERSION):
            raise DamagedError(f"{self.file} is damaged.")
        return not tables

    def _explained(self, error: sqlite3.Error) -> StoreError:
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_FULL:
                return StoreError(f"The disk that holds {self.file} is full.")
            case sqlite3.SQLITE_BUSY:
                return StoreError(f"Another program has locked {self.file}.")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                return DamagedError(f"{self.file} is damaged.")
        return StoreError(f"{self.file} cannot be used: {error}. Is the disk full or read-only?")


def _stamp(connection: sqlite3.Connection) -> tuple[int, int]:
    [(maker,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    return maker, version


def _matches(connection: sqlite3.Connection, series: Fingerprint) -> list[int]:
    """The ids under which this series' work is filed, the likeliest first."""
    scored = [
        (-series.agreement(_fingerprint(series.identifiers, samples)), number)
        for number, samples in connection.execute(
            "SELECT id, samples FROM series WHERE identifiers = ?", (series.identifiers,)
        )
    ]
    return [number for score, number in sorted(scored) if score]


def _work(connection: sqlite3.Connection, series: Fingerprint) -> list[Row]:
    """A stack that has none of its own starts with what was saved on its slices one by one."""
    if found := _matches(connection, series):
        return _rows(connection, found[0])
    return [row for part in series.parts for row in _work(connection, part)]


def _fingerprint(identifiers: str, samples: str) -> Fingerprint:
    try:
        return Fingerprint(identifiers, dict(json.loads(samples)))
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError from error


def _add(connection: sqlite3.Connection, series: Fingerprint) -> int | None:
    values = series.identifiers, json.dumps(series.samples)
    return connection.execute("INSERT INTO series VALUES (NULL, ?, ?)", values).lastrowid


def _rows(connection: sqlite3.Connection, number: int) -> list[Row]:
    query = "SELECT kind, id, body FROM records WHERE series = ? ORDER BY position"
    return connection.execute(query, (number,)).fetchall()


def _salvaged(file: Path) -> list[tuple[Fingerprint, list[Row]]]:
    found = []
    address = f"{file.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # or a file that is cut short is refused
        for number, *series in connection.execute("SELECT id, identifiers, samples FROM series"):
            with suppress(sqlite3.Error):
                rows = _rows(connection, number)
                if all(isinstance(text, str) for row in (series, *rows) for text in row):
                    found.append((_fingerprint(*series), rows))
    return found

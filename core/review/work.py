"""A reader's work on one series: typed records, held in memory and saved as they change."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from core.review.history import Edit, History

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@dataclass(frozen=True)
class RecordKind[T]:
    """Its name and its type's field names are stored, so they never change.

    The type is a frozen dataclass of numbers, text, enums, datetimes, tuples, dictionaries and
    other such dataclasses. A field that is added later needs a default.
    """

    name: str
    type: type[T]
    undoable: bool = True
    """False for what is noted without the reader's doing, such as how far they have looked."""

    @cached_property
    def _adapter(self) -> "TypeAdapter[T]":
        from pydantic import TypeAdapter

        return TypeAdapter(self.type)

    def decode(self, body: str) -> T:
        return self._adapter.validate_python(json.loads(body))


_NUMBER = RecordKind("", int)


class Change(NamedTuple):
    kind: str
    id: str
    body: str | None
    """The record as JSON; `None` deletes it."""


def _plain(value: Any) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, np.generic):
        return value.item()
    return {field.name: getattr(value, field.name) for field in fields(value)}


class Records[T](Mapping[str, T]):
    """The records of one kind by id, oldest first. One that is replaced keeps its place."""

    def __init__(self, kind: RecordKind[T], records: dict[str, T], work: "Work") -> None:
        self._kind, self._records, self._work = kind, records, work

    def __getitem__(self, record_id: str) -> T:
        return self._records[record_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def put(self, record_id: str, record: T) -> None:
        if (before := self._records.get(record_id)) != record:
            body = json.dumps(record, default=_plain, separators=(",", ":"))
            self._records[record_id] = record
            self._note(record_id, before, record, body)

    def delete(self, record_id: str) -> None:
        if (before := self._records.pop(record_id, None)) is not None:
            self._note(record_id, before, None, None)

    def _note(self, record_id: str, before: T | None, after: T | None, body: str | None) -> None:
        edit = Edit(self._work, self._kind, record_id, before, after)
        self._work.note(Change(self._kind.name, record_id, body), edit)


class Work:
    """Made on any thread, then used on one. Nothing here waits for the disk."""

    def __init__(
        self,
        saved: Iterable[tuple[str, str, str]] = (),
        save: Callable[[Sequence[Change]], object] = lambda _: None,
        warn: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`saved` holds the kind, id and JSON body of each record; `save` takes a transaction."""
        self._save, self._warn = save, warn
        self._bodies: dict[str, dict[str, str]] = {}
        for kind, record_id, body in saved:
            self._bodies.setdefault(kind, {})[record_id] = body
        if self._bodies:
            _NUMBER.decode("0")  # Loads pydantic now, on the thread that has read the file.
        self._records: dict[str, dict[str, Any]] = {}
        self._transaction: list[Change] | None = None
        self._edits: list[Edit] = []
        self.history = History()
        """Series that are open together are given one to share."""

    def records[T](self, kind: RecordKind[T]) -> Records[T]:
        if kind.name not in self._records:
            records = self._records[kind.name] = {}
            for record_id, body in self._bodies.pop(kind.name, {}).items():
                try:
                    records[record_id] = kind.decode(body)
                except (ValueError, TypeError):
                    self._warn(f"A saved “{kind.name}” of this series is damaged and is not shown.")
        return Records(kind, self._records[kind.name], self)

    @contextmanager
    def together(self, *, run: Hashable = None, undoable: bool = True) -> Iterator[None]:
        """A crash leaves all of the changes made inside, or none, and one undo takes them back.

        Transactions in a row that name the same `run`, as typing does, are undone as one.
        """
        if self._transaction is not None:
            yield
            return
        changes: list[Change] = []
        self._transaction = changes
        try:
            yield
        finally:
            edits, self._edits, self._transaction = self._edits, [], None
            if changes:
                self._save(changes)
            if edits and undoable:
                self.history.record(edits, run)

    def note(self, change: Change, edit: Edit | None = None) -> None:
        # An id from an imported file may hold what is not text, and SQLite would refuse the batch.
        change = change._replace(id=change.id.encode(errors="backslashreplace").decode())
        with self.together():
            assert self._transaction is not None
            self._transaction.append(change)
            if edit and edit.kind.undoable:
                self._edits.append(edit)

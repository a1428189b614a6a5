"""Undo and redo, for every change to saved work."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from core.review.work import RecordKind, Work


class Edit(NamedTuple):
    """`None` stands for no record."""

    work: "Work"
    kind: "RecordKind[Any]"
    id: str
    before: object
    after: object


type Step = list[Edit]
"""One transaction, or a run of them, on one series' work."""


class History:
    def __init__(self, on_change: Callable[[], object] = lambda: None) -> None:
        self._on_change = on_change
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._run: Hashable = None
        self.replayed: Step = []
        """What the last undo or redo changed."""

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def record(self, edits: Step, run: Hashable) -> None:
        if run is not None and run == self._run and self._done[-1][0].work is edits[0].work:
            self._done[-1] += edits
        else:
            self._done.append(edits)
        self._run = run
        self._undone.clear()
        self._on_change()

    def undo(self) -> Sequence[Edit]:
        """Returns what it changed."""
        return self._replay(self._done, self._undone)

    def redo(self) -> Sequence[Edit]:
        return self._replay(self._undone, self._done)

    def _replay(self, source: list[Step], target: list[Step]) -> Step:
        self._run, made = None, list[Edit]()
        while source and not made:  # A step may be void by now, as a mark that found nothing is.
            step = source.pop()
            with step[0].work.together(undoable=False):
                for edit in reversed(step):
                    records = edit.work.records(edit.kind)
                    if (now := records.get(edit.id)) == edit.before:
                        continue
                    made.append(edit._replace(before=now, after=edit.before))
                    if edit.before is None:
                        records.delete(edit.id)
                    else:
                        records.put(edit.id, edit.before)
        if made:
            target.append(made)
        self.replayed = made
        self._on_change()
        return made

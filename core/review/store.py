"""Saved work for a running program: changes are queued, and a thread writes them at once."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from core.readers.fingerprint import Fingerprint
from core.review.database import DamagedError, Database, StoreError
from core.review.work import Change, Work

RETRY_S = 2.0


class Store:
    """What cannot be written stays queued, is tried again, and meanwhile counts as the work."""

    def __init__(
        self,
        file: Path | None,
        on_change: Callable[[], object] = lambda: None,
        on_notice: Callable[[str], object] = lambda _: None,
    ) -> None:
        """Without a `file`, work lasts as long as this object. Listeners run on any thread.

        `on_change` is called when `unsaved` or `problem` may have changed.
        """
        self.problem = ""
        """Why changes cannot be saved, if they cannot."""
        self._database = Database(file) if file else None
        self._on_change, self._on_notice = on_change, on_notice
        self._queue: list[tuple[Fingerprint, Sequence[Change]]] = []
        self._queued = threading.Condition()
        self._disk = threading.Lock()
        self._writer: threading.Thread | None = None
        self._closed = False

    @property
    def unsaved(self) -> bool:
        return bool(self._queue)

    def load(self, series: Fingerprint) -> Work:
        """Waits for the disk. If the file cannot be read, says so and starts from nothing."""
        with self._disk:
            saved = {}
            try:
                if self._database:
                    rows = self._repairing(partial(self._database.read, series))
                    saved = {(kind, record_id): body for kind, record_id, body in rows}
            except StoreError as error:
                self._on_notice(f"Saved work is not shown. {error}")
            for other, changes in self._queue[:]:
                for kind, record_id, body in changes if series.agreement(other) else ():
                    if body is None:
                        saved.pop((kind, record_id), None)
                    else:
                        saved[kind, record_id] = body
        rows = [(*name, body) for name, body in saved.items()]
        return Work(rows, partial(self._enqueue, series), self._on_notice)

    def identifiers(self) -> set[str]:
        """Those of every series that may have work. Waits for the disk."""
        with self._disk:
            known = {series.identifiers for series, _ in self._queue[:]}
            with suppress(StoreError):  # `load` says so.
                known |= self._database.identifiers() if self._database else set()
        return known

    def delete(self, many: Sequence[Fingerprint]) -> None:
        """Waits for the disk. Raises `StoreError`."""
        with self._disk:
            if self._database:
                self._repairing(partial(self._database.delete, many))
            with self._queued:
                self._queue[:] = [
                    entry for entry in self._queue if not any(map(entry[0].agreement, many))
                ]
                self.problem = self.problem if self._queue else ""
        self._on_change()

    def flush(self) -> bool:
        """Try now to write what is queued, and wait. True if it is all on the disk."""
        with self._disk:
            batch = self._queue[:]
            if not batch or not self._database:
                return not batch
            edits = [
                (series, [change for _, changes in entries for change in changes])
                for series, entries in groupby(batch, lambda entry: entry[0])
            ]
            try:
                self._repairing(partial(self._database.write, edits))
            except StoreError as error:
                self.problem = str(error)
            else:
                self.problem = ""
                with self._queued:
                    del self._queue[: len(batch)]
            written = not self.problem
        self._on_change()
        return written

    def close(self) -> None:
        with self._queued:
            self._closed = True
            self._queued.notify()
        if self._writer:
            self._writer.join()
        self.flush()

    def _enqueue(self, series: Fingerprint, changes: Sequence[Change]) -> None:
        with self._queued:
            self._queue.append((series, changes))
            self._queued.notify()
        if self._database and not self._writer:
            self._writer = threading.Thread(target=self._keep_writing, name="store", daemon=True)
            self._writer.start()
        self._on_change()

    def _keep_writing(self) -> None:
        while True:
            with self._queued:
                self._queued.wait_for(lambda: self._queue or self._closed)
                if self._closed:
                    return
            if not self.flush():
                with self._queued:
                    self._queued.wait_for(lambda: self._closed, RETRY_S)

    def _repairing[T](self, action: Callable[[], T]) -> T:
        assert self._database
        with suppress(DamagedError):
            return action()
        aside = self._database.set_aside()
        self._on_notice(
            "The file of saved work was damaged, so some earlier work may be missing. What could "
            f"be read is in a new file, and saving goes on. The damaged one is kept as {aside}."
        )
        return action()

"""The window's saved work, and what the reader is told about it."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal

from core.readers.series import Series
from core.review.store import Store
from core.review.work import Work

NOT_SAVED = (
    "Your latest work is not saved. {} Your work is held while this window stays open, and is "
    "saved as soon as that is possible."
)
SECOND_WINDOW = (
    "Capsight is also open in another window. Both save your work. To see the other's changes to "
    "a series, open it again; if both change one item, the later change stands."
)


class Saving(QObject):
    changed = Signal()
    noticed = Signal(str)
    withdrawn = Signal(str)
    """This notice is no longer true."""
    _store_changed = Signal()

    def __init__(self, file: Path | None, parent: QObject) -> None:
        """Without a `file`, work lasts until the window closes."""
        super().__init__(parent)
        self.file = file
        self.demo_folder: Path | None = None
        """Work on the studies in it never reaches the file."""
        self.store = Store(file, self._store_changed.emit, self.noticed.emit)
        self._passing = Store(None)
        self._presence: QLockFile | None = None
        self._first_use = threading.Lock()
        self._used = False
        self._told = ""
        self._store_changed.connect(self._follow_store)

    def status(self, shown: Series | None) -> tuple[str, str]:
        """A few words, and their label's role."""
        if self.store.problem:
            return "WORK NOT SAVED", "alarm"
        if shown and self.file and self._store_of(shown) is self._passing:
            return "Work on the demo is not saved", "muted"
        if not (self.file and self._used):
            return "", "muted"
        return "Saving…" if self.store.unsaved else "Work saved", "muted"

    def load(self, series: Series) -> Work:
        """For a worker thread."""
        store = self._store_of(series)
        if store is self.store and self._first_use.acquire(blocking=False):
            self._announce()
        return store.load(series.fingerprint())

    def delete(self, many: Sequence[Series]) -> None:
        """For a worker thread. They are of one study."""
        self._store_of(many[0]).delete([series.fingerprint() for series in many])

    def close(self) -> None:
        self.store.close()
        if self._presence:
            self._presence.unlock()

    def _announce(self) -> None:
        """Tell the reader if another window is saving too."""
        if not self.file:
            return
        self._presence = lock = QLockFile(str(self.file.with_suffix(".lock")))
        lock.setStaleLockTime(0)
        with suppress(OSError):  # Saving reports it.
            self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not lock.tryLock(0) and lock.error() is QLockFile.LockError.LockFailedError:
            self.noticed.emit(SECOND_WINDOW)

    def _store_of(self, series: Series) -> Store:
        is_demo = self.demo_folder and series.info.source.is_relative_to(self.demo_folder)
        return self._passing if is_demo else self.store

    def _follow_store(self) -> None:
        self._used = True
        problem = self.store.problem
        notice = problem and NOT_SAVED.format(problem)
        if notice != self._told:
            self.withdrawn.emit(self._told)
            self._told = notice
            if notice:
                self.noticed.emit(notice)
        self.changed.emit()

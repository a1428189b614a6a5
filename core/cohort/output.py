"""The output folder: who may write to it, which files are ours, and the work that is kept."""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from core.cohort import STATE
from core.cohort.outcome import DAMAGE, Outcome
from core.cohort.table import RESULTS_CSV, is_results_csv
from core.errors import CapsightError, UnreadableError
from core.export.formats import FINDINGS_CSV, FINDINGS_JSON
from core.export.sources import Sources
from core.files import write_atomically
from core.readers.sources import File, walk

WORKLIST = f"{STATE}/worklist.json"
_OUR_NAME = re.compile(r"(\d+/)?\w[\w.-]*", re.ASCII)
_DRAFTS = f".{'[0-9a-f]' * 32}.part"


class Output:
    """Every file is entered in a journal before it is written, so none is ever forgotten."""

    def __init__(self, folder: Path, hide_identity: bool) -> None:
        """Raises `CapsightError` if another run has the folder."""
        self.folder, self.state = folder, folder / STATE
        self.sources = Sources()
        self.passed_over = 0
        """Files in the folder that are not ours, and were not read because they lie there."""
        self.state.mkdir(parents=True, exist_ok=True)
        self._lock = _locked(self.state / "lock", folder)
        self._real = folder.resolve()
        self._hide_identity, self._is_among_inputs = hide_identity, False
        self._kept = self.state / ("hidden" if hide_identity else "shown")
        self._journal = self.state / "files-1.txt"
        self._earlier = self._read_journal()
        """By name: the key of the unit that each file was written for."""
        self._written: dict[str, str] = {}

    def close(self) -> None:
        self._lock.close()

    def listing(self, top: Path) -> Iterator[File | UnreadableError]:
        """A walk that leaves out our own files, and the whole folder if it lies below `top`."""
        real_top = top.resolve()
        is_below = self._real != real_top and not real_top.is_relative_to(self._real)
        self._is_among_inputs |= self._real.is_relative_to(real_top)
        current, within = None, None
        for file in walk(top):
            if isinstance(file, File) and file.folder != current:
                current, real = file.folder, Path(file.folder).resolve()
                within = real.relative_to(self._real) if real.is_relative_to(self._real) else None
            if not isinstance(file, File) or within is None:
                yield file
                continue
            name = (within / os.path.basename(file.name)).as_posix()  # noqa: PTH119
            is_ours = name in self._earlier and (is_below or self._real == real_top)
            if is_ours or STATE in within.parts or Path(name).match(_DRAFTS):
                continue
            if _OUR_NAME.fullmatch(name):
                self.sources.files.append(file.name)
            if is_below:
                self.passed_over += 1
            else:
                yield file

    def begin(self, keys: Collection[str]) -> None:
        """Take away all that is not a result of these units. Call it once `sources` are known."""
        self._enter(self._earlier)
        for name in sorted(self._earlier, key=lambda name: name != FINDINGS_JSON):
            if self._earlier[name] not in keys:
                self._remove(name)
        (self.folder / WORKLIST).unlink(missing_ok=True)
        folders = {(self.folder / name).parent for name in self._earlier}
        for folder in {self.folder, self.state, self._kept, *folders}:
            for draft in folder.glob(_DRAFTS):
                draft.unlink()
        if self._hide_identity:
            self._forget(self.state / "shown", ())

    def kept(self, key: str) -> Outcome | None:
        with suppress(*DAMAGE, ValueError):
            return Outcome.unpack((self._kept / key).read_bytes())
        return None

    def keep(self, key: str, packed: bytes) -> None:
        write_atomically(self._kept / key, packed)

    def write(self, name: str, content: bytes | Iterable[bytes], key: str = "") -> None:
        """A file that is already as it should be is left alone. Raises `CapsightError`."""
        path = self.folder / name
        is_source = self.sources.holds(path)
        if self._earlier.get(name) != key and not is_source:
            with self._journal.open("a", encoding="ascii") as journal:
                journal.write(f"{name} {key}\n")
                if self._is_among_inputs:  # After a power cut it would be taken for a source.
                    journal.flush()
                    os.fsync(journal.fileno())
        if is_source or name not in self._earlier or not _holds(path, content):
            self.sources.write(path, content)
        self._written[name] = key

    def finish(self, keys: Collection[str] | None) -> None:
        """Only the work on these units stays kept, or all of it for `None`."""
        for name in self._earlier.keys() - self._written.keys():
            self._remove(name)
        self._earlier = dict(self._written)
        if keys is not None:
            for folder in (self.state / "hidden", self.state / "shown"):
                self._forget(folder, keys)

    def settle(self) -> None:
        """Once the last file is written, the journal need list no others."""
        self._enter(self._written)

    def _enter(self, names: dict[str, str]) -> None:
        if names:
            write_atomically(self._journal, (f"{n} {k}\n".encode() for n, k in names.items()))

    def _read_journal(self) -> dict[str, str]:
        """Without one, `findings.json` tells which files an earlier run wrote."""
        names: dict[str, str] = {}
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            if self._journal.exists():
                lines = self._journal.read_text("ascii", "replace").split("\n")[:-1]
                names = dict(line.partition(" ")[::2] for line in lines)
            else:
                results = json.loads((self.folder / FINDINGS_JSON).read_bytes())["results"]
                listed = [str(name) for result in results for name in result["files"]]
                names = dict.fromkeys([FINDINGS_JSON, FINDINGS_CSV, *listed], "")
        if is_results_csv(self.folder / RESULTS_CSV):
            names[RESULTS_CSV] = ""
        return {name: key for name, key in names.items() if _OUR_NAME.fullmatch(name)}

    def _remove(self, name: str) -> None:
        path = self.folder / name
        if path.is_file() and not self.sources.holds(path):
            path.unlink()
        if path.parent != self.folder:
            with suppress(OSError):  # It holds others.
                path.parent.rmdir()

    def _forget(self, folder: Path, keys: Collection[str]) -> None:
        for path in folder.glob("*"):
            if path.name not in keys:
                path.unlink()


def _holds(path: Path, content: object) -> bool:
    try:
        return isinstance(content, bytes) and path.read_bytes() == content
    except OSError:
        return False


def _locked(file: Path, folder: Path) -> sqlite3.Connection:
    """SQLite has a lock for every system, and it ends with its process."""
    connection = None
    try:
        connection = sqlite3.connect(file, timeout=0, isolation_level=None)
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if connection:
            connection.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise CapsightError(f"Another run is writing to {folder}.") from error
        raise CapsightError(f"{file} cannot be used: {error}.") from error
    return connection

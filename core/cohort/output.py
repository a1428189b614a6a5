"""The output folder: who may write to it, and which of its files are ours."""

import hashlib
import itertools
import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.cohort import STATE
from core.cohort.kept import Kept
from core.errors import CapsightError, UnreadableError
from core.export.formats import FINDINGS_CSV, FINDINGS_JSON
from core.export.sources import Sources
from core.files import DRAFTS, write_atomically
from core.readers.sources import File, walk

WORKLIST = f"{STATE}/worklist.json"
RESULTS_CSV = "results.csv"
_OUR_NAME = re.compile(r"(\d+/)?\w[\w.-]*", re.ASCII)


class _Written(NamedTuple):
    key: str = ""
    """Of the unit that it was written for."""
    sha256: str = ""
    """Empty if only a `findings.json` says that it is a result's."""


class Output:
    """Every file is entered in a journal before it appears, and is ours only while unchanged.

    No other file is ever removed or replaced. An earlier result that is in the way and not known
    to be unchanged is renamed; any other file keeps its name.
    """

    def __init__(self, folder: Path, hide_identity: bool, say: Callable[[str], object]) -> None:
        """Raises `CapsightError` if another run has the folder."""
        self.folder, self.state = folder, folder / STATE
        self.sources = Sources()
        self.kept = Kept(self.state, hide_identity)
        self.passed_over = 0
        """Files in the folder that are not ours, and were not read because they lie there."""
        self.state.mkdir(parents=True, exist_ok=True)
        self._lock = _locked(self.state / "lock", folder)
        self._real, self._say, self._is_among_inputs = folder.resolve(), say, False
        self._journal = self.state / "files-1.txt"
        self._earlier = self._read_journal()
        self._written: dict[str, _Written] = {}

    def close(self) -> None:
        self._lock.close()

    def listing(self, top: Path) -> Iterator[File | UnreadableError]:
        """A walk that leaves out our own files, and the whole folder if it lies below `top`."""
        real_top = top.resolve()
        is_below = not real_top.is_relative_to(self._real)
        hides_results = is_below or self._real == real_top
        self._is_among_inputs |= self._real.is_relative_to(real_top)
        current, within = None, None
        for file in walk(top, each_link=True):
            if isinstance(file, File) and file.folder != current:
                current, real = file.folder, Path(file.folder).resolve()
                within = real.relative_to(self._real) if real.is_relative_to(self._real) else None
            if not isinstance(file, File):
                yield file
            elif within is None:
                if os.path.islink(file.name) and self._real in file.path.resolve().parents:  # noqa: PTH114
                    self.sources.files.append(file.name)
                yield file
            elif not self._is_hidden(name := within / file.path.name, hides_results):
                if _OUR_NAME.fullmatch(name.as_posix()):
                    self.sources.files.append(file.name)
                if is_below:
                    self.passed_over += 1
                else:
                    yield file

    def begin(self, keys: Collection[str]) -> None:
        """Take away all that is not a result of these units. Call it once `sources` are known."""
        self._enter(self._earlier)
        for name in (FINDINGS_JSON, FINDINGS_CSV, RESULTS_CSV):  # They speak for a whole run.
            if name in self._earlier:
                with suppress(CapsightError):  # It is said when the file is due.
                    self._make_room(name)
        for name, written in self._earlier.items():
            if written.key not in keys:
                self._remove(name)
        (self.folder / WORKLIST).unlink(missing_ok=True)
        for folder in {self.state, *((self.folder / name).parent for name in self._earlier)}:
            for draft in folder.glob(DRAFTS):
                draft.unlink()
        self.kept.begin()

    def write(self, name: str, content: bytes | Iterable[bytes], key: str = "") -> None:
        """A file that is already as it should be is left alone. Raises `CapsightError`."""
        path = self.folder / name
        self.sources.check(path)
        if path.parent != self.folder and path.parent.is_symlink():
            raise CapsightError(f"{path}: not written, because its folder is a link.")
        if not isinstance(content, bytes):
            self._make_room(name)
            self.sources.write(path, self._noting(name, content))
            return
        written = _Written(key, hashlib.sha256(content).hexdigest())
        if self._earlier.get(name) == written and _sha256(path) == written.sha256:
            self._written[name] = written
        elif not self._is_ours(name) and _sha256(path) == written.sha256:
            self._note(name, written)
        else:
            self._make_room(name)
            self._note(name, written)
            if not self.kept.link(key, written.sha256, path):
                self.sources.write(path, content)

    def finish(self, keys: Collection[str] | None) -> None:
        """Only the work on these units stays kept, or all of it for `None`."""
        for name in self._earlier.keys() - self._written.keys():
            self._remove(name)
        if keys is not None:
            self.kept.retain(keys)

    def settle(self) -> None:
        """Once the last file is written, the journal need list no others that are gone."""
        left = {n: one for n, one in self._earlier.items() if (self.folder / n).exists()}
        self._enter(left | self._written)

    def _is_hidden(self, name: Path, hides_results: bool) -> bool:
        is_result = hides_results and name.as_posix() in self._earlier
        return is_result or STATE in name.parts or name.match(DRAFTS)

    def _noting(self, name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
            yield piece
        self._note(name, _Written("", digest.hexdigest()))

    def _note(self, name: str, written: _Written) -> None:
        with self._journal.open("ab") as journal:
            journal.write(_line(name, written))
            if self._is_among_inputs:  # After a power cut it would be taken for a source.
                journal.flush()
                os.fsync(journal.fileno())
        self._written[name] = written

    def _enter(self, names: dict[str, _Written]) -> None:
        write_atomically(self._journal, itertools.starmap(_line, names.items()))

    def _read_journal(self) -> dict[str, _Written]:
        """Without one, `findings.json` tells which files an earlier run or the window wrote."""
        names = {FINDINGS_JSON: _Written()}
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            if self._journal.exists():
                lines = self._journal.read_text("ascii", "replace").split("\n")[:-1]
                names |= {name: _Written(*rest[:2]) for name, *rest in map(_words, lines)}
            else:
                results = json.loads((self.folder / FINDINGS_JSON).read_bytes())["results"]
                listed = [str(name) for result in results for name in result["files"]]
                names |= dict.fromkeys([FINDINGS_CSV, RESULTS_CSV, *listed], _Written())
        return {name: one for name, one in names.items() if _OUR_NAME.fullmatch(name)}

    def _make_room(self, name: str) -> None:
        """Raises `CapsightError` if a file of the user's has the name."""
        path = self.folder / name
        self.sources.check(path)
        if self._is_ours(name):
            path.unlink()
        elif os.path.lexists(path):
            if name not in self._earlier:
                raise CapsightError(f"{path}: not written, because another file has that name.")
            others = (path.with_name(f"old-{n}-{path.name}") for n in itertools.count(1))
            aside = path.rename(next(itertools.filterfalse(os.path.lexists, others)))
            renamed = aside.relative_to(self.folder).as_posix()
            self._say(f"The earlier {name} may hold your work, so it is now {renamed}.")

    def _remove(self, name: str) -> None:
        path = self.folder / name
        if self._is_ours(name) and not self.sources.holds(path):
            path.unlink()
        if path.parent != self.folder and self._earlier[name].sha256:
            with suppress(OSError):  # It holds others.
                path.parent.rmdir()

    def _is_ours(self, name: str) -> bool:
        path, sha256 = self.folder / name, self._earlier.get(name, _Written()).sha256
        return bool(sha256) and _sha256(path) == sha256 and path.resolve() == self._real / name


def _line(name: str, written: _Written) -> bytes:
    return f"{name} {written.key} {written.sha256}\n".encode()


def _words(line: str) -> list[str]:
    return line.split(" ")


def _sha256(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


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

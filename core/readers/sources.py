"""Files on disk and files inside ZIP archives, found and opened alike."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from core.errors import UnreadableError
from core.readers import limits

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)
"""What reading a file or an archive's member can raise."""

_DIGITS = re.compile(r"[0-9]+")


class File:
    """Its name is kept as text, because making a `Path` takes as long as reading a header."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def path(self) -> Path:
        return Path(self.name)

    @property
    def folder(self) -> str:
        return self.name.rpartition(os.sep)[0]

    def open(self) -> IO[bytes]:
        return open(self.name, "rb", buffering=0)  # noqa: PTH123

    def size(self, stream: IO[bytes]) -> int:
        return os.fstat(stream.fileno()).st_size

    def on_disk(self) -> Path:
        """A real file with this content, for libraries that open files themselves."""
        return self.path.absolute()

    def beside(self, name: str) -> "File | None":
        """The file of that name in the same folder, if there is one."""
        path = self.path.with_name(name)
        return File(str(path)) if path.is_file() else None


class Member(File):
    __slots__ = ("_archive", "_entry")

    def __init__(self, archive: "Archive", entry: zipfile.ZipInfo) -> None:
        super().__init__(f"{archive.name}{os.sep}{entry.filename.replace('/', os.sep)}")
        self._archive, self._entry = archive, entry

    @property
    def address(self) -> tuple[str, int]:
        """The archive's name, and the offset by which `Archive.member` finds it again."""
        return self._archive.name, self._entry.header_offset

    def open(self) -> IO[bytes]:
        return self._archive.zip.open(self._entry)

    def size(self, stream: IO[bytes]) -> int:
        return self._entry.file_size

    def on_disk(self) -> Path:
        return self._archive.extract(self._entry)

    def beside(self, name: str) -> File | None:
        try:
            entry = self._archive.zip.getinfo(
                str(PurePosixPath(self._entry.filename).with_name(name))
            )
        except KeyError:
            return None
        return Member(self._archive, entry)


class Archive:
    """A ZIP, read in place. No member's name is ever used as a path to write to."""

    def __init__(self, file: File) -> None:
        self.name = file.name
        self.zip = zipfile.ZipFile(file.name)
        self._scratch: Path | None = None
        self._lock = threading.Lock()
        entries = self.zip.infolist()
        self._by_offset = {entry.header_offset: entry for entry in entries}
        expanded = sum(entry.file_size for entry in entries)
        allowed = max(limits.ZIP_RATIO_FROM_BYTES, limits.ZIP_RATIO * file.path.stat().st_size)
        if len(entries) > limits.ZIP_MEMBERS:
            raise UnreadableError(file.path, f"over the limit of {limits.ZIP_MEMBERS:,} files")
        if expanded > min(allowed, limits.ZIP_BYTES):
            raise UnreadableError(
                file.path,
                f"it would expand to {expanded / 2**30:,.1f} GiB, which is over the limit",
            )
        if any(entry.flag_bits & 1 for entry in entries):
            raise UnreadableError(file.path, "the archive has a password; unpack it first")

    def members(self) -> list[File]:
        entries = [
            entry
            for entry in self.zip.infolist()
            if not entry.is_dir() and not _is_clutter(PurePosixPath(entry.filename).name)
        ]
        entries.sort(key=lambda entry: natural_key(entry.filename))
        return [Member(self, entry) for entry in entries]

    def member(self, offset: int) -> Member:
        return Member(self, self._by_offset[offset])

    def extract(self, entry: zipfile.ZipInfo) -> Path:
        """Copy a member to a private folder, which goes when the archive does."""
        with self._lock:
            if self._scratch is None:
                self._scratch = Path(tempfile.mkdtemp(prefix="capsight-"))
                weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
            suffixes = re.search(r"(\.[a-z0-9]{1,5}){0,2}\Z", entry.filename.lower())
            target = self._scratch / f"{entry.header_offset}{suffixes[0] if suffixes else ''}"
            if not target.exists():
                draft = self._scratch / "draft"
                with self.zip.open(entry) as source, draft.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                draft.replace(target)
            return target


def walk(folder: Path, each_link: bool = False) -> Iterator[File | UnreadableError]:
    """Every regular file below `folder`, in natural order. Links are followed once.

    With `each_link`, a folder that lies elsewhere is listed under every link that leads to it,
    and a link that leads nowhere is an error.
    """
    top, own = Path(os.path.realpath(folder)), set[str]()
    pending = [(str(folder), own)]
    while pending:
        current, visited = pending.pop()
        real = os.path.realpath(current)
        if each_link and (Path(real).is_relative_to(top) or top.is_relative_to(real)):
            visited = own
        elif each_link and visited is own:
            visited = set()
        if real in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(current) as listing:
                entries = [entry for entry in listing if not _is_clutter(entry.name)]
        except OSError as error:
            yield unreadable(Path(current), error)
            continue
        folders = []
        for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
            try:
                if entry.is_file():
                    yield File(entry.path)
                elif entry.is_dir():
                    folders.append((entry.path, visited))
                elif each_link and not entry.name.startswith("."):
                    entry.stat()  # A link to a drive that is away may be a whole study.
            except OSError as error:
                yield unreadable(Path(entry.path), error)
        pending += reversed(folders)


def natural_key(name: str) -> tuple[str, str]:
    """Sorts `img (2)` before `img (10)`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name


def series_key(place: str, *identity: object) -> str:
    return hashlib.sha256(ascii((os.path.realpath(place), identity)).encode()).hexdigest()[:24]


def unreadable(path: Path, error: Exception) -> UnreadableError:
    if isinstance(error, UnreadableError):
        return UnreadableError(error.path, error.cause)  # Its traceback would keep data alive.
    if isinstance(error, OSError) and error.strerror:
        return UnreadableError(path, error.strerror.lower())
    return UnreadableError(path, f"the file is damaged ({error})")


def _is_clutter(name: str) -> bool:
    """macOS leaves a `._` twin, with the same extension, beside each file that it copies."""
    return name.startswith("._")

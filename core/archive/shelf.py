"""Retrieved studies on disk: a folder each, with a folder for each series and a note."""

import json
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import filelock
from pydantic import TypeAdapter

from core.archive.errors import ArchiveError, on_disk
from core.archive.inbox import HIDDEN, path_name
from core.archive.records import StudyRecord
from core.archive.saved import Archive
from core.files import user_folder, write_atomically

NOTE = "retrieved.json"
_NAME = re.compile("[0-9a-f]{20}")


@dataclass(frozen=True)
class Note:
    archive: str
    study: StudyRecord
    listed: int
    """How many series the archive had."""
    series: dict[str, int] = field(default_factory=dict)
    """How many objects each series that is here has, by its folder's name."""
    format: int = 1


@dataclass(frozen=True)
class Kept:
    folder: Path
    note: Note
    size_mb: int

    @property
    def is_finished(self) -> bool:
        return not self.folder.name.startswith(HIDDEN)

    @property
    def extent(self) -> str:
        if not self.is_finished:
            return "Interrupted"
        here, listed = len(self.note.series), self.note.listed
        return "Whole study" if here >= listed else f"{here} of {listed} series"


def default_shelf() -> Path:
    return user_folder() / "retrieved"


def study_folder(shelf: Path, archive: Archive, study: StudyRecord) -> Path:
    """Anonymised studies may share a UID, and an archive may correct a study's patient."""
    patient = study.patient_id, study.patient_name
    return shelf / path_name(archive.address, archive.ae_title, study.uid, *patient)


def staging_of(folder: Path) -> Path:
    return folder.with_name(f"{HIDDEN}{folder.name}")


def read_note(folder: Path) -> Note | None:
    with suppress(OSError, ValueError):
        note = TypeAdapter(Note).validate_python(json.loads((folder / NOTE).read_bytes()))
        return replace(note, series={k: n for k, n in note.series.items() if _NAME.fullmatch(k)})
    return None


def write_note(folder: Path, note: Note) -> None:
    write_atomically(folder / NOTE, json.dumps(asdict(note), indent=2).encode())


def kept_studies(shelf: Path) -> list[Kept]:
    """The latest first, with interrupted retrievals, which also take up room."""
    found = []
    with on_disk(shelf):
        for folder in shelf.iterdir() if shelf.is_dir() else ():
            if _NAME.fullmatch(folder.name.removeprefix(HIDDEN)) and (note := read_note(folder)):
                with suppress(FileNotFoundError):  # A retrieval may be moving its files.
                    size = sum(one.stat().st_size for one in folder.glob("*/*"))
                    found.append(
                        ((folder / NOTE).stat().st_mtime, Kept(folder, note, math.ceil(size / 1e6)))
                    )
    return [kept for _, kept in sorted(found, key=lambda pair: -pair[0])]


def delete(kept: Kept) -> None:
    """It is hidden first, so that what a failure leaves cannot pass for the study."""
    folder = kept.folder.with_name(kept.folder.name.removeprefix(HIDDEN))
    with claimed(folder), on_disk(kept.folder):
        if (staging := staging_of(folder)).exists():
            shutil.rmtree(staging)
        if kept.is_finished and folder.exists():
            shutil.rmtree(folder.rename(staging))


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other windows and commands away from a study's folder."""
    file = folder.with_name(f"{HIDDEN}{folder.name}.lock")
    lock = filelock.FileLock(file, blocking=False)
    with on_disk(folder.parent):
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ArchiveError("This study is being retrieved already.") from None
    try:
        yield
    finally:
        if os.name == "posix":  # While it is held. On Windows, releasing removes it.
            file.unlink(missing_ok=True)
        lock.release()

"""The files that are analysed together: one patient's DICOM, or one study of another format."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from core.cohort.job import digest
from core.readers.finder import Found
from core.readers.series import Series
from core.readers.sources import Archive, File, Member, walk

_VOLUMES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


class Entry(NamedTuple):
    name: str
    """The file's, or that of the archive that holds it."""
    named: bool = False
    offset: int | None = None
    """Within the archive."""

    @classmethod
    def of(cls, file: File, named: bool = False) -> "Entry":
        name, offset = file.address if isinstance(file, Member) else (file.name, None)
        return cls(name, named, offset)


class Stamp(NamedTuple):
    """Digests of the sizes and times of files."""

    rough: str
    """The same on every machine that shares them."""
    exact: str
    """Also changes when a file is replaced by one of its size and time."""
    latest_ns: int


@dataclass(frozen=True)
class Unit:
    entries: Sequence[Entry]
    rough_stamp: str
    labels: Mapping[str, range] = field(default_factory=dict)
    """By noun: the numbers that stand for its patient, studies and series if identity is hidden."""
    unread_files: int = 0
    """Those beside it that could not be told to belong to anyone."""
    spoiled: Mapping[str, str] = field(default_factory=dict)
    """By key: series that have ended a worker, and how."""
    found: Sequence[Found] = ()
    """The same files with their headers, if those are still at hand."""

    @property
    def sources(self) -> list[Path]:
        """What to name if nothing more is known of it."""
        first, *others = self.entries
        alone = not others or first.offset is not None or first.name.lower().endswith(_VOLUMES)
        paths = (Path(entry.name) for entry in self.entries)
        return list(dict.fromkeys(path if alone else path.parent for path in paths))

    def files(self) -> Iterator[Found]:
        archives: dict[str, Archive] = {}
        for name, named, offset in self.entries:
            if offset is None:
                yield Found(File(name), named)
                continue
            if name not in archives:  # A copy, so that what it unpacks goes with this unit.
                archives[name] = copy.copy(_archive(name, stamp([Entry(name)])))
            yield Found(archives[name].member(offset), named)


def stamp(entries: Iterable[Entry]) -> Stamp:
    names = dict.fromkeys(entry.name for entry in entries)
    companions = (other for name in names for other in _companions(name))
    rough, exact = list[object](), list[tuple[int, int]]()
    for name in (*names, *companions):
        try:
            status = os.stat(name)  # noqa: PTH116 (a `Path` for each file is slow)
        except OSError:
            continue
        rough.append((status.st_size, int(status.st_mtime)))
        exact.append((status.st_mtime_ns, status.st_ctime_ns))
    return Stamp(digest(rough), digest(rough, exact), max(map(max, exact), default=0))


def entries_of(series: Iterable[Series]) -> list[Entry]:
    """Ordered by name, however they were catalogued."""
    files = (
        file
        for one in series
        for file in (*one.files, *(each.file for each in getattr(one, "instances", ())))
    )
    return [Entry(name) for name in sorted({Entry.of(file).name for file in files})]


@lru_cache(maxsize=1)
def _archive(name: str, _: Stamp) -> Archive:
    """A whole cohort may lie in one, and listing that takes longer than a small study."""
    return Archive(File(name))


def _companions(name: str) -> list[str]:
    """Other files that are read along with this one."""
    lower = name.lower()
    if not lower.endswith((*_VOLUMES, ".mrxs", ".vms", ".vmu")):
        return []
    path = Path(name)
    if lower.endswith(".mrxs"):
        return [file.name for file in walk(path.with_suffix("")) if isinstance(file, File)]
    sidecar = str((path.with_suffix("") if lower.endswith(".gz") else path).with_suffix(".json"))
    if not lower.endswith((".mhd", ".nhdr", ".vms", ".vmu")):
        return [sidecar]
    from core.readers.volumes import data_file

    try:
        if data := data_file(path):
            return [sidecar, str(data)]
        return sorted(str(other) for other in path.parent.iterdir() if other.is_file())
    except OSError:
        return []

"""Dividing a tree into units, in the order of their results, without keeping its headers."""

import os
import pickle
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

from core.analyses.partners import MOST_ANONYMOUS, is_anonymised, same_patient
from core.cohort.copies import Piece, apart
from core.cohort.job import Job, digest
from core.cohort.parting import MOST_STUDIES, independent
from core.cohort.unit import Entry, Unit, stamp
from core.errors import UnreadableError
from core.export.formats import Format as Export
from core.readers.dicom.collection import series_of
from core.readers.dicom.instance import Instance
from core.readers.dicom.series import glance
from core.readers.finder import Finder, Found
from core.readers.formats import Format
from core.readers.series import Kind, Patient, SeriesInfo
from core.readers.sources import File

MOST_HEADERS_KEPT = 20_000
FILES_A_REPORT = 256
_KINDS = {Format.VOLUME: Kind.VOLUME, Format.SLIDE: Kind.SLIDE}
_NOUNS = {Kind.VOLUME: "Volume", Kind.SLIDE: "Slide", Kind.FRAMES: "Frames", Kind.OTHER: "File"}
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE files (series, position, name, named, offset, image, PRIMARY KEY (series, position))
    WITHOUT ROWID;
CREATE TABLE series (id INTEGER PRIMARY KEY, info, first, folder);
"""


class _Rank(IntEnum):
    """As a catalogue of the whole tree would list them."""

    DICOM = 0
    FILE = 1
    PICTURES = 2
    NO_IMAGE = 3


@dataclass(slots=True)
class Plan:
    """What is held of each unit for the length of a run."""

    rank: _Rank
    position: int
    """Of its first file among all."""
    series: list[int] = field(default_factory=list)
    kind: Kind = Kind.FRAMES
    """Of series that are not DICOM."""
    studies: int = 1
    key: str = ""
    """Stands for all that its results depend on."""
    rough_stamp: str = ""
    labels: dict[str, range] | None = None
    unread_files: int = 0


class Survey(Finder):
    """Reads headers and no pixels. The list of files lies in a database that has no name."""

    checks_pictures = False

    def __init__(
        self,
        job: Job,
        listing: Callable[[Path], Iterator[File | UnreadableError]],
        on_files: Callable[[int], object] = lambda _: None,
    ) -> None:
        super().__init__()
        self.plans: list[Plan] = []
        self.failures: list[tuple[int, UnreadableError]] = []
        """Each with its position among the files."""
        self.frame_folders: list[str] = []
        self.shared_ids = 0
        """Patient IDs with too many studies to be one person's."""
        self._wants_photographs = all(one.kind is Kind.SLIDE for one in job.analyses)
        self._job, self._listing, self._on_files = job, listing, on_files
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._series: dict[Hashable, int] = {}
        self._frames = Counter[int]()
        self._patients: dict[Hashable, list[tuple[SeriesInfo, Plan]]] = {}
        self._loose: list[Plan] = []
        self._given: set[Path] = set()
        self._position, self._damaged = 0, ""
        self._kept: list[Found] | None = []
        self._began_ns = time.time_ns()

    def run(self, paths: Sequence[Path]) -> None:
        self._given = {path.absolute() for path in paths}
        for path in paths:
            self.add_input(path)
        self._series, self._patients = {}, {}
        if self._job.models and 2 <= len(self._loose) <= MOST_ANONYMOUS:  # They may be partners.
            for plan in self._loose[1:]:
                self._loose[0].series += plan.series
                self._loose[0].studies += 1
                self.plans.remove(plan)
        self.plans = [part for plan in self.plans for part in self._parts(plan)]
        self.plans.sort(key=lambda plan: (plan.rank, plan.position))
        if self._job.hide_identity:
            self._label()
        if Export.PDF in self._job.formats and self.failures:
            self._share_out_failures()
        job_key = self._job.key
        for plan in self.plans:
            entries = self._entries(plan)
            plan.rough_stamp, exact, latest_ns = stamp(entries)
            place = os.path.realpath(entries[0].name)  # The ids of findings rest on it.
            plan.key = digest(job_key, entries, place, exact, plan.labels, plan.unread_files)
            if latest_ns >= self._began_ns or len(self.plans) > 1:
                self._kept = None

    def unit(self, plan: Plan, with_headers: bool) -> Unit:
        """Headers are at hand only for a lone unit, and cannot be sent to a worker."""
        about = plan.rough_stamp, plan.labels or {}, plan.unread_files
        return Unit(self._entries(plan), *about, found=(with_headers and self._kept) or ())

    def close(self) -> None:
        self._database.close()

    def listing(self, folder: Path) -> Iterator[File | UnreadableError]:
        return self._listing(folder)

    def fail(self, error: UnreadableError) -> None:
        self._position += 1
        if self._damaged != str(error.path):  # A damaged picture is reported with its unit.
            self.failures.append((self._position, error))

    def take(self, found: Found) -> None:
        self._position += 1
        if found.is_frame and self._wants_photographs:
            found = found._replace(named=True)
        if instance := found.instance:
            series, image = self._dicom_series(instance), _image(instance) or self._position
        else:
            series, image = self._other_series(found), None
        name, named, offset = Entry.of(found.file, found.named)
        values = series, self._position, os.fsencode(name), named, offset, image
        self._database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", values)
        self._damaged = "" if found.format else str(found.file.path)
        if self._kept is not None:  # A lone study need not be read twice.
            self._kept.append(found)
            if len(self.plans) > 1 or len(self._kept) > MOST_HEADERS_KEPT:
                self._kept = None
        if self._position % FILES_A_REPORT == 0:
            self._on_files(self._position)

    def _dicom_series(self, instance: Instance) -> int:
        """Each folder's piece of it is a series of its own, until copies have been told apart."""
        whole, folder = hash(series_of(instance)), instance.file.folder
        if (key := hash((whole, folder))) not in self._series:
            info = glance(instance)
            self._series[key] = piece = self._position
            first = self._series.setdefault(whole, piece)
            values = piece, pickle.dumps(info), first, os.fsencode(folder)
            self._database.execute("INSERT INTO series VALUES (?, ?, ?, ?)", values)
            self._patient(info, first).series.append(piece)
        self._frames[self._series[key]] += instance.frame_count
        return self._series[key]

    def _patient(self, info: SeriesInfo, series: int) -> Plan:
        alike = (info.patient, info.study.uid or series) if is_anonymised(info) else info.patient.id
        patients = self._patients.setdefault(alike, [])
        for first, plan in reversed(patients):
            if is_anonymised(info) or same_patient(first, info):
                return plan
        patients.append((replace(info, source=Path()), self._plan(_Rank.DICOM)))
        return patients[-1][1]

    def _other_series(self, found: Found) -> int:
        file = found.file
        if found.is_frame and file.folder in self._series:
            return self._series[file.folder]
        plan = self._plan(_Rank.PICTURES if found.is_frame else _Rank.FILE)
        plan.series.append(self._position)
        plan.kind = _KINDS.get(found.format or Format.PICTURE, Kind.FRAMES)
        if found.is_frame:
            self._series[file.folder] = self._position
            self.frame_folders.append(file.folder)
        elif plan.kind is Kind.VOLUME:
            path = file.path.absolute()
            self._loose += [plan] * bool(self._given & {path, path.parent})
        return self._position

    def _plan(self, rank: _Rank) -> Plan:
        self.plans.append(Plan(rank, self._position))
        return self.plans[-1]

    def _parts(self, plan: Plan) -> Iterator[Plan]:
        if plan.rank is not _Rank.DICOM:
            yield plan
            return
        copies = [self._infos(self._joined(one)) for one in apart(self._pieces(plan), self._images)]
        self.shared_ids += any(len({i.study.uid for i in one}) > MOST_STUDIES for one in copies)
        for infos in (part for one in copies for part in independent(one, self._job)):
            series = [int(info.key) for info in infos]
            has_images = any(info.kind is not Kind.OTHER for info in infos)
            studies = len({info.study.uid for info in infos})
            yield Plan(
                plan.rank if has_images else _Rank.NO_IMAGE, series[0], series, studies=studies
            )

    def _pieces(self, plan: Plan) -> list[Piece]:
        query, pieces = "SELECT info, first, folder FROM series WHERE id = ?", []
        for number in plan.series:
            pickled, first, folder = self._database.execute(query, (number,)).fetchone()
            info, path = pickle.loads(pickled), Path(os.path.abspath(os.fsdecode(folder)))  # noqa: PTH100
            pieces.append(Piece(number, first, path, info.study.uid, info.kind is not Kind.OTHER))
        return pieces

    def _images(self, piece: Piece) -> set[int]:
        query = "SELECT image FROM files WHERE series = ?"
        return {image for (image,) in self._database.execute(query, (piece.number,))}

    def _joined(self, pieces: Sequence[Piece]) -> list[int]:
        """The series that they make, each under its first piece's number."""
        firsts: dict[int, int] = {}
        for number, series, *_ in pieces:
            if (first := firsts.setdefault(series, number)) != number:
                self._database.execute(
                    "UPDATE files SET series = ? WHERE series = ?", (first, number)
                )
                self._frames[first] += self._frames.pop(number)
        return list(firsts.values())

    def _infos(self, numbers: Sequence[int]) -> list[SeriesInfo]:
        """Of DICOM series, with their numbers as keys."""
        query = "SELECT info FROM series WHERE id = ?"
        return [
            replace(pickle.loads(info), key=str(series), frames=self._frames[series])
            for series in numbers
            for (info,) in self._database.execute(query, (series,))
        ]

    def _entries(self, plan: Plan) -> list[Entry]:
        query = "SELECT position, name, named, offset FROM files WHERE series = ?"
        rows = sorted(row for one in plan.series for row in self._database.execute(query, (one,)))
        return [Entry(os.fsdecode(name), bool(named), offset) for _, name, named, offset in rows]

    def _label(self) -> None:
        """Each unit is given its own numbers, so that it need not wait for those before it."""
        used, met = Counter[str](), dict[frozenset[Patient], range]()
        for plan in self.plans if len(self.plans) > 1 else ():
            infos = self._infos(plan.series)
            needed = Counter(_NOUNS[info.kind] for info in infos)
            patients = frozenset(info.patient for info in infos)
            needed["Patient"] = 0 if patients in met else len(patients)
            needed["Study"] = len({(one.patient, one.study.uid, one.study.date) for one in infos})
            needed[_NOUNS[plan.kind]] += len(plan.series) - len(infos)
            plan.labels = {
                noun: range(used[noun] + 1, used[noun] + 1 + many)
                for noun, many in (+needed).items()
            }
            if patients:
                plan.labels["Patient"] = met.setdefault(
                    patients, plan.labels.get("Patient", range(0))
                )
            used += needed

    def _share_out_failures(self) -> None:
        """A report mentions an unread file if its unit is the only one, or the nearest."""
        failed = [error.path.absolute() for _, error in self.failures]
        below: dict[Path, list[Plan]] = {folder: [] for path in failed for folder in path.parents}
        for plan in self.plans:
            folders = {Path(entry.name).absolute().parent for entry in self._entries(plan)}
            for folder in {each for one in folders for each in (one, *one.parents)} & below.keys():
                below[folder].append(plan)
        for path in failed:
            nearest = next((below[folder] for folder in path.parents if below[folder]), self.plans)
            if len(nearest) == 1:
                nearest[0].unread_files += 1


def _image(instance: Instance) -> int | None:
    """Equal for files that claim to be the same image of a series."""
    get = instance.attributes.get
    return hash((uid, get("InstanceNumber"))) if (uid := get("SOPInstanceUID")) else None

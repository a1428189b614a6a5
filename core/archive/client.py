"""One interface to an archive, whichever protocol it speaks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from core.archive.errors import ArchiveError
from core.archive.lines import Lines
from core.archive.records import (
    SERIES_FIELDS,
    STUDY_FIELDS,
    Matches,
    Query,
    Row,
    SeriesRecord,
    StudyRecord,
    checked_uid,
)

if TYPE_CHECKING:
    from pydicom import Dataset

    from core.archive.inbox import Inbox

MOST_STUDIES = 2_000
MOST_OBJECTS = 1_000_000
"""Also of the series in a study."""
NOBODY = "CAPSIGHT-TEST"
"""The patient ID that a test of the connection searches for."""
ROUND = 50
MAYBE_CUT = "The list ends at a round number, where some archives stop without saying so."
ARCHIVE_CUT = "The archive has more matches than it will list."


class Level(StrEnum):
    STUDY = "STUDY"
    SERIES = "SERIES"
    IMAGE = "IMAGE"


class Client(ABC):
    """Its methods wait for the network, raise `ArchiveError`, and may run on several threads."""

    def __init__(self, lines: Lines) -> None:
        self.lines, self.archive = lines, lines.archive

    @abstractmethod
    def find(
        self, level: Level, keys: Row, fields: Sequence[str], most: int, known: int | None = None
    ) -> Matches[Row]:
        """Up to `most` rows, whose first field is their UID. `known` is how many are expected."""

    @abstractmethod
    def fetch(self, study_uid: str, series_uid: str, only: Sequence[str], inbox: "Inbox") -> None:
        """These objects of the series, or all if none is named, as the archive has them stored."""

    @abstractmethod
    def store(self, objects: Sequence["Dataset"]) -> Iterator[str]:
        """For each in turn, why the archive did not take it, if so. All are of one SOP class."""

    @abstractmethod
    def test(self) -> str:
        """What was found to work."""

    @abstractmethod
    def close(self) -> None: ...

    def search(self, query: Query) -> Matches[StudyRecord]:
        """The newest first."""
        rows = self.find(Level.STUDY, query.keys(), STUDY_FIELDS, MOST_STUDIES)
        studies = sorted(map(StudyRecord.of, rows.found), key=lambda one: one.date, reverse=True)
        is_round = len(studies) >= ROUND and len(studies) % ROUND <= 1  # Orthanc gives one more.
        caveat = rows.caveat or MAYBE_CUT * is_round
        return Matches(studies, caveat and f"{caveat} Narrow the search.")

    def studies_with(self, uid: str) -> list[StudyRecord]:
        """Several, if the archive has filed one UID under several patients."""
        keys = {"StudyInstanceUID": checked_uid(uid)}
        rows = self.find(Level.STUDY, keys, STUDY_FIELDS, MOST_STUDIES, known=1).found
        return [one for one in map(StudyRecord.of, rows) if one.uid == uid]

    def study(self, uid: str, patient_id: str | None = None) -> StudyRecord:
        found = [one for one in self.studies_with(uid) if patient_id in (None, one.patient_id)]
        if not found:
            raise ArchiveError("The archive has no such study.")
        if len({one.patient_id for one in found}) > 1:
            raise ArchiveError("The archive has filed this study's UID under several patients.")
        return found[0]

    def series(self, study: StudyRecord) -> Matches[SeriesRecord]:
        keys = {"StudyInstanceUID": checked_uid(study.uid)}
        rows = self.find(Level.SERIES, keys, SERIES_FIELDS, MOST_OBJECTS, study.series)
        series = sorted(map(SeriesRecord.of, rows.found), key=lambda one: one.number or 0)
        if study.series is None:
            return Matches(series, rows.caveat)
        short = (
            f"The archive counts {study.series:,} series in this study, but lists {len(series)}."
        )
        return Matches(series, short * (len(series) < study.series))

    def objects(self, study_uid: str, series: SeriesRecord) -> Matches[Row]:
        keys = {
            "StudyInstanceUID": checked_uid(study_uid),
            "SeriesInstanceUID": checked_uid(series.uid),
        }
        fields = "SOPInstanceUID", "SOPClassUID"
        return self.find(Level.IMAGE, keys, fields, MOST_OBJECTS, series.objects)


def cut_at(most: int) -> str:
    return f"More than {most:,} match, and only that many are listed."

"""What is asked of an archive, and what it says of its studies and series."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Self

from core.archive.errors import ArchiveError

type Row = Mapping[str, str]
"""Text by DICOM keyword. Several values are joined by backslashes."""

LONGEST_KEY = 64
STUDY_FIELDS = (
    *("StudyInstanceUID", "PatientName", "PatientID", "PatientBirthDate", "StudyDate"),
    *("AccessionNumber", "StudyDescription", "ModalitiesInStudy"),
    *("NumberOfStudyRelatedSeries", "NumberOfStudyRelatedInstances"),
)
SERIES_FIELDS = (
    *("SeriesInstanceUID", "SeriesNumber", "Modality", "SeriesDescription"),
    "NumberOfSeriesRelatedInstances",
)


@dataclass(frozen=True)
class Query:
    """As the user typed it. An empty field matches everything."""

    name: str = ""
    patient_id: str = ""
    accession: str = ""
    first_day: str = ""
    last_day: str = ""
    modality: str = ""

    def keys(self) -> dict[str, str]:
        """A name matches by the beginning of its first word, then by its other words in order."""
        first, last = _day(self.first_day), _day(self.last_day)
        if first and last and first > last:
            raise ArchiveError("The first day is after the last.")
        name = "".join(f"{word}*" for word in re.findall(r"[^\s,^]+", self.name))
        keys = {
            "PatientName": re.sub(r"\*+", "*", name),
            "PatientID": self.patient_id.strip(),
            "AccessionNumber": self.accession.strip(),
            "StudyDate": first if first == last else f"{first}-{last}",
            "ModalitiesInStudy": self.modality.strip().upper(),
        }
        if not re.fullmatch("[A-Z0-9_]{0,16}", keys["ModalitiesInStudy"]):
            raise ArchiveError("A modality is one DICOM code, such as CT, MR or PT.")
        if any(len(one) > LONGEST_KEY or not one.isprintable() for one in keys.values()):
            raise ArchiveError(f"A search field holds at most {LONGEST_KEY} printable characters.")
        return {keyword: value for keyword, value in keys.items() if value}


@dataclass(frozen=True)
class StudyRecord:
    uid: str
    patient_name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    date: str = ""
    accession: str = ""
    description: str = ""
    modalities: str = ""
    series: int | None = None
    """Counts are `None` where the archive gives none."""
    objects: int | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        uid, name, patient, born, day, accession, about, kinds, series, objects = (
            one_line(row.get(keyword, "")) for keyword in STUDY_FIELDS
        )
        name, kinds = one_line(name.replace("^", " ").replace("=", " ")), kinds.replace("\\", " ")
        counts = _count(series), _count(objects)
        return cls(uid, name, patient, born, day, accession, about, kinds, *counts)


@dataclass(frozen=True)
class SeriesRecord:
    uid: str
    number: int | None = None
    modality: str = ""
    description: str = ""
    objects: int | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        uid, number, modality, about, objects = (one_line(row.get(k, "")) for k in SERIES_FIELDS)
        return cls(uid, _count(number), modality, about, _count(objects))


@dataclass(frozen=True)
class Matches[T]:
    found: list[T]
    caveat: str = ""
    """Why there may be more."""


def checked_uid(uid: str) -> str:
    """Fit for a URL or a query. Some scanners put letters in theirs."""
    if not re.fullmatch(r"[0-9A-Za-z][0-9A-Za-z.-]{0,63}", uid):
        raise ArchiveError("A UID is up to 64 digits and dots, and this one is not.")
    return uid


def one_line(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return " ".join("".join(one if one.isprintable() else " " for one in text).split())


def _count(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,12}", text) else None


def _day(text: str) -> str:
    if not (text := text.strip()):
        return ""
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat().replace("-", "")
    raise ArchiveError("A date is written year first, as 2025-12-31.")

"""Sending reviewed results, and saying exactly what became of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from core.analyses.wording import count, date
from core.archive.client import Client
from core.archive.errors import ArchiveError, DeclinedError
from core.archive.records import SeriesRecord, one_line
from core.archive.reviewed import Parcel
from core.progress import Progress
from core.readers.series import SeriesInfo

if TYPE_CHECKING:
    from pydicom import Dataset

LASTING = "Capsight cannot take back what it has sent. What was sent earlier stays in the archive."
NEW_STUDY = "The archive did not have this study, so it holds the results without their images."


@dataclass
class Receipt:
    """It is filled in as objects go, so that it also tells how far a cancelled sending came."""

    total: int
    stored: int = 0
    already: int = 0
    failures: list[str] = field(default_factory=list)
    is_new_study: bool = False

    @property
    def is_whole(self) -> bool:
        return self.stored + self.already == self.total

    def __str__(self) -> str:
        if self.already == self.total:
            return "The archive has these results already. Nothing was sent."
        if self.is_whole:
            words = [f"Sent {count(self.stored, 'object')}."]
        else:
            arrived = self.stored + self.already
            words = [
                f"Not all was sent: the archive has confirmed {arrived} of {self.total} objects."
            ]
        words += [f"{self.already} had been sent before."] * bool(self.already)
        words += [NEW_STUDY] * (self.is_new_study and bool(self.stored))
        return " ".join([*words, *dict.fromkeys(self.failures)])


def heading(info: SeriesInfo) -> str:
    """Whose results they are, and where the archive will file them."""
    patient, series = info.patient, info.description or info.source.name
    if not info.is_dicom:
        return one_line(f"{series}: not DICOM, so it becomes a new study without a patient's name")
    name, number = patient.name.replace("^", " ").strip(), patient.id and f"ID {patient.id}"
    return one_line(", ".join(filter(None, (name, number, date(info.study.date), series))))


def receipt_for(parcels: Sequence[Parcel]) -> Receipt:
    return Receipt(sum(len(some) for parcel in parcels for some in parcel.objects.values()))


def send(client: Client, parcels: Sequence[Parcel], receipt: Receipt, progress: Progress) -> None:
    """A fault before anything has gone is raised; a later one is noted in `receipt`."""
    studies = {one.StudyInstanceUID: one for p in parcels for one, *_ in p.objects.values()}
    searchable = {uid for uid, one in studies.items() if _has_study(client, one, receipt)}
    done = 0
    for kind, series in (pair for parcel in parcels for pair in parcel.objects.items()):
        progress.step(done, receipt.total)
        try:
            there = _held(client, series[0]) if series[0].StudyInstanceUID in searchable else set()
            new = [one for one in series if one.SOPInstanceUID not in there]
            receipt.already += len(series) - len(new)
            done += len(series) - len(new)
            for failure in client.store(new) if new else ():
                receipt.stored += not failure
                receipt.failures += [f"{kind.label}: {failure}"] * bool(failure)
                progress.step(done := done + 1, receipt.total)
        except ArchiveError as error:
            progress.check()
            if not done:
                raise
            receipt.failures.append(str(error))
            return


def _has_study(client: Client, result: "Dataset", receipt: Receipt) -> bool:
    """Some archives take objects from those whom they do not let search."""
    try:
        patients = {one.patient_id for one in client.studies_with(result.StudyInstanceUID)}
    except DeclinedError:
        return False
    if patients - {""} and one_line(str(result.PatientID)) not in patients:
        raise ArchiveError("The archive has this study under another patient ID. Nothing was sent.")
    receipt.is_new_study |= not patients
    return bool(patients)


def _held(client: Client, result: "Dataset") -> set[str]:
    with suppress(DeclinedError):
        listed = client.objects(result.StudyInstanceUID, SeriesRecord(result.SeriesInstanceUID))
        return {row["SOPInstanceUID"] for row in listed.found}
    return set()

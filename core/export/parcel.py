"""Results with their files, made while the images are open and not yet given a place."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from core.analyses.findings import Result
from core.analyses.wording import count
from core.errors import CancelledError, CapsightError
from core.export.files import File, clip, dicom_files, episodes, result_files
from core.export.formats import Format
from core.export.prepared import prepared
from core.export.privacy import Veil
from core.export.records import Record, result_record
from core.images.frames import FrameSequence
from core.progress import Progress
from core.review.case import Case
from core.runtime.store import ModelStore

if TYPE_CHECKING:
    from core.export.report.document import Report

ALWAYS = (Format.JSON, Format.PNG, Format.NIFTI)


@dataclass
class Packed:
    record: Record
    files: list[File] = field(default_factory=list)
    report: int | None = None
    """Which of the parcel's reports holds it."""


@dataclass
class Parcel:
    results: list[Packed] = field(default_factory=list)
    reports: list[bytes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For the user: what could not be made."""
    refused: bool = False
    """A file that is due could not be made."""


class Packer:
    def __init__(self, formats: Collection[Format], veil: Veil | None, models: ModelStore) -> None:
        """`models` holds the cards for reports."""
        self._formats, self._veil, self._models = {*ALWAYS, *formats}, veil, models
        self._parcel = Parcel()
        self._reports: list[Report] = []
        self._report_of: dict[Hashable, int] = {}

    def add(self, case: Case, progress: Progress) -> tuple[Result, ...]:
        """Returns its results as they will be written. After an error none of them is kept."""
        shown = prepared(case, self._veil)
        dicom = self._dicom(case, shown, progress) if case.image is not None else []
        results = []
        for result in shown.results:
            own = result_files(shown, result, self._formats, progress)
            files = [*self._made(own), *self._clips(shown, result, progress), *dicom]
            results.append(Packed(result_record(shown, result), files))
            dicom = []
        if Format.PDF in self._formats:
            from core.export.report.document import Report, study_of

            number = self._report_of.setdefault(study_of(case.info), len(self._reports))
            if number == len(self._reports):
                self._reports.append(Report(self._models, identity_hidden=bool(self._veil)))
            self._reports[number].add(shown, progress)
            for packed in results:
                packed.report = number
        self._parcel.results += results
        return shown.results

    def finish(self, unread_files: int, progress: Progress) -> Parcel:
        for report in self._reports:
            if unread_files:  # Whose they are is unknown, so they are not named.
                unread = count(unread_files, "file")
                report.omissions.append(f"{unread} given with this study could not be read.")
            self._parcel.reports.append(report.pdf(progress))
        return self._parcel

    def _dicom(self, case: Case, shown: Case, progress: Progress) -> list[File]:
        files: list[File] = []
        for kind in (one for one in (Format.SEG, Format.SR, Format.SC) if one in self._formats):
            with self._noting(shown, kind):
                files += dicom_files(case, shown, kind, files, progress)
        return files

    def _clips(self, shown: Case, result: Result, progress: Progress) -> Iterator[File]:
        if Format.CLIP in self._formats and isinstance(shown.image, FrameSequence):
            for entry in episodes(shown, result):
                with self._noting(shown, Format.CLIP):
                    yield clip(shown.image, entry, progress)

    @contextmanager
    def _noting(self, shown: Case, kind: Format) -> Iterator[None]:
        """That a case cannot have a format is worth saying, and is no failure."""
        try:
            yield
        except CancelledError:
            raise
        except CapsightError as error:
            note = f"{shown.info.source.name}: no {kind.label}. {self._said(error)}"
            self._parcel.notes.append(note)

    def _made(self, files: Iterable[File]) -> Iterator[File]:
        try:
            yield from files
        except CancelledError:
            raise
        except CapsightError as error:
            self._parcel.refused = True
            self._parcel.notes.append(self._said(error))

    def _said(self, error: CapsightError) -> str:
        return self._veil.text(str(error)) if self._veil else str(error)

"""Finding the series that files, folders and archives hold, without reading their pixels."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.errors import UnreadableError
from core.progress import Progress
from core.readers.dicom.collection import Collection
from core.readers.finder import Finder, Found
from core.readers.formats import Format
from core.readers.series import Kind, Series, SeriesInfo
from core.readers.sources import File

FIRST_PARTIAL_S = 0.15
PARTIAL_INTERVAL_S = 0.3
FILES_A_STEP = 64
_BAD_PICTURE = "the picture is truncated or damaged"


@dataclass(frozen=True)
class Catalogue:
    series: tuple[Series, ...] = ()
    """Study by study in the order met, the most useful series of each first."""
    failures: tuple[UnreadableError, ...] = ()


def scan(paths: Sequence[Path], progress: Progress | None = None) -> Catalogue:
    """Catalogue everything in `paths`. Bad input becomes a failure and stops nothing else.

    A long scan hands catalogues to `progress.partial`, whose series may still lack files.
    """
    scanner = _Scanner(progress or Progress())
    for path in paths:
        scanner.add_input(Path(path))
    return scanner.catalogue()


def scan_files(files: Iterable[Found], progress: Progress) -> Catalogue:
    """Of files that were found earlier. A DICOM header that was kept is not read again."""
    scanner = _Scanner(progress)
    for found in files:
        progress.check()
        with scanner.reporting(found.file.path):
            if found.instance:
                scanner.take(found)
            else:
                scanner.add_file(found.file, found.named)
    return scanner.catalogue()


class _Scanner(Finder):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._dicom = Collection()
        self._series: list[Series] = []
        self._pictures: dict[str, list[File]] = {}
        self._failures: list[UnreadableError] = []
        self._done = self._total = 0
        self._next_partial = time.monotonic() + FIRST_PARTIAL_S

    def catalogue(self) -> Catalogue:
        series, failures = [*self._dicom.series(), *self._series], list(self._failures)
        for files in self._pictures.values():
            from core.readers.pictures import folder_series

            if found := folder_series(files):
                series += [_made_from(files, one) for one in found]
            else:
                unnamed = {file.path for file in files} - {failure.path for failure in failures}
                failures += [UnreadableError(path, _BAD_PICTURE) for path in sorted(unnamed)]
        studies: dict[object, list[Series]] = {}
        for one in series:
            study = (one.info.patient, one.info.study.uid) if one.info.is_dicom else one.info.key
            studies.setdefault(study, []).append(one)
        ranked = [
            one
            for study in studies.values()
            for one in sorted(study, key=lambda one: _rank(one.info))
        ]
        ranked.sort(key=lambda one: one.info.kind is Kind.OTHER)
        return Catalogue(tuple(ranked), tuple(failures))

    def fail(self, error: UnreadableError) -> None:
        self._failures.append(error)

    def listing(self, folder: Path) -> Iterator[File | UnreadableError]:
        for found in super().listing(folder):
            self._progress.check()
            yield found

    def add_files(self, files: Iterable[File]) -> None:
        super().add_files(self._counted(list(files)))

    def take(self, found: Found) -> None:
        file = found.file
        if found.instance:
            self._dicom.add(found.instance, found.named)
            if found.instance.truncated:
                raise UnreadableError(file.path, "the file is truncated: pixels are missing")
        elif found.is_frame:
            self._pictures.setdefault(file.folder, []).append(file)
            if not found.whole:
                raise UnreadableError(file.path, _BAD_PICTURE)
        elif found.format is Format.VIDEO:
            from core.readers.video import video_series

            series, damage = video_series(file)
            self._series.append(_made_from([file], series))
            if damage:
                raise UnreadableError(file.path, damage)
        elif found.format is Format.VOLUME:
            from core.readers.volumes import VolumeSeries

            volume = VolumeSeries(file)
            self._series.append(_made_from([file], volume))
            if volume.fault:
                raise volume.fault
        else:
            self._series.append(_made_from([file], _single_series(file, found.format)))

    def _counted(self, files: list[File]) -> Iterator[File]:
        self._total += len(files)
        for file in files:
            yield file
            self._done += 1
            if self._done % FILES_A_STEP == 0:
                self._progress.step(self._done, self._total)
            if (now := time.monotonic()) > self._next_partial:
                self._progress.check()
                self._progress.partial(self.catalogue())
                # Listing takes longer as the catalogue grows; it gets a tenth of the time at most.
                spent_s = time.monotonic() - now
                self._next_partial = now + max(PARTIAL_INTERVAL_S, 10 * spent_s)


def _made_from(files: Sequence[File], series: Series) -> Series:
    series.files = tuple(files)
    return series


def _single_series(file: File, found: Format | None) -> Series:
    """Each format's library is imported only when such a file is met."""
    if found is Format.SLIDE:
        from core.readers.slides import slide_series

        return slide_series(file)
    from core.readers.pictures import picture_series

    return picture_series(file)


def _rank(info: SeriesInfo) -> tuple[object, ...]:
    """Stacks before scouts and screenshots; anatomy, then corrected PET, then what is derived."""
    if info.modality == "PT":
        role = 1 if info.attenuation_corrected else 2
    else:
        role = 3 if info.modality in ("SEG", "RTDOSE", "OT", "SC") else 0
    scout = info.kind is Kind.VOLUME and info.frames <= 3
    return info.kind is Kind.OTHER, scout, role, -info.frames, info.number or 0

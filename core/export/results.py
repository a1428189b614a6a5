"""A folder of results: `findings.json` and the files that it lists."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from core.analyses.findings import Result
from core.errors import CapsightError
from core.export.formats import FINDINGS_CSV, FINDINGS_JSON, Format
from core.export.parcel import Packer, Parcel
from core.export.privacy import BURNED_IN, DICOM_KEEPS_IDENTITY, Veil
from core.export.records import Record, findings_csv_lines, findings_json_pieces
from core.export.sources import Sources
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.series import OpenSeries, Series
from core.review.case import Case
from core.review.transit import Transit
from core.runtime.store import ModelStore

type Write = Callable[[str, bytes | Iterable[bytes]], None]
"""Takes a name within the folder. Raises `CapsightError`."""


def case_of(
    series: Series,
    result: Result,
    inputs: Sequence[OpenSeries],
    microns_per_px: float | None = None,
) -> Case:
    """One result that nobody has reviewed. `inputs` are its series, the main one first."""
    image = inputs[0].image if inputs else None
    return Case(
        series,
        image,
        (result,),
        partners={one.info.key: one.image for one in inputs[1:]},
        microns_per_px=microns_per_px or getattr(image, "microns_per_px", None),
        transit=Transit({}, image.captured_s) if isinstance(image, FrameSequence) else None,
    )


class Layout:
    """Gives each file of one parcel after another its name, and writes it."""

    def __init__(self, write: Write, formats: Collection[Format], hide_identity: bool) -> None:
        self.notes: list[str] = []
        """For the user: what could not be written, and what hiding identity leaves."""
        self.refused = False
        """A file could not be made or written."""
        self._write, self._formats = write, formats
        self._veil = Veil() if hide_identity else None
        self._results = self._reports = 0
        self._is_crowded = False
        self._suffixes: set[str] = set()
        if hide_identity:
            self.notes.append(f"Identity is hidden. {BURNED_IN}")
            self.notes += [DICOM_KEEPS_IDENTITY] * any(one.is_dicom for one in formats)

    def place(self, parcel: Parcel) -> list[Record]:
        """Returns its records, which now list their files."""
        self.notes += parcel.notes
        self.refused |= parcel.refused
        reports = []
        for content in parcel.reports:
            self._reports += 1
            name = "report.pdf" if self._reports == 1 else f"report-{self._reports}.pdf"
            reports.append([name] if self.written(name, content) else [])
        for packed in parcel.results:
            self._results += 1
            # The first result with files keeps them at the top; each later one has a folder.
            prefix, record = f"{self._results}/" if self._is_crowded else "", packed.record
            findings = {one["id"]: one for one in record["findings"]}
            for file in packed.files:
                if not self.written(name := prefix + file.name, file.content):
                    continue
                self._is_crowded = True
                record["files"].append(name)
                if file.outline:
                    finding_id, outline = file.outline
                    findings[finding_id].setdefault("mask", name)
                    if outline:
                        findings[finding_id].setdefault("masks", {})[outline] = name
            record["files"] += [] if packed.report is None else reports[packed.report]
        return [packed.record for packed in parcel.results]

    def index(self, records: Iterable[Record]) -> None:
        """`records` are gone through more than once."""
        for kind in (Format.GEOJSON, Format.CLIP):
            if kind in self._formats and f".{kind.suffix}" not in self._suffixes:
                self.notes.append(f"No {kind.label}: there is no finding that it could hold.")
        if Format.CSV in self._formats:
            self.written(FINDINGS_CSV, findings_csv_lines(records))
        self._write(FINDINGS_JSON, findings_json_pieces(records))

    def written(self, name: str, content: bytes | Iterable[bytes]) -> bool:
        """A file that cannot be written is noted, and stops no other."""
        try:
            self._write(name, content)
        except CapsightError as error:
            self.refused = True
            self.notes.append(self._veil.text(str(error)) if self._veil else str(error))
            return False
        self._suffixes.add(PurePosixPath(name).suffix)
        return True


class ResultFolder(Layout):
    """Of cases that are at hand. Their images can be closed once they have been added."""

    def __init__(
        self,
        folder: Path,
        formats: Collection[Format] = (),
        sources: Iterable[Series] = (),
        *,
        hide_identity: bool = False,
        models: ModelStore | None = None,
    ) -> None:
        """None of the files of `sources` is ever replaced. `models` holds the cards for reports."""
        series = list(sources)
        write = Sources(series).write
        super().__init__(
            lambda name, content: write(folder / name, content), formats, hide_identity
        )
        self._folder = folder
        veil = Veil(one.info for one in series) if hide_identity else None
        self._packer = Packer(formats, veil, models or ModelStore())

    def add(self, case: Case, progress: Progress | None = None) -> None:
        self._packer.add(case, progress or Progress())

    def finish(self, progress: Progress | None = None) -> Path:
        self.index(self.place(self._packer.finish(0, progress or Progress())))
        return self._folder / FINDINGS_JSON

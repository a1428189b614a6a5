"""What the catalogue knows of a series before its pixels are read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np

from core.images.frames import FrameSequence
from core.images.geometry import PointMm
from core.images.slide import Slide
from core.images.volume import Volume
from core.progress import Progress
from core.readers.fingerprint import Fingerprint, of_files
from core.readers.sources import File

Image = Volume | Slide | FrameSequence


class Kind(StrEnum):
    VOLUME = "volume"
    SLIDE = "slide"
    FRAMES = "frames"
    OTHER = "other"


class MrContent(StrEnum):
    """What the headers say that an MR series holds, as far as that decides its analysis."""

    OTHER = ""
    CINE = "cine"
    INVERSION_RECOVERY = "inversion recovery"
    T1_MAP = "T1 map"
    PHASE = "phase"


@dataclass(frozen=True)
class Patient:
    """As the file states it; a field is empty where it does not."""

    name: str = ""
    id: str = ""
    birth_date: str = ""
    sex: str = ""


@dataclass(frozen=True)
class Study:
    uid: str = ""
    date: str = ""
    description: str = ""


@dataclass(frozen=True)
class SeriesInfo:
    key: str
    """The same each time these files are catalogued, and unlike any other series' key."""
    kind: Kind
    source: Path
    """The file, or the folder that holds the series' files."""
    description: str
    rows: int
    columns: int
    frames: int
    modality: str = ""
    """The DICOM code, or empty where the file states none."""
    is_dicom: bool = False
    patient: Patient = field(default_factory=Patient)
    study: Study = field(default_factory=Study)
    uid: str = ""
    """The DICOM series' own, which its stacks share if it was split."""
    number: int | None = None
    """The series' number within its study."""
    frame_of_reference: str = ""
    attenuation_corrected: bool = False
    """True only for a PET that is corrected: the one to choose for fusion."""
    micrograph: bool = False
    """A lone picture that looks as if it was taken through a microscope."""
    mr: MrContent = MrContent.OTHER
    centre_mm: PointMm | None = None
    """The middle of a DICOM series that has an `mr` content."""


@dataclass(frozen=True)
class TagRow:
    """One attribute of a file, as plain text."""

    depth: int
    """How many sequences and items enclose it."""
    tag: str
    name: str
    vr: str
    value: str


class Series(ABC):
    info: SeriesInfo
    files: Sequence[File] = ()
    """What a series that is not DICOM was made from. The catalogue sets it."""

    def fingerprint(self) -> Fingerprint:
        """Reads a little of its files. Raises `UnreadableError`."""
        return of_files(self.files)

    @abstractmethod
    def open(self, progress: Progress | None = None) -> Image:
        """Read the image, or raise `UnreadableError`.

        A volume is handed to `progress.partial` as soon as one slice can be shown, and fills
        in place.
        """

    def glimpse(self) -> Image | None:
        """As `open`, with only a few slices readable; `None` if that would be no quicker."""
        return None

    @abstractmethod
    def thumbnail(self, size_px: int) -> np.ndarray | None:
        """uint8 RGB that fits a square of `size_px`; `None` for a series without pixels."""

    def stored_shape(self) -> tuple[int, int, int]:
        """Rows, columns and frames as the file counts them."""
        return self.info.rows, self.info.columns, self.info.frames

    def tags(self, phase: int = 0, index: int = 0) -> list[TagRow]:
        """The attributes of the file that holds that phase and slice, or that frame."""
        return []

    @abstractmethod
    def acquired_frames(self) -> Iterator[np.ndarray]:
        """Every frame after the modality transform, in pieces of any shape, for statistics.

        Raises `UnreadableError` at one that cannot be read.
        """


@dataclass(frozen=True, eq=False)
class OpenSeries:
    info: SeriesInfo
    image: Image

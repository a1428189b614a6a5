"""What a report is made of. All text is plain: nothing in it is markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Self

import numpy as np
import simplejpeg

from core.analyses.overlays import Picture

JPEG_QUALITY = 90


class Tone(Enum):
    PLAIN = "#1a1d21"
    MUTED = "#565e68"
    WARNING = "#9a4a00"
    ACCENT = "#12507b"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    """From 0, the title, to 3."""
    tone: Tone = Tone.ACCENT


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class Fields:
    """Names and values, two abreast where both are short."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    note: str = ""
    """Runs under the cells."""


@dataclass(frozen=True)
class Table:
    title: str
    """Repeated on every further page."""
    header: Sequence[str]
    rows: Sequence[Row]
    tone: Tone = Tone.ACCENT


@dataclass(frozen=True)
class Figure:
    caption: str
    jpeg: bytes
    width_px: int
    height_px: int

    @classmethod
    def of(cls, picture: Picture) -> Self:
        pixels = np.ascontiguousarray(picture.pixels)
        jpeg = simplejpeg.encode_jpeg(pixels, JPEG_QUALITY, colorsubsampling="444")
        return cls(picture.caption, jpeg, pixels.shape[1], len(pixels))


@dataclass(frozen=True)
class Figures:
    figures: Sequence[Figure]
    across: int = 3


@dataclass(frozen=True, eq=False)
class Track:
    """A score along a study, with named places."""

    caption: str
    scores: np.ndarray
    """From 0 to 1; NaN where there is none."""
    threshold: float
    places: Sequence[tuple[int, str]]


@dataclass(frozen=True)
class Signature:
    statement: str


type Block = Heading | Text | Fields | Table | Figures | Track | Signature

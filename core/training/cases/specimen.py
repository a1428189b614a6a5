"""Something that a reader has reviewed and a model could learn from, once it has a label."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from core.export import pictures
from core.readers.series import Image

Labelled = tuple["Specimen", str]


class File(NamedTuple):
    ending: str
    content: bytes


Cut = Mapping[str, str | File]
"""A manifest's row by column. A file is written beside the manifest, and the cell names it."""


@dataclass(frozen=True)
class Source:
    """What specimens are cut from."""

    image: Image
    ct: Image | None = None
    """That of a PET."""
    labelled: Sequence[Labelled] = ()
    """All of the series' specimens, with a blank label where there is none."""


@dataclass(frozen=True, eq=False)
class Specimen:
    model: str
    name: str
    """It changes with whatever the reader's statement was about, so that the statement lapses."""
    title: str
    choices: Mapping[str, str]
    """Each label that it can take, with what the reader states by choosing it."""
    cut: Callable[[Source, str], Iterable[Cut]] = field(repr=False)
    """Given the label. It reads pixels, and raises `CapsightError` if it cannot."""
    implied: str = ""
    """The label that follows from the review alone, if one does."""
    accepted: bool = True
    """False for a rejected finding, and for the reader's own drawings and marks."""
    frame: int | None = None
    """The one that has to be looked at to label it."""
    area: Any = None
    """On a slide, as a shapely geometry in level-0 pixels."""

    @property
    def key(self) -> str:
        return f"{self.model} {self.name}"


def png(rgb: Any) -> File:
    return File(".png", pictures.png(rgb))

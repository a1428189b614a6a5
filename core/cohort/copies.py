"""Telling apart studies that have the same identifiers and lie in different folders.

They may be copies of one study, or patients to whom an anonymiser gave the same UIDs.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

LEAST_SHARE = 0.25
"""Of a series' images. A folder that repeats fewer holds strays, not another study."""


class Piece(NamedTuple):
    """The files of one DICOM series in one folder."""

    number: int
    series: int
    """The number of the series' first piece."""
    folder: Path
    study_uid: str
    has_images: bool


type Images = Callable[[Piece], set[int]]


def apart(pieces: Sequence[Piece], images_of: Images) -> list[list[Piece]]:
    """One patient's pieces in groups, each of which holds a study once."""
    by_series: dict[int, list[Piece]] = {}
    for piece in pieces:
        by_series.setdefault(piece.series, []).append(piece)
    repeated = {
        series: roots
        for series, some in by_series.items()
        if len(some) > 1 and some[0].has_images and (roots := list(_roots(some, images_of)))
    }
    tops = {root for some in repeated.values() for root in some}
    groups: dict[Path | None, list[Piece]] = {}
    for piece in pieces:
        above = (*reversed(piece.folder.parents), piece.folder)
        groups.setdefault(next(filter(tops.__contains__, above), None), []).append(piece)
    rest, studies = groups.pop(None, []), {by_series[one][0].study_uid for one in repeated}
    # A series that is stored twice beside the rest of its study makes no second study.
    if not groups or any(
        one.has_images and one.series not in repeated and one.study_uid in studies for one in rest
    ):
        return [list(pieces)]
    first, *others = (part for group in groups.values() for part in apart(group, images_of))
    return [sorted(first + rest), *others]


def _roots(pieces: Sequence[Piece], images_of: Images) -> Iterator[Path]:
    """For each copy of a series, the highest folder that holds no other copy."""
    holders = Counter(image for piece in pieces for image in images_of(piece))
    counts = {
        piece.folder: (len(images), sum(holders[image] > 1 for image in images))
        for piece, images in zip(pieces, map(images_of, pieces), strict=True)
    }
    least = LEAST_SHARE * max(held for held, _ in counts.values())
    copies = {folder for folder, (_, shared) in counts.items() if shared >= least}
    outer = [folder for folder in copies if copies.isdisjoint(folder.parents)]
    below = Counter(above for folder in outer for above in folder.parents)
    for folder in outer if len(outer) > 1 else ():
        yield next((above for above in reversed(folder.parents) if below[above] == 1), folder)

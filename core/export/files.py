"""The files that one result makes, by format. Names come from the program alone."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from core.analyses.findings import Result
from core.analyses.overlays import Mask, Overlay, ScoreTrack
from core.export.formats import Format
from core.export.prepared import value_maps
from core.export.records import scores_csv
from core.images.frames import FrameSequence
from core.images.volume import Volume
from core.progress import Progress
from core.review.case import Case, Entry, State

if TYPE_CHECKING:
    import numpy as np

MOST_PICTURES = 100
"""For each result: those that the reader confirmed, then the best."""
MOST_CLIPS = 20


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    outline: tuple[str, str] | None = None
    """The id of the finding whose mask it is, and the mask's name."""


def result_files(
    case: Case, result: Result, formats: Collection[Format], progress: Progress
) -> Iterator[File]:
    """Of a case that is `prepared`."""
    entries = _standing(case, result)
    if Format.JSON in formats:
        tracks = (one for one in result.overlays if isinstance(one, ScoreTrack))
        yield from (File("scores.csv", scores_csv(one, result)) for one in tracks)
    if Format.PNG in formats and entries:
        from core.export.pictures import png

        for entry, sheet in _sheets(case, entries, progress):
            yield File(f"{_stem(entry)}.png", png(sheet))
    image = case.partners.get(result.sources[0].key, case.image)
    if Format.NIFTI in formats and isinstance(image, Volume):
        yield from _nifti(image, result, entries, progress)
    if Format.GEOJSON in formats and any(one.finding.polygon_px for one in entries):
        from core.export.geojson import of_case

        if content := of_case(case, entries, drawn=result.model is None):
            yield File(f"{result.model or 'annotations'}.geojson", content)


def episodes(case: Case, result: Result) -> list[Entry]:
    """Those that get a clip."""
    return _foremost([one for one in _standing(case, result) if one.finding.frames])[:MOST_CLIPS]


def clip(frames: FrameSequence, entry: Entry, progress: Progress) -> File:
    from core.export.clip import episode_clip

    assert entry.finding.frames
    return File(f"{_stem(entry)}.mp4", episode_clip(frames, *entry.finding.frames, progress))


def dicom_files(
    case: Case, shown: Case, kind: Format, earlier: Sequence[File], progress: Progress
) -> list[File]:
    """`shown` is `case`, prepared. A report points into the segmentation among `earlier`."""
    if kind is Format.SEG:
        from core.export.dicom.segmentation import segmentation

        contents = [segmentation(case)]
    elif kind is Format.SR:
        from core.export.dicom.report import structured_report

        segments = next((one.content for one in earlier if one.name == "seg.dcm"), None)
        contents = [structured_report(case, segments, progress)]
    else:
        from core.export.dicom.capture import secondary_capture

        sheets = _sheets(shown, shown.standing(), progress)
        contents = secondary_capture(case, [sheet for _, sheet in sheets])
    numbers = [""] if len(contents) == 1 else [f"-{n + 1}" for n in range(len(contents))]
    return [File(f"{kind}{n}.dcm", one) for n, one in zip(numbers, contents, strict=True)]


def _standing(case: Case, result: Result) -> list[Entry]:
    return [one for one in case.entries_of(result) if one.verdict.state is not State.REJECTED]


def _foremost(entries: Sequence[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: not entry.verdict.state.is_confirmed)


def _sheets(
    case: Case, entries: Sequence[Entry], progress: Progress
) -> Iterator[tuple[Entry, "np.ndarray"]]:
    from core.export.pictures import Illustrator

    illustrator = Illustrator(case)
    for done, entry in enumerate(islice(_foremost(entries), MOST_PICTURES)):
        progress.step(done, min(len(entries), MOST_PICTURES))
        if (sheet := illustrator.sheet(entry)) is not None:
            yield entry, sheet


def _nifti(
    volume: Volume, result: Result, entries: Sequence[Entry], progress: Progress
) -> Iterator[File]:
    from core.export.nifti import map_nifti, mask_nifti

    label_map = partial(mask_nifti, source=volume, weights=result.weights.values())
    for name, values in value_maps([result]).items():
        yield File(f"{_slug(name)}.nii.gz", map_nifti(values, volume))
    for name, masks in _by_name(result.overlays).items():
        yield File(f"{result.model}-{_slug(name or 'mask')}.nii.gz", label_map(masks))
    for entry in entries:
        progress.check()
        for name, masks in _by_name(entry.finding.overlays).items():
            file_name = f"{_stem(entry)}-{_slug(name or 'mask')}.nii.gz"
            yield File(file_name, label_map(masks), (entry.finding.id, name))


def _by_name(overlays: Sequence[Overlay]) -> dict[str, list[Mask]]:
    """One file for each, so that outlines which overlap stay whole."""
    named: dict[str, list[Mask]] = {}
    for mask in overlays:
        if isinstance(mask, Mask) and not mask.series_key and mask.inside.any():
            named.setdefault(mask.name, []).append(mask)
    return named


def _stem(entry: Entry) -> str:
    return f"{entry.result.model or 'own'}-{entry.number}"


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower(), flags=re.ASCII).strip("-")

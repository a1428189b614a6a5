"""The rule for what may go to an archive, and the DICOM objects that are made of it."""

import io
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from core.analyses.findings import Result, Status
from core.analyses.overlays import PicturePanel, ValueMap
from core.analyses.wording import count
from core.errors import CancelledError, CapsightError
from core.export.formats import Format
from core.progress import Progress
from core.readers.series import Series, SeriesInfo
from core.review.case import Case, Entry, State, Verdict
from core.review.decisions import Name, is_settled, portable
from core.review.snapshots import Snapshot

if TYPE_CHECKING:
    from pydicom import Dataset

    from core.review.annotations import Annotation

KINDS = Format.SEG, Format.SR, Format.SC
"""In the order in which they are made and sent: a report points into the segmentation."""
ONLY_CONFIRMED = "Only findings that the reader confirmed are included. Others may exist."
NOTHING_REVIEWED = (
    "Nothing has been reviewed. Only findings that were accepted or edited in the window, and the"
    " reader's own measurements and marks, are sent."
)


@dataclass(frozen=True)
class Parcel:
    """What would be sent of one series."""

    info: SeriesInfo
    objects: dict[Format, list["Dataset"]]
    contents: str
    """In words, as are the rest."""
    withheld: str
    omissions: dict[Format, str]

    def lines(self) -> list[str]:
        """For the confirmation."""
        made = [f"{k.label} ({count(len(v), 'object')})" for k, v in self.objects.items()]
        return [
            f"Reviewed: {self.contents}.",
            *[f"Not sent: {self.withheld}."] * bool(self.withheld),
            *[f"As: {', '.join(made)}."] * bool(made),
            *(f"No {k.label}. {why}" for k, why in self.omissions.items()),
        ]


def by_series(case: Case, series: Mapping[str, Series]) -> Iterator[Case]:
    """Each finding and drawing with the series that it is saved under, given by key.

    A PET's findings then make the same objects whether it or its CT is on screen.
    """
    images = {case.info.key: case.image, **case.partners}
    for key, image in images.items():
        results = tuple(one for one in case.results if one.sources[0].key == key)
        drawn = tuple(one for one in case.measurements if one.series_key == key)
        others = {k: one for k, one in images.items() if one is not None and k != key}
        if key == case.info.key:
            yield replace(case, results=results, measurements=drawn)
        elif results or drawn:
            yield Case(series[key], image, results, case.verdicts, others, drawn)


def reviewed_only(case: Case) -> Case:
    """The same whether or not a model has just run, so the findings are numbered afresh."""
    results, verdicts = [], dict[Name, Verdict]()
    for result in sorted(case.results, key=lambda one: (one.model or "", *one.weights.values())):
        entries = sorted(filter(_is_confirmed, case.entries_of(result)), key=_rank)
        verdicts |= {(result.model, one.finding.id): one.verdict for one in entries}
        if entries or _maps(result):
            findings = (
                replace(f, overlays=tuple(o for o in f.overlays if not isinstance(o, PicturePanel)))
                for f in (one.finding for one in entries)
            )
            kept = replace(result, findings=tuple(findings), overlays=_maps(result))
            results.append(
                replace(kept, status=Status.OK, reason=ONLY_CONFIRMED * bool(kept.model))
            )
    return replace(
        case,
        results=tuple(results),
        verdicts=verdicts,
        annotations=tuple(filter(_is_readers, case.annotations)),
        frames_seen=None,
    )


def parcel_of(whole: Case, kinds: Collection[Format], progress: Progress) -> Parcel | None:
    """`None` if nothing in it is reviewed. The same review always gives the same UIDs."""
    from pydicom import dcmread

    from core.export.dicom.source import Source
    from core.export.files import File, dicom_files
    from core.export.prepared import prepared

    case = reviewed_only(whole)
    if not (contents := _contents(case)):
        return None
    shown, source, essence = prepared(case), Source(case), _essence(case)
    objects: dict[Format, list[Dataset]] = {}
    files: list[File] = []
    omissions = {}
    for kind in (one for one in KINDS if one in kinds):
        try:
            made = dicom_files(case, shown, kind, files, progress)
        except CancelledError:
            raise
        except CapsightError as error:
            omissions[kind] = str(error)
            continue
        name = essence, kind.value, kind is Format.SR and Format.SEG in objects
        objects[kind] = [dcmread(io.BytesIO(one.content)) for one in made]
        for number, one in enumerate(objects[kind]):
            one.SeriesInstanceUID = source.lasting_uid(*name)
            one.SOPInstanceUID = source.lasting_uid(*name, number)
            one.file_meta.MediaStorageSOPInstanceUID = one.SOPInstanceUID
            if kind is Format.SR:
                one.CompletionFlag = "PARTIAL"  # It says nothing of what was not confirmed.
        if kind is Format.SEG:
            objects[kind][0].save_as(renamed := io.BytesIO())
            files.append(replace(made[0], content=renamed.getvalue()))
    return Parcel(case.info, objects, contents, _withheld(whole), omissions)


def _is_confirmed(entry: Entry) -> bool:
    return is_settled(entry.verdict)


def _is_readers(annotation: "Annotation") -> bool:
    """A model's outline that was only copied, or imported from an export, is not."""
    about = dict(annotation.metadata)
    return "model" not in about or about.get("edited") == "true"


def _maps(result: Result) -> tuple[ValueMap, ...]:
    """The reader's regions are measured on these."""
    return tuple(one for one in result.overlays if isinstance(one, ValueMap))


def _rank(entry: Entry) -> tuple[float, str]:
    finding = entry.finding
    return -(finding.probability or 0), portable(finding.id, entry.result.sources[0])


def _contents(case: Case) -> str:
    states = [entry.verdict.state for entry in case.standing() if entry.result.model]
    own = len(case.standing()) - len(states)
    return _listed(
        {
            "accepted finding": states.count(State.ACCEPTED),
            "edited finding": states.count(State.EDITED),
            "own finding": own,
            "measurement": len(case.measurements),
            "annotation": len(case.annotations),
            "landmark": len(case.transit.landmarks) if case.transit else 0,
        }
    )


def _withheld(case: Case) -> str:
    entries = (entry for result in case.results for entry in case.entries_of(result))
    states = [one.verdict.state for one in entries if not _is_confirmed(one)]
    copies = sum(not _is_readers(one) for one in case.annotations)
    return _listed(
        {
            "unreviewed finding": states.count(State.PROPOSED) + copies,
            "rejected finding": states.count(State.REJECTED),
            "changed finding": sum(one.is_confirmed for one in states),
        }
    )


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(count(number, noun) for noun, number in counts.items() if number)


def _essence(case: Case) -> str:
    """All that the objects say, and nothing that depends on where the study lies."""
    from core.export.prepared import measured

    def of_entry(entry: Entry) -> list[object]:
        seen = replace(Snapshot.of(entry.finding, entry.result, "", ""), settings={})
        verdict = replace(entry.verdict, stale="")
        return [entry.result.model, asdict(seen), asdict(verdict)]

    drawn = [(one.id, one.points_mm, measured(one, case).measurements) for one in case.measurements]
    times = (transit := case.transit) and (
        transit.landmarks,
        transit.gastric_s,
        transit.small_bowel_s,
    )
    parts = [*map(of_entry, case.standing()), drawn, [*map(asdict, case.annotations)], times]
    text = json.dumps(
        [*parts, case.microns_per_px], sort_keys=True, default=lambda one: one.tolist()
    )
    return repr(json.loads(text, parse_int=float))  # Saving turns a whole number into a float.

"""Outlines, measures, scores and follows the nodules that the user points at, or that it finds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from core.analyses.analysis import Analysis, Request
from core.analyses.findings import Finding, Result, Status
from core.analyses.nodule import CLASSIFIER_ID
from core.analyses.nodule.advice import SETTINGS
from core.analyses.nodule.lung import shows_lung
from core.analyses.nodule.outline import OUTLINE_ID
from core.analyses.nodule.prior import days_between, latest_prior
from core.analyses.nodule.search import SEARCH_ID
from core.analyses.wording import count
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import Kind, SeriesInfo
from core.runtime.runtime import Runtime

if TYPE_CHECKING:
    from core.analyses.nodule.examination import Examination

MAX_SLICE_MM = 3.0
MOST_CANDIDATES = 100


class NoduleAnalysis(Analysis):
    id = CLASSIFIER_ID
    title = "Lung nodule"
    kind = Kind.VOLUME
    roles = ("ct", "prior")
    modalities = ("CT",)
    place_prompt = "Click anywhere in a nodule"
    search_title = "Find nodules"
    fits_by_a_glimpse = True
    settings = SETTINGS

    def networks(self, request: Request) -> tuple[str, ...]:
        return (self.id, OUTLINE_ID) if request.places_mm else (self.id, OUTLINE_ID, SEARCH_ID)

    def partners(self, main: SeriesInfo, others: Sequence[SeriesInfo]) -> dict[str, SeriesInfo]:
        prior = latest_prior(main, others)
        return {"prior": prior} if prior else {}

    def misfit(self, request: Request) -> str | None:
        if reason := _misfit(request, "ct"):
            return reason
        # A DICOM prior comes unasked, so one that does not fit must not block the current scan.
        given = "prior" in request.inputs and not request.inputs["prior"].info.is_dicom
        return _prior_misfit(request) if given else None

    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result:
        from core.analyses.nodule.examination import Examination

        prior, notes = request.inputs.get("prior"), []
        if prior and (reason := _prior_misfit(request)):
            prior, notes = None, [reason]
        examination = Examination(request, prior, runtime, progress)
        if not request.places_mm:
            return self._search(request, runtime, progress, examination, notes)
        findings: list[Finding] = []
        for number, place_mm in enumerate(request.places_mm, 1):
            progress.check()
            sighting = examination.sight(place_mm)
            finding = examination.finding(sighting, self.chosen(request, sighting.id))
            again = any(finding.id == other.id for other in findings)
            findings.append(replace(finding, id=f"{finding.id}:{number}") if again else finding)
        return self._result(request, runtime, tuple(findings), reason=" ".join(notes))

    def _search(
        self,
        request: Request,
        runtime: Runtime,
        progress: Progress,
        examination: "Examination",
        notes: list[str],
    ) -> Result:
        volume = request.inputs["ct"].image
        assert isinstance(volume, Volume)
        candidates = examination.candidates()
        if candidates is None:
            reason = "No whole lung was found to search. Point at a nodule instead."
            return self._result(request, runtime, reason=reason, status=Status.NOT_ANALYSED)
        merits: list[tuple[float, Finding]] = []
        for score, sighting in examination.distinct(candidates[:MOST_CANDIDATES]):
            progress.check()
            finding = examination.finding(sighting, self.chosen(request, sighting.id))
            # Of those that are plainly nodules, the most suspicious comes first.
            merits.append((score * (1 + (finding.probability or 0)), finding))
        findings = tuple(finding for _, finding in sorted(merits, key=lambda pair: -pair[0]))
        told = [
            "The search misses some nodules, and marks some other things."
            if findings
            else "The search marked nothing. It misses some nodules, so this does not rule one out."
        ]
        if len(candidates) > MOST_CANDIDATES:
            told.append(f"Only the best {MOST_CANDIDATES} of {len(candidates)} marks were kept.")
        if unread := int((~volume.readable[0]).sum()):
            told.append(f"Not analysed: {count(unread, 'slice')} that could not be read.")
        if gaps := len(volume.geometry.gaps):
            told.append(f"Not analysed: {count(gaps, 'gap')} between slices.")
        return self._result(request, runtime, findings, reason=" ".join(told + notes))


def _misfit(request: Request, role: str) -> str | None:
    volume = request.inputs[role].image
    if not isinstance(volume, Volume) or volume.voxels.ndim != 4:
        return "This series is not a CT."
    if reason := request.modality_misfit(role, "CT", "CT"):
        return reason
    if not volume.calibrated:
        return "The file gives no pixel size, and a nodule's size decides much of its score."
    slice_mm = max(volume.geometry.thickness_mm, volume.geometry.slice_spacing_mm)
    if round(slice_mm, 1) > MAX_SLICE_MM:
        return f"The slices are {slice_mm:.3g} mm; the model needs {MAX_SLICE_MM:g} mm or less."
    return None if shows_lung(volume) else "No lung was found in this CT."


def _prior_misfit(request: Request) -> str | None:
    days = days_between(request.inputs["prior"].info, request.inputs["ct"].info)
    reason = "It is the later of the two." if (days or 0) < 0 else _misfit(request, "prior")
    return reason and f"The prior scan cannot be compared. {reason}"

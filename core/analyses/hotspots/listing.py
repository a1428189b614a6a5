"""One request's hot spots as findings, and what the reader must know of the search."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from core.analyses.analysis import Analysis, Request
from core.analyses.findings import Finding
from core.analyses.hotspots import options
from core.analyses.hotspots.boxes import Index, Region
from core.analyses.hotspots.chest import Chest, find_chest
from core.analyses.hotspots.measure import is_cut_off, measure
from core.analyses.hotspots.organs import with_organs
from core.analyses.hotspots.reference import Reference, choose_reference
from core.analyses.hotspots.search import Peak
from core.analyses.hotspots.survey import Nature, Spot, Survey
from core.analyses.hotspots.suv import as_if_suv, in_suv, why_no_suv
from core.analyses.nodule.lung import shows_lung
from core.analyses.overlays import Marker, Mask
from core.analyses.places import parse_point
from core.analyses.settings import Amendment, Value
from core.analyses.wording import count, measurement
from core.images.geometry import PointMm, StackGeometry
from core.images.regrid import crop, onto
from core.images.volume import Volume
from core.progress import Progress

MOST_LISTED = 200
MARKER_MM = 6.0
CUT_OFF = "Uptake at the end of the slices is cut off, so it may be larger."
WITHOUT_SUV = (
    "Values are in the file's own units, spots are listed from about four times the body's median "
    "uptake, and settings in SUV do not apply."
)
LABELS = {
    Nature.DISTINCT: "Hot spot",
    Nature.LOW_CONTRAST: "Hot spot of low contrast",
    Nature.BY_HEART: "Uptake in and beside the heart",
    Nature.ABDOMEN: "Uptake at or below the diaphragm",
    Nature.HEART: "Heart: likely physiological",
    Nature.LIVER: "Liver: likely physiological",
    Nature.NO_SPOT: "Uptake at this place",
}
_chests: WeakKeyDictionary[Volume, tuple[StackGeometry, int, Chest | None]] = WeakKeyDictionary()


class Listing:
    def __init__(self, analysis: Analysis, request: Request, progress: Progress) -> None:
        self._analysis, self._request, self._progress = analysis, request, progress
        self._stored = options.volume_in(request, "pet")
        self._no_suv = why_no_suv(self._stored)
        self.pet, self._to_native = (
            as_if_suv(self._stored) if self._no_suv else (in_suv(self._stored), 1.0)
        )
        self.ct = options.volume_in(request, "ct") if "ct" in request.inputs else None
        self.is_aligned = (
            self.ct is not None and self.ct.frame_of_reference == self.pet.frame_of_reference
        )
        self._chest = _chest_of(self.ct) if self.ct and self.is_aligned else None
        self._least_suv = float(self._chosen()["least_suv"])
        self.remarks = [remark for remark, applies in self._remarks().items() if applies]

    @property
    def _survey(self) -> Survey:
        """Not kept: it refers back here, and the cycle would hold on to both scans."""
        return Survey(
            *(self.pet, self._chest, self._least_suv, self._threshold_suv),
            lambda peak: self._corrected(self._id(peak.index)),
            self._progress,
        )

    @property
    def obstacle(self) -> str | None:
        """Why there is no chest to search. A place can be measured anywhere."""
        if self._request.places_mm or not (self.ct and self.is_aligned):
            return None
        if self._chest is None:
            return None if shows_lung(self.ct) else "No lung was found in the CT."
        lungs_mm = self._chest.lung_places_mm()
        covered = any(map(self.pet.geometry.contains, lungs_mm[:: len(lungs_mm) // 100 + 1]))
        return None if covered else "The PET does not cover the lungs of the CT."

    def is_in_chest(self, place_mm: PointMm) -> bool:
        """True too where that cannot be told."""
        if self._chest is None:
            return not (self.ct and self.is_aligned) or shows_lung(self.ct)
        return self._chest.heights_mm[0] <= place_mm[2] <= self._chest.heights_mm[1]

    def reference(self) -> tuple[Reference | None, str]:
        """With a sentence for the reader."""
        if self._no_suv:
            return None, ""
        chosen = self._analysis.chosen(self._request)
        place_mm = parse_point(str(chosen["reference_mm"])) if "reference_mm" in chosen else None
        return choose_reference(self.pet, self._chest, str(chosen["reference"]), place_mm)

    def findings(self, reference: Reference | None = None) -> tuple[Finding, ...]:
        """For the places, in order; without any, for the search, best first."""
        if places_mm := self._request.places_mm:
            return tuple(self._finding(self._survey.spot_at(p), reference, p) for p in places_mm)
        spots = self._survey.spots()
        if not spots:
            level = "" if self._no_suv else f" of SUV {self._least_suv:g} or more"
            self.remarks.append(f"No uptake{level} stands out. That does not rule out a tumour.")
        if len(spots) > MOST_LISTED:
            self.remarks.append(f"Only the first {MOST_LISTED} of {len(spots):,} are listed.")
        return tuple(self._finding(spot, reference) for spot in spots[:MOST_LISTED])

    def _remarks(self) -> dict[str, bool]:
        phases, unread = len(self._stored.voxels), int((~self.pet.readable).sum())
        why = "No CT is paired with this PET" if not self.ct else "The CT shows too little lung"
        if self.ct and not self.is_aligned:
            why = "The CT is in another frame of reference"
        blind = self._chest is None and not self._request.places_mm
        return {
            f"{self._no_suv} {WITHOUT_SUV}": bool(self._no_suv),
            f"{why}, so the whole scan was searched and normal organs are not named.": blind,
            f"Only the last of {phases} phases was measured.": phases > 1,
            f"{count(unread, 'slice')} of the PET could not be read: not analysed.": unread > 0,
            "The gaps between slices are not analysed.": bool(self.pet.geometry.gaps),
        }

    def _id(self, index: Index) -> str:
        key = self._request.inputs["pet"].info.key
        return "{}:{}:{},{},{}".format(self._analysis.id, key, *index)

    def _chosen(self, finding_id: str = "") -> dict[str, Value]:
        """Without SUV, only a percentage means anything."""
        chosen = options.DEFAULTS | self._analysis.chosen(self._request, finding_id)
        percentage = {"threshold_percent": chosen["threshold_percent"]}
        return options.DEFAULTS | percentage if self._no_suv else chosen

    def _threshold_suv(self, peak: Peak) -> float:
        chosen = self._chosen(self._id(peak.index))
        if chosen["threshold"] == options.FIXED:
            return float(chosen["threshold_suv"])
        return float(chosen["threshold_percent"]) / 100 * peak.suv_max

    def _drawn(self, finding_id: str) -> Mask | None:
        return next(iter(self._request.amendments.get(finding_id, Amendment()).outlines), None)

    def _corrected(self, finding_id: str) -> Region | None:
        drawn = self._drawn(finding_id)
        block = onto(drawn.inside, drawn.geometry, self.pet.geometry) if drawn else None
        return Region(*block) if block else None

    def _finding(
        self, spot: Spot, reference: Reference | None, place_mm: PointMm | None = None
    ) -> Finding:
        geometry, hottest = self.pet.geometry, spot.region.hottest(self.pet.voxels[0])
        point_mm = place_mm or tuple(geometry.index_to_patient(hottest).tolist())
        finding_id = self._id(spot.index) + ":ball" * (spot.threshold_suv is None)
        finding = Finding(finding_id, LABELS[spot.nature], None, point_mm=point_mm)
        region, facts = spot.region, {"Outline": self._how_outlined(spot)}
        phase = len(self._stored.voxels) - 1 or None
        if drawn := self._drawn(finding_id):
            if (corrected := self._corrected(finding_id)) is None:
                caution = "The outline is empty, so nothing is measured."
                overlays = (Marker(point_mm, MARKER_MM, ""), replace(drawn, editable=True))
                return replace(finding, caution=caution, overlays=overlays)
            region, facts = corrected, {"Outline": "Corrected by the reader"}
        measurements = measure(self.pet, region)
        if not drawn and spot.threshold_suv is not None:
            measurements["threshold_suv"] = spot.threshold_suv
        elif not drawn:
            del measurements["metabolic_volume_ml"], measurements["total_lesion_glycolysis_g"]
        if reference:
            peak_suv, least_suv = measurements["suv_peak"], reference.measurable_suv
            measurements["peak_to_reference_ratio"] = peak_suv / reference.mean_suv
            facts["Reference"] = reference.text
            verdict = "Reached" if peak_suv >= least_suv else "Not reached"
            facts["PERCIST's least SUVpeak"] = f"{verdict} ({least_suv:.1f})"
        text = f"SUVmax {measurements['suv_max']:.1f}"
        if self._no_suv:
            measurements = self._native(measurements)
            text = measurement(*next(iter(measurements.items())))
            facts["Units"] = f"{self._stored.units or 'Not stated'}. {self._no_suv}"
        overlays = (
            Marker(point_mm, MARKER_MM, text),
            Mask(region.inside, crop(geometry, region.box), phase=phase, editable=True),
        )
        caution = CUT_OFF if is_cut_off(self.pet, region) else ""
        return replace(
            finding, measurements=measurements, caution=caution, overlays=overlays, facts=facts
        )

    def _native(self, measurements: dict[str, float]) -> dict[str, float]:
        """Those that need no SUV, in the file's own units."""
        unit = "bq_ml" if self._stored.units.casefold() == "bq/ml" else "value"
        values = {
            f"{name}_{unit}": measurements[f"suv_{name}"] * self._to_native
            for name in ("max", "peak", "mean")
        }
        return values | {name: v for name, v in measurements.items() if name.endswith("_ml")}

    def _how_outlined(self, spot: Spot) -> str:
        if spot.threshold_suv is None:
            return "A ball 20 mm across: the uptake here has no peak of its own"
        level = f"SUV {spot.threshold_suv:.1f}"
        if self._no_suv:
            share = spot.threshold_suv / self.pet.voxels[0][spot.index]
            level = f"{share:.0%} of its maximum"
        return f"From {level}" + ", raised to keep out the uptake around it" * spot.raised


def _chest_of(ct: Volume) -> Chest | None:
    """Kept while the CT is open, so that a click or a new threshold does not wait for it."""
    state = ct.geometry, int(ct.readable.sum())
    if ct not in _chests or _chests[ct][:2] != state:
        chest = find_chest(ct)
        _chests[ct] = (*state, chest and with_organs(chest, ct))
    return _chests[ct][2]

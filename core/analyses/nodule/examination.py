"""One request's work on one CT: from places to findings."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from core.analyses.analysis import Request
from core.analyses.findings import Finding
from core.analyses.nodule import CLASSIFIER_ID
from core.analyses.nodule.advice import advice
from core.analyses.nodule.lung import AERATED_HU, lung_share
from core.analyses.nodule.measure import Measures, NoduleType, measure
from core.analyses.nodule.outline import OUTLINE_ID, Outline, outline_nodule
from core.analyses.nodule.patches import PATCH_PX, cut_patch, normalise
from core.analyses.nodule.prior import Comparison, days_between, same_place_mm
from core.analyses.nodule.search import SEARCH_ID, find_candidates
from core.analyses.overlays import Marker, Mask, Overlay
from core.analyses.reconstruction import capsule_overlays
from core.analyses.settings import Amendment, Value
from core.analyses.wording import percent
from core.errors import CancelledError, CapsightError
from core.images.geometry import PointMm
from core.images.registration import register
from core.images.regrid import crop, onto
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime

LABEL = "Suspicion of malignancy"
CHANGE = "Since the prior scan"
OUTLINE_NAME, PRIOR_OUTLINE_NAME = "Nodule", "Prior nodule"
FAINTEST_NODULE_HU = -780
LEAST_LUNG_SHARE = 0.02
RIM_PX, LEAST_AERATED_RIM = 3, 0.12
MARKER_MARGIN_MM = 6.0
SAME_NODULE_MM = 2.0
MOST_MISFIT_MM = 4.0
"""Between the matched place and the edge of a prior nodule, or its centre if it is small."""

_remembered: "WeakKeyDictionary[Volume, dict[Hashable, Any]]" = WeakKeyDictionary()
"""A changed setting or outline repeats the request, but need not repeat a search."""


@dataclass(frozen=True)
class Sighting:
    """What the networks make of one place, before the reader has a say."""

    id: str
    place_mm: PointMm
    outline: Outline | None
    measures: Measures | None


class Examination:
    def __init__(
        self, request: Request, prior: OpenSeries | None, runtime: Runtime, progress: Progress
    ) -> None:
        self._series, self._prior, self._amendments = (
            request.inputs["ct"],
            prior,
            request.amendments,
        )
        self._volume, self._runtime, self._progress = _volume(self._series), runtime, progress

    def candidates(self) -> list[tuple[float, PointMm]] | None:
        """As `find_candidates`, but only those above the card's threshold."""
        card = self._runtime.models.card(SEARCH_ID)
        found = _once(
            self._volume,
            card.sha256,
            lambda: find_candidates(self._runtime.engine(SEARCH_ID), self._volume, self._progress),
        )
        return found and [(score, place) for score, place in found if score > card.threshold]

    def distinct(self, candidates: list[tuple[float, PointMm]]) -> list[tuple[float, Sighting]]:
        """One for each thing that they mark: a large nodule draws several."""
        kept: list[tuple[float, Sighting]] = []
        geometry = self._volume.geometry

        def is_known(point_mm: PointMm) -> bool:
            outlines = (one.outline for _, one in kept if one.outline)
            return any(one.distance_mm(geometry, point_mm) < SAME_NODULE_MM for one in outlines)

        for score, place_mm in candidates:
            self._progress.check()
            if is_known(place_mm) or not _is_acquired(self._volume, place_mm):
                continue
            sighting = self.sight(place_mm)
            middle_mm = sighting.measures.middle_mm if sighting.measures else place_mm
            if not is_known(middle_mm):
                kept.append((score, replace(sighting, place_mm=middle_mm)))
        return kept

    def sight(self, place_mm: PointMm) -> Sighting:
        cut_patch(self._volume, place_mm, 1)  # Refuses a place outside the scan or in a gap.
        outline, measures = self._outlined(self._volume, place_mm)
        anchor_mm = measures.middle_mm if measures else place_mm
        name = "{}:{}:{:.1f},{:.1f},{:.1f}".format(CLASSIFIER_ID, self._series.info.key, *anchor_mm)
        return Sighting(name, place_mm, outline, measures)

    def finding(self, sighting: Sighting, chosen: Mapping[str, Value]) -> Finding:
        volume, amendment = self._volume, self._amendments.get(sighting.id, Amendment())
        seen = sighting.outline, sighting.measures
        outline, measures = _corrected(volume, amendment, OUTLINE_NAME) or seen
        # A lone slice is scored where the reader points, as `evaluate` scores it.
        is_stack = volume.geometry.shape[0] > 1
        centre_mm = measures.largest_slice_mm if measures and is_stack else sighting.place_mm
        patch_hu = cut_patch(volume, centre_mm)
        probability, pictures = self._score(patch_hu)
        overlays: list[Overlay] = [
            _marker(sighting.place_mm, measures, f"{LABEL} {percent(probability)}"),
            *pictures,
            _mask(volume, outline, centre_mm, OUTLINE_NAME),
        ]
        measurements, facts, comparison = {}, {}, None
        if measures:
            measurements = _measurements(measures, volume)
            facts["Suggested type"] = str(measures.suggested_type)
        if measures and self._prior:
            try:
                comparison, drawn = self._compare(self._prior, measures, amendment, chosen)
                measurements |= comparison.measurements
                facts[CHANGE] = comparison.summary
                overlays += drawn
            except CancelledError:
                raise
            except CapsightError as error:
                facts[CHANGE] = f"Not compared: {str(error).rstrip('.')}."
        return Finding(
            sighting.id,
            LABEL,
            probability,
            {name: round(value, 1) for name, value in measurements.items()},
            sighting.place_mm,
            caution=_caution(volume, patch_hu, outline),
            overlays=tuple(overlays),
            facts=facts | advice(measures, comparison, chosen),
        )

    def _outlined(
        self, volume: Volume, place_mm: PointMm
    ) -> tuple[Outline | None, Measures | None]:
        def work() -> tuple[Outline | None, Measures | None]:
            outline = outline_nodule(self._runtime.engine(OUTLINE_ID), volume, place_mm)
            if outline is None or not _could_be_nodule(volume, outline):
                return None, None
            return outline, measure(volume, outline)

        return _once(volume, (self._runtime.models.card(OUTLINE_ID).sha256, place_mm), work)

    def _score(self, patch_hu: np.ndarray) -> tuple[float, tuple[Overlay, ...]]:
        card, engine = self._runtime.models.card(CLASSIFIER_ID), self._runtime.engine(CLASSIFIER_ID)
        patch = normalise(patch_hu)
        outputs = engine(patch[None, None])
        probability = float(card.probabilities(outputs["scores"])[0])
        suspicious = probability >= card.threshold
        return probability, capsule_overlays(
            engine.reference, patch, outputs["capsules"][0], suspicious
        )

    def _compare(
        self, series: OpenSeries, now: Measures, amendment: Amendment, chosen: Mapping[str, Value]
    ) -> tuple[Comparison, list[Overlay]]:
        current, prior, key = self._volume, _volume(series), series.info.key
        pair = (key, prior.geometry, prior.readable.tobytes())
        rigid = _once(current, pair, lambda: register(current, prior, self._progress))
        place_mm = _once(current, (pair, now), lambda: same_place_mm(current, prior, rigid, now))
        cut_patch(prior, place_mm, 1)  # A missing slice must not pass for a missing nodule.
        outline, before = self._outlined(prior, place_mm)
        if before and not _lies_at(before, place_mm, now):
            outline = before = None
        outline, before = _corrected(prior, amendment, PRIOR_OUTLINE_NAME) or (outline, before)
        if outline and _is_cut(prior, outline):
            raise CapsightError("the prior scan holds only part of it")
        days = days_between(series.info, self._series.info) or chosen.get("interval_days")
        centre_mm = before.largest_slice_mm if before else place_mm
        return Comparison(now, before, float(days) if days else None), [
            _marker(centre_mm, before, "Prior" if before else "Not seen here", key),
            _mask(prior, outline, centre_mm, PRIOR_OUTLINE_NAME, key),
        ]


def _volume(series: OpenSeries) -> Volume:
    assert isinstance(series.image, Volume)
    return series.image


def _once[T](volume: Volume, key: Hashable, work: Callable[[], T]) -> T:
    """`work`'s answer or its failure, neither of which may hold on to the volume."""
    answers = _remembered.setdefault(volume, {})
    key = (key, volume.geometry, volume.readable.tobytes())
    if key not in answers:
        try:
            answers[key] = work(), None
        except CancelledError:
            raise
        except CapsightError as error:
            answers[key] = None, str(error)
    answer, failure = answers[key]
    if failure:
        raise CapsightError(failure)
    return answer


def _corrected(
    volume: Volume, amendment: Amendment, name: str
) -> tuple[Outline | None, Measures | None] | None:
    """`None` if the reader has left this outline alone, and a pair of them if it was rubbed out."""
    for mask in amendment.outlines:
        if mask.name == name:
            if drawn := onto(mask.inside, mask.geometry, volume.geometry):
                return Outline(*drawn), measure(volume, Outline(*drawn))
            return None, None
    return None


def _is_acquired(volume: Volume, place_mm: PointMm) -> bool:
    try:
        cut_patch(volume, place_mm, 1)
    except CapsightError:
        return False
    return True


def _could_be_nodule(volume: Volume, outline: Outline) -> bool:
    """The network has seen only nodules, so it also draws round clear lung and round muscle."""
    hu, rim = volume.voxels[0], ((0, 0), (RIM_PX, RIM_PX), (RIM_PX, RIM_PX))
    inside = np.pad(outline.inside, rim)
    around = ndimage.binary_dilation(inside, np.ones((1, 3, 3)), RIM_PX) & ~inside
    voxels = (np.argwhere(around) + outline.first - (0, RIM_PX, RIM_PX)).clip(
        0, np.array(hu.shape) - 1
    )
    dense = np.percentile(hu[outline.box][outline.inside], 85) > FAINTEST_NODULE_HU
    return bool(dense and np.mean(hu[*voxels.T] < AERATED_HU) > LEAST_AERATED_RIM)


def _lies_at(before: Measures, place_mm: PointMm, now: Measures) -> bool:
    reach_mm = max(MOST_MISFIT_MM, before.axes.long_mm / 2, now.axes.long_mm / 2)
    return bool(np.linalg.norm(np.subtract(before.middle_mm, place_mm)) <= reach_mm)


def _is_cut(volume: Volume, outline: Outline) -> bool:
    """Whether it reaches the scan's edge, a gap or a slice that could not be read."""
    slices, geometry = outline.box[0], volume.geometry
    sides = zip(outline.box, geometry.shape, strict=True)
    return (
        any(side.start == 0 or side.stop == size for side, size in sides)
        or any(slices.start - 1 <= gap.after_slice < slices.stop for gap in geometry.gaps)
        or not volume.readable[0, slices.start - 1 : slices.stop + 1].all()
    )


def _measurements(measures: Measures, volume: Volume) -> dict[str, float]:
    values = {
        "long_axis_mm": measures.axes.long_mm,
        "short_axis_mm": measures.axes.short_mm,
        "mean_diameter_mm": measures.axes.mean_mm,
    }
    if volume.geometry.shape[0] > 1:
        values["volume_mm3"] = measures.volume_mm3
    values["mean_hu"] = measures.mean_hu
    if measures.suggested_type is NoduleType.PART_SOLID:
        values["solid_part_mm"] = measures.solid_part.mean_mm
    return values


def _marker(point_mm: PointMm, measures: Measures | None, text: str, key: str = "") -> Marker:
    radius_mm = MARKER_MARGIN_MM + (measures.axes.long_mm / 2 if measures else 0)
    return Marker(point_mm, radius_mm, text, series_key=key)


def _mask(
    volume: Volume, outline: Outline | None, point_mm: PointMm, name: str, key: str = ""
) -> Mask:
    """Without an outline, a blank one for the reader to draw in."""
    if outline is None:
        last = np.array(volume.geometry.shape) - 1
        voxel = volume.geometry.patient_to_index(point_mm).round().clip(0, last).astype(int)
        slices, rows, columns = (slice(at, at + 1) for at in voxel.tolist())
        outline = Outline(np.zeros((1, 1, 1), bool), (slices, rows, columns))
    geometry = crop(volume.geometry, outline.box)
    return Mask(outline.inside, geometry, name, editable=True, series_key=key)


def _caution(volume: Volume, patch_hu: np.ndarray, outline: Outline | None) -> str:
    """The classifier has only ever seen nodules, so it scores anything else as if it were one."""
    middle = slice(PATCH_PX // 2 - 4, PATCH_PX // 2 + 4)
    if outline is None and np.percentile(patch_hu[middle, middle], 85) < FAINTEST_NODULE_HU:
        return "There is only air or clear lung at this place, so the score means nothing."
    if lung_share(patch_hu) < LEAST_LUNG_SHARE:
        return "There is no lung around this place. The model has seen only lung nodules."
    if outline is None:
        return "No nodule is outlined here, so the score is of the place itself."
    if _is_cut(volume, outline):
        return "The outline reaches the scan's edge or a missing slice: the nodule may be larger."
    return ""

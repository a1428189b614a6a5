"""Scores the nodules that the user points at."""

import numpy as np

from core.analyses.analysis import Analysis, Request
from core.analyses.findings import Finding, Result, Status
from core.analyses.nodule.lung import lung_share, shows_lung
from core.analyses.nodule.patches import PATCH_PX, PIXEL_MM, cut_patch, normalise
from core.analyses.overlays import Marker
from core.analyses.wording import percent
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import Kind
from core.runtime.runtime import Runtime

MAX_SLICE_MM = 3.0
FAINTEST_NODULE_HU = -780


class NoduleAnalysis(Analysis):
    id = "nodule"
    title = "Lung nodule"
    kind = Kind.VOLUME
    roles = ("ct",)
    place_prompt = "Click the centre of a nodule, on the slice where it is largest"

    def misfit(self, request: Request) -> str | None:
        volume = request.inputs["ct"].image
        if not isinstance(volume, Volume) or volume.voxels.ndim != 4:
            return "This series is not a CT."
        if reason := request.modality_misfit("ct", "CT", "CT"):
            return reason
        if not volume.calibrated:
            return "The file gives no pixel size, and a nodule's size decides much of its score."
        slice_mm = max(volume.geometry.thickness_mm, volume.geometry.slice_spacing_mm)
        if round(slice_mm, 1) > MAX_SLICE_MM:
            return f"The slices are {slice_mm:.3g} mm; the model needs {MAX_SLICE_MM:g} mm or less."
        return None if shows_lung(volume) else "No lung was found in this CT."

    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result:
        from core.analyses.reconstruction import capsule_overlays

        if not request.places_mm:
            reason = "The model scores a nodule that you point at; it does not search the scan."
            return self._result(request, runtime, reason=reason, status=Status.NOT_ANALYSED)
        series, card = request.inputs["ct"], runtime.models.card(self.id)
        assert isinstance(series.image, Volume)
        patches_hu = np.stack([cut_patch(series.image, place) for place in request.places_mm])
        patches, engine = normalise(patches_hu), runtime.engine(self.id)
        progress.check()
        outputs = engine(patches[:, None])
        probabilities = card.probabilities(outputs["scores"]).tolist()
        findings = []
        for i, place in enumerate(request.places_mm):
            suspicious = probabilities[i] >= card.threshold
            text = f"Suspicion of malignancy {percent(probabilities[i])}"
            overlays = capsule_overlays(
                engine.reference, patches[i], outputs["capsules"][i], suspicious
            )
            findings.append(
                Finding(
                    id="{}:{}:{:.1f},{:.1f},{:.1f}".format(self.id, series.info.key, *place),
                    label="Suspicion of malignancy",
                    probability=probabilities[i],
                    point_mm=place,
                    caution=_caution(patches_hu[i]),
                    overlays=(Marker(place, PATCH_PX * PIXEL_MM / 2, text), *overlays),
                )
            )
        return self._result(request, runtime, tuple(findings))


def _caution(patch_hu: np.ndarray) -> str:
    """The network has only ever seen nodules, so it scores anything else as if it were one."""
    middle = slice(PATCH_PX // 2 - 4, PATCH_PX // 2 + 4)
    if np.percentile(patch_hu[middle, middle], 85) < FAINTEST_NODULE_HU:
        return "There is only air or clear lung at this place, so the score means nothing."
    if lung_share(patch_hu) < 0.02:
        return "There is no lung around this place. The model has seen only lung nodules."
    return ""

"""Benign or malignant, for a photograph, a drawn region or the current view."""

import zlib

import numpy as np

from core.analyses.analysis import Request
from core.analyses.breast.field import SUBTYPES, FieldScores, score_field, stain_normalised
from core.analyses.breast.scale import SCALE
from core.analyses.findings import Finding, Result
from core.analyses.histology.analysis import HistologyAnalysis
from core.analyses.histology.section import Polygon, Section
from core.analyses.histology.tissue import NO_TISSUE
from core.analyses.histology.windows import resized
from core.analyses.overlays import Contour, Heatmap, Picture, PicturePanel
from core.progress import Progress
from core.runtime.cards import Card
from core.runtime.runtime import Runtime

LEGEND = "Class activation for malignancy"
PICTURE_PX = 480
HEAT_COLOUR = (0, 230, 255)
HEAT_OPACITY = 0.6
TUMOURS_ONLY = "It has seen only tumours, so it says nothing reliable about normal tissue."


class BreastAnalysis(HistologyAnalysis):
    id = "breast"
    title = "Breast tumour"
    scale = SCALE

    def _region_px(self, request: Request) -> Polygon | None:
        if request.region_px or not request.view_px:
            return request.region_px
        left, top, width, height = request.view_px
        return (left, top), (left + width, top), (left + width, top + height), (left, top + height)

    def _analyse_section(
        self, section: Section, request: Request, runtime: Runtime, progress: Progress
    ) -> Result:
        card, engine = runtime.models.card(self.id), runtime.engine(self.id)
        picture, unreadable = section.read(0, 0, section.columns, section.rows)
        inside = section.inside(section.rows, section.columns)
        note = self._unreadable_note(int(np.count_nonzero(unreadable & inside)))
        wanted = inside & ~unreadable
        field = score_field(engine, picture, wanted, progress)
        if not field.has_tissue:
            return self._refusal(request, note or NO_TISSUE)
        heat = _heat(field, card) * wanted
        heatmap = Heatmap(LEGEND, section.bounds_px(section.columns, section.rows), wanted.shape)
        heatmap.put(0, heat)

        probability = float(card.probabilities(field.scores[None])[0])
        threshold = card.threshold if request.threshold is None else request.threshold
        malignant = int(probability >= threshold)
        verdict, subtypes, caution = card.labels[malignant], {}, TUMOURS_ONLY
        if len(field.logits) == len(SUBTYPES):
            names = np.reshape(list(SUBTYPES.values()), (2, -1))
            verdict += f" ({names[malignant, field.logits.reshape(2, -1)[malignant].argmax()]})"
            shares = np.exp(field.logits - np.logaddexp.reduce(field.logits))
            subtypes = {
                f"{name.replace(' ', '_')}_score": float(share)
                for name, share in zip(SUBTYPES.values(), shares, strict=True)
            }
            caution += " The subtype scores are not calibrated probabilities."
        outline_px = section.outline_px.round(1)
        finding = Finding(
            id=f"{self.id}:{request.inputs['slide'].info.key}:{zlib.crc32(outline_px.tobytes())}",
            label=f"Favours {verdict}; likelihood of malignancy",
            probability=probability,
            measurements={"area_mm2": wanted.sum() * (SCALE.microns_per_px / 1000) ** 2} | subtypes,
            polygon_px=tuple((x, y) for x, y in outline_px.tolist()),
            caution=caution,
            overlays=(Contour(outline_px), _panel(picture, heat)),
        )
        return self._result(request, runtime, (finding,), (heatmap,), note)


def _heat(field: FieldScores, card: Card) -> np.ndarray:
    """What the field would score if all of it were like each place, as 0 to 255."""
    activation = field.activation
    scores = np.column_stack([activation.ravel(), np.full(activation.size, field.scores[1])])
    probability = np.nan_to_num(card.probabilities(scores)).reshape(activation.shape)
    return (probability * 255).round().astype(np.uint8)


def _panel(picture: np.ndarray, heat: np.ndarray) -> PicturePanel:
    zoom = min(1, PICTURE_PX / max(heat.shape))
    size_px = max(1, round(heat.shape[1] * zoom)), max(1, round(heat.shape[0] * zoom))
    small, opacity = resized(picture, size_px), resized(heat, size_px)[..., None] / 255
    tinted = small + (np.array(HEAT_COLOUR) - small) * opacity * HEAT_OPACITY
    return PicturePanel(
        (
            Picture("Field", small),
            Picture(LEGEND, tinted.astype(np.uint8)),
            Picture("Stain-normalised", resized(stain_normalised(picture), size_px)),
        )
    )

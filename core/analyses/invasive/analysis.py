"""Draws invasive carcinoma over a whole slide."""

import math
import time
from contextlib import closing
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from core.analyses.analysis import Request
from core.analyses.findings import Finding, Result
from core.analyses.histology.analysis import HistologyAnalysis
from core.analyses.histology.scoring import expects_normalised
from core.analyses.histology.section import Section
from core.analyses.histology.tissue import NO_TISSUE
from core.analyses.histology.windows import resized
from core.analyses.invasive.heat import WINDOW, HeatGrid
from core.analyses.invasive.regions import Region, find_regions
from core.analyses.invasive.scale import SCALE
from core.analyses.overlays import Contour, Heatmap, Picture, PicturePanel
from core.progress import Progress
from core.readers.series import Image
from core.runtime.prefetch import prefetched
from core.runtime.runtime import Runtime

LEGEND = "Likelihood of invasive carcinoma"
OUTLINE_THRESHOLD = 0.4
"""For calibrated probabilities, overlap is greatest at half the attainable Dice. The card's
threshold is lower: it balances the two errors for a single patch."""
PARTIAL_EVERY_S = 0.3
PICTURE_PX = 320
OUTLINE_COLOUR = (0, 230, 255)


@dataclass(frozen=True, eq=False)
class _Scan:
    """Holds no reference to the slide, and so goes when it does."""

    of: tuple[object, ...]
    levels: np.ndarray
    bounds_px: tuple[float, float, float, float]
    picture: np.ndarray
    note: str


class InvasiveAnalysis(HistologyAnalysis):
    id = "invasive"
    title = "Invasive carcinoma"
    scale = SCALE

    def __init__(self) -> None:
        self._last_scans: WeakKeyDictionary[Image, _Scan] = WeakKeyDictionary()
        """So that a new threshold needs no network."""

    def _analyse_section(
        self, section: Section, request: Request, runtime: Runtime, progress: Progress
    ) -> Result:
        image, scan_of = (
            request.inputs["slide"].image,
            (runtime, section.microns_per_px, request.region_px),
        )
        threshold = OUTLINE_THRESHOLD if request.threshold is None else request.threshold
        scan = self._last_scans.get(image)
        if scan is None or scan.of != scan_of:
            grid = self._scored(section, request, runtime, progress)
            note = self._unreadable_note(int(np.count_nonzero(grid.unreadable)))
            if np.isnan(grid.scores).all():
                return self._refusal(request, note or NO_TISSUE)
            levels = grid.levels(runtime.models.card(self.id))
            scan = _Scan(scan_of, levels, grid.bounds_px, grid.picture, note)
            self._last_scans[image] = scan
        heatmap = Heatmap(
            LEGEND, scan.bounds_px, (len(scan.levels), scan.levels.shape[1]), threshold
        )
        heatmap.put(0, scan.levels)
        findings = tuple(
            self._finding(request, region, _picture(region.contour, section, scan.picture))
            for region in find_regions(heatmap, section.microns_per_px, threshold)
        )
        return self._result(request, runtime, findings, (heatmap,), scan.note)

    def _scored(
        self, section: Section, request: Request, runtime: Runtime, progress: Progress
    ) -> HeatGrid:
        card, engine = runtime.models.card(self.id), runtime.engine(self.id)
        stains = section.stains() if expects_normalised(engine) else None
        grid = HeatGrid(section)
        heatmap = Heatmap(LEGEND, grid.bounds_px, grid.map_shape)
        blocks, reported = grid.blocks(request.view_px), -math.inf
        with closing(prefetched(grid.batches(blocks, stains))) as batches:
            for done, batch in enumerate(batches, 1):
                if len(batch.windows):
                    grid.scores[batch.rows, batch.columns] = engine(batch.windows)["scores"][:, 0]
                    if time.monotonic() - reported > PARTIAL_EVERY_S:
                        heatmap.put(0, grid.levels(card))
                        progress.partial(self._result(request, runtime, overlays=(heatmap,)))
                        reported = time.monotonic()
                progress.step(done, len(blocks))
        return grid

    def _finding(self, request: Request, region: Region, picture: Picture) -> Finding:
        kind = "hot spot" if region.is_hot_spot else "region"
        polygon_px = region.contour.polygon_px
        x, y = polygon_px[0].round().astype(int)
        return Finding(
            id=f"{self.id}:{request.inputs['slide'].info.key}:{kind}:{x},{y}",
            label=f"{kind.capitalize()} of suspected invasive carcinoma",
            probability=region.peak,
            measurements=region.measurements,
            polygon_px=tuple((x, y) for x, y in polygon_px.round(1).tolist()),
            overlays=(region.contour, PicturePanel((picture,))),
        )


def _picture(contour: Contour, section: Section, whole: np.ndarray) -> Picture:
    rings = [section.from_slide(ring) for ring in (contour.polygon_px, *contour.holes_px)]
    centre, reach = (rings[0].max(0) + rings[0].min(0)) / 2, np.ptp(rings[0], axis=0).max() / 2
    left, top = (centre - reach - WINDOW).clip(0).astype(int)
    right, bottom = (centre + reach + WINDOW).astype(int)
    crop = whole[top:bottom, left:right]
    zoom = PICTURE_PX / max(crop.shape[:2])
    pixels = resized(crop, (math.ceil(crop.shape[1] * zoom), math.ceil(crop.shape[0] * zoom)))
    drawn = [((ring - (left, top)) * zoom).round().astype(np.int32) for ring in rings]
    cv2.polylines(pixels, drawn, True, OUTLINE_COLOUR, 1, cv2.LINE_AA)
    return Picture(f"{crop.shape[1] * SCALE.microns_per_px / 1000:.1f} mm across", pixels)

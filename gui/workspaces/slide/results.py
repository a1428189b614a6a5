"""Models on a slide: asking them, drawing their answers, and the bar that works with those."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QImage, QPolygonF
from PySide6.QtWidgets import QWidget

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Contour, Heatmap
from core.progress import Progress
from core.review.annotations import Annotation, Points, Shape, as_points
from core.review.groups import KEPT
from core.review.outlining import from_finding
from core.review.redrawing import standing_for
from core.review.slide_notes import Asked
from gui import wording
from gui.jobs import Latest
from gui.widgets import STRETCH, ElidedLabel, column, label, row, slider, tool_button
from gui.workspaces.base import Host
from gui.workspaces.heat import HeatControl, heat_image, overlays_of
from gui.workspaces.slide import captions
from gui.workspaces.slide.marks import Marks
from gui.workspaces.slide.pane import Pane

OUTLINE = (0, 230, 118)
"""Green stands out from both haematoxylin and eosin."""
REJECTED = (120, 120, 120)
PREVIEW_ALPHA = 130
OPACITY_PERCENT = 35
"""Low enough to read nuclei through."""


class Drawing(NamedTuple):
    outlines: Marks
    heat: list[tuple[QRectF, QImage]]


class ResultsBar(QWidget):
    finding_picked = Signal(str)
    pixel_size_needed = Signal()

    def __init__(self, host: Host, pane: Pane) -> None:
        super().__init__()
        self._host, self._pane = host, pane
        self._results: Sequence[Result] = ()
        self._running: set[str | None] = set()
        """The models that were started here and have not answered."""
        self._asking: Asked | None = None
        self._redrawing: str | None = None
        self._hot_spot_id = ""
        self._rejected = frozenset[str]()
        self._heat_shown = True
        self._drawing = Latest(host.jobs, self, self._draw)
        self._previewing = Latest(host.jobs, self, self._draw_preview)

        self.heat_control = HeatControl()
        self.heat_control.slider.setValue(OPACITY_PERCENT)
        self.threshold = slider("Outline threshold", 5, 95, 50)
        self.threshold.setFixedWidth(90)
        self._threshold_text = label(role="muted")
        self._threshold_text.setFixedWidth(96)
        self.summary = ElidedLabel(role="muted")
        tip = "Copy the model's outlines as annotations that you can edit"
        self.edit = tool_button("Edit outlines", self.adopt_outlines, tip=tip, role="link")
        self.hot_spot = label(role="muted")
        self._stepper = [
            tool_button("Previous hot spot (Page Up)", partial(self.step, -1), icon="step-back"),
            self.hot_spot,
            tool_button("Next hot spot (Page Down)", partial(self.step, 1), icon="step-forward"),
        ]
        outlines = self._threshold_text, self.threshold, self.summary, self.edit
        self.setLayout(
            column(
                row(*self._stepper, STRETCH, self.heat_control), row(*outlines, STRETCH), spacing=0
            )
        )
        self.heat_control.slider.valueChanged.connect(self._fade_heat)
        self.threshold.valueChanged.connect(self._threshold_moved)
        self.threshold.sliderReleased.connect(self._threshold_moved)
        self._fade_heat()
        self._describe()

    def run(self, model_id: str, region_px: Points | None = None) -> None:
        self._ask(model_id, Asked(region_px, self.view_px()))

    def renew_stale(self) -> None:
        """Ask again, as before, each model whose answer rests on another pixel size."""
        notes = self._pane.notes
        for model_id in {result.model for result in self._host.results()} | self._running:
            asked = notes.asked.get(model_id or "")
            if model_id and asked and asked.microns_per_px != notes.supplied_microns_per_px:
                self._ask(model_id, asked)

    def request_fields(self, model_id: str) -> Mapping[str, object]:
        notes, asked = self._pane.notes, self._asking or Asked(view_px=self.view_px())
        asked = replace(asked, microns_per_px=notes.supplied_microns_per_px)
        notes.asked.put(model_id, asked)
        self._running.add(model_id)
        return asdict(asked)

    def view_px(self) -> tuple[float, float, float, float]:
        seen = self._pane.visible_px
        return seen.x(), seen.y(), seen.width(), seen.height()

    def show_results(self, results: Sequence[Result]) -> None:
        answered = {result.model for result in results if result.reason != KEPT}
        if self._redrawing and self._redrawing not in answered:
            return  # The old map stays until the new outlines come, so nothing flickers.
        self._redrawing = None
        refused = any(one.needs_pixel_size and one.model in self._running for one in results)
        self._running -= answered
        if list(map(id, results)) != list(map(id, self._results)):
            self._results = list(results)
            self._redraw()
        if refused:
            self.pixel_size_needed.emit()

    def reject(self, finding_ids: frozenset[str]) -> None:
        """Their outlines turn grey, and count in no total."""
        if finding_ids != self._rejected:
            self._rejected = finding_ids
            self._redraw()

    def _redraw(self) -> None:
        self._describe()
        slide_px = self._pane.pyramid.bounds_px
        self._drawing.request(partial(_prepare, self._results, self._rejected, slide_px))

    def go_to(self, finding: Finding) -> None:
        if finding.polygon_px:
            corners = QPolygonF([QPointF(*corner) for corner in finding.polygon_px])
            self._pane.show_region(corners.boundingRect())
            self._hot_spot_id = finding.id
            self._describe_hot_spots()

    def step(self, by: int) -> None:
        if spots := self._hot_spots():
            ids = [spot.id for spot in spots]
            now = ids.index(self._hot_spot_id) if self._hot_spot_id in ids else min(0, -by)
            spot = spots[(now + by) % len(spots)]
            self.go_to(spot)
            self.finding_picked.emit(spot.id)

    def toggle_heat(self) -> None:
        self._heat_shown ^= True
        self.heat_control.setEnabled(self._heat_shown)
        self._fade_heat()

    def adopt_outlines(self) -> None:
        adopted = {standing_for(one) for one in self._pane.notes.annotations.values()}
        copies = (from_finding(*region) for region in self._regions())
        self._pane.add(one for one in copies if standing_for(one) not in adopted)

    def _ask(self, model_id: str, asked: Asked) -> None:
        self._asking = asked
        try:
            self._host.run(model_id)
        finally:
            self._asking = None

    def _regions(self) -> list[tuple[Result, Finding, int]]:
        """The outlines that a model drew itself, each with its number."""
        return [
            (result, finding, number)
            for result in self._results
            for number, finding in enumerate(result.findings, 1)
            if finding.polygon_px and "long_axis_mm" in finding.measurements
            if finding.id not in self._rejected
        ]

    def _hot_spots(self) -> list[Finding]:
        findings = (finding for result in self._results for finding in result.findings)
        return [one for one in findings if one.polygon_px and not one.measurements]

    def _adjustable(self) -> tuple[Result, Heatmap] | None:
        maps = overlays_of(self._results, Heatmap)
        return next((pair for pair in maps if pair[1].threshold is not None), None)

    def _describe(self) -> None:
        self.heat_control.describe([heatmap for _, heatmap in overlays_of(self._results, Heatmap)])
        adjustable = self._adjustable()
        for widget in (self.threshold, self._threshold_text):
            widget.setVisible(adjustable is not None)
        if adjustable and not self.threshold.isSliderDown():
            self.threshold.blockSignals(True)
            self.threshold.setValue(round(100 * (adjustable[1].threshold or 0)))
            self.threshold.blockSignals(False)
            self._threshold_text.setText(f"Threshold {self.threshold.value()}%")
        sizes = [finding.measurements for _, finding, _ in self._regions()]
        area_mm2 = sum(size.get("area_mm2", 0) for size in sizes)
        longest_mm = max((size["long_axis_mm"] for size in sizes), default=0)
        self.summary.setText(
            f"{wording.count(len(sizes), 'outline')} · {captions.figure(area_mm2)} mm² · "
            f"longest {captions.figure(longest_mm)} mm"
            + " · experimental"
            * any(r.evidence == "experimental" for r, _, _ in self._regions())
        )
        self.summary.setVisible(bool(sizes))
        self.edit.setVisible(bool(sizes))
        self._describe_hot_spots()

    def _describe_hot_spots(self) -> None:
        ids = [spot.id for spot in self._hot_spots()]
        self.hot_spot.setText(
            f"Hot spot {ids.index(self._hot_spot_id) + 1} of {len(ids)}"
            if self._hot_spot_id in ids
            else wording.count(len(ids), "hot spot")
        )
        for widget in self._stepper:
            widget.setVisible(bool(ids))

    def _threshold_moved(self) -> None:
        if not (adjustable := self._adjustable()) or not (model_id := adjustable[0].model):
            return
        threshold = self.threshold.value() / 100
        self._threshold_text.setText(f"Threshold {self.threshold.value()}%")
        if self.threshold.isSliderDown():
            self._previewing.request(partial(_above, adjustable[1], threshold))
        else:
            self._redrawing = model_id
            asked = self._pane.notes.asked.get(model_id, Asked())
            self._ask(model_id, replace(asked, threshold=threshold))

    def _fade_heat(self) -> None:
        self._pane.heat_opacity = self.heat_control.opacity * self._heat_shown
        self._pane.update()

    def _draw(self, drawing: Drawing) -> None:
        self._previewing.cancel()
        self._pane.outlines, self._pane.heat = drawing
        self._draw_preview(None)

    def _draw_preview(self, preview: tuple[QRectF, QImage] | None) -> None:
        self._pane.preview = preview
        self._pane.update()


def _prepare(
    results: Sequence[Result], rejected: frozenset[str], slide_px: QRectF, progress: Progress
) -> Drawing:
    outlines = Marks(slide_px)
    owned = [("", result.overlays) for result in results]
    owned += [(one.id, one.overlays) for result in results for one in result.findings]
    for finding_id, overlays in owned:
        for contour in (one for one in overlays if isinstance(one, Contour)):
            outline, *holes = map(as_points, (contour.polygon_px, *contour.holes_px))
            key = finding_id if finding_id and finding_id not in outlines.figures else id(contour)
            colour = REJECTED if finding_id in rejected else OUTLINE
            outlines.put(str(key), Annotation(Shape.POLYGON, outline, tuple(holes), colour=colour))
    maps = [(heatmap.bounds_px, heatmap.at(0)) for _, heatmap in overlays_of(results, Heatmap)]
    heat = [(QRectF(*at), heat_image(levels)) for at, levels in maps if levels is not None]
    return Drawing(outlines, heat)


def _above(heatmap: Heatmap, threshold: float, progress: Progress) -> tuple[QRectF, QImage] | None:
    if (levels := heatmap.at(0)) is None:
        return None
    above = (levels >= threshold * 255).astype(np.uint8)
    rows, columns = above.shape
    image = QImage(above.data, columns, rows, columns, QImage.Format.Format_Indexed8)
    image.setColorTable([0, QColor(*OUTLINE, PREVIEW_ALPHA).rgba()])
    premultiplied = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return QRectF(*heatmap.bounds_px), premultiplied

"""Draws one pane: its pixels, then text, then findings and measurements."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtGui import QPainter

from core.images.planes import Viewport
from core.review.measurements import Shape
from gui import theme
from gui.workspaces.radiology import captions
from gui.workspaces.radiology.figures import Figures
from gui.workspaces.radiology.marks import MEASUREMENT, Marks
from gui.workspaces.radiology.overlays import Drawn
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.pictures import Memo, Picture
from gui.workspaces.radiology.state import Lightbox


class Scene:
    def __init__(self, lightbox: Lightbox, pane: Pane, figures: Figures) -> None:
        self._lightbox, self._pane, self._figures = lightbox, pane, figures
        self._picture, self._memo = Picture(), Memo()
        self.text: list[str] = []
        """Every line of text that was last drawn."""

    def findings(self, viewport: Viewport) -> list[Drawn]:
        lightbox, pane = self._lightbox, self._pane
        if pane.scan not in lightbox.main.family or not lightbox.annotated:
            return []
        return self._memo(
            "findings",
            (lightbox.overlays.revision, viewport, pane.slab),
            lambda: list(lightbox.overlays.on(viewport, pane.reach_mm, pane.slab)),
        )

    def paint(self, painter: QPainter, viewport: Viewport, hover_px: np.ndarray | None) -> None:
        lightbox, pane = self._lightbox, self._pane
        self._picture.paint(painter, lightbox, pane, viewport)
        sections = [self._picture.section(pane), self._picture.fused_section(pane, viewport)]
        marks = Marks(painter, viewport)
        for section in filter(None, sections):
            marks.missing(section)
        if lightbox.annotated:
            for plane, normal in lightbox.crossing_planes(pane).items():
                marks.crosshair(pane.base.cursor_mm, normal, plane)
            point_mm = None if hover_px is None else viewport.to_patient(hover_px)
            self._surround(marks, viewport, captions.values(pane, sections, point_mm))
        marks.warnings(captions.warnings(lightbox, pane, sections))
        if lightbox.annotated:
            for drawn in self.findings(viewport):
                marks.strokes(drawn.strokes_mm, theme.FINDING)
                marks.label(drawn.strokes_mm[0], drawn.lines, theme.FINDING)
            self._measurements(marks, viewport)
            marks.labels()
        self.text = marks.written

    def _surround(self, marks: Marks, viewport: Viewport, values: list[str]) -> None:
        pane = self._pane
        marks.corner(captions.patient(pane), right=False, bottom=False)
        marks.corner(captions.series(pane), right=True, bottom=False)
        section = self._picture.section(pane)
        key = ["Hatched: no data"] * bool(section.missing.any())
        marks.corner(key + captions.position(pane, viewport), right=False, bottom=True)
        marks.corner(values, right=True, bottom=True)
        marks.orientation(pane.base.volume)
        marks.scale_bar(pane.base.length_units)
        if pane.fusion:
            marks.legend(self._lightbox.colour_map, *captions.window_ends(pane.fusion[1]))
        if pane.count > 1:
            marks.position(self._share(pane.index), self._ticks())

    def _measurements(self, marks: Marks, viewport: Viewport) -> None:
        lightbox, pane = self._lightbox, self._pane
        reach_mm = pane.reach_mm
        for each in lightbox.measurements(pane):
            if not (strokes := each.strokes_mm(viewport, reach_mm)):
                continue
            chosen = each is lightbox.draft or each.id == lightbox.selected
            marks.strokes(strokes, MEASUREMENT)
            if chosen or not each.is_region:
                # A sphere's centre can be dragged too, but a mark there would hide the lesion.
                handles_mm = each.handles_mm(viewport)[each.shape is Shape.SPHERE :]
                marks.handles(handles_mm, "white" if chosen else MEASUREMENT)
            lines = self._figures.lines(each, pane.base)
            if pane.slab and each.is_region and each.shape is not Shape.SPHERE:
                lines.append("Values of one slice, not of the slab")
            if each.series_key == pane.base.info.key and each.phase != pane.base.phase:
                lines.append(f"Drawn on {pane.base.volume.phase_label(each.phase)}")
            marks.label(np.vstack(strokes), lines, MEASUREMENT)

    def _share(self, index: int) -> float:
        share = index / (self._pane.count - 1)
        return share if self._pane.forwards > 0 else 1 - share

    def _ticks(self) -> Iterator[tuple[float, str]]:
        lightbox, pane = self._lightbox, self._pane
        if pane.plane is None:
            return
        places = [(each.points_mm[0], MEASUREMENT) for each in lightbox.measurements(pane)]
        if pane.scan in lightbox.main.family:
            places += [(point, theme.FINDING) for point in lightbox.overlays.marker_points_mm]
        for point_mm, colour in places:
            yield self._share(pane.reformat.index_at(point_mm)), colour

"""Draws one pane: its pixels, then text, then findings and measurements."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtGui import QPainter

from core.analyses.overlays import Mask
from core.images.planes import Viewport
from core.review.measurements import Shape, sphere_strokes_mm
from gui import privacy, theme
from gui.workspaces.radiology import captions
from gui.workspaces.radiology.figures import Figures
from gui.workspaces.radiology.marks import MEASUREMENT, Marks
from gui.workspaces.radiology.overlays import REJECTED, Drawn, Item
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.pictures import Memo, Picture
from gui.workspaces.radiology.state import Lightbox
from gui.workspaces.radiology.tools import Pen

_SELECTED_PX = 2.2
_MOST_LABELS = 6
"""Of findings in one pane, best first. The selected one always has its label."""
_PX_PER_LABEL = 250 * 250


class Scene:
    def __init__(self, lightbox: Lightbox, pane: Pane, figures: Figures) -> None:
        self._lightbox, self._pane, self._figures = lightbox, pane, figures
        self._picture, self._memo = Picture(), Memo()
        self.text: list[str] = []
        """Every line of text that was last drawn."""

    def findings(self, viewport: Viewport) -> list[Drawn]:
        lightbox, pane = self._lightbox, self._pane
        if not lightbox.annotated:
            return []
        overlays, showing = lightbox.overlays, lightbox.showing(pane)
        return self._memo(
            "findings",
            (overlays.revision, overlays.wet, showing, viewport, pane.slab),
            lambda: overlays.on(showing, viewport, pane.reach_mm, pane.slab),
        )

    def paint(self, painter: QPainter, viewport: Viewport, hover_px: np.ndarray | None) -> None:
        lightbox, pane = self._lightbox, self._pane
        self._picture.paint(painter, lightbox, pane, viewport)
        sections = [self._picture.section(pane), self._picture.fused_section(pane, viewport)]
        marks = Marks(painter, viewport)
        for section in filter(None, sections):
            marks.missing(section)
        point_mm = None if hover_px is None else viewport.to_patient(hover_px)
        if lightbox.annotated:
            crossing = {} if self._is_painted(hover_px) else lightbox.crossing_planes(pane)
            for plane, normal in crossing.items():
                marks.crosshair(pane.base.cursor_mm, normal, plane)
            self._surround(marks, viewport, captions.values(pane, sections, point_mm))
        marks.warnings(captions.warnings(lightbox, pane, sections))
        if lightbox.annotated:
            self._findings(marks, viewport)
            self._measurements(marks, viewport)
            if not self._is_painted(hover_px):
                marks.labels()
            if point_mm is not None:
                self._pen(marks, viewport, point_mm)
        self.text = marks.written

    @property
    def _target(self) -> Item | None:
        lightbox = self._lightbox
        held = isinstance(lightbox.tool, Pen) and not lightbox.place_prompt
        return lightbox.pen_target(self._pane) if held else None

    def _is_painted(self, hover_px: np.ndarray | None) -> bool:
        """A pen is over it, so nothing should lie on the border that is being corrected."""
        return hover_px is not None and self._target is not None

    def _findings(self, marks: Marks, viewport: Viewport) -> None:
        lightbox, pane, overlays = self._lightbox, self._pane, self._lightbox.overlays
        target, painted = self._target, None
        most_labels = self._most_labels(viewport)
        labelled: dict[object, list[Drawn]] = {}
        names: dict[tuple[str, str], None] = {}
        for drawn in self.findings(viewport):
            item = drawn.item
            rejected = item.finding_id in overlays.rejected_ids
            chosen = item.finding_id is not None and item.finding_id == overlays.selected_id
            colour = REJECTED if rejected else item.colour
            if target and item.stands_for(target):
                painted = drawn.strokes_mm, colour
            width_px = (_SELECTED_PX if chosen else 1) if overlays.has_several_findings else 1.4
            # Shadows overlap on a MIP, and must not hide the uptake that they stand for.
            faint = not (pane.plane or chosen) and overlays.has_several_findings
            marks.strokes(drawn.strokes_mm, colour, width_px, dashed=rejected, faint=faint)
            if item.name and not rejected:
                names[item.name if item.finding_id else privacy.text(item.name), colour] = None
            wanted = chosen or not overlays.has_several_findings
            if (item.lines or rejected) and (wanted or len(labelled) < most_labels):
                whole = item.finding_id and (item.pointer or isinstance(item.shape, Mask))
                labelled.setdefault(item.finding_id if whole else item, []).append(drawn)
        if painted:  # On top, since it may share a border with another.
            marks.tint(*painted)
            marks.strokes(*painted)
        for parts in labelled.values():
            item = parts[0].item
            rejected = item.finding_id in overlays.rejected_ids
            points_mm = np.vstack([line for part in parts for line in part.strokes_mm])
            if rejected:
                marks.label(points_mm, ["rejected"], REJECTED)
            else:
                lines = [*map(privacy.wording, item.lines)]
                marks.label(points_mm, lines, theme.FINDING if item.finding_id else item.colour)
        if pane is lightbox.active:
            marks.key(list(names), len(captions.patient(pane)))

    def _most_labels(self, viewport: Viewport) -> int:
        """None on a MIP, where they would hide other uptake, or where the active pane has them."""
        pane, active = self._pane, self._lightbox.active
        repeats = pane is not active and pane.plane is active.plane
        if not pane.plane or (repeats and pane.scan in active.scan.family):
            return 0
        return min(max(viewport.width_px * viewport.height_px // _PX_PER_LABEL, 1), _MOST_LABELS)

    def _pen(self, marks: Marks, viewport: Viewport, point_mm: np.ndarray) -> None:
        lightbox, pen = self._lightbox, self._lightbox.tool
        if not isinstance(pen, Pen) or not (target := self._target):
            return
        colour = target.colour if pen.adds else "white"
        if pen.has_size:
            ring = sphere_strokes_mm(point_mm, lightbox.pen_mm / 2, viewport, np.inf)
            marks.strokes(ring, colour, 1)
        elif path_mm := lightbox.path_mm:
            marks.strokes([np.array(path_mm)], colour, 1)
            marks.strokes([np.array([path_mm[-1], path_mm[0]])], colour, 1, dashed=True)

    def _surround(self, marks: Marks, viewport: Viewport, values: list[str]) -> None:
        pane = self._pane
        marks.corner(captions.patient(pane), right=False, bottom=False)
        marks.corner(captions.series(pane), right=True, bottom=False)
        section = self._picture.section(pane)
        key = ["Hatched: no data"] * bool(section.missing.any())
        marks.corner(
            key + captions.position(self._lightbox, pane, viewport), right=False, bottom=True
        )
        marks.corner(values, right=True, bottom=True)
        marks.orientation(pane.base.volume)
        marks.scale_bar(pane.base.length_units)
        if pane.fusion and not pane.map:
            marks.legend(self._lightbox.colour_map, captions.window_ends(pane.fusion[1]))
        elif pane.windowed.colour_map:
            marks.legend(pane.windowed.colour_map, captions.scale(pane.windowed))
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
            lines = self._figures.lines(each, pane)
            if pane.slab and each.is_region and each.shape is not Shape.SPHERE:
                lines.append("Values of one slice, not of the slab")
            own = each.series_key == pane.base.info.key and not pane.map
            if own and each.phase != pane.base.phase:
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
        marked_mm = lightbox.overlays.marked_mm(lightbox.showing(pane))
        places += [(point_mm, theme.FINDING) for point_mm in marked_mm]
        reformat = pane.reformat
        for index, colour in dict.fromkeys((reformat.index_at(at), tint) for at, tint in places):
            yield self._share(index), colour

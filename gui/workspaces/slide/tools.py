"""The drawing tools: what a press, a drag and a release do to a slide's annotations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from core.review import outlining
from core.review.annotations import Annotation, Point, Points, Shape, size_of
from core.review.slide_notes import new_id

if TYPE_CHECKING:
    from gui.workspaces.slide.pane import Pane

REACH_PX = 7
DRAG_PX = 4
BRUSH_RADIUS_PX = 18
STROKE_TOLERANCE_PX = 0.8
"""All four are on the screen."""

Keys = Qt.KeyboardModifier


class Tool(StrEnum):
    MOVE = "move"
    RECTANGLE = "rectangle"
    ELLIPSE = "ellipse"
    POLYGON = "polygon"
    FREEHAND = "freehand"
    BRUSH = "brush"
    RULER = "ruler"
    POINTS = "points"
    FRAME = "frame"


TOOLS = {
    Tool.MOVE: ("M", "Move and select", ""),
    Tool.RECTANGLE: ("R", "Rectangle", "Drag. Shift makes a square."),
    Tool.ELLIPSE: ("O", "Ellipse", "Drag. Shift makes a circle."),
    Tool.POLYGON: ("P", "Polygon", "Click each corner and double click the last, or drag."),
    Tool.FREEHAND: ("F", "Freehand", "Drag round the area."),
    Tool.BRUSH: ("B", "Brush", "Paint from inside an area to enlarge it. Alt erases."),
    Tool.RULER: ("L", "Ruler", "Drag, or click each end."),
    Tool.POINTS: (".", "Point counter", "Click to count. Alt and a click removes a point."),
    Tool.FRAME: ("K", "2 mm² hot-spot frame", "Click its centre."),
}
"""Key, name and hint."""


@dataclass
class Toolbox:
    """What the panes share."""

    tool: Tool = Tool.MOVE
    classification: str = ""
    """Of what is drawn next."""
    annotations_shown: bool = True
    filled: bool = False


class Pen:
    """One gesture at a time. Its `draft` is shown in place of the annotation with `draft_id`."""

    def __init__(self, pane: Pane, toolbox: Toolbox) -> None:
        self._pane, self._toolbox = pane, toolbox
        self.draft: Annotation | None = None
        self.draft_id = ""
        self.stroke: Points = ()
        """The corners placed so far, or the brush's path."""
        self._drag: Callable[[Point, Keys], Annotation] | None = None
        self._pressed_at: Point | None = None
        self._dragged = self._just_finished = self.erasing = False

    def press(self, at: Point, keys: Keys) -> bool:
        """False leaves the press to pan or select."""
        tool, pane = self._toolbox.tool, self._pane
        self._dragged = self._just_finished = False
        self.erasing = bool(keys & Keys.AltModifier)
        if tool is Tool.MOVE:
            if not self._grab(at):
                return False
        elif tool is Tool.POINTS:
            self._count(at)
        elif tool is Tool.FRAME and (microns := pane.notes.microns_per_px):
            frame = partial(outlining.counting_frame, angle_deg=-pane.rotation_deg)
            self._drag = lambda to, _: self._new(Shape.FRAME, frame(to, microns_per_px=microns))
            self._show(self._drag(at, keys))
        elif tool in (Tool.RECTANGLE, Tool.ELLIPSE):
            self._drag = partial(self._boxed, Shape(tool), at)
        elif tool is Tool.FRAME:
            return False
        elif tool is Tool.POLYGON and len(self.stroke) > 2 and self._meet(at, self.stroke[0]):
            self.finish()
            return True
        elif not (self.stroke and self._meet(at, self.stroke[-1], DRAG_PX)):
            self.stroke += (at,)
        self._pressed_at = at
        return True

    def move(self, to: Point, keys: Keys) -> None:
        tool, pressed_at = self._toolbox.tool, self._pressed_at
        self._dragged |= pressed_at is not None and not self._meet(to, pressed_at, DRAG_PX)
        if self._drag and self._dragged:
            self._show(self._drag(to, keys))
        elif self.stroke:
            if pressed_at is not None and self._dragged and tool is not Tool.RULER:
                self.stroke += (to,)
            if tool is Tool.RULER:
                self._show(self._new(Shape.RULER, (self.stroke[0], to)))
            elif tool is not Tool.BRUSH:
                self._show(self._new(Shape.POLYGON, (*self.stroke, to)))

    def release(self, at: Point) -> None:
        tool, pressed_at = self._toolbox.tool, self._pressed_at
        self._pressed_at = None
        if pressed_at is None:
            return
        if tool is Tool.RULER and self.stroke and not self._meet(at, self.stroke[0], DRAG_PX):
            self.stroke = self.stroke[0], at
            self.finish()
        elif tool is Tool.POLYGON:
            if self._dragged and self.stroke[:1] == (pressed_at,):
                self.finish()
        elif tool is not Tool.RULER:
            self.finish()

    def double_click(self, at: Point, keys: Keys) -> bool:
        """False leaves it to zoom."""
        tool, selected = self._toolbox.tool, self._pane.selected
        if self._just_finished or (tool is Tool.POLYGON and self.stroke):
            self.finish()
        elif tool is not Tool.MOVE:
            return self.press(at, keys)
        elif selected and selected.shape is Shape.POLYGON and self._on_edge(selected, at):
            self._pane.change({self._pane.selected_id: outlining.with_new_vertex(selected, at)})
        else:
            return False
        return True

    def finish(self) -> None:
        """Keep what has been drawn, if it amounts to anything."""
        tool, pane = self._toolbox.tool, self._pane
        stroke, draft, key = self.stroke, self.draft, self.draft_id or new_id()
        self.cancel()
        if tool is Tool.BRUSH and stroke:
            self._paint(stroke)
            return
        if stroke:
            points = outlining.simplified(stroke, STROKE_TOLERANCE_PX / pane.zoom)
            draft = self._new(Shape.RULER if tool is Tool.RULER else Shape.POLYGON, points)
        if draft and _has_size(draft):
            pane.change({key: draft}, select=key)
            self._just_finished = tool is not Tool.MOVE
            pane.drawn.emit()

    def cancel(self) -> None:
        key, self.stroke, self.draft_id = self.draft_id, (), ""
        self.draft = self._drag = self._pressed_at = None
        self._pane.show_draft(key, None)

    def take_back_corner(self) -> None:
        self.stroke = self.stroke[:-1]
        if self.stroke:
            self._show(self._new(Shape.POLYGON, self.stroke))
        else:
            self.cancel()

    def _show(self, draft: Annotation) -> None:
        self.draft, self.draft_id = draft, self.draft_id or new_id()
        self._pane.show_draft(self.draft_id, draft)

    def _new(self, shape: Shape, points: Points) -> Annotation:
        return self._pane.classified(Annotation(shape, points), self._toolbox.classification)

    def _boxed(self, shape: Shape, start: Point, to: Point, keys: Keys) -> Annotation:
        square = bool(keys & Keys.ShiftModifier)
        return self._new(shape, outlining.box(start, to, -self._pane.rotation_deg, square))

    def _meet(self, one: Point, other: Point, reach_px: float = REACH_PX) -> bool:
        return math.dist(one, other) * self._pane.zoom <= reach_px

    def _on_edge(self, annotation: Annotation, at: Point) -> bool:
        return outlining.distance_to_edge_px(annotation, at) * self._pane.zoom <= REACH_PX

    def _grab(self, at: Point) -> bool:
        """Only by a corner or an edge, so that panning never moves an annotation by mistake."""
        pane = self._pane
        if not (selected := pane.selected) or not self._toolbox.annotations_shown:
            return False
        vertex = outlining.vertex_near(selected, at, REACH_PX / pane.zoom)
        if vertex and self.erasing:
            pane.change({pane.selected_id: outlining.without_vertex(selected, vertex)})
            return True
        if vertex:
            self._drag = lambda to, _: outlining.with_vertex_at(selected, vertex, to)
        elif self._on_edge(selected, at):
            self._drag = lambda to, _: outlining.shifted(selected, (to[0] - at[0], to[1] - at[1]))
        else:
            return False
        self.draft_id = pane.selected_id
        return True

    def _count(self, at: Point) -> None:
        """Each class has its own counter."""
        pane, name = self._pane, self._toolbox.classification
        counters = {k: a for k, a in pane.notes.annotations.items() if a.shape is Shape.POINTS}
        if self.erasing:
            for key, counter in counters.items():
                if vertex := outlining.vertex_near(counter, at, REACH_PX / pane.zoom):
                    pane.change({key: outlining.without_vertex(counter, vertex)})
                    return
            return
        if not pane.pyramid.bounds_px.contains(*at):
            return
        alike = [key for key, counter in counters.items() if counter.classification == name]
        key = pane.selected_id if pane.selected_id in alike else (alike or [new_id()])[-1]
        counter = counters.get(key) or self._new(Shape.POINTS, ())
        pane.change({key: counter.reshaped((*counter.points_px, at))}, select=key)

    def _paint(self, stroke: Points) -> None:
        pane, radius_px = self._pane, BRUSH_RADIUS_PX / self._pane.zoom
        key = self._area_to_paint(stroke[0])
        if self.erasing and not key:
            return
        area, key = pane.notes.annotations.get(key) or self._new(Shape.POLYGON, ()), key or new_id()
        parts = outlining.brushed(area, stroke, radius_px, self.erasing)
        others = {new_id(): part for part in parts[1:]}
        pane.change({key: parts[0] if parts else None, **others}, select=key)

    def _area_to_paint(self, start: Point) -> str:
        """The selected one, or else the one under the brush if it has the class in hand."""
        pane = self._pane
        for key in (pane.selected_id, pane.annotation_at(start)):
            area = pane.notes.annotations.get(key)
            if area and area.is_area and area.shape is not Shape.FRAME:
                meant = (
                    key == pane.selected_id or area.classification == self._toolbox.classification
                )
                if self.erasing or (meant and outlining.encloses(area, start)):
                    return key
        return ""


def _has_size(annotation: Annotation) -> bool:
    size = size_of(annotation)
    return bool(size.area_px2 if annotation.is_area else size.length_px or size.count)

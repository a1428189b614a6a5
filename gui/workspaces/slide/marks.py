"""Outlines over a slide, drawn quickly whether there are two or twenty thousand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from core.review.annotations import Annotation, Colour, Shape

CELLS = 16
"""Along the slide's longer side. The outlines of one cell and colour are drawn in one call."""
SPECK_PX = 3
"""On screen, an outline smaller than this is a dot."""
MOST_CORNERS_IN_FULL = 4000
"""With more on screen, lines are thin and plain."""
DOT_PX = 7
FILL_ALPHA = 70
SHADOW = QColor(0, 0, 0, 170)
_SHADOW_OFFSETS = (0, 1.6), (-1.4, -0.8), (1.4, -0.8)
_LINE_OFFSETS = (0, -0.6), (-0.55, 0.35), (0.55, 0.35), (0, 0)


class Figure:
    def __init__(self, annotation: Annotation) -> None:
        self.annotation = annotation
        is_ellipse = annotation.shape is Shape.ELLIPSE
        outline = annotation.outline_px().tolist() if is_ellipse else annotation.points_px
        self.rings = [QPolygonF(list(starmap(QPointF, r))) for r in (outline, *annotation.holes_px)]
        # With a margin, since Qt takes a level line's bounds for empty.
        self.bounds_px = self.rings[0].boundingRect().adjusted(-0.5, -0.5, 0.5, 0.5)

    @cached_property
    def path(self) -> QPainterPath:
        path = QPainterPath()
        for ring in () if self.annotation.shape is Shape.POINTS else self.rings:
            path.addPolygon(ring)
            if self.annotation.is_area:
                path.closeSubpath()
        return path


@dataclass
class _Batch:
    colour: QColor
    figures: list[Figure]

    def __post_init__(self) -> None:
        self.bounds_px, self.largest_px = QRectF(), 0.0
        self.lines, self.dots, self.centres = QPainterPath(), QPolygonF(), QPolygonF()
        for figure in self.figures:
            bounds = figure.bounds_px
            self.bounds_px |= bounds
            if figure.annotation.shape is Shape.POINTS:
                self.dots.append(figure.rings[0].toList())
            else:
                self.lines.addPath(figure.path)
                self.centres.append(bounds.center())
                self.largest_px = max(self.largest_px, bounds.width(), bounds.height())


class Marks:
    def __init__(self, slide_px: QRectF) -> None:
        self.figures: dict[str, Figure] = {}
        self._cell_px = max(slide_px.width(), slide_px.height()) / CELLS
        self._groups: dict[tuple[Colour, int, int], dict[str, Figure]] = {}
        self._batches: dict[tuple[Colour, int, int], _Batch] = {}

    def show(self, annotations: Mapping[str, Annotation]) -> None:
        for key in self.figures.keys() - annotations.keys():
            self.put(key, None)
        for key, annotation in annotations.items():
            self.put(key, annotation)

    def put(self, key: str, annotation: Annotation | None) -> None:
        if old := self.figures.get(key):
            if old.annotation is annotation:
                return
            del self._group_of(old)[key], self.figures[key]
        if annotation:
            figure = self.figures[key] = Figure(annotation)
            self._group_of(figure)[key] = figure

    def near(self, region_px: QRectF) -> Iterator[tuple[str, Figure]]:
        for _, group in self._within(region_px):
            yield from (pair for pair in group.items() if pair[1].bounds_px.intersects(region_px))

    def draw(
        self, painter: QPainter, to_screen: QTransform, zoom: float, seen_px: QRectF, filled: bool
    ) -> None:
        batches = [batch for batch, _ in self._within(seen_px)]
        outlined = [batch for batch in batches if batch.largest_px * zoom >= SPECK_PX]
        in_full = sum(batch.lines.elementCount() for batch in outlined) <= MOST_CORNERS_IN_FULL
        painter.save()
        painter.setTransform(to_screen)
        for batch in outlined if filled else ():
            fill = QColor(batch.colour)
            fill.setAlpha(FILL_ALPHA)
            for figure in batch.figures:
                if figure.annotation.is_area and figure.bounds_px.intersects(seen_px):
                    painter.fillPath(figure.path, fill)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, in_full)
        # Qt draws hairlines many times as fast as wide ones, so a wide line is several of them.
        for offset in _SHADOW_OFFSETS + _LINE_OFFSETS if in_full else _LINE_OFFSETS[-1:]:
            painter.setTransform(to_screen * QTransform.fromTranslate(*offset))
            for batch in outlined:
                ink = SHADOW if offset in _SHADOW_OFFSETS else batch.colour
                painter.strokePath(batch.lines, QPen(ink, 0))
        painter.resetTransform()
        for batch in batches:
            if batch.largest_px * zoom < SPECK_PX and not batch.centres.isEmpty():
                painter.setPen(QPen(batch.colour, 0))
                painter.drawPoints(to_screen.map(batch.centres))
            if not batch.dots.isEmpty():
                draw_dots(painter, to_screen.map(batch.dots), batch.colour)
        painter.restore()

    def _within(self, region_px: QRectF) -> Iterator[tuple[_Batch, dict[str, Figure]]]:
        for name, group in self._groups.items():
            if name not in self._batches:
                self._batches[name] = _Batch(QColor(*name[0]), list(group.values()))
            if self._batches[name].bounds_px.intersects(region_px):
                yield self._batches[name], group

    def _group_of(self, figure: Figure) -> dict[str, Figure]:
        """Which is about to change."""
        cell = figure.bounds_px.center() / self._cell_px
        name = figure.annotation.shown_colour, int(cell.x()), int(cell.y())
        self._batches.pop(name, None)
        return self._groups.setdefault(name, {})


def draw_dots(painter: QPainter, points: QPolygonF, colour: QColor, size_px: int = DOT_PX) -> None:
    """`points` are on the screen."""
    is_few = points.size() <= 300
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, is_few)
    cap = Qt.PenCapStyle.RoundCap if is_few else Qt.PenCapStyle.SquareCap
    for ink, width in ((SHADOW, size_px + 2), (colour, size_px)) if is_few else ((colour, 3),):
        painter.setPen(QPen(ink, width, c=cap))
        painter.drawPoints(points)

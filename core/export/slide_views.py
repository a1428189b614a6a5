"""Pictures of parts of a slide, with outlines."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from core.analyses.overlays import Contour, Picture, PicturePanel
from core.errors import UnreadableError
from core.export.drawing import (
    OUTLINE_COLOURS,
    READER_COLOUR,
    SMALL_PX,
    TILE_PX,
    Colour,
    draw_lines,
    with_scale_bar,
)
from core.export.lettering import lettered
from core.export.prepared import annotation_id
from core.images.slide import Slide
from core.review.annotations import Annotation, Shape
from core.review.case import Case, Entry
from core.review.decisions import is_settled

type Bounds = tuple[float, float, float, float]
"""Left, top, width and height in level-0 pixels."""
MARGIN = 1.3
OVERVIEW_PX = 900
MOST_NUMBERED = 30
UNREVIEWED_COLOUR = (255, 255, 255)
MOST_READ_PX = 2**26
"""A slide with no level that is coarse enough would take too long."""
_CROSS_PX = np.array([[(-4, 0), (4, 0)], [(0, -4), (0, 4)]])


class SlideViews:
    def __init__(self, case: Case, slide: Slide) -> None:
        self._case, self._slide = case, slide
        self._annotations = {annotation_id(n): one for n, one in enumerate(case.annotations)}

    def of(self, entry: Entry) -> list[Picture]:
        """The region and its surroundings, unless its model drew them; then any key images."""
        drawn = self._annotations.get(entry.finding.id)
        rings = [] if drawn else _rings(entry)
        outline = drawn.outline_px() if drawn else rings[0] if rings else None
        views = [("Key image", key.bounds_px) for key in entry.verdict.key_images if key.bounds_px]
        is_pictured = any(isinstance(one, PicturePanel) for one in entry.finding.overlays)
        if outline is not None and not is_pictured:
            side = max(float(np.ptp(outline, axis=0).max()) * MARGIN, TILE_PX / 2)
            left, top = (outline.min(0) + outline.max(0) - side) / 2
            views.insert(0, ("Outline", (left, top, side, side)))
        annotations = [drawn] if drawn else []
        pictures = (
            self._view(*view, TILE_PX, rings, annotations, _colour(entry)) for view in views
        )
        return [picture for picture in pictures if picture]

    def overview(self, entries: Iterable[Entry]) -> Picture | None:
        finest = self._slide.levels[0]
        bounds = 0, 0, finest.width_px, finest.height_px
        picture = self._view("The whole slide", bounds, OVERVIEW_PX, [], self._case.annotations)
        if picture is None:
            return None
        zoom, numbers = OVERVIEW_PX / max(bounds), []
        for entry in (one for one in entries if one.result.model and one.finding.polygon_px):
            rings = [ring * zoom for ring in _rings(entry)]
            draw_lines(picture.pixels, rings, _colour(entry))
            x, y = rings[0][rings[0][:, 1].argmin()]
            numbers.append((x, y - 2, "md", str(entry.number)))
        pixels = lettered(picture.pixels, numbers[:MOST_NUMBERED], SMALL_PX, boxed=True)
        return Picture(picture.caption, pixels)

    def _view(
        self,
        caption: str,
        bounds: Bounds,
        side_px: int,
        rings: Sequence[np.ndarray],
        annotations: Iterable[Annotation],
        colour: Colour = UNREVIEWED_COLOUR,
    ) -> Picture | None:
        left, top, width, height = map(round, bounds)
        zoom, levels = side_px / max(width, height, 1), self._slide.levels
        level = max((n for n, one in enumerate(levels) if one.downsample <= 1 / zoom), default=0)
        step = levels[level].downsample
        columns, rows = (max(round(side / step), 1) for side in (width, height))
        if columns * rows > MOST_READ_PX:
            return None
        try:
            pixels = self._slide.read(level, left, top, columns, rows)
        except UnreadableError:
            return None
        size = [max(round(side * zoom), 1) for side in (width, height)]
        how = cv2.INTER_AREA if zoom * step < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, size, interpolation=how)
        draw_lines(pixels, [(ring - (left, top)) * zoom for ring in rings], colour)
        for one in annotations:
            outlines = one.outline_px(), *one.holes_px
            lines = [(np.asarray(ring) - (left, top)) * zoom for ring in outlines]
            if one.shape is Shape.POINTS:
                lines = list((lines[0][:, None, None] + _CROSS_PX).reshape(-1, 2, 2))
            draw_lines(pixels, lines, READER_COLOUR, closed=one.is_area)
        if microns := self._case.microns_per_px:
            pixels = with_scale_bar(pixels, microns / 1000 / zoom)
        return Picture(caption, pixels)


def _colour(entry: Entry) -> Colour:
    return OUTLINE_COLOURS[0] if is_settled(entry.verdict) else UNREVIEWED_COLOUR


def _rings(entry: Entry) -> list[np.ndarray]:
    finding = entry.finding
    holes = [hole for one in finding.overlays if isinstance(one, Contour) for hole in one.holes_px]
    return [np.array(finding.polygon_px), *holes] if finding.polygon_px else []

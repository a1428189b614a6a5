"""Shapes drawn on a slide, in its level-0 pixels, and what they measure."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import Self

import numpy as np
import shapely

type Point = tuple[float, float]
type Points = tuple[Point, ...]
type Colour = tuple[int, int, int]

FRAME_MM2 = 2.0
ELLIPSE_CORNERS = 180
UNCLASSIFIED_COLOUR = (255, 235, 59)
CLASS_COLOURS = {
    "Tumor": (255, 45, 45),
    "Stroma": (150, 220, 150),
    "Immune cells": (0, 200, 255),
    "Necrosis": (235, 235, 235),
    "Mitosis": (255, 150, 0),
    "Positive": (255, 110, 90),
    "Negative": (112, 140, 255),
    "Other": (255, 200, 0),
}
"""Spelt as QuPath spells its own, so that they meet there."""
_SPARE_COLOURS = ((0, 255, 200), (190, 255, 0), (80, 170, 255), (255, 180, 120), (200, 160, 255))


class Shape(StrEnum):
    RECTANGLE = "rectangle"
    ELLIPSE = "ellipse"
    POLYGON = "polygon"
    RULER = "ruler"
    POINTS = "points"
    FRAME = "frame"


@dataclass(frozen=True)
class Annotation:
    shape: Shape
    points_px: Points
    """A polygon does not repeat its first corner. An ellipse has the corners of its box."""
    holes_px: tuple[Points, ...] = ()
    name: str = ""
    classification: str = ""
    colour: Colour | None = None
    """Its class's, if another program chose one."""
    measurements: tuple[tuple[str, float], ...] = ()
    """Those that came with it from a model or a file."""
    metadata: tuple[tuple[str, str], ...] = ()

    @property
    def is_area(self) -> bool:
        return self.shape not in (Shape.RULER, Shape.POINTS)

    @property
    def shown_colour(self) -> Colour:
        return self.colour or class_colour(self.classification)

    def outline_px(self) -> np.ndarray:
        points = np.array(self.points_px, float)
        if self.shape is not Shape.ELLIPSE:
            return points
        angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS, endpoint=False)
        axes = (points[[1, 3]] - points[0]) / 2
        return points.mean(0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ axes

    def as_one_ring_px(self) -> Points:
        """Each hole is reached and left along one line, so filling the odd side leaves it out."""
        outline = as_points(self.outline_px())
        detours = ((outline[0], *hole, hole[0]) for hole in self.holes_px)
        return (*outline, *chain.from_iterable(detours), *outline[: bool(self.holes_px)])

    def geometry(self) -> shapely.Geometry:
        """An outline that crosses itself encloses what is drawn filled: the odd side."""
        outline = self.outline_px()
        if self.shape is Shape.POINTS or len(outline) == 1:
            return shapely.multipoints(outline)
        if self.shape is Shape.RULER or len(outline) == 2:
            return shapely.linestrings(outline)
        return shapely.make_valid(shapely.Polygon(outline, self.holes_px))

    def reshaped(self, points_px: Points, holes_px: tuple[Points, ...] = ()) -> Self:
        """Numbers that came with the old shape go, and a model's outline says that it is edited."""
        metadata = dict(self.metadata)
        if "model" in metadata:
            metadata["edited"] = "true"
        return replace(
            self,
            points_px=points_px,
            holes_px=holes_px,
            measurements=(),
            metadata=tuple(metadata.items()),
        )


@dataclass(frozen=True)
class Size:
    area_px2: float = 0.0
    length_px: float = 0.0
    """Along a ruler, or an area's longest extent."""
    count: int = 0


def size_of(annotation: Annotation) -> Size:
    if annotation.shape is Shape.POINTS:
        return Size(count=len(annotation.points_px))
    geometry = annotation.geometry()
    if annotation.shape is Shape.RULER:
        return Size(length_px=geometry.length)
    if annotation.shape is Shape.ELLIPSE:
        first, second, third, _ = annotation.points_px
        width, height = math.dist(first, second), math.dist(second, third)
        return Size(math.pi * width * height / 4, max(width, height))
    hull = shapely.get_coordinates(geometry.convex_hull) @ (1, 1j)
    # In pieces, so that a finely drawn curve needs no huge table of distances.
    pieces = (hull[start : start + 256, None] for start in range(0, len(hull), 256))
    return Size(geometry.area, max(float(np.abs(piece - hull).max()) for piece in pieces))


def measure(annotation: Annotation, microns_per_px: float | None) -> dict[str, float]:
    """Names end in their units, which are pixels if the pixel size is unknown."""
    size = size_of(annotation)
    unit, scale = ("mm", microns_per_px / 1000) if microns_per_px else ("px", 1.0)
    if annotation.is_area:
        area = size.area_px2 * scale**2
        return {f"area_{unit}2": area, f"long_axis_{unit}": size.length_px * scale}
    return {"count": size.count} if size.count else {f"length_{unit}": size.length_px * scale}


def covered_px2(annotations: Iterable[Annotation]) -> float:
    """Where they overlap, the slide is counted once. A counting frame is no finding of tissue."""
    areas = [one for one in annotations if one.is_area and one.shape is not Shape.FRAME]
    if len(areas) == 1:
        return size_of(areas[0]).area_px2
    return float(shapely.disjoint_subset_union_all([one.geometry() for one in areas]).area)


def points_within(area: Annotation, annotations: Iterable[Annotation]) -> dict[str, int]:
    """How many counted points of each class lie in the area."""
    geometry, counts = area.geometry(), dict[str, int]()
    for one in annotations:
        if one.shape is Shape.POINTS and (
            inside := int(shapely.intersects_xy(geometry, one.outline_px()).sum())
        ):
            counts[one.classification] = counts.get(one.classification, 0) + inside
    return counts


def class_colour(classification: str) -> Colour:
    if not classification:
        return UNCLASSIFIED_COLOUR
    spare = _SPARE_COLOURS[zlib.crc32(ascii(classification).encode()) % len(_SPARE_COLOURS)]
    return CLASS_COLOURS.get(classification, spare)


def as_points(array: np.ndarray) -> Points:
    return tuple((x, y) for x, y in array.tolist())

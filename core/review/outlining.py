"""Making and changing annotations. Everything is in a slide's level-0 pixels."""

import math
from dataclasses import replace

import numpy as np
import shapely

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Contour
from core.review.annotations import FRAME_MM2, Annotation, Point, Points, Shape, as_points
from core.review.decisions import portable

type Vertex = tuple[int, int]
"""A ring (0 is the outline, the rest are holes) and a corner of it."""


def box(corner: Point, opposite: Point, angle_deg: float, square: bool = False) -> Points:
    """The corners of a rectangle whose first side lies at that angle to the slide's x axis."""
    along = np.exp(1j * math.radians(angle_deg))
    start = complex(*corner)
    diagonal = (complex(*opposite) - start) / along
    width, height = diagonal.real, diagonal.imag
    if square:
        side = max(abs(width), abs(height))
        width, height = math.copysign(side, width), math.copysign(side, height)
    corners = start + along * np.array([0, width, width + 1j * height, 1j * height])
    return as_points(np.column_stack([corners.real, corners.imag]))


def counting_frame(centre: Point, angle_deg: float, microns_per_px: float) -> Points:
    half_side_px = math.sqrt(FRAME_MM2) * 1000 / microns_per_px / 2
    reach = half_side_px * (1 + 1j) * np.exp(1j * math.radians(angle_deg))
    x, y = centre
    return box((x - reach.real, y - reach.imag), (x + reach.real, y + reach.imag), angle_deg)


def refitted_frame(frame: Annotation, microns_per_px: float) -> Annotation:
    """About the same centre, with the right area at a corrected pixel size."""
    x, y = np.mean(frame.points_px, axis=0).tolist()
    return frame.reshaped(counting_frame((x, y), _angle_deg(frame), microns_per_px))


def shifted(annotation: Annotation, by: Point) -> Annotation:
    outline, *holes = (as_points(np.add(ring, by)) for ring in rings_of(annotation))
    return annotation.reshaped(outline, tuple(holes))


def rings_of(annotation: Annotation) -> list[Points]:
    return [annotation.points_px, *annotation.holes_px]


def vertex_near(annotation: Annotation, point: Point, reach_px: float) -> Vertex | None:
    nearest = None
    for number, ring in enumerate(rings_of(annotation)):
        distances = np.linalg.norm(np.subtract(ring, point), axis=1)
        if distances.min() <= reach_px:
            nearest, reach_px = (number, int(distances.argmin())), distances.min()
    return nearest


def with_vertex_at(annotation: Annotation, vertex: Vertex, point: Point) -> Annotation:
    """A rectangle or an ellipse stays one, and a counting frame keeps its size."""
    (number, corner), rings = vertex, rings_of(annotation)
    if annotation.shape is Shape.FRAME:
        x, y = rings[0][corner]
        return shifted(annotation, (point[0] - x, point[1] - y))
    if annotation.shape in (Shape.RECTANGLE, Shape.ELLIPSE):
        return annotation.reshaped(box(rings[0][corner - 2], point, _angle_deg(annotation)))
    rings[number] = (*rings[number][:corner], point, *rings[number][corner + 1 :])
    return annotation.reshaped(rings[0], tuple(rings[1:]))


def without_vertex(annotation: Annotation, vertex: Vertex) -> Annotation | None:
    """`None` once a counter's last point has gone. Other shapes keep the corners they need."""
    (number, corner), rings = vertex, rings_of(annotation)
    ring = rings[number] = rings[number][:corner] + rings[number][corner + 1 :]
    if annotation.shape is Shape.POINTS:
        return annotation.reshaped(ring) if ring else None
    least = {Shape.POLYGON: 3, Shape.RULER: 2}.get(annotation.shape, 4)
    if len(ring) < least and not number:
        return annotation
    return annotation.reshaped(rings[0], tuple(hole for hole in rings[1:] if len(hole) >= 3))


def with_new_vertex(polygon: Annotation, point: Point) -> Annotation:
    """In the side that is nearest."""
    rings, place = rings_of(polygon), shapely.Point(point)
    distances = [
        shapely.distance(shapely.linestrings(np.stack([ring, np.roll(ring, -1, 0)], 1)), place)
        for ring in rings
    ]
    number = int(np.argmin([each.min() for each in distances]))
    after = int(distances[number].argmin()) + 1
    rings[number] = (*rings[number][:after], point, *rings[number][after:])
    return polygon.reshaped(rings[0], tuple(rings[1:]))


def distance_to_edge_px(annotation: Annotation, point: Point) -> float:
    geometry = annotation.geometry()
    if annotation.is_area and len(annotation.points_px) > 2:
        rings = annotation.outline_px(), *annotation.holes_px
        geometry = shapely.multilinestrings([shapely.linearrings(ring) for ring in rings])
    return float(geometry.distance(shapely.Point(point)))


def encloses(annotation: Annotation, point: Point) -> bool:
    return annotation.is_area and bool(shapely.intersects_xy(annotation.geometry(), *point))


def simplified(points: Points, tolerance_px: float) -> Points:
    """A stroke with few enough corners to edit."""
    line = shapely.simplify(shapely.linestrings([*points, points[-1]]), tolerance_px)
    return as_points(shapely.get_coordinates(line))


def brushed(area: Annotation, stroke: Points, radius_px: float, erase: bool) -> list[Annotation]:
    """The area, which may have no points yet, with the stroke added or cut out. Largest first."""
    paint = shapely.linestrings([*stroke, stroke[-1]]).simplify(radius_px / 20).buffer(radius_px, 6)
    if area.points_px:
        before = area.geometry().buffer(0)  # Drops the lines that a flattened outline leaves.
        if erase and not before.intersects(paint):
            return [area]
        paint = before.difference(paint) if erase else before.union(paint)
    parts = sorted(shapely.get_parts(paint), key=lambda part: -part.area)
    rings = (
        [as_points(shapely.get_coordinates(ring)[:-1]) for ring in shapely.get_rings(part)]
        for part in parts
        if part.area
    )
    polygon = replace(area, shape=Shape.POLYGON)
    return [polygon.reshaped(outline, tuple(holes)) for outline, *holes in rings]


def from_finding(result: Result, finding: Finding, number: int) -> Annotation:
    """The name carries the model's evidence level into every list and file."""
    assert finding.polygon_px
    contours = (one for one in finding.overlays if isinstance(one, Contour))
    probability = {} if finding.probability is None else {"probability": finding.probability}
    about = {"model": result.model, "evidence": result.evidence, "caution": finding.caution}
    about["finding"] = portable(finding.id, result.sources[0]) if result.sources else ""
    return Annotation(
        Shape.POLYGON,
        finding.polygon_px,
        tuple(as_points(hole.round(1)) for one in contours for hole in one.holes_px),
        f"{result.model} {number} ({result.evidence})",
        finding.label,
        measurements=tuple({**probability, **finding.measurements}.items()),
        metadata=tuple((name, text) for name, text in about.items() if text),
    )


def _angle_deg(boxed: Annotation) -> float:
    """Of the longer side, since the shorter may have no length. Either gives the same box."""
    first, second, third, _ = (complex(*corner) for corner in boxed.points_px)
    return float(np.angle(max(second - first, third - second, key=abs), deg=True))

"""What a reader draws on a volume, as frozen data in the patient. An edit makes a new one."""

import uuid
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from core.images.geometry import PointMm
from core.images.planes import Viewport, as_point, parallel, unit

_RING = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]
_FIRST_SHORT_AXIS_SHARE = 0.5
_TINY_MM = 1e-6


class Shape(StrEnum):
    """Each says what `Measurement.points_mm` holds."""

    LENGTH = "length"
    """Its two ends."""
    AXES = "axes"
    """The ends of one axis, then those of another that stays at right angles to it."""
    ANGLE = "angle"
    """An end, the vertex, the other end."""
    ELLIPSE = "ellipse"
    """The ends of one axis, then those of the other."""
    POLYGON = "polygon"
    """Its corners in order."""
    SPHERE = "sphere"
    """The centre and a point on the surface."""


@dataclass(frozen=True)
class Measurement:
    series_key: str
    shape: Shape
    points_mm: tuple[PointMm, ...]
    normal: PointMm
    """Of the plane on which it was drawn."""
    phase: int = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def points(self) -> np.ndarray:
        return np.array(self.points_mm)

    @property
    def is_region(self) -> bool:
        return self.shape in (Shape.ELLIPSE, Shape.POLYGON, Shape.SPHERE)

    @property
    def centre_mm(self) -> np.ndarray:
        return self.points[0] if self.shape is Shape.SPHERE else self.points.mean(axis=0)

    @property
    def radius_mm(self) -> float:
        """Of a sphere."""
        return float(np.linalg.norm(self.points[1] - self.points[0]))

    def with_points(self, points_mm: ArrayLike) -> Self:
        return replace(self, points_mm=tuple(map(as_point, np.asarray(points_mm))))

    def sizes(self) -> dict[str, float]:
        """Names end in their units. A figure that the shape does not define is left out."""
        points = self.points
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1).tolist()
        match self.shape:
            case Shape.LENGTH:
                return {"length_mm": lengths[0]}
            case Shape.ANGLE:
                if len(lengths) < 2 or min(lengths) < _TINY_MM:
                    return {}
                cosine = unit(points[0] - points[1]) @ unit(points[2] - points[1])
                return {"angle_degrees": float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))}
            case Shape.SPHERE:
                volume_mm3 = 4 / 3 * np.pi * lengths[0] ** 3
                return {"diameter_mm": 2 * lengths[0], "volume_mm3": volume_mm3}
            case Shape.POLYGON:
                corners = self.flat(points)
                perimeter_mm = sum(lengths) + float(np.linalg.norm(points[-1] - points[0]))
                area = {} if _crosses_itself(corners) else {"area_mm2": _area(corners)}
                return area | {"perimeter_mm": perimeter_mm}
        short, long = sorted(lengths[::2])
        area = {"area_mm2": np.pi * long * short / 4} if self.shape is Shape.ELLIPSE else {}
        return area | {"long_axis_mm": long, "short_axis_mm": short}

    def flat(self, points_mm: np.ndarray) -> np.ndarray:
        """(..., 3) points as (..., 2) millimetres within the drawing plane."""
        first = unit(np.cross(self.normal, np.eye(3)[np.abs(self.normal).argmin()]))
        return points_mm @ np.stack([first, np.cross(self.normal, first)], axis=1)

    def encloses(self, points_mm: np.ndarray) -> np.ndarray:
        """Which of (..., 3) points lie in a region; a flat one ignores their depth."""
        if self.shape is Shape.SPHERE:
            return np.linalg.norm(points_mm - self.points[0], axis=-1) <= self.radius_mm
        flat, own = self.flat(points_mm), self.flat(self.points)
        if self.shape is Shape.ELLIPSE:
            halves = (own[1::2] - own[::2]) / 2
            squares = np.maximum((halves**2).sum(axis=1), _TINY_MM**2)
            reach = (flat - own[:2].mean(axis=0)) @ halves.T / squares
            return ((reach**2).sum(axis=-1) <= 1) & (squares.min() > _TINY_MM**2)
        x, y, inside = flat[..., 0], flat[..., 1], np.zeros(flat.shape[:-1], bool)
        for (x0, y0), (x1, y1) in zip(own, np.roll(own, 1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside

    def strokes_mm(self, viewport: Viewport, reach_mm: float) -> list[np.ndarray]:
        """The lines to draw on a plane that shows what lies within `reach_mm` of it."""
        points = self.points
        if self.shape is Shape.SPHERE:
            return sphere_strokes_mm(points[0], self.radius_mm, viewport, reach_mm)
        if not parallel(self.normal, viewport.normal) or viewport.distance_mm(points[0]) > reach_mm:
            return []
        if self.shape is Shape.AXES:
            return [points[:2], points[2:]]
        return [self.outline_mm() if self.is_region else points]

    def outline_mm(self) -> np.ndarray:
        """The closed border of an ellipse or a polygon."""
        points = self.points
        if self.shape is Shape.ELLIPSE:
            return _ring(points[:2].mean(axis=0), *(points[1::2] - points[::2]) / 2)
        return np.vstack([points, points[:1]])

    def handles_mm(self, viewport: Viewport) -> np.ndarray:
        """Where its points can be taken hold of. A sphere's follow it to any plane that cuts it."""
        points = self.points
        if self.shape is not Shape.SPHERE:
            return points
        centre, radius_mm = _circle(points[0], self.radius_mm, viewport, 0)
        return np.stack([centre, centre + radius_mm * np.array(viewport.right)])

    def shifted(self, by_mm: ArrayLike) -> Self:
        return self.with_points(self.points + by_mm)

    def spanned(self, start_mm: ArrayLike, end_mm: ArrayLike, viewport: Viewport) -> Self:
        """As a first drag draws it: an ellipse fills the box; a sphere grows from its centre."""
        start, end = np.asarray(start_mm), np.asarray(end_mm)
        middle, half = (start + end) / 2, (end - start) / 2
        if self.shape is Shape.ELLIPSE:
            across, down = (np.dot(half, a) * np.array(a) for a in (viewport.right, viewport.down))
            return self.with_points(middle + np.stack([-across, across, -down, down]))
        if self.shape is Shape.AXES:
            short = np.cross(self.normal, half) * _FIRST_SHORT_AXIS_SHARE
            return self.with_points([start, end, middle - short, middle + short])
        return self.with_points([start, end])

    def dragged(self, handle: int, to_mm: ArrayLike, viewport: Viewport) -> Self:
        """With one handle moved, and the others following as the shape demands."""
        points, to = self.points, np.asarray(to_mm)
        if self.shape is Shape.SPHERE and handle == 0:
            return self.shifted(to - self.handles_mm(viewport)[0])
        before = points.copy()
        points[handle] = to
        if self.shape not in (Shape.AXES, Shape.ELLIPSE):
            return self.with_points(points)
        own, other = (slice(0, 2), slice(2, 4))[:: 1 if handle < 2 else -1]
        if np.linalg.norm(np.diff(points[own], axis=0)) < _TINY_MM:
            return self
        if self.shape is Shape.ELLIPSE:
            half = np.linalg.norm(np.diff(points[other], axis=0)) / 2
            across = np.cross(self.normal, unit(np.diff(points[own], axis=0)[0])) * half
            points[other] = points[own].mean(axis=0) + np.stack([-across, across])
            return self.with_points(points)
        # The second axis is held as how far along the first it crosses, and its reach to each side.
        old, new = before[1] - before[0], points[1] - points[0]
        share = (points[max(handle, 2)] - before[0]) @ old / (old @ old)
        sides = (points[2:] - before[0]) @ np.cross(self.normal, unit(old))
        crossing = points[0] + np.clip(share, 0, 1) * new
        points[2:] = crossing + sides[:, None] * np.cross(self.normal, unit(new))
        return self.with_points(points)


def sphere_strokes_mm(
    centre_mm: ArrayLike, radius_mm: float, viewport: Viewport, reach_mm: float
) -> list[np.ndarray]:
    """The widest circle of a sphere within `reach_mm` of a plane, if it comes that near."""
    centre, radius = _circle(centre_mm, radius_mm, viewport, reach_mm)
    axes = np.array([viewport.right, viewport.down])
    return [_ring(centre, *axes * radius)] if radius else []


def _circle(
    centre_mm: ArrayLike, radius_mm: float, viewport: Viewport, reach_mm: float
) -> tuple[np.ndarray, float]:
    off_mm = max(float(viewport.distance_mm(centre_mm)) - reach_mm, 0)
    on_plane = viewport.to_patient(viewport.to_screen(centre_mm))
    return on_plane, max(radius_mm**2 - off_mm**2, 0) ** 0.5


def _ring(centre: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ring = centre + np.cos(_RING) * first + np.sin(_RING) * second
    return np.vstack([ring, ring[:1]])


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _area(corners: np.ndarray) -> float:
    return float(abs(_cross(corners, np.roll(corners, -1, axis=0)).sum()) / 2)


def _crosses_itself(corners: np.ndarray) -> bool:
    ends = np.roll(corners, -1, axis=0)
    edges, starts = (ends - corners)[:, None], corners[:, None]
    parted = _cross(edges, corners - starts) * _cross(edges, ends - starts) < -_TINY_MM
    return bool((parted & parted.T).any())

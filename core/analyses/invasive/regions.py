"""Outlines and hot spots from the heatmap alone, so a new threshold needs no network."""

from dataclasses import dataclass

import cv2
import numpy as np

from core.analyses.overlays import Contour, Heatmap

SMALLEST_MM2 = 0.16
"""One window. Smaller regions are dropped and smaller holes filled."""
HOT_SPOT_MM = 0.4
HOT_SPOTS = 10
HOT_SPOTS_APART_MM = 1.6
HOT_SPOTS_FROM_MM2 = 2.0
"""A smaller region is its own hot spot."""
OUTLINE_TOLERANCE = 0.7
"""In points of the map: few enough corners to edit by hand."""


@dataclass(frozen=True)
class Region:
    contour: Contour
    peak: float
    """The highest probability in it."""
    measurements: dict[str, float]
    is_hot_spot: bool = False


def find_regions(heatmap: Heatmap, microns_per_px: float, threshold: float) -> list[Region]:
    """The outlines and the hot spots within them, by falling probability."""
    heat = heatmap.at(0)
    if heat is None:
        return []
    corner_px, size_px = np.reshape(heatmap.bounds_px, (2, 2))
    step_px = size_px / heat.shape[::-1]
    step_mm = float(step_px.mean()) * microns_per_px / 1000
    above = (heat >= max(1, threshold * 255)).astype(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(above, connectivity=4)
    regions, searched = [], np.zeros_like(heat)
    for label in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] * step_mm**2 >= SMALLEST_MM2):
        left, top, width, height, _ = boxes[label]
        box = np.s_[top : top + height, left : left + width]
        inside = labels[box] == label
        outline, *holes = _rings(inside, SMALLEST_MM2 / step_mm**2)
        area_mm2 = (cv2.contourArea(outline) - sum(map(cv2.contourArea, holes))) * step_mm**2
        outline_px, *holes_px = (
            (ring + np.array([left, top])) * step_px + corner_px for ring in (outline, *holes)
        )
        hull = cv2.convexHull(outline).astype(float)
        measurements = {
            "area_mm2": area_mm2,
            "long_axis_mm": float(np.linalg.norm(hull - hull[:, 0], axis=2).max()) * step_mm,
        }
        peak = int(heat[box][inside].max()) / 255
        regions.append(Region(Contour(outline_px, tuple(holes_px)), peak, measurements))
        if area_mm2 >= HOT_SPOTS_FROM_MM2:
            searched[box][inside] = heat[box][inside]
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * HOT_SPOT_MM / step_mm / 2
    for x, y in _peaks(searched, step_mm):
        polygon_px = (square + np.array([x, y]) + 0.5) * step_px + corner_px
        regions.append(Region(Contour(polygon_px), int(heat[y, x]) / 255, {}, is_hot_spot=True))
    return sorted(regions, key=lambda one: (-one.peak, -one.measurements.get("area_mm2", 0)))


def _rings(inside: np.ndarray, smallest_hole: float) -> list[np.ndarray]:
    """The outline of one connected mask, then its holes, as x, y along the edges of its points."""
    # OpenCV traces the centres of border pixels. With a pixel at every half step, those are edges.
    halves = np.pad(inside.repeat(2, 0).repeat(2, 1), (0, 1)).astype(np.uint8)
    grown = cv2.dilate(halves, np.ones((2, 2), np.uint8))
    traced, _ = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [ring.astype(np.float32) / 2 for ring in traced]
    outline, *holes = sorted(rings, key=cv2.contourArea, reverse=True)
    kept = [outline, *(hole for hole in holes if cv2.contourArea(hole) >= smallest_hole)]
    simple = (cv2.approxPolyDP(ring, OUTLINE_TOLERANCE, closed=True) for ring in kept)
    return [(one if len(one) > 2 else ring)[:, 0] for one, ring in zip(simple, kept, strict=True)]


def _peaks(heat: np.ndarray, step_mm: float) -> list[tuple[int, int]]:
    """x, y of the hottest squares that lie wholly within an outline and apart from each other."""
    side = round(HOT_SPOT_MM / step_mm) | 1
    fits = cv2.erode(heat, np.ones((side + 2,) * 2, np.uint8), borderValue=(0,)) > 0
    means = cv2.blur(heat.astype(np.float32), (side, side)) * fits
    peaks: list[tuple[int, int]] = []
    while len(peaks) < HOT_SPOTS and means.any():
        x, y = cv2.minMaxLoc(means)[3]
        peaks.append((x, y))
        cv2.circle(means, (x, y), round(HOT_SPOTS_APART_MM / step_mm), (0,), cv2.FILLED)
    return peaks

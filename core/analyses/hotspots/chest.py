"""Where the chest, the heart and the upper abdomen are, judged from the lungs in a CT."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from core.analyses.nodule.lung import MASK_CELL_MM, lung_mask
from core.images.geometry import PointMm, StackGeometry
from core.images.regrid import resample
from core.images.volume import Volume

CELL_MM = MASK_CELL_MM
AIR_HU, LEAST_TISSUE_HU, MOST_TISSUE_HU = -1000, -30, 400
LEAST_LUNG_ML = 150.0
ABOVE_APEX_MM, BELOW_BASE_MM = 30.0, 10.0
"""Room for nodes above the clavicles, and for breathing."""
NARROWEST_CHEST_MM = 170.0
"""Of both lungs together. Anything less is a crop or a single lung, where no organ is named."""
HEART_RADIUS_MM = 26.0
HEART_BELOW_APEX_MM = 110.0
"""Higher up, a mass at the left hilum could pass for heart."""


class Zone(Enum):
    ELSEWHERE = auto()
    HEART = auto()
    ABDOMEN = auto()


@dataclass(frozen=True, eq=False)
class Chest:
    """Arrays are on `grid`, whose slices, rows and columns follow z, y and x."""

    grid: StackGeometry
    hu: np.ndarray
    lungs: np.ndarray
    heights_mm: tuple[float, float]
    """The lowest and highest z. Infinite where the lungs run out of the CT."""
    midline_mm: float
    heart: np.ndarray
    abdomen: np.ndarray
    """Inside the ribs, from the top of the diaphragm down, and clear of the lungs."""
    liver_mm: PointMm | None = None
    aorta_mm: PointMm | None = None

    def at(self, cells: np.ndarray, points_mm: ArrayLike) -> np.ndarray:
        """One of the boolean arrays at (points, 3) places."""
        indices = self.grid.patient_to_index(np.reshape(points_mm, (-1, 3)))
        return ndimage.map_coordinates(cells.view(np.uint8), indices.T, order=0) > 0

    def lung_places_mm(self) -> np.ndarray:
        return self.grid.index_to_patient(np.argwhere(self.lungs[::2, ::4, ::4]) * (2, 4, 4))

    def is_under_right_lung(self, point_mm: PointMm) -> bool:
        return point_mm[0] < self.midline_mm - 20 and bool(self.at(self.abdomen, point_mm)[0])

    def zone(self, point_mm: ArrayLike) -> Zone:
        if self.at(self.heart, point_mm)[0]:
            return Zone.HEART
        return Zone.ABDOMEN if self.at(self.abdomen, point_mm)[0] else Zone.ELSEWHERE


def find_chest(ct: Volume) -> Chest | None:
    """`None` if no lung stands out."""
    grid = _axial_cover(ct.geometry)
    hu = resample(ct.voxels[0], ct.geometry, grid, AIR_HU)
    lungs = _without_bowel(lung_mask(Volume(hu[None], grid)).inside)
    if lungs.sum() * CELL_MM**3 / 1000 < LEAST_LUNG_ML:
        return None
    areas, heights_mm = lungs.sum((1, 2)), grid.depths_mm
    base, apex = np.flatnonzero(areas)[[0, -1]]
    # A lung mask may stop a little short of the scan's end, where the scan cut the lung.
    bottom_mm = heights_mm[base] - BELOW_BASE_MM if base > 2 else -np.inf
    top_mm = heights_mm[apex] + ABOVE_APEX_MM if apex < len(areas) - 3 else np.inf
    shadow = lungs.max(0)
    rows, columns = np.flatnonzero(shadow.any(1)), np.flatnonzero(shadow.any(0))
    middle_column = (columns[0] + columns[-1]) / 2
    heart, abdomen = np.zeros_like(lungs), np.zeros_like(lungs)
    if np.ptp(columns) * CELL_MM >= NARROWEST_CHEST_MM:
        cage = _hull(shadow)
        dome = int(np.flatnonzero(areas > 0.6 * areas.max())[0])
        highest = apex - max(round(HEART_BELOW_APEX_MM / CELL_MM), (apex - base) * 2 // 5)
        front_left = cage.copy()
        front_left[round(rows[0] + 0.62 * np.ptp(rows)) :] = False
        front_left[:, : round(middle_column - 30 / CELL_MM)] = False
        # Where the lung beside it ends, the heart gives way to stomach and liver.
        beside = (lungs & front_left).sum((1, 2))
        lowest = max(int(np.flatnonzero(beside >= 0.3 * beside.max())[0]) - 1, 0)
        for index in range(lowest, highest + 1):
            heart[index] = _thick_tissue(hu[index], cage) & front_left
        heart = ndimage.maximum_filter1d(heart, 3, axis=0)
        if dome > 0:
            near_lung = ndimage.maximum_filter(lungs[: dome + 3], 5)
            abdomen[: dome + 3] = cage & ~near_lung & ~heart[: dome + 3]
    midline_mm = float(grid.origins_mm[0, 0] + middle_column * CELL_MM)
    return Chest(grid, hu, lungs, (bottom_mm, top_mm), midline_mm, heart, abdomen)


def _without_bowel(lungs: np.ndarray) -> np.ndarray:
    """The parts whose middle is level with some of the largest."""
    parts, found = ndimage.label(lungs)
    if found < 2:
        return lungs
    levels = [box[0] for box in ndimage.find_objects(parts)]
    main = levels[np.bincount(parts[lungs]).argmax() - 1]
    level = [main.start <= (one.start + one.stop) / 2 <= main.stop for one in levels]
    return np.array([False, *level])[parts]


def _axial_cover(geometry: StackGeometry) -> StackGeometry:
    corners_mm = geometry.index_to_patient(list(product(*((0, n - 1) for n in geometry.shape))))
    columns, rows, slices = (np.ptp(corners_mm, axis=0) // CELL_MM + 1).astype(int).tolist()
    return StackGeometry.axial((slices, rows, columns), (CELL_MM,) * 3, corners_mm.min(0))


def _hull(inside: np.ndarray) -> np.ndarray:
    corners = cv2.convexHull(np.argwhere(inside)[:, ::-1].astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(inside.shape, np.uint8), corners, (1,)) > 0


def _thick_tissue(hu: np.ndarray, cage: np.ndarray) -> np.ndarray:
    """What a disc as wide as a ventricle covers in soft tissue, and a margin for its beating."""
    hu = cv2.medianBlur(hu.astype(np.float32), 3)
    tissue = (hu > LEAST_TISSUE_HU) & (hu < MOST_TISSUE_HU) & cage
    centres = _depths_mm(tissue) >= HEART_RADIUS_MM
    if not centres.any():
        return centres
    return _depths_mm(~centres) <= HEART_RADIUS_MM + 8


def _depths_mm(inside: np.ndarray) -> np.ndarray:
    return CELL_MM * cv2.distanceTransform(
        inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
    )

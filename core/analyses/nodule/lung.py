"""Whether a CT, or a patch of it, shows lung."""

import cv2
import numpy as np

from core.images.volume import Volume

LUNG_HU = (-975, -500)
"""Denser than the pure air of sinuses and bowel."""
CELL_MM = 3.0
MIN_LUNG_MM2 = 1500.0
CROP_MM = 110.0
"""A field this narrow is a crop, with no chest wall round its lung."""
SLICES_TRIED = 32


def shows_lung(volume: Volume) -> bool:
    slices = np.flatnonzero(volume.readable[0])
    between_rows, between_columns = volume.geometry.pixel_spacing_mm
    size_mm = (volume.geometry.columns * between_columns, volume.geometry.rows * between_rows)
    cells = [max(1, round(side / CELL_MM)) for side in size_mm]
    for index in slices[:: max(1, len(slices) // SLICES_TRIED)]:
        hu = volume.voxels[0, index].astype(np.float32)
        if max(size_mm) < CROP_MM:
            if lung_share(hu) > 0.05:
                return True
        elif _enclosed_lung_mm2(cv2.resize(hu, cells, interpolation=cv2.INTER_AREA)) > MIN_LUNG_MM2:
            return True
    return False


def lung_share(hu: np.ndarray) -> float:
    return float(_lung_density(hu).mean())


def _lung_density(hu: np.ndarray) -> np.ndarray:
    return (hu > LUNG_HU[0]) & (hu < LUNG_HU[1])


def _enclosed_lung_mm2(hu: np.ndarray) -> float:
    """Lung density with body on two opposite sides, which leaves out pillows and the couch."""

    def without_thin_parts(mask: np.ndarray) -> np.ndarray:
        return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0

    body = without_thin_parts(hu > -200)
    enclosed = np.zeros_like(body)
    for axis in (0, 1):
        before = body.cumsum(axis)
        enclosed |= (before > 0) & (before < body.sum(axis, keepdims=True))
    return float(without_thin_parts(_lung_density(hu) & enclosed).sum()) * CELL_MM**2

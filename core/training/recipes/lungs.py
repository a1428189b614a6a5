"""Real lung from whole CT series, for nodules to be pasted into."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from core.errors import CapsightError
from core.images.volume import Volume
from core.training.examples import opened
from core.training.manifest import Row

AERATED_HU = -600
CELL_MM = 3.0
LEAST_LUNG_DEPTH_MM = 15.0


class Backgrounds:
    """Pieces cut once from each `background` scan, because hundreds of rows name the same few."""

    def __init__(self, cut: Callable[[Volume], np.ndarray]) -> None:
        self._cut = cut
        self._pieces: dict[Path, np.ndarray] = {}
        self._lock = threading.Lock()

    def __call__(self, row: Row) -> np.ndarray:
        path = row.path("background")
        with self._lock:
            if path not in self._pieces:
                with opened(row, "background", Volume) as volume:
                    self._pieces[path] = self._cut(volume)
            return self._pieces[path]


def lung_places_mm(volume: Volume, count: int, depth_mm: tuple[float, float]) -> np.ndarray:
    """(count, 3) places, the same each time, at these depths into lung; negative is outside."""
    depths, steps = _coarse_depths_mm(volume)
    cells = np.argwhere((depths >= depth_mm[0]) & (depths <= depth_mm[1]))
    if not len(cells):
        raise CapsightError("No lungs were found in a scan that should be a whole chest CT.")
    return volume.geometry.index_to_patient(np.random.default_rng(0).choice(cells, count) * steps)


def has_lungs(volume: Volume) -> bool:
    """Air that is deeper than bowel gas, or the gap between a limb and its cushion."""
    return bool(_coarse_depths_mm(volume)[0].max() > LEAST_LUNG_DEPTH_MM)


def _coarse_depths_mm(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """How far each cell lies inside aerated lung, and a cell's size in voxels."""
    spacing_mm = np.array([volume.geometry.slice_spacing_mm, *volume.geometry.pixel_spacing_mm])
    steps = np.maximum(1, (CELL_MM / spacing_mm).round()).astype(int)
    air = volume.voxels[0, :: steps[0], :: steps[1], :: steps[2]] < AERATED_HU
    # Slice by slice, because the trachea joins the lungs to the air round the patient.
    parts, _ = ndimage.label([ndimage.binary_fill_holes(~plane) & plane for plane in air])
    sizes = np.bincount(parts.ravel())[1:]
    if not len(sizes):
        return np.full(air.shape, -np.inf), steps
    lungs = np.isin(parts, 1 + np.flatnonzero(sizes > sizes.max() / 8))
    inward, outward = (
        ndimage.distance_transform_edt(side, spacing_mm * steps) for side in (lungs, ~lungs)
    )
    return inward - outward, steps

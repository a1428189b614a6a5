"""The lungs as the detector's tiles, and its output as candidates."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from core.analyses.nodule_detector.lungs import lung_depths_mm
from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.volume import Volume

if TYPE_CHECKING:
    from core.runtime.engine import Engine

MODEL_ID = "nodule-detector"
VOXEL_MM = 1.25
TILE_PX, MARGIN_PX = 64, 8
"""Candidates come from a tile's core; its margin is context that its neighbours search."""
CORE_PX = TILE_PX - 2 * MARGIN_PX
LOWEST_HU, HIGHEST_HU, LEVEL_HU = -1008, 336, 24
WATER_LEVEL = -LOWEST_HU // LEVEL_HU
BEYOND_LUNG_MM = 12.0
PEAKS = 12
"""Kept from each tile."""
PEAK_SPAN_PX = 9
NO_PEAK = -100.0


@dataclass(frozen=True)
class CubicGrid:
    """Voxels of `VOXEL_MM` over a stack of slices."""

    geometry: StackGeometry
    depths_mm: np.ndarray
    rows: int
    columns: int

    @classmethod
    def over(cls, geometry: StackGeometry) -> Self:
        sides_mm = np.multiply(geometry.shape[1:], geometry.pixel_spacing_mm)
        rows, columns = (max(1, round(side / VOXEL_MM)) for side in sides_mm)
        first, last = geometry.depths_mm[[0, -1]]
        return cls(geometry, np.arange(first, last + VOXEL_MM / 2, VOXEL_MM), rows, columns)

    def resample(self, voxels: np.ndarray) -> np.ndarray:
        """(slice, row, column) of the stack as float32 on the grid."""
        size = (self.columns, self.rows)
        planes = np.stack(
            [
                cv2.resize(one.astype(np.float32), size, interpolation=cv2.INTER_AREA)
                for one in voxels
            ]
        )
        shares, below = np.modf(self._slices(self.depths_mm).astype(np.float32))
        lower = below.astype(int)
        upper = np.minimum(lower + 1, len(planes) - 1)
        return planes[lower] + (planes[upper] - planes[lower]) * shares[:, None, None]

    def points_mm(self, indices: ArrayLike) -> np.ndarray:
        """(..., 3) indices on the grid as LPS millimetres."""
        indices = np.asarray(indices, float)
        slices = self._slices(self.depths_mm[0] + indices[..., :1] * VOXEL_MM)
        scale = np.divide(self.geometry.shape[1:], (self.rows, self.columns))
        pixels = (indices[..., 1:] + 0.5) * scale - 0.5
        return self.geometry.index_to_patient(np.concatenate([slices, pixels], -1))

    def _slices(self, depths_mm: np.ndarray) -> np.ndarray:
        return np.interp(depths_mm, self.geometry.depths_mm, np.arange(self.geometry.shape[0]))


def to_levels(hu: np.ndarray) -> np.ndarray:
    return ((hu.clip(LOWEST_HU, HIGHEST_HU) - LOWEST_HU) / LEVEL_HU).round().astype(np.uint8)


def lung_levels(volume: Volume, grid: CubicGrid) -> np.ndarray:
    """The scan on the grid as uint8 levels, with water in place of all that is far from lung."""
    if not volume.readable[0].all():
        raise CapsightError("Some slices could not be read, so the lungs cannot be searched.")
    hu = grid.resample(volume.voxels[0])
    near = lung_depths_mm(hu[::2, ::2, ::2], 2 * VOXEL_MM) > -BEYOND_LUNG_MM
    if not near.any():
        raise CapsightError("No lungs were found in this scan.")
    near = near[np.ix_(*(np.arange(side) // 2 for side in hu.shape))]
    return np.where(near, to_levels(hu), np.uint8(WATER_LEVEL))


def tile_corners(levels: np.ndarray) -> np.ndarray:
    """(tiles, 3): the first voxel of each core. Together the cores cover the lungs once."""
    (box,) = ndimage.find_objects((levels != WATER_LEVEL).view(np.uint8))
    corners = product(*(range(side.start, side.stop, CORE_PX) for side in box))
    cores = ((at, levels[*(slice(start, start + CORE_PX) for start in at)]) for at in corners)
    return np.array([at for at, core in cores if (core < WATER_LEVEL // 2).any()])


def cut_tiles(array: np.ndarray, corners: np.ndarray, fill: int = WATER_LEVEL) -> np.ndarray:
    padded = np.pad(array, (MARGIN_PX, TILE_PX), constant_values=fill)
    return np.stack([padded[*(slice(start, start + TILE_PX) for start in at)] for at in corners])


def peaks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `PEAKS` best local maxima in a tile's core: scores, and (PEAKS, 3) indices in the tile.

    Where there are fewer, the rest score `NO_PEAK`.
    """
    core = (slice(MARGIN_PX, -MARGIN_PX),) * 3
    highest = scores == ndimage.maximum_filter(scores, PEAK_SPAN_PX)
    # Half precision makes ties, and a plateau is one peak.
    parts, _ = ndimage.label(highest, np.ones((3, 3, 3)))
    voxels = np.argwhere(highest)
    firsts = np.zeros_like(highest)
    firsts[*voxels[np.unique(parts[highest], return_index=True)[1]].T] = True
    found = np.where(firsts, scores, NO_PEAK)[core].ravel()
    best = np.argpartition(-found, PEAKS)[:PEAKS]
    return found[best], np.stack(np.unravel_index(best, (CORE_PX,) * 3), 1) + MARGIN_PX


def tile_peaks(engine: "Engine", tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`peaks` of the detector's logits, for each tile."""
    step = engine.batch_size(tiles.shape[1:])
    batches = (engine(tiles[at : at + step])["logits"] for at in range(0, len(tiles), step))
    found = [peaks(logits[1] - logits[0]) for batch in batches for logits in batch]
    scores, places = zip(*found, strict=True)
    return np.stack(scores), np.stack(places)


def find_candidates(engine: "Engine", volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Logits, highest first, and their (candidates, 3) LPS places. A mass may have several."""
    grid = CubicGrid.over(volume.geometry)
    levels = lung_levels(volume, grid)
    corners = tile_corners(levels)
    scores, places = tile_peaks(engine, cut_tiles(levels, corners))
    order = np.argsort(-scores, axis=None)[: np.count_nonzero(scores > NO_PEAK)]
    indices = (places + corners[:, None] - MARGIN_PX).reshape(-1, 3)
    return scores.ravel()[order], grid.points_mm(indices[order])

"""The lungs as the detector's tiles, and its output as ranked candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import scipy

from core.analyses.nodule.grid import CubicScan, halved
from core.analyses.nodule.lung import MASK_CELL_MM, lung_cells
from core.images.geometry import PointMm
from core.images.volume import Volume
from core.progress import Progress

if TYPE_CHECKING:
    from core.runtime.engine import Engine

SEARCH_ID = "nodule-detector"
PATCH_PX, CELL_PX, CELLS = 26, 4, 16
"""The network sees a patch round each cell; a tile has `CELLS` of them a side."""
MARGIN_PX = (PATCH_PX - CELL_PX) // 2
CORE_PX = CELLS * CELL_PX
TILE_PX = CORE_PX + 2 * MARGIN_PX
BEYOND_LUNG_MM = {1: 7.0, 2: 20.0}
"""By voxel size in mm: the fine tiles find small nodules, and the coarse ones large."""
APART_PX = 7.0
"""Candidates that are closer than this are one."""
CELLS_A_STEP = 4
"""A tile is trimmed in such steps, since each shape has its kernels compiled."""
PEAKS = 10
"""The most that a tile yields."""
LEAST_LOGIT, NO_PEAK = -1.0, -100.0


@dataclass(frozen=True, eq=False)
class Tile:
    levels: np.ndarray
    voxel_mm: int
    corner_mm: np.ndarray
    """Its first voxel, as an index of the scan at 1 mm."""
    away_mm: np.ndarray
    """How far each of its cells is from aerated lung."""


def cut_tiles(scan: CubicScan) -> list[Tile]:
    """Of a scan at 1 mm. At each voxel size, their cores cover the lungs once."""
    levels = {1: scan.levels, 2: halved(scan.levels)}
    lung = lung_cells(halved(levels[2]))
    if not lung.any():
        return []
    away_mm = scipy.ndimage.distance_transform_edt(~lung, MASK_CELL_MM).astype(np.float32)
    return [
        tile
        for size in levels
        for tile in _tiles(levels[size], size, away_mm[::size, ::size, ::size])
    ]


def _tiles(levels: np.ndarray, voxel_mm: int, away_mm: np.ndarray) -> Iterator[Tile]:
    searched = away_mm <= BEYOND_LUNG_MM[voxel_mm]
    padded = np.pad(levels, (MARGIN_PX, TILE_PX), "edge")
    away_mm = np.pad(away_mm, (0, CELLS), constant_values=np.inf)
    for box in scipy.ndimage.find_objects(searched.view(np.uint8)):
        for first in product(*(range(side.start, side.stop, CELLS) for side in box)):
            cells = tuple(slice(at, at + CELLS) for at in first)
            if searched[cells].any():
                voxels = tuple(slice(at * CELL_PX, at * CELL_PX + TILE_PX) for at in first)
                corner_mm = (np.multiply(first, CELL_PX) - MARGIN_PX + 0.5) * voxel_mm - 0.5
                yield Tile(padded[voxels], voxel_mm, corner_mm, away_mm[cells])


def cell_centres_px(cells: np.ndarray) -> np.ndarray:
    return cells * CELL_PX + (PATCH_PX - 1) / 2


def peaks(tile: Tile, scores: np.ndarray, least: float) -> np.ndarray:
    """(at most `PEAKS`, 3): the searched cells whose score tops their neighbours', best first."""
    scores = np.where(tile.away_mm <= BEYOND_LUNG_MM[tile.voxel_mm], scores, NO_PEAK)
    cells = np.argwhere((scores == scipy.ndimage.maximum_filter(scores, 3)) & (scores > least))
    return cells[np.argsort(-scores[*cells.T], kind="stable")[:PEAKS]]


def _scored(engine: "Engine", tile: Tile) -> np.ndarray:
    """The network's output for the searched cells at least. A GPU is quicker with one shape."""
    searched = np.argwhere(tile.away_mm <= BEYOND_LUNG_MM[tile.voxel_mm])
    if engine.device.type != "cpu" or not len(searched):
        return engine(tile.levels[None])["cells"][0]
    sides = -(-(np.ptp(searched, axis=0) + 1) // CELLS_A_STEP) * CELLS_A_STEP
    firsts = np.minimum(searched.min(0), CELLS - sides)
    voxels = map(slice, firsts * CELL_PX, (firsts + sides) * CELL_PX + 2 * MARGIN_PX)
    part = engine(tile.levels[None, *voxels])["cells"][0]
    return np.pad(part, [(0, 0), *np.column_stack([firsts, CELLS - firsts - sides])])


def search_tile(engine: "Engine", tile: Tile) -> np.ndarray:
    """(candidates, 5): a logit, the voxel size, and the place as an index of the scan at 1 mm.

    Each peak is scored again, centred and in eight orientations.
    """
    output = _scored(engine, tile)
    cells = peaks(tile, output[0], LEAST_LOGIT)
    if not len(cells):
        return np.empty((0, 5))
    centres = cell_centres_px(cells) + output[1:, *cells.T].T.clip(-CELL_PX, CELL_PX)
    firsts = (centres - (PATCH_PX - 1) / 2).round().astype(int).clip(0, TILE_PX - PATCH_PX)
    patches = np.stack([tile.levels[*map(slice, first, first + PATCH_PX)] for first in firsts])
    sides = (patches, patches[:, ::-1].swapaxes(2, 3))
    views = [np.flip(side, axes) for side in sides for axes in ((), (1, 2), (1, 3), (2, 3))]
    logits = engine(np.concatenate(views))["cells"][:, 0].reshape(len(views), -1).mean(0)
    sizes = np.full(len(cells), tile.voxel_mm)
    return np.column_stack([logits, sizes, tile.corner_mm + centres * tile.voxel_mm])


def ranked(candidates: np.ndarray) -> np.ndarray:
    """Best first, less those that lie beside a better one."""
    left, kept = candidates[np.argsort(-candidates[:, 0], kind="stable")], []
    while len(left):
        kept.append(left[0])
        apart_mm = APART_PX * np.maximum(left[:, 1], left[0, 1])
        left = left[np.linalg.norm(left[:, 2:] - left[0, 2:], axis=1) > apart_mm]
    return np.reshape(kept, (-1, 5))


def find_candidates(
    engine: "Engine", volume: Volume, progress: Progress
) -> list[tuple[float, PointMm]] | None:
    """Scores from 0 to 1, best first, and their places; `None` if there is no lung to search."""
    scan = CubicScan.of(volume, 1.0)
    tiles, found = cut_tiles(scan), []
    if not tiles:
        return None
    for done, tile in enumerate(tiles):
        progress.step(done, len(tiles))
        found.append(search_tile(engine, tile))
    candidates = ranked(np.concatenate(found))
    scores, places_mm = scipy.special.expit(candidates[:, 0]), scan.points_mm(candidates[:, 2:])
    return list(zip(scores.tolist(), map(tuple, places_mm.tolist()), strict=True))

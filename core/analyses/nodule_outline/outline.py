"""From a place in a nodule to its voxels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.sampling import sample
from core.images.volume import Volume

if TYPE_CHECKING:
    from core.runtime.engine import Engine

MODEL_ID = "nodule-outline"
BLOCK_SHAPE = (32, 64, 64)
BLOCK_STEP_MM = (1.25, 0.7, 0.7)
BLOCK_CENTRE = tuple(side // 2 for side in BLOCK_SHAPE)
OUTSIDE_HU = -850.0
REACH_MM = 4.0
"""How far a click may miss the nodule."""
ZOOMS = (1.0, 1.8)
"""A mass that reaches the block's edge is looked at again in a larger block."""


@dataclass(frozen=True)
class Outline:
    box: tuple[slice, ...]
    """Of the scan's (slice, row, column)."""
    mask: np.ndarray
    """Boolean, for the voxels in `box`."""


def outline_nodule(engine: "Engine", volume: Volume, point_mm: ArrayLike) -> Outline | None:
    """The nodule at a place, on the scan's own voxels; `None` if the network sees none there."""
    geometry = volume.geometry
    if not volume.calibrated or volume.voxels.ndim != 4:
        raise CapsightError("A nodule is outlined only on a CT with a pixel size.")
    block = _block(geometry, point_mm, 1.0)
    shares = _shares(engine, volume, block)
    voxels = np.argwhere(shares > 0.5)
    if not len(voxels):
        return None
    # A second look from the middle makes the outline the same wherever the click fell.
    middle = voxels[np.linalg.norm((voxels - voxels.mean(0)) * BLOCK_STEP_MM, axis=1).argmin()]
    middle_mm = block.index_to_patient(middle)
    for zoom in ZOOMS if geometry.contains(middle_mm) else ():
        again = _block(geometry, middle_mm, zoom)
        redrawn = _shares(engine, volume, again)
        voxels = np.argwhere(redrawn > 0.5)
        if len(voxels):
            block, shares = again, redrawn
        if ((voxels > 0) & (voxels < np.array(BLOCK_SHAPE) - 1)).all():
            break
    return _on_scan(volume, Volume(shares[None], block))


def _shares(engine: "Engine", volume: Volume, block: StackGeometry) -> np.ndarray:
    hu = sample(volume, voxel_centres_mm(block), OUTSIDE_HU)
    background, nodule = engine(hu[None])["logits"][0]
    shares = special.expit(nodule - background)
    return shares * ndimage.binary_dilation(clicked_part(shares > 0.5))


def _on_scan(volume: Volume, shares: Volume) -> Outline | None:
    geometry = volume.geometry
    marked = geometry.patient_to_index(
        shares.geometry.index_to_patient(np.argwhere(shares.voxels[0]))
    )
    first = np.floor(marked.min(0)).astype(int).clip(0, np.array(geometry.shape) - 1)
    last = np.ceil(marked.max(0)).astype(int).clip(first, np.array(geometry.shape) - 1)
    box = tuple(map(slice, first, last + 1))
    if not volume.readable[0, box[0]].all():
        raise CapsightError("A slice through the nodule could not be read.")
    mask = sample(shares, geometry.index_to_patient(np.moveaxis(np.mgrid[box], 0, -1)), 0) > 0.5
    return Outline(box, mask) if mask.any() else None


def voxel_centres_mm(geometry: StackGeometry) -> np.ndarray:
    """(slices, rows, columns, 3)."""
    down = np.arange(geometry.rows)[:, None, None] * geometry.row_step_mm
    across = np.arange(geometry.columns)[:, None] * geometry.column_step_mm
    return geometry.origins_mm[:, None, None] + (down + across)


def block_points_mm(geometry: StackGeometry, point_mm: ArrayLike) -> np.ndarray:
    """(*BLOCK_SHAPE, 3), with `BLOCK_CENTRE` at the point, moved onto the nearest slice."""
    return voxel_centres_mm(_block(geometry, point_mm, 1.0))


def _block(geometry: StackGeometry, point_mm: ArrayLike, zoom: float) -> StackGeometry:
    if not geometry.contains(point_mm):
        place = "({:.1f}, {:.1f}, {:.1f}) mm".format(*np.asarray(point_mm))
        raise CapsightError(f"The place {place} lies outside the scan.")
    index = geometry.patient_to_index(point_mm)
    index[0] = np.clip(round(index[0]), 0, geometry.shape[0] - 1)
    axes = np.stack([geometry.normal, geometry.row_step_mm, geometry.column_step_mm])
    steps = axes * (zoom * np.array(BLOCK_STEP_MM) / np.linalg.norm(axes, axis=1))[:, None]
    corner_mm = geometry.index_to_patient(index) - BLOCK_CENTRE @ steps
    origins_mm = corner_mm + np.arange(BLOCK_SHAPE[0])[:, None] * steps[0]
    _, rows, columns = BLOCK_SHAPE
    return StackGeometry(origins_mm, steps[1], steps[2], rows, columns, zoom * BLOCK_STEP_MM[0])


def clicked_part(mask: np.ndarray) -> np.ndarray:
    """The connected part of a block's mask that is nearest its centre, if within reach."""
    parts, _ = ndimage.label(mask)
    voxels = np.argwhere(mask)
    distances_mm = np.linalg.norm((voxels - BLOCK_CENTRE) * BLOCK_STEP_MM, axis=1)
    if distances_mm.min(initial=np.inf) > REACH_MM:
        return np.zeros_like(mask)
    return parts == parts[tuple(voxels[distances_mm.argmin()])]

"""From a place in a nodule to its voxels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.typing import ArrayLike

from core.analyses.nodule.lung import CROP_MM
from core.images.geometry import StackGeometry
from core.images.regrid import Box, bounds
from core.images.sampling import sample
from core.images.volume import Volume

if TYPE_CHECKING:
    from core.runtime.engine import Engine

OUTLINE_ID = "nodule-outline"
BLOCK_SHAPE = (16, 32, 32)
BLOCK_STEP_MM = (1.25, 0.7, 0.7)
"""Times the zoom, which grows with the nodule so that the network sees each at a like size."""
FILL = 0.6
"""The share of a block's side that a nodule takes at the right zoom."""
ZOOM_STEP, MAX_ZOOM = 1.25, 5.0
FIRST_ZOOM = ZOOM_STEP**2
INSIDE_SHARE = 0.4
"""At a half, the volumes of held-out nodules fall a sixth short of the readers'."""
MAX_LOOKS = 8
ANCHOR_MM = 1.4
"""Later looks are centred on a lattice this coarse, times the zoom."""
OUTSIDE_HU = -850.0
REACH_MM = 3.0
"""How far a click may miss the nodule."""

type Look = tuple[float, tuple[int, ...]]
"""A zoom, and the voxel of the scan at the block's centre."""


@dataclass(frozen=True, eq=False)
class Outline:
    inside: np.ndarray
    box: Box
    """The smallest that holds it, in the scan's (slice, row, column)."""

    @property
    def first(self) -> np.ndarray:
        return np.array([side.start for side in self.box])

    def distance_mm(self, geometry: StackGeometry, point_mm: ArrayLike) -> float:
        """To its nearest voxel."""
        voxels_mm = geometry.index_to_patient(np.argwhere(self.inside) + self.first)
        return float(np.linalg.norm(voxels_mm - point_mm, axis=1).min())


def outline_nodule(engine: "Engine", volume: Volume, point_mm: ArrayLike) -> Outline | None:
    """The nodule at a place, on the scan's own voxels; `None` if the network sees none there.

    Each look is centred and zoomed on what the last one saw, until a look repeats. So clicks
    anywhere in a nodule tend to end in the very same look.
    """
    geometry = volume.geometry
    look = (FIRST_ZOOM, _voxel(geometry, point_mm))
    seen: dict[Look, Volume] = {}
    while look not in seen and len(seen) < MAX_LOOKS:
        shares = _shares(engine, volume, look)
        voxels = np.argwhere(shares.voxels[0] > INSIDE_SHARE)
        if not len(voxels):
            break
        seen[look] = shares
        zoom = zoom_for(np.ptp(voxels, axis=0) * look[0] * BLOCK_STEP_MM)
        middle_mm = shares.geometry.index_to_patient(middle_voxel(shares.voxels[0] > INSIDE_SHARE))
        look = (zoom, _voxel(geometry, middle_mm, ANCHOR_MM * zoom))
    looks = list(seen)
    settled = [max(looks[looks.index(look) :])] if look in seen else []
    # A look that has wandered off to a vessel or another nodule gives way to an earlier one.
    for look in settled + looks[::-1]:
        outline = _on_scan(volume, seen[look])
        if outline and outline.distance_mm(geometry, point_mm) <= REACH_MM:
            return outline
    return None


def zoom_for(extent_mm: np.ndarray) -> float:
    """In steps, so that nearly equal outlines lead to the very same next look."""
    wanted = (extent_mm / np.multiply(BLOCK_SHAPE, BLOCK_STEP_MM)).max() / FILL
    return min(MAX_ZOOM, ZOOM_STEP ** round(np.log(max(1, wanted)) / np.log(ZOOM_STEP)))


def middle_voxel(inside: np.ndarray) -> np.ndarray:
    """The voxel of a mask that is nearest its centroid, which in a cavity lies outside it."""
    voxels = np.argwhere(inside)
    return voxels[np.linalg.norm(voxels - voxels.mean(0), axis=1).argmin()]


def block_at(
    geometry: StackGeometry, point_mm: ArrayLike, zoom: float, shape: tuple[int, ...] = BLOCK_SHAPE
) -> StackGeometry:
    """Planes parallel to the slices, one of which passes through the point."""
    axes = np.stack([geometry.normal, geometry.row_step_mm, geometry.column_step_mm])
    steps = axes * (zoom * np.array(BLOCK_STEP_MM) / np.linalg.norm(axes, axis=1))[:, None]
    corner_mm = np.asarray(point_mm) - (np.array(shape) // 2) @ steps
    origins_mm = corner_mm + np.arange(shape[0])[:, None] * steps[0]
    return StackGeometry(
        origins_mm, steps[1], steps[2], shape[1], shape[2], zoom * BLOCK_STEP_MM[0]
    )


def voxel_centres_mm(geometry: StackGeometry) -> np.ndarray:
    """(slices, rows, columns, 3)."""
    down = np.arange(geometry.rows)[:, None, None] * geometry.row_step_mm
    across = np.arange(geometry.columns)[:, None] * geometry.column_step_mm
    return geometry.origins_mm[:, None, None] + (down + across)


def clicked_part(inside: np.ndarray, centre: np.ndarray, step_mm: np.ndarray) -> np.ndarray:
    """The connected part of a mask that is nearest an index, if within reach."""
    parts, _ = scipy.ndimage.label(inside)
    voxels = np.argwhere(inside)
    distances_mm = np.linalg.norm((voxels - centre) * step_mm, axis=1)
    if distances_mm.min(initial=np.inf) > REACH_MM:
        return np.zeros_like(inside)
    return parts == parts[tuple(voxels[distances_mm.argmin()])]


def _voxel(geometry: StackGeometry, point_mm: ArrayLike, lattice_mm: float = 0) -> tuple[int, ...]:
    spacing_mm = np.array([geometry.slice_spacing_mm, *geometry.pixel_spacing_mm])
    every = np.maximum(1, (lattice_mm / spacing_mm).round())
    index = (geometry.patient_to_index(point_mm) / every).round() * every
    return tuple(index.clip(0, np.array(geometry.shape) - 1).astype(int).tolist())


def _beyond_hu(geometry: StackGeometry) -> float | None:
    """A stack cropped round a nodule ends where it does, so lung lies beyond.

    A scan or a lone slice may cut through one. Its last voxels repeat, or the cut face would pass
    for the nodule's margin and shrink the outline.
    """
    width_mm = np.multiply(geometry.shape[1:], geometry.pixel_spacing_mm).max()
    return OUTSIDE_HU if width_mm < CROP_MM and geometry.shape[0] > 1 else None


def _shares(engine: "Engine", volume: Volume, look: Look) -> Volume:
    """The mean over four mirror images, kept only round the part at the block's centre."""
    zoom, voxel = look
    block = block_at(volume.geometry, volume.geometry.index_to_patient(voxel), zoom)
    hu = sample(volume, voxel_centres_mm(block), _beyond_hu(volume.geometry))
    hu = np.nan_to_num(hu, nan=OUTSIDE_HU)
    mirrors = ((), (0, 1), (0, 2), (1, 2))
    logits = engine(np.stack([np.flip(hu, axes) for axes in mirrors]))["logits"]
    views = zip(scipy.special.expit(logits[:, 1] - logits[:, 0]), mirrors, strict=True)
    shares = np.mean([np.flip(view, axes) for view, axes in views], axis=0)
    centre, step_mm = np.array(BLOCK_SHAPE) // 2, np.multiply(BLOCK_STEP_MM, zoom)
    shares *= scipy.ndimage.binary_dilation(clicked_part(shares > INSIDE_SHARE, centre, step_mm))
    return Volume(shares[None], block)


def _on_scan(volume: Volume, shares: Volume) -> Outline | None:
    geometry = volume.geometry
    marked = geometry.patient_to_index(
        shares.geometry.index_to_patient(np.argwhere(shares.voxels[0]))
    )
    first = np.floor(marked.min(0)).astype(int).clip(0, np.array(geometry.shape) - 1)
    last = np.ceil(marked.max(0)).astype(int).clip(first, np.array(geometry.shape) - 1)
    indices = np.moveaxis(np.indices(last + 1 - first), 0, -1) + first
    inside = sample(shares, geometry.index_to_patient(indices), 0) > INSIDE_SHARE
    if (tight := bounds(inside)) is None:
        return None
    slices, rows, columns = (
        slice(at + side.start, at + side.stop)
        for at, side in zip(first.tolist(), tight, strict=True)
    )
    return Outline(inside[tight], (slices, rows, columns))

"""Whether a CT, or a patch of it, shows lung, and where."""

import cv2
import numpy as np
import scipy

from core.analyses.nodule.grid import CubicScan, to_level
from core.analyses.overlays import Mask
from core.images.volume import Volume

LUNG_HU = (-975, -500)
"""Denser than the pure air of sinuses and bowel."""
CELL_MM = 3.0
MIN_LUNG_MM2 = 1500.0
CROP_MM = 110.0
"""A field this narrow is a crop, with no chest wall round its lung."""
WIDEST_FIELD_MM = 3000.0
SLICES_TRIED = 32
MASK_CELL_MM = 4.0
AERATED_HU, EMPTY_HU, BODY_HU = -400, -985, -200
LEAST_LUNG_ML = 50.0
RIM_CELLS = 4


def lung_mask(volume: Volume) -> Mask:
    """Aerated lung, on cubes of `MASK_CELL_MM`; blank if there is none."""
    scan = CubicScan.of(volume, MASK_CELL_MM)
    return Mask(lung_cells(scan.levels), scan.geometry, "Lungs")


def lung_cells(levels: np.ndarray) -> np.ndarray:
    """Which cubes of `MASK_CELL_MM` are aerated lung."""
    air = levels < to_level(AERATED_HU)
    body = largest_part(np.stack([_without_thin_parts(one) for one in levels > to_level(BODY_HU)]))
    # Between a front and a back wall too, because a narrow field of view cuts the side ones off.
    walled = _between(body, 1)
    air &= walled | np.stack([_cut_off_from_edge(plane) for plane in air])
    # The gut and the room hold pure air, which lung does not.
    spongy = air & (levels > to_level(EMPTY_HU))
    parts, _ = scipy.ndimage.label(np.stack([_without_thin_parts(plane) for plane in spongy]))
    sizes = np.bincount(parts.ravel(), minlength=2)
    # A couch's foam is as light as lung and as well enclosed, but not by the patient.
    flanked = walled | _between(body, 2)
    within = np.bincount(parts[flanked], minlength=len(sizes)) > sizes / 2
    sizes_ml = (sizes * within)[1:] * MASK_CELL_MM**3 / 1000
    kept = 1 + np.flatnonzero(sizes_ml > max(LEAST_LUNG_ML, sizes_ml.max() / 12))
    lung = np.isin(parts, kept)
    for _ in range(RIM_CELLS):
        lung = air & _with_neighbours(lung)
    return lung


def _with_neighbours(inside: np.ndarray) -> np.ndarray:
    """`binary_dilation`, several times as fast."""
    grown = inside.copy()
    for axis in range(inside.ndim):
        source, target = np.moveaxis(inside, axis, 0), np.moveaxis(grown, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def largest_part(inside: np.ndarray) -> np.ndarray:
    parts, _ = scipy.ndimage.label(inside)
    return parts == 1 + np.bincount(parts[inside], minlength=2)[1:].argmax()


def shows_lung(volume: Volume) -> bool:
    slices = np.flatnonzero(volume.readable[0])
    between_rows, between_columns = volume.geometry.pixel_spacing_mm
    size_mm = (volume.geometry.columns * between_columns, volume.geometry.rows * between_rows)
    if max(size_mm) > WIDEST_FIELD_MM:
        return False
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
    body = _without_thin_parts(hu > BODY_HU)
    enclosed = _between(body, 0) | _between(body, 1)
    return float(_without_thin_parts(_lung_density(hu) & enclosed).sum()) * CELL_MM**2


def _between(body: np.ndarray, axis: int) -> np.ndarray:
    """From the first of `body` along that axis up to, but without, the last."""
    places = np.arange(body.shape[axis]).reshape(-1, *[1] * (body.ndim - 1 - axis))
    first = body.argmax(axis, keepdims=True)
    last = body.shape[axis] - 1 - np.flip(body, axis).argmax(axis, keepdims=True)
    return (places >= first) & (places < last * body.any(axis, keepdims=True))


def _cut_off_from_edge(inside: np.ndarray) -> np.ndarray:
    framed = np.pad(inside, 1, constant_values=True).view(np.uint8)
    return cv2.floodFill(framed, None, (0, 0), (0,))[1][1:-1, 1:-1] > 0


def _without_thin_parts(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0

"""Where the lungs are on a chest CT."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

AERATED_HU = -600


def lung_depths_mm(hu: np.ndarray, spacing_mm: ArrayLike) -> np.ndarray:
    """How far each voxel of a coarse axial stack lies inside aerated lung; negative outside."""
    air = hu < AERATED_HU
    # Slice by slice, because the trachea joins the lungs to the air round the patient.
    enclosed = np.stack([ndimage.binary_fill_holes(~plane) & plane for plane in air])
    parts, _ = ndimage.label(enclosed)
    sizes = np.bincount(parts.ravel())[1:]
    if not len(sizes):
        return np.full(hu.shape, -np.inf)
    lungs = np.isin(parts, 1 + np.flatnonzero(sizes > sizes.max() / 8))
    inward, outward = (ndimage.distance_transform_edt(side, spacing_mm) for side in (lungs, ~lungs))
    return inward - outward

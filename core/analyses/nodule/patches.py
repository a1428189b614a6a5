"""The network's input: a square of one acquired slice, centred on the nodule."""

import numpy as np
from numpy.typing import ArrayLike

from core.errors import CapsightError
from core.images.sampling import sample, square_grid_mm
from core.images.volume import Volume

PATCH_PX = 64
PIXEL_MM = 0.7
LOWEST_HU, HIGHEST_HU = -1000.0, 320.0


def cut_patch(volume: Volume, point_mm: ArrayLike, size_px: int = PATCH_PX) -> np.ndarray:
    """(size_px, size_px) HU in the acquired plane nearest to the point."""
    geometry = volume.geometry
    place = "({:.1f}, {:.1f}, {:.1f}) mm".format(*np.asarray(point_mm))
    if not geometry.contains(point_mm):
        raise CapsightError(f"The place {place} lies outside the scan.")
    index = geometry.patient_to_index(point_mm)
    # Blending two slices would blur the nodule's margin; the network learned on single ones.
    nearest = int(np.clip(round(index[0]), 0, geometry.shape[0] - 1))
    centre_mm = geometry.index_to_patient([nearest, *index[1:]])
    reach_mm = max(geometry.thickness_mm, geometry.slice_spacing_mm) / 2 + 0.1
    in_gap = abs((centre_mm - point_mm) @ geometry.normal) > reach_mm
    if in_gap or not volume.readable[0, nearest]:
        raise CapsightError(f"The slice at {place} is missing or could not be read.")
    between_rows, between_columns = geometry.pixel_spacing_mm
    down, across = geometry.row_step_mm / between_rows, geometry.column_step_mm / between_columns
    return sample(volume, square_grid_mm(centre_mm, down, across, size_px, PIXEL_MM))


def normalise(patches_hu: np.ndarray) -> np.ndarray:
    """HU as float32 of 0 to 1."""
    scaled = (patches_hu.astype(np.float32) - LOWEST_HU) / (HIGHEST_HU - LOWEST_HU)
    return scaled.clip(0, 1)

"""A volume's values as a reader quotes them: in SUV where that can be had, else as stored."""

import numpy as np
from numpy.typing import ArrayLike

from core.images.volume import Volume

SUV = "SUV"


def units_of(volume: Volume) -> str:
    return SUV if volume.pet and volume.pet.suv.factors is not None else volume.units


def quoted(volume: Volume, phase: int, slices: ArrayLike, stored: np.ndarray) -> np.ndarray:
    """`stored` in `units_of(volume)`. It comes from one slice, or from one for each of its rows."""
    if volume.pet is None or volume.pet.suv.factors is None:
        return stored
    factors = volume.pet.suv.factors[phase][np.asarray(slices)].astype(np.float32)
    return stored * factors.reshape(factors.shape + (1,) * (stored.ndim - factors.ndim))


def value_at(volume: Volume, phase: int, point_mm: ArrayLike) -> np.ndarray | None:
    """The voxel there, which is RGB for colour; `None` where nothing was acquired or read."""
    stack = volume.geometry
    index = stack.patient_to_index(point_mm)
    nearest, row, column = index.round().astype(int)
    if not (
        0 <= nearest < stack.shape[0] and 0 <= row < stack.rows and 0 <= column < stack.columns
    ):
        return None
    in_gap = any(gap.after_slice == np.floor(index[0]) for gap in stack.gaps)
    far = (
        abs(np.dot(stack.normal, point_mm) - stack.depths_mm[nearest]) > stack.slice_spacing_mm / 2
    )
    if (in_gap and far) or not volume.readable[phase, nearest]:
        return None
    return quoted(volume, phase, nearest, volume.voxels[phase, nearest, row, column])

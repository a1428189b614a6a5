"""Parts of a stack."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from core.images.geometry import StackGeometry
from core.images.regrid import Box, bounds

type Index = tuple[int, int, int]


def spacing_mm(geometry: StackGeometry) -> np.ndarray:
    return np.array([geometry.slice_spacing_mm, *geometry.pixel_spacing_mm])


def box_round(indices: ArrayLike, reach_mm: float, geometry: StackGeometry) -> Box:
    """All within reach of some (..., 3) fractional indices, as far as the stack goes."""
    indices, reach = np.reshape(indices, (-1, 3)), reach_mm / spacing_mm(geometry)
    ends = np.floor(indices.min(0) - reach), np.ceil(indices.max(0) + reach) + 1
    slices, rows, columns = map(slice, *np.clip(ends, 0, geometry.shape).astype(int).tolist())
    return slices, rows, columns


def corner(box: Box) -> np.ndarray:
    return np.array([part.start for part in box])


@dataclass(frozen=True, eq=False)
class Region:
    inside: np.ndarray
    box: Box
    """Where `inside` lies in its stack."""

    @property
    def indices(self) -> np.ndarray:
        return np.argwhere(self.inside) + corner(self.box)

    def holds(self, index: Index) -> bool:
        own = tuple(at - part.start for at, part in zip(index, self.box, strict=True))
        within = all(0 <= at < size for at, size in zip(own, self.inside.shape, strict=True))
        return within and bool(self.inside[own])

    def hottest(self, values: np.ndarray) -> Index:
        flat = np.where(self.inside, values[self.box], -np.inf).argmax()
        return tuple((np.unravel_index(flat, self.inside.shape) + corner(self.box)).tolist())

    def tight(self) -> "Region":
        own = bounds(self.inside)
        assert own is not None
        return Region(self.inside[own], shifted(own, corner(self.box)))


def shifted(box: Box, by: np.ndarray) -> Box:
    slices, rows, columns = (
        slice(part.start + step, part.stop + step)
        for part, step in zip(box, by.tolist(), strict=True)
    )
    return slices, rows, columns

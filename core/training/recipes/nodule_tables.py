"""The table that a manifest's `nodules` column names: what readers marked on whole scans."""

from dataclasses import dataclass

import numpy as np

from core.images.geometry import StackGeometry
from core.training.manifest import Row, read_table
from core.training.patients import canonical

AGREED_READERS = 3
"""A mark counts as a nodule from this many readers on, as does one that gives no number."""


@dataclass(frozen=True)
class MarkedNodule:
    readers: int
    size_mm: float
    centre_mm: np.ndarray


def marked_nodules(row: Row, geometry: StackGeometry) -> list[MarkedNodule]:
    """Those of the row's patient, the fewest readers first."""
    patient, nodules = canonical(row.text("patient")), []
    for mark in read_table(row.path("nodules"), ("size_mm",)):
        if canonical(mark.cells.get("patient", patient)) != patient:
            continue
        if "z_mm" in mark.cells:  # A pixel of an axial scan.
            pixel_mm = geometry.index_to_patient([0, mark.number("row"), mark.number("column")])
            centre_mm = np.array([*pixel_mm[:2], mark.number("z_mm")])
        else:
            centre_mm = np.array([mark.number(axis) for axis in "xyz"])
        if not geometry.contains(centre_mm):
            raise mark.fault(f"the nodule at z = {centre_mm[2]:g} mm lies outside its scan")
        readers = mark.number("readers") if "readers" in mark.cells else AGREED_READERS
        nodules.append(MarkedNodule(int(readers), mark.number("size_mm"), centre_mm))
    return sorted(nodules, key=lambda one: (one.readers, one.size_mm, *one.centre_mm[::-1]))

"""The table that a manifest's `nodules` column names: what readers marked on whole scans."""

import csv
from dataclasses import dataclass

import numpy as np

from core.errors import UnreadableError
from core.images.geometry import StackGeometry
from core.training.manifest import Row

COLUMNS = ("readers", "size_mm", "z_mm", "row", "column")


@dataclass(frozen=True)
class MarkedNodule:
    readers: int
    size_mm: float
    centre_mm: np.ndarray


def marked_nodules(row: Row, geometry: StackGeometry) -> list[MarkedNodule]:
    """Those of the row's patient, on its axial scan, the fewest readers first."""
    path, patient = row.path("nodules"), row.text("patient").casefold()
    try:
        lines = csv.DictReader(path.read_text("utf-8-sig").splitlines(), restval="")
        own = (line for line in lines if line["patient"].casefold() == patient)
        table = sorted([float(line[name]) for name in COLUMNS] for line in own)
    except (OSError, KeyError, ValueError, csv.Error) as error:
        raise UnreadableError(path, f"not a table of patient, {', '.join(COLUMNS)}") from error
    nodules = []
    for readers, size_mm, z_mm, *pixel in table:
        centre_mm = np.array([*geometry.index_to_patient([0, *pixel])[:2], z_mm])
        if not geometry.contains(centre_mm):
            raise UnreadableError(path, f"the nodule at z = {z_mm:g} mm lies outside its scan")
        nodules.append(MarkedNodule(int(readers), size_mm, centre_mm))
    return nodules

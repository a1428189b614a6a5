"""Very small PET/CT studies, for trees of many patients."""

from pathlib import Path
from typing import Any

import numpy as np

from core.images.geometry import StackGeometry
from core.phantoms.chest import AIR_HU, LUNG_HU, TISSUE_HU, write_pet
from core.phantoms.dicom import named_uid, write_stack

GRID = StackGeometry.axial((6, 32, 32), (4.0, 4.0, 4.0))


def write_patient(folder: Path, number: int, suv: float = 8.0, **attributes: Any) -> Path:
    """`folder/pet` has one hot spot of this SUV, and `folder/ct` is its CT."""
    study = {
        "PatientName": f"PHANTOM^Number{number}",
        "PatientID": f"PHANTOM-{number}",
        "StudyInstanceUID": named_uid("cohort study", number),
        "FrameOfReferenceUID": named_uid("cohort space", number),
        **attributes,
    }
    uptake = np.ones(GRID.shape)
    uptake[2:4, 10:14, 12:16] = suv
    pet_uid, ct_uid = (named_uid("cohort series", number, name) for name in ("PT", "CT"))
    write_pet(folder / "pet", uptake, GRID, "PET", SeriesInstanceUID=pet_uid, **study)
    hu = np.full(GRID.shape, AIR_HU, np.int16)
    hu[:, 2:-2, 2:-2], hu[:, 7:-7, 7:-7] = TISSUE_HU, LUNG_HU
    write_stack(folder / "ct", hu, GRID, "CT", SeriesInstanceUID=ct_uid, **study)
    return folder

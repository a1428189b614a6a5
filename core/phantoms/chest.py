"""A chest CT with two nodules, its PET and its prior. The heart is on the patient's left."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydicom import Dataset

from core.images.geometry import PointMm, StackGeometry
from core.phantoms.dicom import named_uid, write_stack


@dataclass(frozen=True)
class Nodule:
    centre_mm: PointMm
    diameter_mm: float
    """Of the solid core, without lobes and spicules."""
    spiculated: bool
    suv: float


NODULES = (
    Nodule((-75.0, 30.0, 30.0), 24.0, True, 9.0),
    Nodule((85.0, 40.0, -20.0), 5.0, False, 0.8),
)
"""In the right upper lobe and the left lower lobe."""

PRIOR_NODULES = (Nodule((-75.0, 30.0, 30.0), 19.0, True, 9.0),)
"""The large one has since doubled in volume, and the small one is new."""
PRIOR_DATE, PRIOR_DAYS = "20240615", 200
PRIOR_SHIFT_MM = (12.0, -20.0, 150.0)
"""From a place on the chest CT to the same anatomy on its prior."""

CT_GRID = StackGeometry.axial((96, 400, 480), (2.0, 0.75, 0.75), (-180.0, -150.0, -90.0))
PET_GRID = StackGeometry.axial((48, 76, 90), (4.0, 4.0, 4.0), (-179.0, -150.0, -90.0))

AIR_HU, LUNG_HU, FAT_HU, TISSUE_HU, BLOOD_HU, BONE_HU = -1000, -860, -100, 40, 55, 550
NOISE_HU = 20
LUNG_SUV, TISSUE_SUV = 0.4, 1.0
WEIGHT_KG, DOSE_MBQ, UPTAKE_S, HALF_LIFE_S = 70.0, 350.0, 3600.0, 6586.2
_PET_SLOPE = 2.0
_STUDY = {"PatientName": "PHANTOM^Chest", "StudyDescription": "Generated chest phantom"}
_CT = {
    **_STUDY,
    "SeriesNumber": 1,
    "RescaleSlope": 1,
    "RescaleIntercept": -1024,
    "WindowCenter": -600,
    "WindowWidth": 1500,
}


def write_chest(ct_folder: Path, pet_folder: Path) -> None:
    hu = _anatomy(NODULES)
    write_stack(ct_folder, _scanned(hu, 2), CT_GRID, "Phantom chest CT", **_CT)
    write_pet(pet_folder, _uptake(hu), PET_GRID, "Phantom chest PET", **_STUDY)


def write_pet(
    folder: Path, suv: np.ndarray, grid: StackGeometry, series: str, **attributes: Any
) -> None:
    tracer = Dataset()
    tracer.RadiopharmaceuticalStartTime = "090000"
    tracer.RadionuclideTotalDose = DOSE_MBQ * 1e6
    tracer.RadionuclideHalfLife = HALF_LIFE_S
    bq_per_ml = suv * DOSE_MBQ * 1e3 / WEIGHT_KG * 2 ** (-UPTAKE_S / HALF_LIFE_S)
    write_stack(
        folder,
        np.rint(bq_per_ml / _PET_SLOPE).astype(np.uint16),
        grid,
        series,
        Modality="PT",
        SeriesNumber=2,
        SeriesDate="20250101",
        SeriesTime="100000",
        AcquisitionTime="100000",
        Units="BQML",
        DecayCorrection="START",
        CorrectedImage=["DECY", "ATTN"],
        PatientWeight=WEIGHT_KG,
        RadiopharmaceuticalInformationSequence=[tracer],
        RescaleSlope=_PET_SLOPE,
        RescaleIntercept=0,
        **attributes,
    )


def write_prior(folder: Path) -> None:
    write_stack(
        folder,
        _scanned(_anatomy(PRIOR_NODULES), 3),
        replace(CT_GRID, origins_mm=CT_GRID.origins_mm + PRIOR_SHIFT_MM),
        "Phantom chest CT, prior",
        StudyDate=PRIOR_DATE,
        StudyInstanceUID=named_uid("prior study"),
        FrameOfReferenceUID=named_uid("prior frame of reference"),
        **_CT,
    )


def _anatomy(nodules: tuple[Nodule, ...]) -> np.ndarray:
    random = np.random.default_rng(1)
    hu = np.stack([_section(z_mm) for z_mm in CT_GRID.depths_mm])
    lung = hu == LUNG_HU
    for side in (-1, 1):
        hilum = np.array([side * 38.0, 12.0, 5.0])
        for heading in (
            (0.5, 0, 1),
            (1, -0.7, 0.3),
            (1, 0.8, 0.2),
            (0.7, 0.6, -1),
            (1, -0.3, -0.7),
        ):
            _grow_vessel(hu, lung, hilum, np.multiply(heading, (side, 1, 1)), 3.6, random)
    for nodule in nodules:
        centre, radius = np.array(nodule.centre_mm), nodule.diameter_mm / 2
        _paint(hu, lung, centre, centre, radius, radius)
        if nodule.spiculated:
            for heading in _unit(random.normal(size=(9, 3))):
                lobe = centre + 0.6 * radius * heading
                _paint(hu, lung, lobe, lobe, 0.55 * radius, 0.55 * radius)
            for heading in _unit(random.normal(size=(70, 3)) * (1, 1, 0.6)):
                tip = centre + heading * (radius + random.uniform(5, 12) * radius / 12)
                _paint(hu, lung, centre + 0.8 * radius * heading, tip, 1.9, 0.1)
    return hu


def _section(z_mm: float) -> np.ndarray:
    section = np.full(CT_GRID.shape[1:], AIR_HU, np.int16)
    corner, pixel_mm = CT_GRID.origins_mm[0], CT_GRID.pixel_spacing_mm[0]

    def ellipse(
        x: float, y: float, across: float, down: float, value: int, tilt: float = 0
    ) -> None:
        if across > 0 and down > 0:
            centre = (x - corner[0]) / pixel_mm, (y - corner[1]) / pixel_mm
            box = centre, (2 * across / pixel_mm, 2 * down / pixel_mm), tilt
            cv2.ellipse(section, box, (value,), cv2.FILLED)

    def dome(centre_mm: float, half_height_mm: float) -> float:
        return float(np.sqrt(max(0, 1 - ((z_mm - centre_mm) / half_height_mm) ** 2)))

    ellipse(0, 5, 168, 122, FAT_HU)
    ellipse(0, 6, 154, 109, TISSUE_HU)
    girth = dome(-40, 136)
    for side in (-1, 1):
        for angle in np.arange(-75, 85, 26) + (z_mm * 1.1) % 26 - 13:
            x, y = 143 * np.cos(np.radians(angle)), 97 * np.sin(np.radians(angle))
            ellipse(side * x, 7 + y, 4, 9, BONE_HU, side * angle)
        ellipse(side * (52 + 22 * girth), 10, 57 * girth, 80 * girth, LUNG_HU, side * -6)
    ellipse(-72, 8, 62 * dome(-110, 45), 84 * dome(-110, 45), 60)  # The liver.
    ellipse(0, -10, 24, 62, FAT_HU)
    ellipse(22, -28, 62 * dome(-42, 56), 46 * dome(-42, 56), BLOOD_HU, -30)
    ellipse(-6, -32, 15, 15, BLOOD_HU)
    ellipse(22, 42, 12, 12, BLOOD_HU)
    fork_mm = max(0.0, 30 - z_mm)
    if fork_mm < 34:
        for side in (-1, 1):
            ellipse(side * fork_mm, 8, 8 - fork_mm / 9, 8 - fork_mm / 9, AIR_HU)
    disc = z_mm % 24 < 4
    ellipse(0, 66, 18, 16, 90 if disc else BONE_HU)
    ellipse(0, 66, 16, 14, 90 if disc else 190)
    ellipse(0, 93, 13, 12, BONE_HU)
    ellipse(0, 90, 8, 7, 20)
    ellipse(0, -92, 15, 5, 300)
    return section


def _grow_vessel(
    hu: np.ndarray,
    lung: np.ndarray,
    start: np.ndarray,
    heading: np.ndarray,
    radius_mm: float,
    random: np.random.Generator,
) -> None:
    end = start + _unit(heading) * (9 + 4.5 * radius_mm) * random.uniform(0.8, 1.2)
    # Vessels keep clear of the nodules, whose sizes then stay known.
    for nodule in NODULES:
        distances = np.linalg.norm(np.linspace(start, end, 8) - nodule.centre_mm, axis=1)
        if distances.min() < nodule.diameter_mm / 2 + 7:
            return
    _paint(hu, lung, start, end, radius_mm, 0.8 * radius_mm)
    if radius_mm > 0.55:
        spread = 0.6 * _unit(np.cross(heading, random.normal(size=3)))
        for turn in (spread, -spread):
            _grow_vessel(hu, lung, end, _unit(heading) + turn, 0.72 * radius_mm, random)


def _paint(
    hu: np.ndarray,
    lung: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    start_radius_mm: float,
    end_radius_mm: float,
) -> None:
    """Soft tissue in the lung, as a tapering rod with round ends and partial-volume edges."""
    spacing = np.array([CT_GRID.thickness_mm, *CT_GRID.pixel_spacing_mm])
    first, last = (start - CT_GRID.origins_mm[0])[::-1], (end - CT_GRID.origins_mm[0])[::-1]
    reach = start_radius_mm + 2
    low = np.clip((np.minimum(first, last) - reach) // spacing, 0, hu.shape).astype(int)
    high = np.clip((np.maximum(first, last) + reach) // spacing + 1, 0, hu.shape).astype(int)
    box = tuple(map(slice, low, high))
    offsets = [
        axis * step - at for axis, step, at in zip(np.ogrid[box], spacing, first, strict=True)
    ]
    rod = last - first
    along = sum(offset * part for offset, part in zip(offsets, rod, strict=True))
    along = np.clip(along / max(rod @ rod, 1e-9), 0, 1)
    squares = sum((offset - along * part) ** 2 for offset, part in zip(offsets, rod, strict=True))
    radius = start_radius_mm + along * (end_radius_mm - start_radius_mm)
    filled = np.clip((radius - np.sqrt(squares)) / 1.2 + 0.5, 0, 1) * np.minimum(radius / 1.2, 1)
    painted = (LUNG_HU + filled * (TISSUE_HU - LUNG_HU)).astype(np.int16)
    np.maximum(hu[box], painted, out=hu[box], where=lung[box])


def _scanned(hu: np.ndarray, seed: int) -> np.ndarray:
    """Stored values, with a scanner's blur and correlated noise."""
    random = np.random.default_rng(seed)
    stored = np.empty(hu.shape, np.uint16)
    for index, section in enumerate(hu):
        noise = random.standard_normal(section.shape, np.float32) * (2.4 * NOISE_HU)
        stored[index] = np.clip(cv2.GaussianBlur(section + noise, (0, 0), 0.7) + 1024, 0, 4095)
    return stored


def _uptake(hu: np.ndarray) -> np.ndarray:
    """SUV on the PET's grid. Each nodule has a plateau of its own value."""
    points = PET_GRID.index_to_patient(np.moveaxis(np.indices(PET_GRID.shape), 0, -1))
    indices = np.clip(np.rint(CT_GRID.patient_to_index(points)), 0, np.array(hu.shape) - 1)
    density = hu[tuple(np.moveaxis(indices.astype(int), -1, 0))]
    suv = np.select([density <= AIR_HU, density < -400], [0.0, LUNG_SUV], TISSUE_SUV)
    suv = np.stack([cv2.GaussianBlur(section, (0, 0), 1.0) for section in suv])
    for nodule in NODULES:
        distance = np.linalg.norm(points - nodule.centre_mm, axis=-1)
        share = np.clip((nodule.diameter_mm / 2 + 4 - distance) / 4, 0, 1)
        suv += share * (nodule.suv - suv)
    return suv


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

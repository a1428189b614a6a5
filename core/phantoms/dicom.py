"""Writing arrays as DICOM images, labelled as phantoms."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from core.images.geometry import StackGeometry

_SOP_CLASSES = {
    "CT": uid.CTImageStorage,
    "MR": uid.MRImageStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
}


def named_uid(*names: object) -> str:
    """The same UID for the same names, so that a phantom written again is the same study."""
    return uid.generate_uid(entropy_srcs=["Capsight phantom", repr(names)])


def image(stored: np.ndarray, series: str, number: int = 1, **attributes: Any) -> Dataset:
    """A (rows, columns) or (rows, columns, 3) image; `attributes` are by DICOM keyword."""
    data_set = Dataset()
    data_set.file_meta = FileMetaDataset()
    data_set.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    modality = attributes.get("Modality", "CT")
    defaults = {
        "SOPClassUID": _SOP_CLASSES.get(modality, uid.SecondaryCaptureImageStorage),
        "SOPInstanceUID": named_uid(series, number),
        "StudyInstanceUID": named_uid("study"),
        "SeriesInstanceUID": named_uid(series),
        "FrameOfReferenceUID": named_uid("frame of reference"),
        "PatientName": "PHANTOM^Generated",
        "PatientID": "PHANTOM",
        "StudyDate": "20250101",
        "Modality": modality,
        "SeriesDescription": series,
        "InstanceNumber": number,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "Rows": stored.shape[0],
        "Columns": stored.shape[1],
        "SamplesPerPixel": 3 if stored.ndim == 3 else 1,
        "PhotometricInterpretation": "RGB" if stored.ndim == 3 else "MONOCHROME2",
        "BitsAllocated": 8 * stored.itemsize,
        "BitsStored": 8 * stored.itemsize,
        "HighBit": attributes.get("BitsStored", 8 * stored.itemsize) - 1,
        "PixelRepresentation": int(stored.dtype.kind == "i"),
        "PixelData": stored.tobytes(),
    }
    if stored.ndim == 3:
        defaults["PlanarConfiguration"] = 0
    for keyword, value in (defaults | attributes).items():
        setattr(data_set, keyword, value)
    return data_set


def placement(geometry: StackGeometry, index: int) -> dict[str, Any]:
    """The attributes that put an image at that slice of `geometry`."""
    height_mm, width_mm = geometry.pixel_spacing_mm
    cosines = [*geometry.column_step_mm / width_mm, *geometry.row_step_mm / height_mm]
    return {
        "ImagePositionPatient": np.round(geometry.origins_mm[index], 6).tolist(),
        "ImageOrientationPatient": np.round(cosines, 8).tolist(),
        "PixelSpacing": [round(height_mm, 8), round(width_mm, 8)],
        "SliceThickness": round(geometry.thickness_mm, 6),
    }


def save(data_set: Dataset, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    data_set.save_as(path, enforce_file_format=True)
    return path


def write_stack(
    folder: Path, stored: np.ndarray, geometry: StackGeometry, series: str, **attributes: Any
) -> Path:
    """One file for each slice of (slice, row, column) `stored`."""
    for index, values in enumerate(stored):
        data_set = image(values, series, index + 1, **placement(geometry, index) | attributes)
        save(data_set, folder / f"{index:04}.dcm")
    return folder

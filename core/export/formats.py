"""The formats in which findings leave the program."""

import re
from enum import StrEnum

from core.readers.series import SeriesInfo

LONGEST_STEM = 60
FINDINGS_JSON, FINDINGS_CSV = "findings.json", "findings.csv"


class Format(StrEnum):
    PDF = "pdf"
    SR = "sr"
    SEG = "seg"
    SC = "sc"
    NIFTI = "nifti"
    GEOJSON = "geojson"
    CSV = "csv"
    JSON = "json"
    PNG = "png"
    CLIP = "clip"

    @property
    def is_dicom(self) -> bool:
        return self in (Format.SR, Format.SEG, Format.SC)

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def suffix(self) -> str:
        """Of its one file; empty if it makes a folder of them."""
        if self in (Format.SC, Format.NIFTI, Format.PNG):
            return ""
        return "dcm" if self.is_dicom else "mp4" if self is Format.CLIP else self.value


_LABELS = {
    Format.PDF: "PDF report",
    Format.SR: "DICOM structured report",
    Format.SEG: "DICOM segmentation",
    Format.SC: "DICOM secondary capture",
    Format.NIFTI: "NIfTI masks and maps",
    Format.GEOJSON: "GeoJSON",
    Format.CSV: "CSV",
    Format.JSON: "JSON",
    Format.PNG: "PNG pictures",
    Format.CLIP: "Clip",
}


def suggested_name(info: SeriesInfo | None, ending: str) -> str:
    """Safe on every system, whatever the file called its patient. `None` hides identity."""
    whose = info and (info.patient.id or info.patient.name or info.source.stem)
    words = re.findall(r"[^\W_]+", f"{whose} {info.study.date}" if info else "")
    return f"{'-'.join(words)[:LONGEST_STEM] or 'capsight'}-{ending}"

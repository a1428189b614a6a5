"""The BreaKHis archive, unpacked, as the rows of a manifest."""

import re
from pathlib import Path

from core.analyses.breast.field import SUBTYPES
from core.training.manifest import Row

_NAME = re.compile(
    rf"SOB_(?P<kind>[BM])_(?P<subtype>{'|'.join(SUBTYPES)})-\d+-(?P<case>\d+)[A-Z]*-\d+-\d+",
    re.IGNORECASE,
)
"""Procedure, class, subtype, year, slide, magnification and number. Letters after the case number
tell its slides apart: 22549AB and 22549CD are one patient's."""
_SUFFIXES = (".png", ".jpg")


def breakhis_rows(folder: Path) -> list[Row]:
    rows: list[Row] = []
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUFFIXES and (name := _NAME.fullmatch(path.stem)):
            cells = {
                "image": path.relative_to(folder).as_posix(),
                "label": "malignant" if name["kind"].upper() == "M" else "benign",
                "patient": name["case"],
                "subtype": name["subtype"],
            }
            # A row's paths start beside its manifest, and its faults name it.
            rows.append(Row(folder / "manifest.csv", len(rows) + 1, cells))
    return rows

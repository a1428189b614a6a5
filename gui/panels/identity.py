"""Whose images are on screen."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from core.readers.series import SeriesInfo
from gui import privacy, wording
from gui.widgets import ElidedLabel, label, plain_tip, row


def is_identified(info: SeriesInfo) -> bool:
    return bool(info.patient.name or info.patient.id)


def patient_of(info: SeriesInfo) -> object:
    """Equal for series that are known to be of one patient."""
    return info.patient if is_identified(info) else info.study.uid or info.source


def study_of(info: SeriesInfo) -> object:
    """Its series may describe it differently, as a PET and a structure set often do."""
    study = info.study
    return patient_of(info), study.uid or study.description, study.date


def patient_name(info: SeriesInfo) -> str:
    info = privacy.info(info)
    name = " ".join(info.patient.name.replace("^", " ").split())
    return name or info.patient.id or "No patient identity"


def _particulars(info: SeriesInfo) -> str:
    info = privacy.info(info)
    patient = info.patient
    parts = (
        f"ID {patient.id}" if patient.id not in ("", patient_name(info)) else "",
        patient.birth_date and f"born {wording.date(patient.birth_date)}",
        patient.sex,
        info.study.date and f"study {wording.date(info.study.date)}",
        info.study.description,
        "" if is_identified(info) else info.source.name,
    )
    return "  ·  ".join(filter(None, parts))


class IdentityBanner(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.alarm = label(role="alarm")
        self.name = ElidedLabel(role="strong")
        self.particulars = ElidedLabel(role="muted")
        layout = row(self.alarm, self.name, self.particulars, spacing=12)
        layout.setStretchFactor(self.particulars, 1)  # so it gives way before the name does
        self.setLayout(layout)
        self.show_series(())

    def show_series(self, shown: Sequence[SeriesInfo]) -> None:
        patients: dict[object, SeriesInfo] = {}
        for info in shown:
            patients.setdefault(patient_of(info), info)
        each = list(patients.values())
        certain = sum(map(is_identified, each)) > 1
        self.alarm.setText("DIFFERENT PATIENTS" if certain else "MAY BE DIFFERENT PATIENTS")
        self.alarm.setVisible(len(each) > 1)
        self.name.setText("  |  ".join(map(patient_name, each)) or "No study open")
        self.particulars.setText("  |  ".join(map(_particulars, each)))
        self.setToolTip(plain_tip("\n".join(f"{patient_name(i)}  {_particulars(i)}" for i in each)))

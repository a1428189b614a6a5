"""Landmarks, the capture rate and transit times."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox, QGridLayout, QWidget

from core.review.transit import Organ, clock
from gui import wording
from gui.widgets import STRETCH, column, label, row, tool_button
from gui.workspaces.capsule.study import Study

MOST_FRAMES_PER_S = 100


def landmark_key(organ: Organ) -> str:
    return f"Shift+{organ[0].upper()}"


class TransitPage(QWidget):
    def __init__(self, study: Study) -> None:
        super().__init__()
        self._study = study
        self.places, self._clears, grid = {}, {}, QGridLayout()
        grid.setSpacing(2)
        grid.setColumnStretch(1, 1)
        for line, organ in enumerate(Organ):
            tip = f"This is the {organ.landmark} ({landmark_key(organ)})"
            here = tool_button("Set", partial(study.landmark_here, organ), tip=tip)
            here.setAccessibleName(f"Set the {organ.landmark}")
            self.places[organ] = tool_button("", partial(self._visit, organ), role="link")
            self._clears[organ] = tool_button(
                f"Clear the {organ.landmark}",
                partial(study.set_landmark, organ, None),
                icon="close",
            )
            grid.addWidget(label(organ.capitalize()), line, 0)
            grid.addWidget(self.places[organ], line, 1, Qt.AlignmentFlag.AlignRight)
            grid.addWidget(here, line, 2)
            grid.addWidget(self._clears[organ], line, 3)
        self.times = label(wrap=True)
        self.basis = label(role="muted", wrap=True)
        self.rate = QDoubleSpinBox(suffix=" frames/s", maximum=MOST_FRAMES_PER_S, singleStep=0.5)
        self.rate.setSpecialValueText("Capture rate")
        self.rate.setAccessibleName("Capture rate")
        self.rate.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.rate.setValue(study.transit.frames_per_s or 0)
        self.rate.valueChanged.connect(self._fill)
        self.rate.editingFinished.connect(self.rate.clearFocus)
        self.confirm = tool_button("Confirm", self._confirm, role="link")
        rate = row(self.rate, self.confirm, STRETCH)
        heading = label("FIRST FRAME IN", "heading")
        self.setLayout(column(heading, grid, self.times, self.basis, rate, STRETCH))
        study.changed.connect(self._fill)
        self._fill()

    def _visit(self, organ: Organ) -> None:
        self._study.visit(self._study.transit.landmarks[organ])

    def _confirm(self) -> None:
        self.rate.clearFocus()
        if self.rate.value() == self._study.transit.frames_per_s:
            self.rate.setValue(0)
        self._study.confirm_rate(self.rate.value())

    def _fill(self) -> None:
        transit = self._study.transit
        for organ, place in self.places.items():
            frame = transit.landmarks.get(organ)
            place.setText("not set" if frame is None else f"{frame:,}")
            place.setEnabled(frame is not None)
            self._clears[organ].setEnabled(frame is not None)
        lacking = "needs the capture rate" if transit.time_s(0) is None else "needs both landmarks"
        times = (("gastric", transit.gastric_s), ("small bowel", transit.small_bowel_s))
        self.times.setText(
            "\n".join(
                f"{wording.sentence(name)}: {lacking if seconds is None else clock(seconds)}"
                for name, seconds in times
            )
        )
        self.basis.setText(self._basis())
        confirmed = self.rate.value() == transit.frames_per_s
        self.confirm.setText("Withdraw" if confirmed else "Confirm")
        self.confirm.setEnabled(bool(self.rate.value() or transit.frames_per_s))

    def _basis(self) -> str:
        transit, played = self._study.transit, self._study.player.frames.frames_per_second
        if transit.frames_per_s:
            return (
                f"Times assume the steady {transit.frames_per_s:g} frames/s that you confirmed. "
                "They are wrong if the capsule varied its rate or the export left frames out."
            )
        if transit.captured_s is not None:
            return "Times are from the file's own timestamps."
        stated = f" It plays at {played:.3g} frames/s, which may be the export's." if played else ""
        return f"The file does not say when its frames were captured.{stated}"

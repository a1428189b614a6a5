"""The selected finding: its score, cautions, measurements, pictures and sliders."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QSlider, QWidget

from core.analyses.overlays import LatentSliders, PicturePanel
from core.analyses.wording import quantity
from gui import wording
from gui.jobs import JobRunner, Latest
from gui.panels.strip import PictureStrip
from gui.reviewing import Entry
from gui.widgets import STRETCH, column, label, row, slider, tool_button

SLIDER_STEPS = 50
SLIDER_COLUMNS = 2
LEADING_MEASUREMENTS = 6
"""Of a long list; the rest follow the facts and pictures."""
SHORT_FACT = 40
"""Characters of a heading and its text that fit on one line."""
THUMBNAIL_PX = 124
MOST_BESIDE_PICTURE = 3


class SliderBank(QWidget):
    def __init__(self, latent: LatentSliders, strip: PictureStrip, jobs: JobRunner) -> None:
        super().__init__()
        self._latent = latent
        self._rendering = Latest(jobs, self, strip.set_panel)
        self.reset_button = tool_button("Reset", self._reset, role="link")
        self.reset_button.setEnabled(False)
        self.sliders: list[QSlider] = []
        grid = QGridLayout()
        grid.setVerticalSpacing(1)
        grid.setHorizontalSpacing(8)
        rows = -(-len(latent.values) // SLIDER_COLUMNS)
        for number in range(len(latent.values)):
            control = slider(f"{latent.label} {number + 1}", -SLIDER_STEPS, SLIDER_STEPS, 0)
            control.valueChanged.connect(self._render)
            self.sliders.append(control)
            across, down = divmod(number, rows)
            grid.addWidget(
                label(str(number + 1), "muted"), down, 2 * across, Qt.AlignmentFlag.AlignRight
            )
            grid.addWidget(control, down, 2 * across + 1)
        heading = row(label(latent.label, "muted"), STRETCH, self.reset_button)
        self.setLayout(column(heading, grid, spacing=0))

    def _render(self) -> None:
        latent = self._latent
        shifts = [each.value() / SLIDER_STEPS * latent.reach for each in self.sliders]
        values = tuple(value + shift for value, shift in zip(latent.values, shifts, strict=True))
        self.reset_button.setEnabled(any(shifts))
        self._rendering.request(lambda _: latent.render(values))

    def _reset(self) -> None:
        for control in self.sliders:
            control.setValue(0)


class FindingDetail(QWidget):
    def __init__(
        self,
        entry: Entry,
        jobs: JobRunner,
        remove: Callable[[], object] | None = None,
        threshold_note: str = "",
    ) -> None:
        super().__init__()
        self.entry = entry
        finding = entry.finding
        heading = row(label(wording.sentence(finding.label), "strong", wrap=True), spacing=10)
        heading.setStretch(0, 1)
        if entry.score:
            heading.addWidget(label(entry.score, "title"))
        layout = column(heading, margin=8, spacing=4)
        if entry.result.evidence == "experimental":
            layout.addLayout(row(label("experimental", "badge"), STRETCH))
        if finding.caution:
            layout.addWidget(label(finding.caution, "warning", wrap=True))
        where = row(label(wording.location(finding), "muted", wrap=True))
        where.setStretch(0, 1)
        if remove:
            where.addWidget(tool_button("Remove", remove, tip="Remove this mark", role="link"))
        panels = [one for one in finding.overlays if isinstance(one, PicturePanel)]
        strips = [PictureStrip(panel, small=bool(finding.polygon_px)) for panel in panels]
        measured = [_measurement(*pair) for pair in finding.measurements.items()]
        has_more = len(measured) > 2 * LEADING_MEASUREMENTS
        figures = column(where, spacing=4)
        if threshold_note:
            figures.addWidget(label(threshold_note, "muted", wrap=True))
        for line in measured[:LEADING_MEASUREMENTS] if has_more else measured:
            figures.addLayout(line)
        for heading_text, text in finding.facts.items():
            figures.addLayout(_fact(heading_text, text))
        lone = [len(panel.pictures) for panel in panels] == [1]
        if lone and finding.polygon_px and figures.count() <= MOST_BESIDE_PICTURE:
            strips[0].setFixedWidth(THUMBNAIL_PX)
            figures.addStretch()
            layout.addLayout(row(strips[0], figures, spacing=10))
        else:
            layout.addLayout(column(figures, *strips, spacing=4))
        for overlay in finding.overlays:
            if isinstance(overlay, LatentSliders) and strips:
                layout.addWidget(SliderBank(overlay, strips[-1], jobs))
        for line in measured[LEADING_MEASUREMENTS:] if has_more else ():
            layout.addLayout(line)
        self.setLayout(layout)


def _measurement(name: str, value: float) -> QBoxLayout:
    what, amount = quantity(name, value)
    line = row(label(what, "muted", wrap=True), label(amount))
    line.setStretch(0, 1)
    return line


def _fact(heading: str, text: str) -> QBoxLayout:
    if len(heading + text) <= SHORT_FACT:
        return row(label(heading, "muted"), STRETCH, label(text))
    return column(label(heading, "muted", wrap=True), label(text, wrap=True), spacing=0)

"""The workspace's part of the inspector: sensitivity, findings, transit and poor views."""

from functools import partial

from PySide6.QtCore import QRect, QSignalBlocker, QSize
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStackedWidget, QWidget

from core.analyses.wording import percent
from core.review.triage import Setting
from gui import theme, wording
from gui.buttons import toggle_button
from gui.pictures import draw_line
from gui.widgets import STRETCH, column, label, plain_tip, row, slider
from gui.workspaces.capsule.cells import Cells
from gui.workspaces.capsule.findings import FindingsPage
from gui.workspaces.capsule.study import Study
from gui.workspaces.capsule.thumbnails import Thumbnails
from gui.workspaces.capsule.transit import TransitPage


class Sensitivity(QWidget):
    def __init__(self, study: Study) -> None:
        super().__init__()
        self._study = study
        self.slider = slider("Sensitivity", 0, 0, 0)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(self._chosen)
        self.figures = label(role="muted", wrap=True)
        self.setLayout(column(row(label("Sensitivity"), self.slider), self.figures, spacing=2))
        self.hide()
        study.scored.connect(self._fill)

    def _chosen(self, index: int) -> None:
        self._study.set_threshold(self._study.settings[index].threshold)

    def _fill(self) -> None:
        track, settings, card = self._study.track, self._study.settings, self._study.card
        self.setVisible(bool(track and settings))
        if not (track and settings and card):
            return
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(settings) - 1)
            self.slider.setValue(sum(one.threshold > track.threshold for one in settings))
        at = next((one for one in settings if one.threshold == track.threshold), Setting(0))
        measured = "The card has no figures at this threshold."
        if at.sensitivity is not None and at.specificity is not None:
            measured = f"Card: sensitivity {at.sensitivity:.1%}, specificity {at.specificity:.1%}."
        default = " (default)" if track.threshold == card.threshold else ""
        self.figures.setText(f"Flags from {percent(track.threshold)}{default}.\n{measured}")
        if card.evaluation:
            self.figures.setToolTip(plain_tip(f"Per frame. {card.evaluation.method}"))


class Stretches(Cells):
    cell_height_px = 40

    def __init__(self, study: Study) -> None:
        super().__init__("Dark or obscured stretches")
        self._study = study
        self.when_empty = "No dark or obscured stretch among the frames analysed."
        study.changed.connect(self._fill)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def choose(self, index: int) -> None:
        self._study.visit(self._study.stretches[index].first)

    def draw_cell(self, painter: QPainter, rect: QRect, index: int) -> None:
        stretch = self._study.stretches[index]
        upper, lower = rect.adjusted(4, 2, -4, -20), rect.adjusted(4, 20, -4, -2)
        span = wording.frame_range(stretch.first, stretch.last)
        upper = draw_line(painter, upper, span, theme.MUTED, right=True)
        draw_line(painter, upper, stretch.cause.capitalize())
        notes = [f"{stretch.frames:,} frames", *self._study.when_and_where(stretch.first)]
        draw_line(painter, lower, " · ".join(notes), theme.MUTED, small=True)

    def _fill(self) -> None:
        self.set_count(len(self._study.stretches))


class CapsulePanel(QWidget):
    def __init__(self, study: Study, thumbnails: Thumbnails) -> None:
        super().__init__()
        self.sensitivity = Sensitivity(study)
        self.findings = FindingsPage(study, thumbnails)
        self.transit = TransitPage(study)
        self.stretches = Stretches(study)
        self._pages = QStackedWidget()
        pages = {"Findings": self.findings, "Transit": self.transit, "Poor view": self.stretches}
        self._tabs = {
            page: toggle_button(name, partial(self.turn_to, page)) for name, page in pages.items()
        }
        for page in self._tabs:
            self._pages.addWidget(page)
        layout = column(
            self.sensitivity, row(*self._tabs.values(), STRETCH, spacing=2), self._pages
        )
        layout.setStretchFactor(self._pages, 1)
        self.setLayout(layout)
        self.turn_to(self.findings)

    def turn_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        for each, tab in self._tabs.items():
            tab.setChecked(each is page)

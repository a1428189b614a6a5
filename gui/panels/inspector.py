"""The right-hand panel: models, findings and the selected finding."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from gui.jobs import JobRunner
from gui.panels.detail import FindingDetail
from gui.panels.findings import FindingsList
from gui.panels.models import ModelsPanel
from gui.preferences import Preferences
from gui.reading import Reading
from gui.widgets import column, frame, label
from gui.workspaces.base import Workspace


class Inspector(QScrollArea):
    def __init__(self, jobs: JobRunner, preferences: Preferences) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(290)
        self._jobs = jobs
        self._reading: Reading | None = None
        self.models = ModelsPanel(preferences)
        self.findings = FindingsList()
        self.detail: FindingDetail | None = None
        self._heading = label(role="heading")
        self._detail_slot = column()
        self._detail_card: QFrame = frame(self._detail_slot, "card")
        layout = column(self.models, self._heading, self.findings, self._detail_card, margin=10)
        self._column = layout
        layout.insertSpacing(1, 4)
        layout.setStretchFactor(self.findings, 1)
        self.setWidget(frame(layout, "panel"))
        self.findings.chosen.connect(self._show_detail)

    def follow(self, reading: Reading | None, workspace: Workspace | None) -> None:
        self._hold(workspace.panel if workspace else None)
        for widget in (self._heading, self.findings):
            widget.setVisible(not (workspace and workspace.lists_findings))
        if reading is not self._reading:
            self._reading, self.findings.selected_id = reading, None
        self.models.follow(reading, bool(workspace and workspace.asks_pixel_size))
        self.findings.show_results(reading.results if reading else ())
        number = len(self.findings.entries)
        self._heading.setText(f"FINDINGS  {number:,}" if number else "FINDINGS")
        self._show_detail()

    def _hold(self, panel: QWidget | None) -> None:
        if panel and self._column.indexOf(panel) < 0:
            self._column.insertWidget(self._column.indexOf(self._heading), panel, 1)
            panel.show()

    def _show_detail(self) -> None:
        entry, reading = self.findings.selected, self._reading
        if self.detail:
            if entry and entry.finding == self.detail.entry.finding:
                return
            self._jobs.cancel_owned(self.detail)
            self.detail.hide()
            self.detail.deleteLater()
            self.detail = None
        if entry and reading:
            placed = reading.placed_run(entry.finding)
            remove = partial(reading.remove, entry.finding) if placed else None
            self.detail = FindingDetail(entry, self._jobs, remove)
            self._detail_slot.addWidget(self.detail)
            self.detail.show()  # Now: the layout would wait, and the panel would flicker.
        self._detail_card.setVisible(self.detail is not None)

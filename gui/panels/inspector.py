"""The right-hand panel: models, findings and the selected finding."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from core.review.case import State
from gui.panels.detail import FindingDetail
from gui.panels.findings import FindingsList
from gui.panels.model_card import threshold_note, weights_note
from gui.panels.models import ModelsPanel
from gui.panels.verdict import FindingSettings, VerdictBar
from gui.preferences import Preferences
from gui.reading import Reading
from gui.reviewing import Entry
from gui.stage import Stage
from gui.widgets import STRETCH, column, frame, label, row
from gui.workspaces.base import Workspace

LIST_SHARE = 0.31
MARGIN_PX = 10


class Inspector(QScrollArea):
    def __init__(self, stage: Stage, preferences: Preferences) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(290)
        self._stage = stage
        self._reading: Reading | None = None
        self.models = ModelsPanel(stage, preferences)
        self.findings = FindingsList()
        self.verdict = VerdictBar(stage, self.findings)
        self.detail: FindingDetail | None = None
        self.settings = FindingSettings()
        self._heading, self._tally = label(role="heading"), label(role="muted")
        self._headings = frame(row(self._heading, STRETCH, self._tally))
        self._detail_slot = column()
        self._detail_card: QFrame = frame(self._detail_slot, "card")
        self._below = frame(column(self._detail_card, STRETCH))
        self._hint = label("Click a finding, or press ], to go to it.", "muted", wrap=True)
        parts = (
            self.models,
            self._headings,
            self.findings,
            self.verdict,
            self.settings,
            self._hint,
            self._below,
        )
        self._column = layout = column(*parts, margin=MARGIN_PX)
        layout.insertSpacing(1, 4)
        layout.setStretchFactor(self._below, 1)
        panel = frame(layout, "panel")
        panel.setMinimumWidth(1)  # or a long line would push the rest out of sight
        self.setWidget(panel)
        self.findings.chosen.connect(self._go_to_finding)
        stage.finding_picked.connect(self._pick)
        stage.finding_suggested.connect(self._suggest, Qt.ConnectionType.QueuedConnection)
        stage.finding_restored.connect(self._reveal)

    def follow(self) -> None:
        reading, workspace, findings = self._stage.reading, self._stage.workspace, self.findings
        self._hold(workspace.panel if workspace else None)
        for widget in (self._headings, findings):
            widget.setVisible(not (workspace and workspace.lists_findings))
        if reading is not self._reading:
            self._reading, findings.selected_id = reading, None
            self._below.setMinimumHeight(0)
            self.verticalScrollBar().setValue(0)
        entries = reading.review.entries if reading else {}
        if reading and findings.selected_id and findings.selected_id not in entries:
            findings.selected_id = reading.review.renamed.get(
                findings.selected_id, findings.selected_id
            )
        self.models.follow()
        findings.show_entries(list(entries.values()))
        self._heading.setText(f"FINDINGS  {len(entries):,}" if entries else "FINDINGS")
        waiting = sum(entry.is_open for entry in entries.values())
        self._tally.setText(f"{waiting:,} to decide" if waiting else "All decided" * bool(entries))
        self._show_selected()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._below.setMinimumHeight(0)
        self.findings.fit_into(round(self.height() * LIST_SHARE))

    @property
    def selected_id(self) -> str | None:
        return self._lister.selected_finding() if self._lister else self.findings.selected_id

    def step(self, rows: int) -> None:
        if workspace := self._lister:
            workspace.step_finding(rows)
        else:
            self.findings.step(rows)
            QTimer.singleShot(0, self, self._scroll_to_findings)

    def decide(self, state: State) -> None:
        (self._lister.decide_finding if self._lister else self.verdict.decide)(state)
        QTimer.singleShot(0, self, self._scroll_to_findings)

    def start_comment(self) -> None:
        (self._lister.comment_on_finding if self._lister else self.verdict.start_comment)()
        if comment := self.focusWidget():
            self.ensureWidgetVisible(comment, 0, MARGIN_PX)

    def illustrate(self) -> None:
        (self._lister.illustrate_finding if self._lister else self.verdict.illustrate)()

    @property
    def _lister(self) -> Workspace | None:
        """The workspace, if it has its own list of findings."""
        workspace = self._stage.workspace
        return workspace if workspace and workspace.lists_findings else None

    def _hold(self, panel: QWidget | None) -> None:
        if panel and self._column.indexOf(panel) < 0:
            self._column.insertWidget(self._column.indexOf(self._headings), panel, 1)
            panel.show()

    def _scroll_to_findings(self) -> None:
        """Not after a click in the list, which must stay where it is under the mouse."""
        bar = self.verticalScrollBar()
        if self.detail and self._below.y() - bar.value() > self.viewport().height() * 0.6:
            bar.setValue(max(bar.value(), self._headings.y() - 4))

    def _pick(self, finding_id: str) -> None:
        self.findings.choose(finding_id)
        QTimer.singleShot(0, self, self._scroll_to_findings)

    def _suggest(self, finding_id: str) -> None:
        if not self.selected_id:
            self._pick(finding_id)

    def _reveal(self, finding_id: str) -> None:
        if finding_id != self.findings.selected_id:
            self.findings.choose(finding_id)

    def _go_to_finding(self) -> None:
        self._show_selected()
        if (entry := self.findings.selected) and self._stage.workspace:
            self._stage.workspace.go_to(entry.finding)

    def _show_selected(self) -> None:
        entry, reading, workspace = self.findings.selected, self._reading, self._stage.workspace
        if workspace and reading:
            workspace.mark_findings(entry and entry.finding.id, reading.review.rejected)
        self.verdict.follow()
        if self.detail and not (entry and entry.finding is self.detail.entry.finding):
            # A shorter card must not scroll the panel, or Accept would move under the mouse.
            below = self._below
            top_px = below.y() - self.verticalScrollBar().value()
            below.setMinimumHeight(
                max(min(below.height(), self.viewport().height() - top_px - MARGIN_PX), 0)
            )
            detail, self.detail = self.detail, None
            self._stage.jobs.cancel_owned(detail)
            detail.hide()
            detail.deleteLater()
        if entry and reading and not self.detail:
            self.detail = self._detail_of(entry, reading)
            self._detail_slot.addWidget(self.detail)
            self.detail.show()  # Now: the layout would wait, and the panel would flicker.
        self._detail_card.setVisible(self.detail is not None)
        self._below.setVisible(bool(self.detail) or not self._lister)
        self._hint.setVisible(bool(self.findings.entries) and not (entry or self._lister))
        self.settings.follow(reading, entry)

    def _detail_of(self, entry: Entry, reading: Reading) -> FindingDetail:
        finding, note = entry.finding, ""
        if offer := (reading.offers or {}).get(entry.result.model or ""):
            card = offer.card
            scored = finding.point_mm and finding.probability is not None
            if scored and card and entry.result.weights.get(card.id) == card.sha256:
                note = threshold_note(card)
            note = weights_note(entry.result.weights, offer.cards) or note
        remove = partial(reading.remove, finding) if reading.placed_run(finding) else None
        return FindingDetail(entry, self._stage.jobs, remove, note)

"""For each model on offer: whether it fits, how far it has come, and how to run it."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFrame, QPushButton, QWidget

from core.analyses.findings import Status
from gui import wording
from gui.models import Offer
from gui.panels.model_card import ModelCardDialog
from gui.preferences import Preferences
from gui.reading import Reading, Run
from gui.widgets import STRETCH, ElidedLabel, column, label, row, set_role, tool_button


def status_of(offer: Offer, runs: list[Run]) -> tuple[str, str]:
    """A sentence and its label's role. Only a finished, whole analysis may sound reassuring."""
    if offer.refusal:
        return f"Not analysed. {offer.refusal}", "warning"
    if any(run.job for run in runs):
        return "Analysing…", "muted"
    result = runs[-1].result if runs else None
    if result and result.status is Status.FAILED:
        return f"Failed, so not analysed. {result.reason}", "danger"
    if result and result.status is Status.NOT_ANALYSED:
        return f"Not analysed. {result.reason}", "warning"
    if offer.analysis.place_prompt:
        text = "Only the places that you mark are analysed."
        if offer.doubt:
            return f"{offer.doubt} Marking a place confirms that it fits. {text}", "warning"
        return (
            (f"{result.reason} {text}", "warning") if result and result.reason else (text, "muted")
        )
    if not result:
        return f"Not analysed. {offer.doubt or 'This model runs on request.'}", "warning"
    found = wording.count(len(result.findings), "finding") if result.findings else "Nothing flagged"
    return (
        (f"{found}. {result.reason}", "warning")
        if result.reason
        else (f"Finished. {found}.", "muted")
    )


class ModelRow(QFrame):
    def __init__(self, offer: Offer, preferences: Preferences) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.offer = offer
        analysis = offer.analysis
        heading = row(ElidedLabel(analysis.title, "strong"))
        if offer.card and offer.card.evidence == "experimental":
            heading.addWidget(label("experimental", "badge"))
        heading.addStretch(1)
        self.card_button = tool_button("Card", self._show_card, tip="Model card", role="link")
        self.card_button.setEnabled(offer.card is not None)
        heading.addWidget(self.card_button)
        self.status = label(wrap=True)
        placing = bool(analysis.place_prompt)
        self.button = QPushButton("Mark on the image (N)" if placing else "Run")
        self.button.setCheckable(placing)
        self.always = QCheckBox("Always run")
        self.always.setChecked(preferences.always_runs(analysis.id))
        self.always.toggled.connect(partial(preferences.set_always_runs, analysis.id))
        for control in (self.button, self.always):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.pixel_size = QDoubleSpinBox(decimals=3, maximum=100, singleStep=0.05)
        self.pixel_size.setSuffix(" µm/px")
        self.pixel_size.setSpecialValueText("Enter µm/px")
        self.pixel_size.hide()
        controls = row(self.button, self.always, STRETCH)
        self.setLayout(column(heading, self.status, self.pixel_size, controls, margin=8, spacing=4))
        self.always.setVisible(not (placing or offer.runs_unasked or offer.doubt or offer.refusal))

    def follow(self, runs: list[Run], asked_elsewhere: bool) -> None:
        text, role = status_of(self.offer, runs)
        self.status.setText(text)
        set_role(self.status, role)
        if not asked_elsewhere and any(run.result and run.result.needs_pixel_size for run in runs):
            self.pixel_size.show()
        settled = self.pixel_size.isHidden() and any(run.job or run.finished for run in runs)
        self.button.setVisible(
            not self.offer.refusal and (self.button.isCheckable() or not settled)
        )

    def _show_card(self) -> None:
        assert self.offer.card
        ModelCardDialog(self.offer.card, self.window()).show()


class ModelsPanel(QWidget):
    tool_chosen = Signal(object)
    """The id of the model whose place tool the user wants, or `None` for no tool."""
    run_asked = Signal(str, object)
    """A model's id, and the pixel size in µm if the user has given one."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.rows: dict[str, ModelRow] = {}
        self.note = label(role="muted", wrap=True)
        self._column = column(label("MODELS", "heading"), self.note)
        self.setLayout(self._column)

    def follow(self, reading: Reading | None, pixel_size_asked_elsewhere: bool) -> None:
        offers = (reading.offers if reading else None) or {}
        if [row.offer for row in self.rows.values()] != list(offers.values()) or not reading:
            self._rebuild(reading)
        waiting = not reading or reading.offers is None
        self.note.setText(
            "Not analysed yet." if waiting else "Not analysed: no model fits this image."
        )
        self.note.setVisible(not offers)
        if reading:
            for model_id, model_row in self.rows.items():
                model_row.follow(reading.runs_of(model_id), pixel_size_asked_elsewhere)

    def show_tool(self, armed: str | None) -> None:
        for model_id, model_row in self.rows.items():
            model_row.button.setChecked(model_id == armed)

    def _rebuild(self, reading: Reading | None) -> None:
        while self.rows:
            _, model_row = self.rows.popitem()
            model_row.hide()
            model_row.deleteLater()
        if not reading or not reading.offers:
            return
        for model_id, offer in reading.offers.items():
            model_row = self.rows[model_id] = ModelRow(offer, self._preferences)
            model_row.button.clicked.connect(partial(self._pressed, model_id))
            self._column.addWidget(model_row)
            model_row.show()

    def _pressed(self, model_id: str) -> None:
        button = self.rows[model_id].button
        if button.isCheckable():
            self.tool_chosen.emit(model_id if button.isChecked() else None)
        else:
            self.run_asked.emit(model_id, self.rows[model_id].pixel_size.value() or None)

"""For each model on offer: whether it fits, how far it has come, and how to run it."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFrame, QMenu, QPushButton, QWidget

from core.analyses.settings import Scope
from core.analyses.wording import quantity
from core.readers.series import Kind, SeriesInfo
from gui import privacy, wording
from gui.buttons import menu_button, toggle_button
from gui.coverage import status_of
from gui.models import Offer
from gui.panels.model_card import MeasurementSheet, ModelCardDialog
from gui.panels.settings import Choice, SettingsForm
from gui.preferences import Preferences
from gui.reading import Reading
from gui.stage import Stage
from gui.widgets import STRETCH, ElidedLabel, column, frame, label, row, set_role, tool_button

if TYPE_CHECKING:
    from core.runtime.cards import Card


class ModelRow(QFrame):
    def __init__(self, offer: Offer, stage: Stage, preferences: Preferences) -> None:
        super().__init__()
        assert stage.reading
        self.setProperty("role", "card")
        self.offer, self._stage = offer, stage
        analysis, reading = offer.analysis, stage.reading
        self.status = label(wrap=True)
        self.button = QPushButton(analysis.search_title or "Run")
        self.button.clicked.connect(self._run)
        self.tool = QPushButton("")
        self.tool.setCheckable(True)
        self.tool.clicked.connect(lambda armed: stage.arm(analysis.id if armed else None))
        self.always = QCheckBox("Always run")
        self.always.setToolTip("Run it whenever a study that fits is opened")
        self.always.setChecked(preferences.always_runs(analysis.id))
        self.always.toggled.connect(partial(preferences.set_always_runs, analysis.id))
        for control in (self.button, self.tool, self.always):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.pixel_size = QDoubleSpinBox(decimals=3, maximum=100, singleStep=0.05)
        self.pixel_size.setSuffix(" µm/px")
        self.pixel_size.setSpecialValueText("Enter µm/px")
        self.pixel_size.setAccessibleName("Pixel size")
        self.pixel_size.hide()
        declared = [one for one in analysis.settings if one.scope is not Scope.FINDING]
        apply, place = partial(reading.set_setting, analysis.id), partial(stage.arm, analysis.id)
        self.settings = SettingsForm(declared, apply, place)
        tip = "Settings"
        self.settings_button = toggle_button(tip, self._show_settings, tip, "settings")
        self.partners = {
            role: Choice(_role_name(role), partial(reading.set_partner, analysis.id, role))
            for role in analysis.roles[1:]
        }
        self._partner_rows = {
            role: _titled(_role_name(role), c) for role, c in self.partners.items()
        }
        self._badge, self._company = label("experimental", "warning"), ElidedLabel(role="muted")
        self._fold = frame(column(*self._partner_rows.values(), self.settings, spacing=4))
        self._fold.hide()
        controls = row(self.button, self.tool, STRETCH)
        if analysis.place_prompt:  # Three would not fit on one line.
            self._fold.layout().addWidget(self.always)  # type: ignore[union-attr]
        else:
            controls.insertWidget(1, self.always)
        own = ", ".join(f"{card.id} {card.short_sha256}" for card in offer.site_cards)
        self.weights = label(f"Your site's weights: {own}", "muted", wrap=True)
        about = self._heading(), self.weights, self.status, self._company
        self.setLayout(column(*about, self.pixel_size, controls, self._fold, margin=8, spacing=3))
        self.weights.setVisible(bool(own))

    def follow(self, reading: Reading) -> None:
        workspace, analysis = self._stage.workspace, self.offer.analysis
        assert workspace and reading.offers
        self.offer = offer = reading.offers[analysis.id]
        runs = reading.runs_of(analysis.id)
        text, role = status_of(offer, runs, workspace.count_findings(analysis.id))
        wholly = offer.experimental_run if not analysis.place_prompt else offer.experimental_place
        if not analysis.place_prompt:
            wholly |= any(run.result and run.result.evidence == "experimental" for run in runs)
        self._badge.setVisible(wholly and not offer.refusal)
        self.status.setText(text)
        set_role(self.status, "muted" if offer.refusal else role)
        if not workspace.asks_pixel_size and any(
            r.result and r.result.needs_pixel_size for r in runs
        ):
            self.pixel_size.show()
        again = analysis.kind is Kind.SLIDE  # The view may have moved since.
        under_way = any(r.job or (r.finished and not again) for r in runs if not r.place_mm)
        runnable = not (offer.refusal or analysis.needs_places)
        self.button.setVisible(runnable and not (under_way and self.pixel_size.isHidden()))
        self.always.setVisible(runnable and not (offer.runs_unasked or offer.doubt))
        self.tool.setVisible(bool(analysis.place_prompt) and not offer.refusal)
        self.tool.setText("Mark on the image (N)" if self.button.isHidden() else "Mark (N)")
        self.tool.setChecked(self._stage.marking == analysis.id)
        self.settings.show_values(reading.settings(analysis.id))
        self._follow_partners()
        rows = (*self._partner_rows.values(), *[self.always] * bool(analysis.place_prompt))
        folded = bool(self.settings.controls) or not all(one.isHidden() for one in rows)
        # Another partner may be all that a refused model needs.
        self.settings_button.setVisible(
            folded
            and (not offer.refusal or len(offer.terms.cast) > 1 or self.settings_button.isChecked())
        )

    def _follow_partners(self) -> None:
        from core.analyses.partners import eligible

        offer, analysis, series = self.offer, self.offer.analysis, self._stage.series
        shown = series.info if series else None
        company = [_series_name(one) for one in offer.terms.cast.values() if one != shown]
        self._company.setText(f"With {' and '.join(company)}")
        self._company.setVisible(bool(company) and not offer.refusal)
        others = eligible(offer.lead, self._stage.catalogue()) if self.partners else []
        for name, choice in self.partners.items():
            current = offer.terms.cast.get(name)
            fitting = [
                one
                for one in others
                if one == current or analysis.may_partner(name, offer.lead, one)
            ]
            choice.offer({None: "None"} | {one: _series_name(one) for one in fitting}, current)
            self._partner_rows[name].setVisible(bool(fitting))

    def _heading(self) -> QWidget:
        cards = self.offer.cards
        if len(cards) > 1:
            self.card_button = menu_button("Cards", self._list_cards, "Model cards")
            self.card_button.setProperty("role", "link")
        elif cards:
            show = partial(self._show_card, cards[0])
            self.card_button = tool_button("Card", show, tip="Model card", role="link")
        else:
            self.card_button = tool_button("About", self._explain_measurement, role="link")
            self.card_button.setEnabled(not self.offer.refusal)
        title = label(self.offer.analysis.title, "strong", wrap=True)
        heading = row(title, self._badge, self.settings_button, self.card_button, spacing=2)
        heading.setStretch(0, 1)
        holder = QWidget()
        holder.setLayout(heading)
        return holder

    def _list_cards(self, menu: QMenu) -> None:
        for card in self.offer.cards:
            text = f"{card.about.title} ({card.evidence})".replace("&", "&&")
            menu.addAction(text, partial(self._show_card, card))

    def _show_card(self, card: Card) -> None:
        ModelCardDialog(card, self.window()).show()

    def _explain_measurement(self) -> None:
        MeasurementSheet(self.offer.analysis, self.window()).show()

    def _show_settings(self) -> None:
        self._fold.setVisible(self.settings_button.isChecked())

    def _run(self) -> None:
        microns = self.pixel_size.value()
        self._stage.run(self.offer.analysis.id, **({"microns_per_px": microns} if microns else {}))


class ModelsPanel(QWidget):
    def __init__(self, stage: Stage, preferences: Preferences) -> None:
        super().__init__()
        self._stage, self._preferences = stage, preferences
        self._built_for: object = None
        self.rows: dict[str, ModelRow] = {}
        self.note = label(role="muted", wrap=True)
        self._column = column(label("MODELS", "heading"), self.note)
        self.setLayout(self._column)

    def follow(self) -> None:
        reading = self._stage.reading
        offers = (reading.offers if reading else None) or {}
        cards = {i: (one.cards, one.site_cards) for i, one in offers.items()}
        if self._built_for != (wanted := (reading, cards, privacy.is_on())):
            self._built_for = wanted
            self._rebuild(sorted(offers.values(), key=lambda offer: bool(offer.refusal)))
        waiting = not reading or reading.offers is None
        self.note.setText(
            "Not analysed yet." if waiting else "Not analysed: no model fits this image."
        )
        self.note.setVisible(not offers)
        if reading:
            for model_row in self.rows.values():
                model_row.follow(reading)

    def _rebuild(self, offers: list[Offer]) -> None:
        while self.rows:
            _, model_row = self.rows.popitem()
            model_row.blockSignals(True)
            model_row.hide()
            model_row.deleteLater()
        for offer in offers:
            model_row = ModelRow(offer, self._stage, self._preferences)
            self.rows[offer.analysis.id] = model_row
            self._column.addWidget(model_row)
            model_row.show()


def _titled(title: str, control: QWidget) -> QWidget:
    holder, layout = QWidget(), row(label(title, "muted"), control)
    layout.setStretch(1, 1)
    holder.setLayout(layout)
    return holder


def _role_name(role: str) -> str:
    return quantity(role, 0)[0]


def _series_name(info: SeriesInfo) -> str:
    parts = wording.series_title(info), wording.date(info.study.date)
    return ", ".join(filter(None, parts))

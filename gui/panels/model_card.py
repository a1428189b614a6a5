"""A model's card, laid out for a clinician: claim and evidence first, provenance last."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTextBrowser, QWidget

from core.analyses.wording import percent
from gui import theme
from gui.panels.sheet import Sheet, element, table

if TYPE_CHECKING:
    from core.analyses.analysis import Analysis
    from core.runtime.cards import Card, Evaluation, Figure

BALANCE = "At that line, sensitivity and specificity count equally."
MEASUREMENT = (
    "This is a measurement, not a prediction. It is worked out from the stored values by fixed "
    "rules, with no trained network, so it has no model card and gives no probability. It does not "
    "say what a finding is. For research use only; not a medical device."
)


class ModelCardDialog(Sheet):
    def __init__(self, card: Card, parent: QWidget) -> None:
        super().__init__(f"Model card: {card.about.title}", "", parent)
        self.page.setHtml(card_html(self.page, card))


def card_html(page: QTextBrowser, card: Card) -> str:
    """Its plots are given to `page`."""
    from core.runtime.curves import curves_of
    from gui.site.plots import Plotted, plots_html

    about, note, measured = card.about, threshold_note(card), card.evaluation
    limits = "".join(element("li", limit) for limit in about.limits)
    provenance: list[tuple[str, ...]] = [
        ("Threshold", f"{note} {BALANCE}" if note else percent(card.threshold)),
        ("Calibration", card.calibration.method if card.calibration else "None"),
        ("Data", about.data),
        ("Licence", about.licence),
        ("Recipe", about.recipe),
        ("Paper", about.paper),
        ("Network", card.network),
        ("Seed", str(card.seed)),
        ("SHA256", card.sha256),
        *([("Fine-tuned from", card.parent.sha256)] if card.parent else []),
    ]
    curves = [curves_of(measured)] if measured else []
    parts = (
        element("h1", about.title),
        element("p", about.predicts),
        element("h3", f"Evidence: {card.evidence}"),
        element("p", _standard(card)),
        _figures(measured) if measured else element("p", "Not evaluated."),
        plots_html(page, [Plotted("Confusion", theme.ACCENT, one) for one in curves]),
        element("h3", "Images that it fits"),
        element("p", about.fits),
        element("h3", "Limits"),
        f"<ul style='margin-left: -20px'>{limits}</ul>",
        element("h3", "How it was made"),
        table(provenance),
    )
    return "".join(parts)


class MeasurementSheet(Sheet):
    def __init__(self, analysis: Analysis, parent: QWidget) -> None:
        settings = [(one.label, one.name, _default(one.default)) for one in analysis.settings]
        parts = (
            element("h1", analysis.title),
            element("p", MEASUREMENT),
            element("h3", "Settings") if settings else "",
            table([*settings], ("Setting", "On the command line", "Default")) if settings else "",
        )
        super().__init__(f"Measurement: {analysis.title}", "".join(parts), parent)


def threshold_note(card: Card) -> str:
    """Why a classifier's threshold is not at 50%; empty if it is."""
    if not card.calibration or abs(card.threshold - 0.5) < 0.02:
        return ""
    return (
        f"The model's threshold is {percent(card.threshold)}, not 50%, because that share of its "
        "training cases was labelled positive."
    )


def weights_note(weights: Mapping[str, str], cards: Sequence[Card]) -> str:
    """Names those of a result's weights that are not the ones in use; empty if all are."""
    from core.export.phrases import weights_text

    in_use = {card.id: card.sha256 for card in cards}
    others = {name: one for name, one in weights.items() if in_use.get(name, one) != one}
    return f"Made with other weights than those in use: {weights_text(others)}." if others else ""


def _default(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)


def _standard(card: Card) -> str:
    from core.runtime.cards import MIN_UNSEEN_PATIENTS, TESTED_FLOORS

    headline = card.evaluation.headline if card.evaluation else "auc"
    verdict = "meets" if card.evidence == "tested" else "does not meet"
    return (
        f"It {verdict} the bar for “tested”: on at least {MIN_UNSEEN_PATIENTS} unseen patients or "
        f"sources, a 95% interval wholly above {'AUC' if headline == 'auc' else 'Dice'} "
        f"{TESTED_FLOORS[headline]}. For research use only; not a medical device."
    )


def interval(figure: Figure | None) -> str:
    if not figure:
        return "–"
    style = ".3f" if figure.high <= 1 else ",.0f"  # A share, or a count.
    return f"{figure.value:{style}} ({figure.low:{style}}–{figure.high:{style}})"


def _figures(evaluation: Evaluation) -> str:
    rows: list[tuple[str, ...]] = [
        (figure.label, interval(figure), interval(evaluation.baseline_figures.get(name)))
        for name, figure in evaluation.figures.items()
    ]
    seen = "unseen in training" if evaluation.unseen else "some of them seen in training"
    return (
        table(rows, ("Figure (95% interval)", "This model", "Baseline"))
        + element(
            "p",
            f"Measured on {evaluation.images:,} images from {evaluation.patients:,} patients or "
            f"sources, {seen}. Method: {evaluation.method}",
        )
        + element("p", f"Baseline: {evaluation.baseline}")
    )

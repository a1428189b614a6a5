"""A model's card, laid out for a clinician: claim and evidence first, provenance last."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from core.analyses.wording import percent
from gui.panels.sheet import Sheet, element, table

if TYPE_CHECKING:
    from core.runtime.cards import Card, Evaluation, Figure


class ModelCardDialog(Sheet):
    def __init__(self, card: "Card", parent: QWidget) -> None:
        about = card.about
        limits = "".join(element("li", limit) for limit in about.limits)
        provenance: list[tuple[str, ...]] = [
            ("Threshold", percent(card.threshold)),
            ("Calibration", card.calibration.method if card.calibration else "None"),
            ("Data", about.data),
            ("Licence", about.licence),
            ("Recipe", about.recipe),
            ("Paper", about.paper),
            ("Network", card.network),
            ("Seed", str(card.seed)),
            ("SHA256", card.sha256),
        ]
        parts = (
            element("h1", about.title),
            element("p", about.predicts),
            element("h3", f"Evidence: {card.evidence}"),
            element("p", _standard(card)),
            _figures(card.evaluation) if card.evaluation else element("p", "Not evaluated."),
            element("h3", "Images that it fits"),
            element("p", about.fits),
            element("h3", "Limits"),
            f"<ul style='margin-left: -20px'>{limits}</ul>",
            element("h3", "How it was made"),
            table(provenance),
        )
        super().__init__(f"Model card: {about.title}", "".join(parts), parent)


def _standard(card: "Card") -> str:
    from core.runtime.cards import MIN_UNSEEN_PATIENTS, TESTED_FLOORS

    headline = card.evaluation.headline if card.evaluation else "auc"
    verdict = "meets" if card.evidence == "tested" else "does not meet"
    return (
        f"It {verdict} the bar for “tested”: on at least {MIN_UNSEEN_PATIENTS} unseen patients or "
        f"sources, a 95% interval wholly above {'AUC' if headline == 'auc' else 'Dice'} "
        f"{TESTED_FLOORS[headline]}. For research use only; not a medical device."
    )


def _interval(figure: "Figure | None") -> str:
    if not figure:
        return "–"
    style = ".3f" if figure.high <= 1 else ",.0f"  # A share, or a count.
    return f"{figure.value:{style}} ({figure.low:{style}}–{figure.high:{style}})"


def _figures(evaluation: "Evaluation") -> str:
    rows: list[tuple[str, ...]] = [
        (figure.label, _interval(figure), _interval(evaluation.baseline_figures.get(name)))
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

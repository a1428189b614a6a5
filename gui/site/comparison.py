"""A site's card beside the bundled one."""

from html import escape

from PySide6.QtWidgets import QTextBrowser

from core.analyses.wording import percent
from core.runtime.cards import Card, Evaluation
from core.runtime.curves import curves_of, side_by_side
from gui import theme
from gui.panels.model_card import interval
from gui.panels.sheet import element, table
from gui.site.plots import Plotted, plots_html

SAME = (
    "Both were scored on the same {images:,} images of {patients:,} patients, which neither "
    "learned from. Where two intervals overlap widely, the difference may be chance."
)
SEEN = (
    "These figures cannot be compared fairly: both are of the same patients, but a model had "
    "learned from some of them."
)
DIFFERENT = (
    "These figures cannot be compared: as far as the cards show, they come from different "
    "patients, and one set may be the easier. Weights that are fine-tuned from the bundled ones "
    "are scored beside them."
)
OWN, BUNDLED = "Your site's", "Bundled"


def comparison_html(page: QTextBrowser, own: Card, bundled: Card) -> str:
    ours, (theirs, is_fair) = own.evaluation, side_by_side(own, bundled)
    if ours and is_fair:
        verdict = element("p", SAME.format(images=ours.images, patients=ours.patients))
    else:
        same = ours and theirs and ours.cohort and ours.cohort == theirs.cohort
        verdict = _coloured(theme.WARNING, SEEN if same else DIFFERENT, "p")
    plotted = [
        Plotted(name, colour, curves_of(measured))
        for name, colour, measured in ((OWN, theme.FINDING, ours), (BUNDLED, theme.ACCENT, theirs))
        if measured
    ]
    key = " ".join(_coloured(one.colour, f"■ {one.name}", "span") for one in plotted)
    plots = plots_html(page, plotted)
    figures = [one.figures if one else {} for one in (ours, theirs)]
    rows: list[tuple[str, ...]] = [
        (figure.label, *(interval(some.get(name)) for some in figures))
        for name, figure in (figures[0] | figures[1]).items()
    ]
    sides = (_about(own, ours), _about(bundled, theirs))
    evidence, *about = [(name, *(side[name] for side in sides)) for name in sides[0]]
    return "".join(
        (
            verdict,
            f"<p>{key}</p>{plots}" if plots else "",
            table([evidence, *rows], ("Figure (95% interval)", OWN, BUNDLED)),
            element("h3", "How they were made and measured"),
            table(about, ("", OWN, BUNDLED)),
        )
    )


def _about(card: Card, measured: Evaluation | None) -> dict[str, str]:
    scored = measured and f"{measured.images:,} images of {measured.patients:,} patients"
    return {
        "Evidence, by its own card": card.evidence,
        "Scored on": f"{scored}. {measured.method}" if measured else "Not evaluated",
        "Predicts": card.about.predicts,
        "Threshold": percent(card.threshold),
        "Calibration": card.calibration.method if card.calibration else "None",
        "Data": card.about.data,
        "Limits": " ".join(card.about.limits),
        "Licence": card.about.licence,
        "Weights": card.short_sha256,
    }


def _coloured(colour: str, text: str, tag: str) -> str:
    return f"<{tag} style='color: {colour}'>{escape(text)}</{tag}>"

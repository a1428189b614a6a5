"""ROC, calibration and confusion plots of a card's figures.

`python -m core.training.plots FOLDER` draws those of the bundled cards.
"""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from core.files import write_atomically
from core.runtime.cards import Card, Curves
from core.runtime.curves import curves_of
from core.runtime.shelf import bundled_ids
from core.runtime.store import ModelStore

PANEL_INCHES = 3.3
COLOUR, GUIDE = "#1f6fb2", "#999999"
Panel = Callable[[Axes, Card, Curves], None]


def write_plots(card: Card, folder: Path) -> list[Path]:
    """Those that the figures allow. One left by an earlier run would mislead, so it goes."""
    panels, paths = _panels(card), []
    for name in _PANELS:
        path = folder / f"{card.id}-{name}.png"
        if name in panels:
            write_atomically(path, _png(card, [panels[name]], 200))
            paths.append(path)
        else:
            path.unlink(missing_ok=True)
    return paths


def write_overview(card: Card, path: Path) -> None:
    """All of them in one small picture, if there are any."""
    if panels := _panels(card):
        write_atomically(path, _png(card, list(panels.values()), 90))


def _panels(card: Card) -> dict[str, Panel]:
    curves = curves_of(card.evaluation) if card.evaluation else Curves()
    return {name: panel for name, panel in _PANELS.items() if getattr(curves, name)}


def _png(card: Card, panels: Sequence[Panel], dots_per_inch: int) -> bytes:
    measured = card.evaluation
    assert measured
    size = PANEL_INCHES * len(panels), PANEL_INCHES + 0.4
    figure = Figure(size, dots_per_inch, layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        panel(axes, card, curves_of(measured))
    whom = "unseen patients" if measured.unseen else "patients, some seen in training"
    figure.suptitle(
        f"{card.id} {card.short_sha256} ({card.evidence})\n"
        f"{measured.images:,} images of {measured.patients:,} {whom}",
        fontsize=8,
        parse_math=False,
    )
    canvas, png = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    picture = PIL.Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])
    picture.quantize(64, PIL.Image.Quantize.MAXCOVERAGE).save(png, "PNG", optimize=True)
    return png.getvalue()


def _square(axes: Axes, title: str, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GUIDE)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    axes.set_title(title, fontsize=10)


def _roc(axes: Axes, card: Card, curves: Curves) -> None:
    assert card.evaluation
    figures = card.evaluation.figures
    _square(axes, "ROC", "1 − specificity", "Sensitivity")
    auc = figures.get("auc")
    name = f"AUC {auc.value:.3f} ({auc.low:.3f}–{auc.high:.3f})" if auc else "Every threshold"
    axes.plot(*np.transpose(curves.roc), color=COLOUR, label=name)
    if curves.confusion:
        false, true = (flagged / (passed + flagged) for passed, flagged in curves.confusion)
        axes.plot(false, true, "o", color="black", label="As it decides")
    axes.legend(loc="lower right", fontsize=8, frameon=False)


def _calibration(axes: Axes, card: Card, curves: Curves) -> None:
    _square(axes, "Calibration (area: images)", "Probability given", "Share that is abnormal")
    given, share, images = np.transpose(
        [(one.probability, one.abnormal_share, one.images) for one in curves.calibration]
    )
    axes.plot(given, share, color=COLOUR, linewidth=1)
    axes.scatter(given, share, 8 + 140 * images / images.max(), COLOUR, clip_on=False)


def _confusion(axes: Axes, card: Card, curves: Curves) -> None:
    counts = np.array(curves.confusion)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        text = f"{count:,}\n{shares[row, column]:.0%}"
        axes.text(column, row, text, color=colour, ha="center", va="center")
    axes.set_xticks([0, 1], card.labels, parse_math=False)
    axes.set_yticks([0, 1], card.labels, parse_math=False, rotation=90, va="center")
    axes.set(xlabel="Predicted", ylabel="Label")
    axes.set_title("Confusion", fontsize=10)


_PANELS: dict[str, Panel] = {"roc": _roc, "calibration": _calibration, "confusion": _confusion}

if __name__ == "__main__":
    for model_id in bundled_ids():
        write_overview(ModelStore().card(model_id), Path(sys.argv[1], f"card-{model_id}.png"))

"""Scoring a model on a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from core.errors import CapsightError
from core.export.table import write_table
from core.progress import Progress
from core.runtime.cards import Evaluation
from core.runtime.runtime import Runtime
from core.training.examples import gather
from core.training.manifest import Row
from core.training.patients import rows_among
from core.training.recipe import Recipe, decided


@dataclass(frozen=True)
class Prediction:
    image: str
    probability: float | None = None
    """`None` if the row could not be read."""
    predicted: str = ""


@dataclass(frozen=True)
class Report:
    evaluation: Evaluation
    predictions: list[Prediction]
    failures: list[CapsightError]

    def write_predictions(self, path: Path) -> None:
        rows = ((one.image, one.probability, one.predicted) for one in self.predictions)
        write_table(path, ("image", "probability", "predicted"), rows)


def write_figures(evaluation: Evaluation, path: Path) -> None:
    rows = (
        (whose, one.label, one.value, one.low, one.high)
        for whose, figures in (
            ("model", evaluation.figures),
            ("baseline", evaluation.baseline_figures),
        )
        for one in figures.values()
    )
    write_table(path, ("of", "figure", "value", "low_95", "high_95"), rows)


def evaluate(recipe: Recipe, rows: Sequence[Row], runtime: Runtime, progress: Progress) -> Report:
    card = runtime.models.card(recipe.id)
    examples, failures = gather(rows, recipe.among(runtime.models).example, progress)
    outputs = recipe.predict(runtime.engine(recipe.id), examples)
    outputs = decided(outputs, card.calibration, card.threshold)
    seen, calibrating = (
        len(set(examples["patient"][rows_among(examples, digests)]))
        for digests in (card.trained_on, card.calibrated_on)
    )
    method = "A separate test set"
    if seen:
        method = f"Not a fair test: {seen} of these patients were in the training set"
    elif calibrating:
        method += f"; {calibrating} of these patients helped to set the calibration"
    verdicts: dict[int, tuple[float, str]] = {}
    if card.calibration:
        for line, probability, flagged in zip(
            examples["line"], outputs["probability"], outputs["flagged"], strict=True
        ):
            verdicts.setdefault(line, (float(probability), card.labels[int(flagged)]))
    predictions = [Prediction(row.text("image"), *verdicts.get(row.line, ())) for row in rows]
    return Report(recipe.assess(examples, outputs, method, not seen), predictions, failures)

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
from core.training.recipe import Recipe, decided
from core.training.train import patient_digests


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


def evaluate(recipe: Recipe, rows: Sequence[Row], runtime: Runtime, progress: Progress) -> Report:
    card = runtime.models.card(recipe.id)
    examples, failures = gather(rows, recipe.example, progress)
    outputs = recipe.predict(runtime.engine(recipe.id), examples)
    outputs = decided(outputs, card.calibration, card.threshold)
    seen = len(patient_digests(examples) & set(card.trained_on))
    method = "A separate test set"
    if seen:
        method = f"Not a fair test: {seen} of these patients were in the training set"
    verdicts: dict[int, tuple[float, str]] = {}
    if card.calibration:
        for line, probability, flagged in zip(
            examples["line"], outputs["probability"], outputs["flagged"], strict=True
        ):
            verdicts.setdefault(line, (float(probability), card.labels[int(flagged)]))
    predictions = [Prediction(row.text("image"), *verdicts.get(row.line, ())) for row in rows]
    return Report(recipe.judge(examples, outputs, method, not seen), predictions, failures)

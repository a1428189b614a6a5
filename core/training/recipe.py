"""What `train` and `evaluate` need to know of a model."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from core.errors import CapsightError
from core.networks.build import build
from core.networks.network import Network
from core.runtime.cards import Calibration, Card, Description, Evaluation
from core.runtime.engine import Engine
from core.runtime.store import ModelStore
from core.training.examples import Examples
from core.training.fit import Lesson
from core.training.manifest import Row, read_manifest
from core.training.metrics import Bootstrap, Figures, curves, operating_points


class Recipe(ABC):
    id: ClassVar[str]
    about: ClassVar[Description]
    labels: ClassVar[tuple[str, ...]]
    """The normal class first."""
    network: ClassVar[str]
    lesson: ClassVar[type[Lesson]]
    baseline: ClassVar[str]
    headline: ClassVar[Literal["auc", "dice"]]
    options: Mapping[str, Any]
    """The network's constructor arguments."""
    settings: Mapping[str, Any]
    """`folds`, `steps`, `learning_rate`, `weight_decay`, and whatever the lesson reads."""

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values for some of the options and settings."""
        known = {**self.options, **self.settings}
        for name, value in changes.items():
            if name not in known:
                raise CapsightError(f"{self.id} has no '{name}'; it has {', '.join(known)}.")
            kinds = (int, float) if isinstance(known[name], float) else type(known[name])
            if not isinstance(value, kinds):
                raise CapsightError(f"{name} takes a value like {known[name]}, not {value}.")
            if name in ("steps", "batch", "learning_rate") and not value > 0:
                raise CapsightError(f"{name} must be above 0.")
        recipe = copy.copy(self)
        recipe.options = {name: changes.get(name, old) for name, old in self.options.items()}
        recipe.settings = {name: changes.get(name, old) for name, old in self.settings.items()}
        return recipe

    def suited_to(self, examples: Examples) -> Self:
        """The recipe to train these examples by."""
        return self

    def continuing(self, parent: Card, examples: Examples) -> "Recipe":
        """As `suited_to`, where the options are the parent's and must stay so."""
        return self

    def among(self, models: ModelStore) -> "Recipe":
        """The recipe whose preprocessing takes any other network that it needs from these."""
        return self

    def new_network(self) -> Network:
        return build(self.network, self.options)

    def rows(self, folder: Path) -> list[Row]:
        return read_manifest(folder)

    @abstractmethod
    def example(self, row: Row) -> Examples | list[Examples]:
        """One row as one example or several, through the analysis's own preprocessing.

        The row's own pixels come before any other array: by them its image is known again.
        """

    @abstractmethod
    def predict(self, engine: Engine, examples: Examples) -> Examples:
        """The network's outputs, a row for each example."""

    def predict_held_out(self, engine: Engine, examples: Examples) -> Examples:
        """As `predict`, with anything more that `calibrate` needs."""
        return self.predict(engine, examples)

    def strata(self, examples: Examples) -> np.ndarray:
        """Classes that the folds share out evenly."""
        return np.zeros(len(examples["patient"]), int)

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[Calibration | None, float]:
        """The calibration and the threshold, from patients that the network has not seen."""
        return None, 0.5

    @abstractmethod
    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures: ...

    @abstractmethod
    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures: ...

    def assess(
        self, examples: Examples, outputs: Examples, method: str, unseen: bool
    ) -> Evaluation:
        """`judge`, with the curves and the digest of what was scored."""
        truths = [examples[name] for name in ("abnormal", "mask", "nodules") if name in examples]
        cases = sorted(
            hashlib.sha256(
                b"".join([image.encode(), *(one[row].tobytes() for one in truths)])
            ).hexdigest()
            for row, image in enumerate(examples["pixel_digest"].tolist())
        )
        cohort = hashlib.sha256(repr(cases).encode()).hexdigest()[:16]
        drawn = None
        if "abnormal" in examples and "probability" in outputs:
            rows = self.headline_rows(examples)
            decisions = (outputs[name][rows] for name in ("probability", "flagged"))
            drawn = curves(examples["abnormal"][rows], *decisions)
        known = (examples["pixel_digest"] != "").any()
        return self.judge(examples, outputs, method, unseen).model_copy(
            update={"curves": drawn, "cohort": cohort if known else ""}
        )

    def headline_rows(self, examples: Examples) -> np.ndarray:
        return np.ones(len(examples["patient"]), bool)

    def judge(self, examples: Examples, outputs: Examples, method: str, unseen: bool) -> Evaluation:
        bootstrap = Bootstrap(examples["patient"])
        return Evaluation(
            method=method,
            images=len(examples["patient"]),
            patients=len(set(examples["patient"])),
            unseen=unseen,
            headline=self.headline,
            figures=self.figures(examples, outputs, bootstrap),
            baseline=self.baseline,
            baseline_figures=self.baseline_figures(examples, bootstrap),
            operating_points=(
                operating_points(examples["abnormal"], outputs["probability"])
                if "abnormal" in examples and "probability" in outputs
                else ()
            ),
        )


class ClassifierRecipe(Recipe):
    """Examples have a boolean `abnormal`; outputs have `scores`."""

    headline = "auc"
    calibration_method = "Logistic regression on the scores of held-out patients"

    @abstractmethod
    def baseline_scores(self, examples: Examples) -> np.ndarray: ...

    def is_abnormal(self, row: Row) -> np.ndarray:
        return np.array(row.choice("label", self.labels) > 0)

    def strata(self, examples: Examples) -> np.ndarray:
        abnormal = examples["abnormal"]
        for label, rows in zip(self.labels, (~abnormal, abnormal), strict=True):
            if len(set(examples["patient"][rows])) < 2:
                raise CapsightError(f"Training needs '{label}' images of at least two patients.")
        return abnormal

    def calibration_weights(self, examples: Examples) -> np.ndarray:
        return np.ones(len(examples["abnormal"]))

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[Calibration, float]:
        weights = self.calibration_weights(examples)
        return self._logistic(outputs["scores"], examples["abnormal"], weights)

    def _logistic(
        self, scores: np.ndarray, abnormal: np.ndarray, weights: np.ndarray
    ) -> tuple[Calibration, float]:
        spread = scores.std(0) + 1e-9
        model = LogisticRegression().fit(scores / spread, abnormal, weights)
        calibration = Calibration(
            method=self.calibration_method,
            slopes=tuple(model.coef_[0] / spread),
            intercept=model.intercept_[0],
        )
        # For a calibrated score, cutting at the prevalence gives the best balanced accuracy.
        return calibration, round(float(np.average(abnormal, weights=weights)), 3)

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        return bootstrap.classification(
            examples["abnormal"], outputs["probability"], outputs["flagged"]
        )

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        return bootstrap.auc(examples["abnormal"], self.baseline_scores(examples))


def decided(outputs: Examples, calibration: Calibration | None, threshold: float) -> Examples:
    """A classifier's outputs, with `probability` and, unless it voted itself, `flagged`."""
    if calibration is None:
        return outputs
    probability = calibration.probabilities(outputs["scores"])
    return {"probability": probability, "flagged": probability >= threshold, **outputs}

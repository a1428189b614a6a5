"""A model's card: what it learned from, what it fits and how well it does."""

from enum import StrEnum
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, computed_field

from core.errors import CapsightError

MIN_UNSEEN_PATIENTS = 15
SHORT_SHA256 = 12
TESTED_FLOORS = {"auc": 0.8, "dice": 0.7}


class Evidence(StrEnum):
    TESTED = "tested"
    EXPERIMENTAL = "experimental"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Figure(_Record):
    """A measured value and its 95% interval, bootstrapped by patient."""

    label: str
    value: float
    low: float
    high: float


class OperatingPoint(_Record):
    threshold: float
    sensitivity: float
    specificity: float


class Band(_Record):
    """Images that were given about the same probability."""

    probability: float
    abnormal_share: float
    images: int


class Curves(_Record):
    """What a classifier's plots are drawn from."""

    roc: tuple[tuple[float, float], ...] = ()
    """1 − specificity and sensitivity, both rising."""
    calibration: tuple[Band, ...] = ()
    confusion: tuple[tuple[int, int], tuple[int, int]] | None = None
    """Images by label, then by prediction; normal first."""


class Evaluation(_Record):
    method: str
    images: int
    patients: int
    unseen: bool
    """No scored patient helped to train the weights that scored them."""
    headline: Literal["auc", "dice"] = "auc"
    """The figure that decides the level of evidence."""
    figures: dict[str, Figure]
    baseline: str
    baseline_figures: dict[str, Figure]
    operating_points: tuple[OperatingPoint, ...] = ()
    """A classifier's, by rising threshold."""
    curves: Curves | None = None
    cohort: str = ""
    """A digest of the scored images and their labels. Only figures that share it compare."""


class Calibration(_Record):
    """probability = sigmoid(the network's scores · slopes + intercept)."""

    method: str
    slopes: tuple[float, ...]
    intercept: float

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(rows, len(slopes)) scores as (rows,) probabilities of the abnormal class."""
        return 0.5 + 0.5 * np.tanh((scores @ np.array(self.slopes) + self.intercept) / 2)


class Description(_Record):
    """The part of a card that is written rather than measured."""

    title: str
    predicts: str
    fits: str
    limits: tuple[str, ...]
    paper: str
    data: str
    licence: str
    recipe: str


class Parent(_Record):
    """The weights that a model was fine-tuned from."""

    sha256: str
    evaluation: Evaluation
    """Theirs, on the patients that were held out from the fine-tuning."""


class Card(_Record):
    format: Literal[1] = 1
    id: str
    about: Description
    network: str
    options: dict[str, Any]
    """The network's constructor arguments."""
    settings: dict[str, Any]
    """The training settings."""
    seed: int
    labels: tuple[str, ...]
    """The normal class first."""
    calibration: Calibration | None
    threshold: float
    evaluation: Evaluation | None
    trained_on: tuple[str, ...]
    """Digests of the training patients, by which evaluation knows them again."""
    calibrated_on: tuple[str, ...] = ()
    """Likewise of other patients, who helped to set only the calibration and the threshold."""
    parent: Parent | None = None
    sha256: str

    @property
    def short_sha256(self) -> str:
        return self.sha256[:SHORT_SHA256]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self.calibration is None:
            raise CapsightError(f"The card of {self.id} has no calibration, so no probability.")
        return self.calibration.probabilities(scores)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def evidence(self) -> Evidence:
        measured = self.evaluation
        if not measured or not measured.unseen or measured.patients < MIN_UNSEEN_PATIENTS:
            return Evidence.EXPERIMENTAL
        headline = measured.figures.get(measured.headline)
        if headline and headline.low > TESTED_FLOORS[measured.headline]:
            return Evidence.TESTED
        return Evidence.EXPERIMENTAL

"""The recipe of `breast`."""

from pathlib import Path
from types import MappingProxyType

import numpy as np

from core.analyses.breast.field import SUBTYPES, score_field, stain_normalised
from core.analyses.breast.scale import SCALE
from core.analyses.histology.stains import haematoxylin_density, white_balanced
from core.errors import CapsightError
from core.progress import Progress
from core.runtime.cards import Calibration, Description
from core.runtime.engine import Engine
from core.training.breakhis import breakhis_rows
from core.training.examples import Examples
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures
from core.training.recipes.histology import (
    IMAGENET_WEIGHTS,
    HistologyLesson,
    HistologyRecipe,
    class_weights,
    pictures,
)

UNKNOWN_SUBTYPE = -1
DENSITY_SHARE = 0.5
"""Haematoxylin density's spread in the score, against the network's. It is set, not fitted: one
laboratory's tumours say little about it, but crowded nuclei are a sign at any laboratory."""


class BreastLesson(HistologyLesson):
    @staticmethod
    def normalised(examples: Examples) -> list[np.ndarray]:
        return list(map(stain_normalised, pictures(examples)))


class BreastRecipe(HistologyRecipe):
    id = "breast"
    labels = ("benign", "malignant")
    lesson = BreastLesson
    scale = SCALE
    baseline = "Haematoxylin density, after white balance"
    calibration_method = (
        "Logistic regression on the network's score plus a fixed share of haematoxylin density, "
        "for held-out cases, with the two classes weighted equally"
    )
    options = MappingProxyType(
        {
            "blocks": [6, 12, 24, 16],
            "growth": 32,
            "stride": 4,
            "variant": "III",
            "classes": 2,
            "pooling": "max",
            "normalised": False,
        }
    )
    settings = MappingProxyType(
        {
            "folds": 4,
            "steps": 250,
            "batch": 16,
            "learning_rate": 3e-4,
            "weight_decay": 0.05,
            "pretrained": IMAGENET_WEIGHTS,
            "frozen_blocks": 3,
            "fixed_norms": False,
            "classes": 2,
            "normalised": False,
            "crop_px": 160,
            "zoom": 0.4,
            "resampled_share": 0.7,
            "restaining": 0.7,
            "evenness": 0.7,
            "smoothing": 0.1,
        }
    )
    about = Description(
        title="Breast tumour: benign or malignant",
        predicts=(
            "The probability that a field of a breast tumour comes from a malignant one, if half "
            "of all such fields did."
        ),
        fits=(
            "H&E photographs or slide regions of a breast tumour, of up to 25 mm², at 3.6 µm a "
            "pixel or finer. It runs only on request."
        ),
        limits=(
            "It has seen only tumours, from one laboratory: no normal tissue, no carcinoma in "
            "situ.",
            "A field takes its case's diagnosis, even if it shows only stroma.",
            "In the bundled weights' training photographs the background's tint alone predicts the "
            "diagnosis as well as the model does, which flatters the figures. It has not been "
            "tested at another laboratory.",
        ),
        paper="Xu et al., BCSCNet",
        data="Fields of BreaKHis (Spanhol et al. 2016)",
        licence="Non-commercial research only",
        recipe=(
            "ImageNet's DenseNet-121, gated, on 224×224 windows at 1.44 µm a pixel. Frozen blocks "
            "keep ImageNet's weights and open gates. AdamW on smaller crops; classes and cases "
            "balanced; rotations, flips and changes of scale, stain and lamp."
        ),
    )

    def rows(self, folder: Path) -> list[Row]:
        archive = [] if (folder / "manifest.csv").exists() else breakhis_rows(folder)
        return archive or super().rows(folder)

    def example(self, row: Row) -> Examples:
        example, text = super().example(row), row.cells.get("subtype", "").casefold()
        names = enumerate(SUBTYPES.items())
        index = next((n for n, (code, name) in names if text in (code.lower(), name)), None)
        return {**example, "subtype": np.array(UNKNOWN_SUBTYPE if index is None else index)}

    def strata(self, examples: Examples) -> np.ndarray:
        abnormal, classes = super().strata(examples), self.options["classes"]
        if classes == 2:
            return abnormal
        if classes != len(SUBTYPES):
            raise CapsightError(f"classes is 2, or {len(SUBTYPES)} for the subtypes.")
        subtype = examples["subtype"]
        wrong = (subtype == UNKNOWN_SUBTYPE) | ((subtype >= classes // 2) != abnormal)
        if wrong.any():
            raise CapsightError(
                f"Line {examples['line'][wrong][0]} needs a subtype that agrees with its label: "
                f"one of {', '.join(SUBTYPES)}."
            )
        return abnormal

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        fields = (
            score_field(engine, picture, np.ones(picture.shape[:2], bool), Progress())
            for picture in pictures(examples)
        )
        scores, logits = zip(*((field.scores, field.logits) for field in fields), strict=True)
        return {"scores": np.stack(scores), "logits": np.stack(logits)}

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        return np.array([haematoxylin_density(white_balanced(one)) for one in pictures(examples)])

    def calibration_weights(self, examples: Examples) -> np.ndarray:
        weights = class_weights(
            examples["patient"], examples["abnormal"], self.settings["evenness"]
        )
        return weights / weights.mean()

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[Calibration, float]:
        blend = np.array([1, DENSITY_SHARE]) / (outputs["scores"].std(0) + 1e-9)
        fitted, threshold = super().calibrate(
            examples, {"scores": outputs["scores"] @ blend[:, None]}
        )
        slopes = tuple((blend * fitted.slopes[0]).tolist())
        return fitted.model_copy(update={"slopes": slopes}), threshold

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        figures = super().figures(examples, outputs, bootstrap)
        if outputs["logits"].shape[1] == len(SUBTYPES):
            right = outputs["logits"].argmax(1) == examples["subtype"]
            known = examples["subtype"] != UNKNOWN_SUBTYPE
            figures |= bootstrap.mean("subtype_accuracy", "Subtype accuracy", right, known)
        return figures

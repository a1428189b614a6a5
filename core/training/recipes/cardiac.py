"""The recipe of `cardiac`."""

import copy
import math
from types import MappingProxyType

import numpy as np
import torch
from torch import Tensor

from core.analyses.cardiac import outline
from core.analyses.cardiac.crops import CROP_PX, LAYERS, SLICES, cut_crops
from core.images.volume import Volume
from core.runtime.cards import Description, Evaluation
from core.runtime.engine import Engine
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore
from core.training.augment import Dice, blur_or_sharpen, draw_rows, turn_and_crop
from core.training.examples import Examples, opened
from core.training.manifest import Row
from core.training.patients import is_among
from core.training.recipe import ClassifierRecipe
from core.training.recipes.capsule_lesson import CapsuleLesson

PHASES = ("ED", "ES")
MARGIN_PX = 12
"""Kept round each crop, for rotations and shifts to draw on."""
TURN = (-math.radians(20), math.radians(20))


class HeartLesson(CapsuleLesson):
    def moved_crops(self) -> tuple[Tensor, Tensor]:
        """One slice each of hearts drawn evenly from both classes, and which are abnormal."""
        abnormal, settings = self.data["abnormal"].float(), self.settings
        balanced = abnormal / abnormal.sum() + (1 - abnormal) / (1 - abnormal).sum()
        rows = draw_rows(balanced, settings["batch"])
        crops = self.data["crops"][rows, torch.randint_like(rows, SLICES)] / 255
        zoom = (1 / settings["zoom"], settings["zoom"])
        # Transposed, so that the mirroring swaps top and bottom and the septum stays on the left.
        crops = turn_and_crop(
            crops.mT, CROP_PX, zoom, settings["shift_px"], "border", 1.15, TURN
        ).mT
        return crops, abnormal[rows]


class CardiacLesson(HeartLesson):
    def batch(self) -> tuple[Tensor, ...]:
        crops, abnormal = self.moved_crops()
        images, dice = crops[:, ::LAYERS], Dice(crops)
        images = blur_or_sharpen(images).clamp_min(0) ** dice.log_uniform(0.6, 1.6)
        images = images * (dice.smooth_noise(2, CROP_PX) * 0.2).exp()
        crops[:, ::LAYERS] = images.clamp_max(1)
        return crops, abnormal


class HeartRecipe(ClassifierRecipe):
    """Examples have uint8 `crops` of (SLICES, layers, size, size), cut by the outline network."""

    labels = ("normal", "diseased")
    network = "heart-capsnet"

    def __init__(self, outliner: Runtime | None = None) -> None:
        self._runtime = outliner or Runtime(device="cpu")

    def among(self, models: ModelStore) -> "HeartRecipe":
        recipe = copy.copy(self)
        recipe._runtime = Runtime(models, "cpu")
        return recipe

    @property
    def outliner(self) -> Engine:
        return self._runtime.engine(outline.MODEL_ID)

    def known_of(self, row: Row) -> Examples:
        learned = self._runtime.models.card(outline.MODEL_ID).trained_on
        return {
            "abnormal": self.is_abnormal(row),
            "outline_seen": np.array(is_among(row.text("patient"), learned)),
        }

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        inner = slice(MARGIN_PX, -MARGIN_PX)
        crops = (one[..., inner, inner] / np.float32(255) for one in examples["crops"])
        return {"scores": np.stack([engine(one)["scores"].mean(0) for one in crops])}

    def judge(self, examples: Examples, outputs: Examples, method: str, unseen: bool) -> Evaluation:
        seen = len(set(examples["patient"][examples["outline_seen"]]))
        if seen:
            method += f"; the outline network had learned {seen} of these patients' masks"
        else:
            method += "; every outline came from a network that had not seen the patient"
        return super().judge(examples, outputs, method, unseen)


class CardiacRecipe(HeartRecipe):
    id = "cardiac"
    lesson = CardiacLesson
    baseline = "Cavity area change and wall thickness, from the automatic outline"
    options = MappingProxyType(
        {
            "size": CROP_PX,
            "width": 16,
            "members": 1,
            "channels": 2 * LAYERS,
            "length": 8,
            "stem": "single",
            "stem_stride": 2,
            "decoder": "transposed",
            "decoder_widths": [64, 32],
        }
    )
    settings = MappingProxyType(
        {
            "folds": 3,
            "steps": 750,
            "batch": 16,
            "learning_rate": 2e-3,
            "weight_decay": 0.05,
            "reconstruction_weight": 1e-4,
            "zoom": 1.12,
            "shift_px": 4.0,
        }
    )
    about = Description(
        title="Heart: resemblance to normal or diseased cases",
        predicts=(
            "The probability that this heart is like the diseased training cases rather than the "
            "normal ones, four in five of which were diseased. It is not a diagnosis."
        ),
        fits="Short-axis cine MR through the middle of the ventricles.",
        limits=(
            "It knows dilated and hypertrophic cardiomyopathy, infarction with a low ejection "
            "fraction, and an abnormal right ventricle.",
            "It has never seen myocarditis, amyloidosis, Fabry disease, iron overload, valve or "
            "congenital disease, or athletes' hearts. Any of them may resemble a normal heart.",
            "It learned from one hospital, and from few normal hearts.",
            "It reads the automatic outline, so a wrong outline gives a wrong answer.",
        ),
        paper="Liu, Kou and Li, shallow capsule network",
        data="ACDC cine (Bernard et al. 2018)",
        licence="CC BY-NC-SA 4.0",
        recipe=(
            "128×128 crops at 1 mm of end-diastole and end-systole with their automatic outlines, "
            "turned so that the septum faces left. "
            "Margin and reconstruction loss; AdamW; classes balanced; tilts, flips, zoom and "
            "shading. The score is averaged over three slices and their mirror images."
        ),
    )

    def example(self, row: Row) -> Examples:
        """Both of a patient's rows give the same example, and so share a prediction."""
        diastole, systole = _both_phases(row)
        with opened(diastole, "image", Volume) as full, opened(systole, "image", Volume) as empty:
            if len(full.voxels) != 1 or len(empty.voxels) != 1:
                raise row.fault("each of a patient's two images must hold one phase")
            crops = cut_crops(self.outliner, (full, 0), (empty, 0), CROP_PX + 2 * MARGIN_PX)
        return {"crops": (crops * 255).round().astype(np.uint8), **self.known_of(row)}

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        """The worse of the two, in rough standard deviations from a normal heart."""
        areas_mm2 = examples["crops"].sum((3, 4)).mean(1) / 255
        cavity, wall = areas_mm2[:, outline.LEFT_VENTRICLE], areas_mm2[:, outline.MYOCARDIUM]
        change = 1 - areas_mm2[:, LAYERS + outline.LEFT_VENTRICLE] / cavity
        thickness_mm = np.sqrt((cavity + wall) / np.pi) - np.sqrt(cavity / np.pi)
        return np.maximum((0.6 - change) / 0.08, (thickness_mm - 7) / 1.2)


def rows_of_patient(row: Row) -> list[Row]:
    """Those of the same `export_id`, if a patient has several."""
    heart = row.cells.get("export_id", "").casefold()
    return [one for one in row.kin if one.cells.get("export_id", "").casefold() == heart]


def _both_phases(row: Row) -> tuple[Row, Row]:
    rows = rows_of_patient(row)
    if sorted(one.choice("phase", PHASES) for one in rows) != [0, 1]:
        raise row.fault(
            "each patient needs two rows, one with phase ED and one with phase ES, or two for "
            "each export_id"
        )
    diastole, systole = sorted(rows, key=lambda one: one.choice("phase", PHASES))
    if diastole.text("label").casefold() != systole.text("label").casefold():
        raise row.fault("this patient's ED and ES rows have different labels")
    return diastole, systole

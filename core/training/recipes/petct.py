"""The recipe of `petct`."""

import copy
from collections.abc import Mapping
from types import MappingProxyType
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.analyses.hotspots.suv import in_suv
from core.analyses.petct.patches import PATCH_PX, majority
from core.images.volume import Volume
from core.networks.lenet import MEMBERS, VotingLeNets
from core.runtime.cards import Calibration, Description, Evaluation
from core.runtime.engine import Engine
from core.training.augment import Dice, blur_or_sharpen, draw_rows, turn_and_crop
from core.training.examples import Examples, opened
from core.training.fit import Lesson, Settings
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures
from core.training.recipe import ClassifierRecipe
from core.training.recipes import petct_places as places
from core.training.recipes.petct_places import Source

OTHER_SOURCES = {
    Source.SIMULATED: ("simulated", "real chest CT with simulated tumours and uptake"),
    Source.ELSEWHERE: ("elsewhere", "real tumours outside the chest"),
}
SITE_DATA = {
    Source.CHEST: "The site's real PET/CT of the chest",
    Source.ELSEWHERE: "Real PET/CT of tumours outside the chest",
    Source.SIMULATED: "Real chest CT with pasted nodules and simulated uptake",
}
NO_REAL_CHEST = "These weights never saw a real PET of a lung tumour."
SIMULATION_FLATTERS = "Figures on simulated images say little about real ones."
ONE_SLICE = "It sees 70 mm of one slice."


class PetCtLesson(Lesson):
    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        super().__init__(data, settings)
        groups = data["source"] * 2 + data["abnormal"]
        self._weights = groups.bincount()[groups] ** -0.5
        # In a limb "tumour" means "no air round it", and in the lung the opposite.
        elsewhere = data["source"] == Source.ELSEWHERE
        self._teaches = torch.ones(len(groups), len(MEMBERS), device=groups.device)
        self._teaches[elsewhere & ~elsewhere.all(), ::2] = 0

    def batch(self) -> tuple[Tensor, ...]:
        rows = draw_rows(self._weights, self.settings["batch"])
        patches = turn_and_crop(self.data["patches"][rows], PATCH_PX, (0.9, 1.15), 0.7)
        patches = blur_or_sharpen(patches, 0.7) * Dice(patches).uniform(0.92, 1.08, len(MEMBERS))
        return patches, self.data["abnormal"][rows].float(), self._teaches[rows]

    def loss(self, network: VotingLeNets, *batch: Tensor) -> Tensor:
        patches, tumour, teaches = batch
        logits = network.logits(patches)
        targets = torch.stack([1 - tumour, tumour], 1)[:, None].expand_as(logits)
        return functional.binary_cross_entropy_with_logits(logits, targets, teaches[..., None])


class PetCtRecipe(ClassifierRecipe):
    id = "petct"
    labels = ("normal", "tumour")
    network = "voting-lenets"
    lesson = PetCtLesson
    baseline = "SUV alone: its maximum in the central 15 mm"
    calibration_method = "Logistic regression on the members' mean, for held-out chest places"
    options = MappingProxyType({"size": PATCH_PX, "width": 6, "hidden": 120})
    settings = MappingProxyType(
        {"folds": 2, "steps": 2400, "batch": 96, "learning_rate": 4e-3, "weight_decay": 0.05}
    )
    about = Description(
        title="PET/CT: three networks' vote on a place in the chest",
        predicts=(
            "Whether a place looks like lung tumour rather than normal chest, by the majority of "
            "three networks. The probability holds for the share of tumours in training."
        ),
        fits="FDG PET in SUV with its CT, at a place in the chest.",
        limits=(
            "The bundled weights never saw a real PET of a lung tumour. Every chest image that "
            "they learned from had simulated uptake, and each tumour was a pasted nodule.",
            SIMULATION_FLATTERS,
            "It has never seen infection or inflammation, and will call them tumour.",
            ONE_SLICE,
        ),
        paper="Wang et al. 2017, ensemble of convolutional networks for PET/CT",
        data=(
            "Real PET of limb sarcomas (Vallières et al. 2015), for the PET member only; chest CT "
            "and nodules from LIDC-IDRI (Armato et al. 2011) for all three, simulated: nodules "
            "enlarged to 10–130 mm, some hollowed, and pasted into other patients' scans; uptake "
            "of SUV 2 to 40 at scanner resolution, with hot and cold decoys"
        ),
        licence="CC BY 3.0",
        recipe=(
            "28×28 squares at 2.5 mm. Cross-entropy on two sigmoid outputs; AdamW; rotations, "
            "flips, zoom and blur. Each member is averaged over eight orientations."
        ),
    )

    def suited_to(self, examples: Examples) -> Self:
        """Its card says which of these images were real, and which simulated."""
        sources = set(examples["source"].tolist())
        if sources == set(OTHER_SOURCES):
            return self
        data = [words for source, words in SITE_DATA.items() if source in sources]
        limits = (
            *[NO_REAL_CHEST] * (Source.CHEST not in sources),
            *[SIMULATION_FLATTERS] * (Source.SIMULATED in sources),
            "Unless its training places included infection or inflammation, it calls them tumour.",
            ONE_SLICE,
        )
        about = {
            "data": "; ".join(data) + ("" if Source.SIMULATED in sources else "; none simulated"),
            "limits": limits,
            "licence": "The terms of the training images",
        }
        recipe = copy.copy(self)
        recipe.about = self.about.model_copy(update=about)  # type: ignore[misc]
        return recipe

    def example(self, row: Row) -> list[Examples]:
        with opened(row, "image", Volume) as ct:
            if "nodules" in row.cells:
                return places.normal_places(row, ct)
            if "background" in row.cells:
                return places.pasted_places(row, ct)
            with opened(row, "pet", Volume) as stored:
                pet = in_suv(stored)
                if "mask" in row.cells and "label" not in row.cells:
                    return places.places_by_mask(row, ct, pet)
                return [places.labelled_place(row, ct, pet, bool(self.is_abnormal(row)))]

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        outputs = engine(examples["patches"])
        return {**outputs, "flagged": majority(outputs["members"])}

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[Calibration, float]:
        """The vote decides, not the probability, and each member votes at a half."""
        return super().calibrate(examples, outputs)[0], 0.5

    def calibration_weights(self, examples: Examples) -> np.ndarray:
        elsewhere = examples["source"] == Source.ELSEWHERE
        return 1.0 * (~elsewhere | elsewhere.all())

    def headline_rows(self, examples: Examples) -> np.ndarray:
        real = examples["source"] == Source.CHEST
        return real | ~real.any()

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        return examples["suv_max"]

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        """Only real chests give the headline, so nothing else can make the model "tested"."""
        figures = _by_source(examples, outputs["probability"])
        real = examples["source"] == Source.CHEST
        if real.any():
            tumour, bootstrap = examples["abnormal"][real], Bootstrap(examples["patient"][real])
            flagged = outputs["flagged"][real]
            return bootstrap.classification(tumour, outputs["probability"][real], flagged) | figures
        return figures

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        scores, real = self.baseline_scores(examples), examples["source"] == Source.CHEST
        return _auc(examples, scores, real) | _by_source(examples, scores)

    def judge(self, examples: Examples, outputs: Examples, method: str, unseen: bool) -> Evaluation:
        real = examples["source"] == Source.CHEST
        patients = len(set(examples["patient"][real]))
        if (examples["source"] == Source.ELSEWHERE).all():
            method += "; no image is of the chest, and a vote learned in limbs is wrong in the lung"
        elif not real.all():
            method += f"; {patients or 'none'} of the patients had a real PET of the chest"
        evaluation = super().judge(examples, outputs, method, unseen)
        # The level of evidence counts the patients behind the headline.
        return evaluation.model_copy(update={"patients": patients or evaluation.patients})


def _auc(examples: Examples, scores: np.ndarray, rows: np.ndarray) -> Figures:
    if not rows.any():
        return {}
    return Bootstrap(examples["patient"][rows]).auc(examples["abnormal"][rows], scores[rows])


def _by_source(examples: Examples, scores: np.ndarray) -> Figures:
    return {
        f"auc_{key}": figure.model_copy(update={"label": f"AUC on {words}"})
        for source, (key, words) in OTHER_SOURCES.items()
        for figure in _auc(examples, scores, examples["source"] == source).values()
    }

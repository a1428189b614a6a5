"""Fine-tuning: a recipe bent to go on from weights that exist."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.errors import CapsightError
from core.networks.network import Network
from core.runtime.cards import Card, Description
from core.runtime.weights import load_network
from core.training.recipe import Recipe

FOLDS = 3
SETTINGS: Mapping[str, Mapping[str, Any]] = {
    "nodule": {"steps": 200, "learning_rate": 1e-4},
    "nodule-outline": {"steps": 100, "learning_rate": 4e-4},
    "nodule-detector": {"steps": 100, "learning_rate": 3e-4},
    "bleeding": {"steps": 200, "learning_rate": 3e-4},
    "invasive": {"steps": 100, "learning_rate": 5e-5, "batch": 32, "fixed_norms": True},
    "breast": {"steps": 40, "learning_rate": 5e-5, "batch": 8, "fixed_norms": True},
    "heart-outline": {"steps": 200, "learning_rate": 3e-4},
    "cardiac": {"steps": 100, "learning_rate": 2e-4},
    "cardiac-t1": {"steps": 150, "learning_rate": 2e-4},
    "petct": {"steps": 300, "learning_rate": 4e-4},
}
"""Short and gentle, so that a few dozen cases adjust a model and do not replace what it knew."""
SITE_TERMS = "; and the terms of the site's images"
TUNED = (
    "It was fine-tuned on one site's cases, and its figures hold for cases like those. The other "
    "limits are those of the weights that it started from."
)
RECALIBRATED = (
    " Since fine-tuning, the probability is calibrated on the site's cases, whose share of "
    "abnormal ones may be another."
)


@dataclass(frozen=True)
class Start:
    """The weights to go on from."""

    card: Card
    weights: bytes

    def network(self) -> Network:
        return load_network(self.card, self.weights)


def tuning_recipe(recipe: Recipe, card: Card, changes: Mapping[str, Any]) -> Recipe:
    """With the card's network and augmentation, and the user's `changes` to the settings."""
    if (card.id, card.network, card.labels) != (recipe.id, recipe.network, recipe.labels):
        raise CapsightError(f"The starting weights are not those of a {recipe.id} model.")
    if fixed := changes.keys() & {*recipe.options, "pretrained"}:
        raise CapsightError(f"{min(fixed)} is decided by the starting weights.")
    given = {**card.settings, "folds": FOLDS, "pretrained": "", **SETTINGS[recipe.id]}
    tuned = copy.copy(recipe)
    tuned.options = card.options
    tuned.settings = {name: given.get(name, value) for name, value in recipe.settings.items()}
    return tuned.changed(changes)


def described(parent: Card, images: int, patients: int, recalibrated: bool) -> Description:
    about = parent.about
    noted = recalibrated and RECALIBRATED not in about.predicts
    return about.model_copy(
        update={
            "predicts": about.predicts + RECALIBRATED * noted,
            "limits": tuple(dict.fromkeys((TUNED, *about.limits))),
            "data": f"{about.data}; then {images:,} images of {patients:,} of a site's patients",
            "licence": about.licence.removesuffix(SITE_TERMS) + SITE_TERMS,
        }
    )

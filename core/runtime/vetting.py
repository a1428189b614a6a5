"""Whether a model from elsewhere can stand in for a bundled one."""

from pathlib import Path

import safetensors.torch
import torch

from core.networks.build import build
from core.runtime.cards import Card
from core.runtime.shelf import bundled_ids
from core.runtime.store import ModelError, ModelStore
from core.runtime.weights import load_network

INPUT_OPTIONS = ("size", "shape", "channels")
"""The analysis decides these, by what it cuts out."""
SUBTYPES = {"breast": 8}


def vetted(card_file: Path) -> tuple[Card, bytes]:
    """The card and the weights beside it. Raises `ModelError`, saying what is wrong."""
    model_id, given = card_file.stem, ModelStore(card_file.parent)
    if model_id not in bundled_ids():
        names = ", ".join(f"{one}.json" for one in bundled_ids())
        raise ModelError(f"{card_file} is not named as a model's card is: {names}.")
    card, weights = given.card(model_id), given.weights(model_id)
    if reason := _misfit(card, ModelStore().card(model_id)) or _mismatch(card, weights):
        raise ModelError(f"{card_file} cannot stand in for {model_id}: {reason}.")
    if not all(one.isfinite().all() for one in load_network(card, weights).state_dict().values()):
        raise ModelError(f"The weights beside {card_file} hold values that are not numbers.")
    return card, weights


def _misfit(card: Card, bundled: Card) -> str | None:
    if card.id != bundled.id:
        return f"it is the card of {card.id}"
    if (card.network, card.labels) != (bundled.network, bundled.labels):
        return "its network or its labels are another model's"
    for name in INPUT_OPTIONS:
        if card.options.get(name) != bundled.options.get(name):
            return f"its {name} is {card.options.get(name)}, not {bundled.options.get(name)}"
    if card.options.get("classes", 2) not in (len(card.labels), SUBTYPES.get(card.id)):
        return "it has another number of classes"
    scores = [len(one.calibration.slopes) if one.calibration else 0 for one in (card, bundled)]
    if scores[0] != scores[1] or not 0 <= card.threshold <= 1:
        return "its calibration or threshold does not suit the network"
    return None


def _mismatch(card: Card, weights: bytes) -> str | None:
    """Compares shapes alone, so that a card cannot ask for more memory than its weights hold."""
    try:
        with torch.device("meta"):
            wanted = build(card.network, card.options).state_dict()
    except (KeyError, TypeError, ValueError, RuntimeError, ArithmeticError):
        return "its options describe no network"
    try:
        held = safetensors.torch.load(weights)
    except safetensors.SafetensorError:
        return "its weights are not a safetensors file"
    wanted_shapes, held_shapes = ({k: v.shape for k, v in one.items()} for one in (wanted, held))
    return None if wanted_shapes == held_shapes else "its weights do not fit its network"

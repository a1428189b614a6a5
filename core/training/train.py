"""From examples to weights and a card whose figures come from patients held out."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import torch

from core import __version__
from core.errors import CapsightError
from core.networks.network import Network
from core.progress import Progress
from core.runtime.cards import Calibration, Card, Parent
from core.runtime.device import Device
from core.runtime.engine import Engine
from core.runtime.weights import to_bytes
from core.training.checkpoints import Checkpoints, run_digest
from core.training.examples import Examples, select
from core.training.fit import fit
from core.training.patients import patient_digests
from core.training.recipe import Recipe, decided
from core.training.splits import Plan, has_enough, plan, split_by_patient
from core.training.tuning import Start, described

LEAST_TO_RECALIBRATE = 10
"""Unseen patients in each class. Fewer would give a worse calibration than the inherited one."""
INHERITED = "; kept from the starting weights"
Rule = tuple[Calibration | None, float]
"""A calibration and a threshold."""


def train(
    recipe: Recipe,
    examples: Examples,
    seed: int,
    device: Device,
    progress: Progress,
    start: Start | None = None,
    checkpoints: Checkpoints | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> tuple[Card, bytes]:
    """One network a fold gives the figures and the calibration; one more learns from everyone.

    With a stated split there is one network, which never learns from the held-out side.
    """
    parent = start.card if start else None
    recipe = recipe.continuing(parent, examples) if parent else recipe.suited_to(examples)
    inherited = set(parent.trained_on if parent else ())
    split = plan(recipe, examples, inherited, tell)
    given, examples = examples, {**examples, "patient": split.persons}
    scored = select(examples, split.scored)
    if not start and not has_enough(recipe, scored, 2):
        raise CapsightError("The held-out side needs at least two patients of each class.")
    networks = train_networks(
        recipe, examples, split.learned, seed, device, progress, start, checkpoints
    )
    folds = [held_out[split.scored] for held_out in split.held_out]
    outputs = _merge(
        folds,
        [
            recipe.predict_held_out(Engine(network, device), select(scored, fold))
            for network, fold in zip(networks, folds, strict=False)
        ],
    )
    rule = parent and _inherited_rule(recipe, parent, split, scored, outputs)
    if refitted := not rule:
        rule = recipe.calibrate(scored, outputs)
        parts = folds if len(folds) > 1 else split_by_patient(recipe, scored)
        outputs = cross_calibrated(recipe, scored, outputs, parts)
    assert rule
    learned, weights = select(given, split.learned[-1]), to_bytes(networks[-1])
    trained_on, about = patient_digests(learned) | inherited, recipe.about
    calibrated_on = (
        patient_digests(select(given, split.scored))
        if refitted and recipe.headline == "auc"
        else set(parent.calibrated_on if parent else ())
    )
    if parent:
        counts = len(learned["patient"]), len(set(learned["patient"]))
        about = described(parent, *counts, refitted and rule[0] is not None)
    card = Card(
        id=recipe.id,
        about=about,
        network=recipe.network,
        options=dict(recipe.options),
        settings=dict(recipe.settings),
        seed=seed,
        labels=recipe.labels,
        calibration=rule[0],
        threshold=rule[1],
        evaluation=recipe.assess(scored, decided(outputs, *rule), split.method, split.unseen),
        trained_on=tuple(sorted(trained_on)),
        calibrated_on=tuple(sorted(calibrated_on - trained_on)),
        parent=_before(recipe, start, scored, split, device) if start else None,
        sha256=hashlib.sha256(weights).hexdigest(),
    )
    return card, weights


def train_networks(
    recipe: Recipe,
    examples: Examples,
    subsets: Sequence[np.ndarray],
    seed: int,
    device: Device,
    progress: Progress,
    start: Start | None = None,
    checkpoints: Checkpoints | None = None,
) -> list[Network]:
    """A network for each subset of the rows."""
    torch.manual_seed(seed)
    numeric = {name: array for name, array in examples.items() if array.dtype.kind != "U"}
    numeric["patient"] = np.unique(examples["patient"], return_inverse=True)[1]
    pupils = []
    for subset in subsets:
        data = {
            name: torch.from_numpy(array).to(device.type)
            for name, array in select(numeric, subset).items()
        }
        network = recipe.new_network()
        if start:
            network.load_state_dict(start.network().state_dict())
        pupils.append((network, recipe.lesson(data, recipe.settings)))
    run = run_digest(
        {**numeric, "subsets": np.array(subsets)},
        *(__version__, dict(recipe.options), dict(recipe.settings), seed, device.description),
        start and start.card.sha256,
    )
    fit(pupils, recipe.settings["steps"], device, progress, checkpoints, run)
    return [network for network, _ in pupils]


def cross_calibrated(
    recipe: Recipe, examples: Examples, outputs: Examples, folds: Sequence[np.ndarray]
) -> Examples:
    """Decide each fold by the others' calibration, so that its labels cannot flatter it."""
    parts = []
    for held_out in folds:
        rule = recipe.calibrate(select(examples, ~held_out), select(outputs, ~held_out))
        parts.append(decided(select(outputs, held_out), *rule))
    return _merge(folds, parts)


def _inherited_rule(
    recipe: Recipe, parent: Card, split: Plan, scored: Examples, outputs: Examples
) -> Rule | None:
    """The parent's, unless the site's held-out patients are enough to give a sound new one."""
    old = parent.calibration
    if split.unseen and has_enough(recipe, scored, LEAST_TO_RECALIBRATE):
        new = recipe.calibrate(scored, outputs)[0]
        if not (old and new):
            return None
        # Labels that the scores do not follow could turn the model upside down.
        before, after = (outputs["scores"] @ np.array(one.slopes) for one in (old, new))
        if np.cov(before, after)[0, 1] > 0:
            return None
    method = old and old.method.removesuffix(INHERITED) + INHERITED
    return old and old.model_copy(update={"method": method}), parent.threshold


def _before(recipe: Recipe, start: Start, scored: Examples, split: Plan, device: Device) -> Parent:
    card = start.card
    outputs = recipe.predict(Engine(start.network(), device), scored)
    outputs = decided(outputs, card.calibration, card.threshold)
    method = "The patients that were held out from the fine-tuning"
    return Parent(
        sha256=card.sha256, evaluation=recipe.assess(scored, outputs, method, split.unseen)
    )


def _merge(folds: Sequence[np.ndarray], parts: Sequence[Examples]) -> Examples:
    """Each fold's arrays, back in the order of the rows."""
    order = np.concatenate([np.flatnonzero(held_out) for held_out in folds]).argsort()
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

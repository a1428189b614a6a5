"""Which rows each network learns from, and which it is scored on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from core.errors import CapsightError
from core.training.examples import Examples, select
from core.training.manifest import Side
from core.training.patients import names_of, people, rows_among
from core.training.recipe import Recipe

SHARED_IMAGES = "not a fair test, because patients in different folds have images in common"


@dataclass(frozen=True)
class Plan:
    persons: np.ndarray
    """Each row's patient, where those who share an image are one. The others hold booleans."""
    learned: list[np.ndarray]
    """By network. The last is the one that is kept."""
    held_out: list[np.ndarray]
    """What the first networks are scored on, in order."""
    method: str
    unseen: bool

    @property
    def scored(self) -> np.ndarray:
        return np.asarray(np.any(self.held_out, axis=0))


def plan(
    recipe: Recipe, examples: Examples, inherited: Iterable[str], tell: Callable[[str], object]
) -> Plan:
    """`inherited` are the digests of the patients that the starting weights learned from."""
    if recipe.settings["folds"] < 2:
        raise CapsightError("Training needs at least two folds.")
    persons = people(examples)
    _refuse_overlap(examples, persons)
    joined = {**examples, "patient": persons}
    if shared := set(persons[persons != examples["patient"]]):
        names = names_of(examples, persons, shared)
        if (examples["side"] == Side.TRAIN).all() and not has_enough(recipe, joined, 2):
            tell(f"Too few patients are left to hold any out fairly: {names}.")
            unfair = _divided(recipe, examples, rows_among(examples, inherited))
            return replace(unfair, method=f"{unfair.method}; {SHARED_IMAGES}", unseen=False)
        tell(f"Taken for one patient: {names}.")
    return _divided(recipe, joined, rows_among(joined, inherited))


def _divided(recipe: Recipe, examples: Examples, seen: np.ndarray) -> Plan:
    """Rows that the starting weights have `seen` are scored only if too few others can be."""
    sides = examples["side"]
    train = sides == Side.TRAIN
    if not train.any():
        raise CapsightError(f"Every row is held out: none has the split '{Side.TRAIN}'.")
    recipe.strata(select(examples, train))  # It refuses what cannot be learned.
    if train.all():
        fair = _fewest_patients(recipe, select(examples, ~seen)) >= 2
        scored = ~seen if fair else train
        held_out = [
            _spread(scored, fold) for fold in split_by_patient(recipe, select(examples, scored))
        ]
        learned = [*(~fold for fold in held_out), train]
        method = f"{len(held_out)}-fold cross-validation, split by patient"
    else:
        stated = sides == (Side.VALIDATION if Side.VALIDATION in sides else Side.TEST)
        fair = bool((stated & ~seen).any())
        scored = stated & ~seen if fair else stated
        learned, held_out, method = [train], [scored], "The stated split, by patient"
        seen = seen & stated
    if known := len(set(examples["patient"][seen])):
        told = f"the starting weights had learned from {known} of these patients"
        method = f"{method}; {told}, who are not scored" if fair else f"Not a fair test: {told}"
    return Plan(examples["patient"], learned, held_out, method, fair or not known)


def split_by_patient(recipe: Recipe, examples: Examples) -> list[np.ndarray]:
    """For each fold, which rows it holds out. No patient is on both sides of any."""
    patients, strata = examples["patient"], recipe.strata(examples)
    count = min(recipe.settings["folds"], _fewest_patients(recipe, examples))
    if count < 2:
        raise CapsightError("Training needs at least two patients.")
    # Balance patients, not images: a patient with many images would otherwise fill a fold alone.
    _, first, unit = np.unique(
        np.rec.fromarrays([patients, strata]), return_index=True, return_inverse=True
    )
    splits = StratifiedGroupKFold(count).split(first, strata[first], patients[first])
    folds = (np.isin(unit, held_out) for _, held_out in splits)
    return [fold for fold in folds if fold.any()]


def has_enough(recipe: Recipe, examples: Examples, patients: int) -> bool:
    """Whether every class has that many."""
    return _fewest_patients(recipe, examples) >= patients


def _spread(rows: np.ndarray, among_them: np.ndarray) -> np.ndarray:
    whole = np.zeros(len(rows), bool)
    whole[rows] = among_them
    return whole


def _fewest_patients(recipe: Recipe, examples: Examples) -> int:
    """In any class; 0 if the recipe could not learn from these rows alone."""
    try:
        patients, strata = examples["patient"], recipe.strata(examples)
    except CapsightError:
        return 0
    return min((len(set(patients[strata == one])) for one in set(strata)), default=0)


def _refuse_overlap(examples: Examples, persons: np.ndarray) -> None:
    pairs = np.unique(np.rec.fromarrays([persons, examples["side"]]))
    names, sides = np.unique(pairs["f0"], return_counts=True)
    if (sides > 1).any():
        raise CapsightError(
            "These patients are on both sides of the split, which would flatter the figures: "
            f"{names_of(examples, persons, names[sides > 1])}. Keep all of a patient's rows on "
            "one side."
        )

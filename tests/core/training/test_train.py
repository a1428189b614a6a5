import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from core.errors import CapsightError
from core.progress import Progress
from core.training.examples import gather
from core.training.recipes.registry import RECIPES
from core.training.splits import split_by_patient

WAITS_FOR_THE_DEVICE = {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh"}


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=60))
def test_every_row_is_held_out_once_and_with_all_of_its_patient(rows):
    rows = [*rows, (20, True), (21, True), (22, False), (23, False)]
    patients, abnormal = map(np.array, zip(*rows, strict=True))
    folds = split_by_patient(
        RECIPES["nodule"], {"patient": patients.astype(str), "abnormal": abnormal}
    )
    assert (np.sum(folds, axis=0) == 1).all()
    for held_out in folds:
        assert not set(patients[held_out]) & set(patients[~held_out])
        assert set(abnormal[~held_out]) == {False, True}


def test_a_class_from_one_patient_cannot_be_validated():
    examples = {"patient": np.array(list("aabc")), "abnormal": np.array([1, 1, 0, 0], bool)}
    with pytest.raises(CapsightError, match="'malignant' images of at least two patients"):
        split_by_patient(RECIPES["nodule"], examples)


@pytest.mark.parametrize("model_id", ["nodule", "bleeding"])
def test_a_step_fits_in_a_cuda_graph(data, model_id):
    recipe, seen = RECIPES[model_id].changed({"batch": 2}), set()
    examples, _ = gather(recipe.rows(data / "train" / model_id)[::200], recipe.example, Progress())
    examples["patient"] = examples["line"]
    data = {k: torch.from_numpy(v) for k, v in examples.items() if v.dtype.kind != "U"}
    lesson = recipe.lesson(data, recipe.settings)
    network = recipe.new_network()

    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    with Listener():
        lesson.loss(network, *lesson.batch()).backward()
    assert "convolution_backward" in seen
    assert not seen & WAITS_FOR_THE_DEVICE

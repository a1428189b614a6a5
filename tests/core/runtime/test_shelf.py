import hashlib
import json
import shutil

import pytest
import safetensors.torch

from core import BUNDLED_WEIGHTS
from core.runtime import store
from core.runtime.shelf import Shelf
from core.runtime.store import ModelError


@pytest.fixture
def card_file(tmp_path):
    for file in BUNDLED_WEIGHTS.glob("petct.*"):
        shutil.copy(file, tmp_path)
    return tmp_path / "petct.json"


def edit(card_file, weights=None, **fields):
    if weights:
        card_file.with_suffix(".safetensors").write_bytes(weights)
        fields["sha256"] = hashlib.sha256(weights).hexdigest()
    card_file.write_text(json.dumps(json.loads(card_file.read_text()) | fields))


def test_installing_chooses_nothing_and_removing_goes_back(card_file):
    edit(card_file, threshold=0.4)
    one = Shelf().install(card_file)
    card_file.unlink()
    assert (Shelf().installed("petct"), Shelf().store().card("petct").threshold) == ([one], 0.5)
    Shelf().choose("petct", one.folder)
    in_use = Shelf().store()
    assert (in_use.card("petct").threshold, in_use.card("nodule").id) == (0.4, "nodule")
    Shelf().remove(one)
    assert (Shelf().installed("petct"), Shelf().store().card("petct").threshold) == ([], 0.5)


def test_chosen_weights_that_have_gone_are_an_error_and_not_the_bundled_ones(card_file):
    Shelf().choose("petct", folder := Shelf().install(card_file).folder)
    shutil.rmtree(folder)
    with pytest.raises(ModelError, match="No model at"):
        Shelf().store().card("petct")
    [lost] = Shelf().installed("petct")
    Shelf().remove(lost)
    assert (lost.card, Shelf().chosen()) == (None, {})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sha256": "0" * 64}, "not the file that its card describes"),
        ({"format": 2}, "not a model card"),
        ({"id": "nodule"}, "the card of nodule"),
        ({"labels": ["tumour", "normal"]}, "labels"),
        ({"calibration": None}, "calibration"),
        ({"options": {"size": 50, "width": 6, "hidden": 120}}, "size is 50"),
        ({"options": {"size": 28, "width": 6, "hidden": 10**9}}, "do not fit"),
        ({"options": {"size": 28, "depth": 3}}, "describe no network"),
        ({"weights": b"a pickle, say"}, "not a safetensors file"),
    ],
)
def test_what_could_not_run_is_not_installed(card_file, fields, message):
    edit(card_file, **fields)
    with pytest.raises(ModelError, match=message):
        Shelf().install(card_file)
    assert not Shelf().folder.exists()


def test_weights_that_are_no_numbers_or_too_large_are_refused(card_file, monkeypatch):
    tensors = safetensors.torch.load_file(card_file.with_suffix(".safetensors"))
    edit(card_file, safetensors.torch.save({name: one / 0 for name, one in tensors.items()}))
    with pytest.raises(ModelError, match="not numbers"):
        Shelf().install(card_file)
    monkeypatch.setitem(store.MOST_BYTES, ".safetensors", 1000)
    with pytest.raises(ModelError, match="over the limit"):
        Shelf().install(card_file)

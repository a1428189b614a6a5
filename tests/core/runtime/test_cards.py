import shutil
import subprocess
import sys

import pytest

from core import BUNDLED_WEIGHTS
from core.runtime.cards import Figure
from core.runtime.runtime import Runtime
from core.runtime.store import ModelError, ModelStore


@pytest.mark.parametrize(
    ("headline", "low", "patients", "unseen", "evidence"),
    [
        ("auc", 0.81, 15, True, "tested"),
        ("auc", 0.80, 15, True, "experimental"),
        ("auc", 0.99, 14, True, "experimental"),
        ("auc", 0.99, 500, False, "experimental"),
        ("dice", 0.71, 15, True, "tested"),
        ("dice", 0.70, 15, True, "experimental"),
    ],
)
def test_evidence_follows_the_figures(headline, low, patients, unseen, evidence):
    card = ModelStore().card("nodule")
    figures = {headline: Figure(label="", value=0.995, low=low, high=1)}
    changes = {"headline": headline, "figures": figures, "patients": patients, "unseen": unseen}
    changed = card.model_copy(update={"evaluation": card.evaluation.model_copy(update=changes)})
    assert changed.evidence == evidence


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nodule.safetensors", b"other", "not the file that its card describes"),
        ("nodule.json", b"{", "not a model card"),
        ("nodule.safetensors", None, "No model at"),
    ],
)
def test_damaged_models_are_refused_by_name(tmp_path, name, content, message):
    for file in BUNDLED_WEIGHTS.glob("nodule.*"):
        shutil.copy(file, tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=message) as raised:
        Runtime(ModelStore(tmp_path)).engine("nodule")
    assert name in str(raised.value)


def test_the_weights_keep_to_their_budget():
    sizes = [file.stat().st_size for file in BUNDLED_WEIGHTS.glob("*.safetensors")]
    assert 0 < max(sizes) < 16e6
    assert sum(sizes) < 35e6


def test_listing_the_analyses_and_commands_does_not_import_torch():
    code = "import sys, core.analyses.registry, core.cli.main; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

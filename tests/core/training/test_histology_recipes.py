import cv2
import numpy as np
import pytest
import torch

from core.analyses.breast.analysis import BreastAnalysis
from core.analyses.breast.field import SUBTYPES
from core.errors import CapsightError
from core.progress import Progress
from core.readers.catalogue import scan
from core.readers.series import OpenSeries
from core.runtime.device import Device
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore
from core.training.evaluate import evaluate
from core.training.examples import gather
from core.training.recipes.breast import BreastRecipe
from core.training.recipes.invasive import InvasiveRecipe
from core.training.recipes.staining import Restainer
from core.training.train import train

TINY = {"blocks": [1, 1], "growth": 4, "pretrained": "", "folds": 2, "batch": 8, "crop_px": 32}
CPU = Device("cpu", "CPU", torch.float32)


def write_picture(path, crowded, rows, columns, seed=0):
    nuclei = np.random.default_rng(seed).random((rows // 4, columns // 4, 1)) < 0.1 + 0.5 * crowded
    picture = np.where(nuclei, (140, 60, 90), (200, 160, 230)).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), cv2.resize(picture, (columns, rows)))


def trained(recipe, folder):
    examples, failures = gather(recipe.rows(folder), recipe.example, Progress())
    assert not failures
    card, weights = train(recipe, examples, 0, CPU, Progress())
    ModelStore(folder / "weights").save(card, weights)
    return card, Runtime(ModelStore(folder / "weights"), "cpu")


@pytest.fixture
def archive(tmp_path):
    root = tmp_path / "BreaKHis_v1" / "histology_slides" / "breast"
    for index, code in enumerate(SUBTYPES):
        kind = "malignant" if index >= 4 else "benign"
        for slide in (f"14-{100 + index}AB", f"14-{100 + index}CD"):
            name = f"SOB_{kind[0].upper()}_{code}"
            folder = root / kind / "SOB" / SUBTYPES[code] / f"{name}_{slide}" / "100X"
            write_picture(folder / f"{name}-{slide}-100-001.png", index >= 4, 160, 240, index)
    (root / "README.txt").write_text("Not an image")
    return tmp_path


def test_breakhis_is_split_by_case_and_trains_eight_classes(archive):
    recipe = BreastRecipe().changed(TINY | {"classes": 8, "steps": 4})
    card, runtime = trained(recipe, archive)
    assert (card.evaluation.images, card.evaluation.patients) == (16, 8)
    assert "subtype_accuracy" in card.evaluation.figures

    rows = recipe.rows(archive)
    report = evaluate(BreastRecipe(), rows, runtime, Progress())
    (series,) = scan([rows[0].path("image")]).series
    analysis = BreastAnalysis()
    request = analysis.request(OpenSeries(series.info, series.open()), microns_per_px=0.7)
    (finding,) = analysis.run(request, runtime).findings
    assert finding.probability == pytest.approx(report.predictions[0].probability, abs=1e-4)
    assert "adenosis_score" in finding.measurements


@pytest.mark.parametrize("normalised", [False, True])
def test_invasive_learns_and_scores_other_sizes_and_scales(tmp_path, normalised):
    lines = ["image,label,patient,mpp"]
    for index in range(16):
        size, mpp = [(50, ""), (100, 4), (80, 8), (40, 8)][index // 4]
        write_picture(tmp_path / f"{index}.png", index % 2, size, size, index)
        lines.append(f"{index}.png,{InvasiveRecipe.labels[index % 2]},{index // 2},{mpp}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    changes = {"steps": 30, "learning_rate": 0.02, "normalised": normalised}
    card, runtime = trained(InvasiveRecipe().changed(TINY | changes), tmp_path)
    assert card.evaluation.figures["auc"].value > 0.9

    (tmp_path / "manifest.csv").write_text(
        "\n".join([*lines, "0.png,other,9,30", "0.png,other,9,0"])
    )
    report = evaluate(InvasiveRecipe(), InvasiveRecipe().rows(tmp_path), runtime, Progress())
    assert report.evaluation.figures["auc"].value > 0.9
    coarse, zero = map(str, report.failures)
    assert ("too coarse" in coarse, "no pixel size" in zero) == (True, True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"variant": "IV"}, "variant is one of"), ({"pretrained": "no.safetensors"}, "Cannot start")],
)
def test_a_network_that_cannot_be_made_says_why(changes, words):
    with pytest.raises(CapsightError, match=words):
        InvasiveRecipe().changed(changes).new_network()


def test_restaining_does_not_erase_how_many_nuclei_there_are():
    torch.manual_seed(0)
    crowded = torch.rand(400, 1, 16, 16) < torch.tensor([0.1, 0.6]).repeat(200).view(-1, 1, 1, 1)
    nucleus, stroma = torch.tensor([[0.35, 0.24, 0.55], [0.9, 0.63, 0.78]]).view(2, 3, 1, 1)
    red = Restainer(1.0, torch.device("cpu"))(torch.where(crowded, nucleus, stroma))[:, 0].mean(
        (1, 2)
    )
    assert (red[0::2] > red[1::2]).float().mean() > 0.95
    assert red[0::2].std() > 0.02

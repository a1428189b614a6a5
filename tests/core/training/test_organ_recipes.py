import numpy as np
import pytest
import SimpleITK as sitk
import torch

from core.errors import CapsightError
from core.progress import Progress
from core.runtime.cards import Evidence
from core.runtime.device import choose_device
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore
from core.training.evaluate import evaluate
from core.training.examples import gather
from core.training.recipes.contrast import random_contrast
from core.training.recipes.registry import RECIPES
from core.training.recipes.uptake import simulated_suv
from core.training.train import train

BRIEFLY = {"folds": 2, "steps": 2, "batch": 2}


def write(path, voxels, spacing_mm):
    image = sitk.GetImageFromArray(np.asarray(voxels, np.float32))
    image.SetSpacing(spacing_mm)
    sitk.WriteImage(image, path)


def rows_of(folder, model_id, *lines):
    (folder / "manifest.csv").write_text("\n".join(lines))
    return RECIPES[model_id].rows(folder)


def examples_of(model_id, rows):
    examples, failures = gather(rows, RECIPES[model_id].example, Progress())
    assert not failures
    return examples


def trained(folder, model_id, rows, **changes):
    """The card of a moment's training, and a runtime that serves it."""
    recipe = RECIPES[model_id].changed(BRIEFLY | changes)
    card, weights = train(recipe, examples_of(model_id, rows), 0, choose_device("cpu"), Progress())
    ModelStore(folder).save(card, weights)
    return card, Runtime(ModelStore(folder), "cpu")


def distances(*shape):
    return np.linalg.norm(
        np.moveaxis(np.indices(shape), 0, -1) - np.subtract(shape, 1) / 2, axis=-1
    )


@pytest.fixture
def folder(tmp_path):
    """A nodule cut off at both ends, a 60 mm lung with a nodule in it, and a ring of a heart."""
    ball = distances(7, 25, 25) < 4.5
    write(tmp_path / "crop.nii", ball * 900 - 860, (1, 1, 1.25))
    write(tmp_path / "crop-mask.nii", ball * 255, (1, 1, 1.25))
    radii = distances(31, 41, 41)
    write(tmp_path / "scan.nii", np.where((radii < 15) & (radii > 2), -850, 30), (2, 2, 2))
    write(tmp_path / "pet.nii", 1 + 9 * (radii < 3), (2, 2, 2))
    write(tmp_path / "scan-mask.nii", radii < 3, (2, 2, 2))
    (tmp_path / "nodules.csv").write_text("patient,column,row,z_mm,size_mm,readers\nA,20,20,30,8,4")
    ring = np.array([0, 2, 3])[np.digitize(-distances(1, 80, 80), [-16, -11])]
    write(tmp_path / "heart.nii", ring**3, (2, 2, 10))
    write(tmp_path / "heart-mask.nii", ring, (2, 2, 10))
    return tmp_path


def test_an_outline_trains_on_masks_and_is_evaluated_without(folder):
    model_id = "heart-outline"
    lines = [f"heart.nii,heart-mask.nii,{patient}" for patient in "AB"]
    rows = rows_of(folder, model_id, "image,mask,patient", *lines)
    card, runtime = trained(folder, model_id, rows, widths=[4, 8])
    assert (card.evaluation.headline, card.evidence) == ("dice", Evidence.EXPERIMENTAL)
    assert card.evaluation.baseline_figures["dice"].value > 0.7

    rows = rows_of(folder, model_id, "image,patient", "heart.nii,C", "heart.nii,D")
    report = evaluate(RECIPES[model_id], rows, runtime, Progress())
    assert (report.evaluation.figures, report.failures) == ({}, [])
    with pytest.raises(CapsightError, match="needs a mask on every row; line 2"):
        trained(folder, model_id, rows)


def test_a_heart_mask_with_other_values_is_refused(folder):
    (row,) = rows_of(folder, "heart-outline", "image,mask,patient", "heart.nii,heart.nii,A")
    with pytest.raises(CapsightError, match="line 2: the mask's values are not 0 background"):
        RECIPES["heart-outline"].example(row)


def test_simulated_maps_have_blood_both_above_and_below_the_wall():
    torch.manual_seed(0)
    labels = torch.tensor([0, 2, 3])[np.digitize(-distances(64, 64), [-16, -11])]
    shares = torch.eye(4)[labels].permute(2, 0, 1).expand(40, -1, -1, -1)
    cine = torch.tensor([0.4, 0, 0.3, 1])[labels].expand(40, 1, -1, -1)
    maps = random_contrast(cine, shares, 1.0)[:, 0]
    ratios = maps[:, labels == 3].mean(1) / maps[:, labels == 2].mean(1)
    assert (ratios > 1.15).sum() > 10
    assert (ratios < 0.9).sum() > 10


def test_a_simulated_tumour_is_hotter_than_its_lung():
    tumour, random = (distances(28, 28) < 4) * 1.0, np.random.default_rng(0)
    peaks = [simulated_suv(tumour * 0 - 850, tumour, random)[10:18, 10:18].max() for _ in range(99)]
    assert 1.5 < min(peaks) < 3
    assert 30 < max(peaks) < 50


def test_petct_learns_from_masks_and_predicts_by_vote(folder):
    lines = [f"scan.nii,pet.nii,scan-mask.nii,{patient}" for patient in "ABCD"]
    rows = rows_of(folder, "petct", "image,pet,mask,patient", *lines)
    assert set(examples_of("petct", rows[:1])["abnormal"]) == {True, False}
    _, runtime = trained(folder, "petct", rows, steps=60, batch=16)
    places = ["scan.nii,pet.nii,E,tumour,40,40,30", "scan.nii,pet.nii,E,normal,40,12,12"]
    rows = rows_of(folder, "petct", "image,pet,patient,label,x,y,z", *places)
    report = evaluate(RECIPES["petct"], rows, runtime, Progress())
    assert [one.predicted for one in report.predictions] == ["tumour", "normal"]


def test_simulated_chests_cannot_make_petct_tested(folder):
    scans = [f"scan.nii,,{patient},nodules.csv," for patient in "AB"]
    crops = [f"crop.nii,crop-mask.nii,{patient},,scan.nii" for patient in "CD"]
    rows = rows_of(folder, "petct", "image,mask,patient,nodules,background", *scans, *crops)
    examples = examples_of("petct", rows)
    counts = dict(zip(*np.unique(examples["patient"], return_counts=True), strict=True))
    assert counts["a"] < counts["b"], "places near A's nodule are not normal"
    assert set(examples["patient"][examples["abnormal"]]) == {"c", "d"}
    perfect = {"probability": examples["abnormal"] * 1.0, "flagged": examples["abnormal"]}
    evaluation = RECIPES["petct"].judge(examples, perfect, "Tried", unseen=True)
    assert evaluation.headline not in evaluation.figures
    assert evaluation.figures["auc_simulated"].value == 1


def test_a_patients_two_phases_share_a_prediction_and_a_lone_one_has_none(data, folder, runtime):
    images = data / "train" / "cardiac" / "images"
    lines = [f"{images}/001-{phase}.nii.gz,patient001,{phase},diseased" for phase in ("ES", "ED")]
    lone = f"{images}/002-ED.nii.gz,patient002,ED,diseased"
    rows = rows_of(folder, "cardiac", "image,patient,phase,label", *lines, lone)
    report = evaluate(RECIPES["cardiac"], rows, runtime, Progress())
    first, second, third = report.predictions
    assert (first.probability, first.predicted) == (second.probability, "diseased")
    assert third.probability is None
    assert "line 4: each patient needs two rows" in str(report.failures[0])
    assert "had learned 1 of these patients' masks" in report.evaluation.method

import cv2
import numpy as np
import pytest
import SimpleITK

from core.progress import Progress
from core.training.examples import gather
from core.training.patients import people
from core.training.recipes.registry import RECIPES


def persons(model_id, folder, lines):
    (folder / "manifest.csv").write_text("\n".join(lines))
    recipe = RECIPES[model_id]
    examples, failures = gather(recipe.rows(folder), recipe.example, Progress())
    assert not failures
    return people(examples).tolist()


@pytest.mark.parametrize(("model_id", "label"), [("bleeding", "normal"), ("invasive", "other")])
def test_only_a_picture_that_shows_something_joins_two_patients(tmp_path, model_id, label):
    noise = np.random.default_rng(0).integers(60, 255, (64, 64, 3), "u1")
    pictures = [np.full_like(noise, colour) for colour in (0, 255, (244, 240, 246))] + [noise]
    lines = ["image,label,patient"]
    for number, picture in enumerate(pictures):
        for whose in "ab":
            cv2.imwrite(tmp_path / f"{whose}{number}.png", picture)
            lines.append(f"{whose}{number}.png,{label},{whose}{number}")
    assert persons(model_id, tmp_path, lines) == ["a0", "b0", "a1", "b1", "a2", "b2", "a3", "a3"]


def test_a_small_crop_is_known_by_its_own_voxels(tmp_path):
    inside = np.zeros((8, 20, 20), np.uint8)
    inside[2:6, 6:14, 6:14] = 1
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(inside), tmp_path / "mask.nii")
    for seed, name in ((0, "a.nii"), (0, "b.nii.gz"), (1, "c.nii")):
        hu = np.random.default_rng(seed).normal(inside * 800.0 - 800, 20).astype(np.int16)
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(hu), tmp_path / name)
    lines = "image,mask,patient", "a.nii,mask.nii,a", "b.nii.gz,mask.nii,b", "c.nii,mask.nii,c"
    assert persons("nodule-outline", tmp_path, lines) == ["a", "a", "c"]

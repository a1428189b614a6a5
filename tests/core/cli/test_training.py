import csv
import json
import shutil

import cv2
import numpy as np
import pytest
import SimpleITK

from core import BUNDLED_WEIGHTS
from core.runtime.store import ModelStore


@pytest.fixture
def discs(tmp_path):
    """Patches of 16 patients, whose large discs are called malignant."""
    lines, random = ["image,label,patient"], np.random.default_rng(0)
    for number in range(16):
        hu = random.normal(-850, 20, (71, 71)).astype(np.int16)
        cv2.circle(hu, (35, 35), (3, 14)[number % 2] + number // 8, 30, -1)
        image = SimpleITK.GetImageFromArray(hu[None])
        image.SetSpacing((0.7, 0.7, 1.0))
        SimpleITK.WriteImage(image, tmp_path / f"{number}.nii.gz")
        lines.append(f"{number}.nii.gz,{('benign', 'malignant')[number % 2]},name{number}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    return tmp_path


def settings(**values):
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


def test_train_learns_and_evaluate_knows_its_patients_again(cli, discs):
    out, small = discs / "out", settings(steps=30, batch=8, folds=2, width=8, members=1)
    assert cli("train", "nodule", discs, "--out", out, "--prepare").status == 0
    trained = cli("train", "nodule", out / "nodule.npz", "--out", out, *small)
    card = (out / "nodule.json").read_text()
    assert json.loads(trained.out)["figures"]["auc"]["value"] > 0.9
    assert "name1" not in card

    again = cli("evaluate", "nodule", discs, "--weights", out, "--update-card")
    assert (again.status, json.loads(again.out)["evidence"]) == (1, "experimental")
    assert (out / "nodule.json").read_text() == card


def test_bleeding_trains_from_frames_with_and_without_masks(cli, demo, open_series, tmp_path):
    frames, lines = open_series(demo.capsule.path).image, ["image,mask,label,patient"]
    cv2.imwrite(tmp_path / "mask.png", np.full((320, 320), 255, np.uint8))
    for number, cells in {
        0: ",normal",
        30: ",normal",
        65: "mask.png,bleeding",
        75: ",bleeding",
    }.items():
        cv2.imwrite(tmp_path / f"{number}.png", frames.frame(number)[..., ::-1])
        lines.append(f"{number}.png,{cells},p{number}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    ran = cli("train", "bleeding", tmp_path, "--out", tmp_path, *settings(steps=2, batch=2))
    card = ModelStore(tmp_path).card("bleeding")
    assert (ran.status, card.evaluation.patients, card.evidence) == (0, 4, "experimental")


def test_predictions_keep_their_rows_when_one_cannot_be_read(cli, discs):
    (discs / "2.nii.gz").write_bytes(b"damaged")
    ran = cli("evaluate", "nodule", discs, "--predictions", discs / "p.csv")
    rows = list(csv.DictReader((discs / "p.csv").read_text().splitlines()))
    assert (ran.status, json.loads(ran.out)["images"]) == (1, 15)
    assert "line 4" in ran.err
    assert [row["image"] for row in rows] == [f"{number}.nii.gz" for number in range(16)]
    assert [row["predicted"] for row in rows[:4]] == ["benign", "malignant", "", "malignant"]


def test_evaluate_and_analyze_agree_and_the_card_takes_an_unseen_set(cli, discs):
    for file in BUNDLED_WEIGHTS.glob("nodule.*"):
        shutil.copy(file, discs)
    cli(
        "evaluate",
        "nodule",
        discs,
        "--weights",
        discs,
        "--update-card",
        "--predictions",
        discs / "p.csv",
    )
    cli("analyze", discs / "0.nii.gz", "--model", "nodule", "--at", "24.5,24.5,0", "--out", discs)
    evaluated = next(csv.DictReader((discs / "p.csv").read_text().splitlines()))
    [analysed] = json.loads((discs / "findings.json").read_text())["results"][0]["findings"]
    assert analysed["probability"] == pytest.approx(float(evaluated["probability"]), abs=0.005)
    assert ModelStore(discs).card("nodule").evaluation.patients == 16


@pytest.mark.parametrize("change", ["epochs=3", "steps=many"])
def test_a_wrong_setting_is_wrong_usage(cli, discs, change):
    assert cli("train", "nodule", discs, "--out", discs, "--set", change).status == 2

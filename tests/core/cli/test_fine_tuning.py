import csv
import json

import cv2
import numpy as np
import pytest
import SimpleITK

from core.progress import Progress
from core.runtime.curves import side_by_side
from core.runtime.shelf import Shelf
from core.runtime.store import ModelStore
from core.training import checkpoints
from core.training.patients import patient_digest

QUICK = "--set", "steps=4", "--set", "batch=2", "--set", "folds=2"
KNOWN = "LIDC-IDRI-0002"


@pytest.fixture
def site(tmp_path):
    """Writes a manifest of discs, of which the large ones are malignant. Rows are (number, ...)."""

    def site(rows, name="data"):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        lines = ["image,label,patient,split"]
        for number, patient, split in rows:
            hu = np.random.default_rng(number).normal(-850, 20, (71, 71)).astype(np.int16)
            cv2.circle(hu, (35, 35), (3, 14)[number % 2], 30, -1)
            image = SimpleITK.GetImageFromArray(hu[None])
            image.SetSpacing((0.7, 0.7, 1.0))
            SimpleITK.WriteImage(image, folder / (file := f"{len(lines)}.nii"))
            lines.append(f"{file},{('benign', 'malignant')[number % 2]},{patient},{split}")
        (folder / "manifest.csv").write_text("\n".join(lines))
        return folder

    return site


def patients(numbers, split=""):
    return [(number, f"p {number}", split) for number in numbers]


@pytest.fixture
def tune(cli, tmp_path):
    def tune(data, *more, out="out", origin="bundled"):
        ran = cli("train", "nodule", data, "--from", origin, "--out", tmp_path / out, *QUICK, *more)
        if not ran.status:
            ran.card = ModelStore(tmp_path / out).card("nodule")
        return ran

    return tune


def test_the_card_has_its_parent_and_scores_only_patients_new_to_both(tune, site, tmp_path):
    parent = ModelStore().card("nodule")
    card = tune(site([*patients(range(6)), (7, KNOWN.lower(), "")])).card
    assert (card.parent.sha256, card.options) == (parent.sha256, parent.options)
    assert card.about.licence.startswith(parent.about.licence)
    assert set(card.trained_on) == {
        *parent.trained_on,
        *(patient_digest(f"p{n}") for n in range(6)),
    }
    assert (card.evaluation.patients, card.evaluation.unseen) == (6, True)
    assert card.evidence == "experimental"
    assert (card.calibration.slopes, card.threshold) == (
        parent.calibration.slopes,
        parent.threshold,
    )
    assert side_by_side(card, parent) == (card.parent.evaluation, True)

    again = tune(tmp_path / "data", out="again", origin=tmp_path / "out").card
    assert (again.evaluation.unseen, again.evidence) == (False, "experimental")
    assert again.about.licence == card.about.licence
    assert side_by_side(again, parent) == (parent.evaluation, False)


def test_a_stated_split_is_never_learned_from_and_can_make_a_model_tested(
    cli, tune, site, tmp_path
):
    held_out = site(patients(range(10, 30)), "held-out")
    card = tune(site(patients(range(4))), "--validation", held_out).card
    assert (card.evaluation.patients, card.evidence) == (20, "tested")
    assert card.calibration.slopes != ModelStore().card("nodule").calibration.slopes

    plots = tmp_path / "plots"
    ran = cli("evaluate", "nodule", held_out, "--weights", tmp_path / "out", "--out", plots)
    told = json.loads(ran.out)
    assert told["figures"]["auc"] == card.evaluation.figures["auc"].model_dump()
    assert (told["unseen"], told["weights"]) == (True, card.sha256)
    assert "20 of these patients helped to set the calibration" in told["method"]
    assert (plots / "nodule-figures.json").read_text() == ran.out
    named = {
        row["figure"]
        for row in csv.DictReader((plots / "nodule-figures.csv").read_text().splitlines())
    }
    assert named >= {"Accuracy", "Sensitivity", "Specificity", "Precision", "F1", "AUC"}
    for name in ("roc", "calibration", "confusion"):
        assert cv2.imread(plots / f"nodule-{name}.png").std() > 10


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ((9, "p 1", "validation"), "'p 1'"),
        ((9, "P1", "Test"), "'P1' = 'p 1'"),
        ((1, "other", "val"), "'other' = 'p 1' (lines 3 and 6 have the same image)"),
        ((9, "other", "dev"), "line 6: split is 'dev'"),
    ],
)
def test_a_patient_on_both_sides_is_refused_by_name(tune, site, tmp_path, row, named):
    ran = tune(site([*patients(range(4), "train"), row, *patients((6, 7), "validation")]))
    assert (ran.status, named in ran.err, list((tmp_path / "out").iterdir())) == (1, True, [])


def test_two_ids_with_one_image_share_a_fold(tune, site):
    ran = tune(site([*patients(range(4)), (1, "twin", "")]))
    assert (ran.card.evaluation.patients, "'p 1' = 'twin'" in ran.err) == (4, True)
    copies = tune(site([(number % 2, f"p {number}", "") for number in range(4)])).card.evaluation
    assert (copies.unseen, "not a fair test" in copies.method) == (False, True)


def test_an_interrupted_run_resumes_to_the_same_weights(tune, site, tmp_path, monkeypatch):
    data, step = site([*patients(range(4)), *patients((6, 7), "val")]), Progress.step
    whole = tune(data, out="whole").card

    def interrupted(*more, killed=False):
        def at_third_step(progress, done, total):
            if (done, total) == (3, 4):
                if killed:
                    raise SystemExit(137)
                progress.cancel()
            step(progress, done, total)

        with monkeypatch.context() as patch:
            patch.setattr(Progress, "step", at_third_step)
            patch.setattr(checkpoints, "EVERY_S", 0 if killed else 1000)
            return tune(data, *more).status

    assert interrupted() == 130
    assert "Resuming after step 3" in (ran := tune(data)).err
    assert ran.card == whole
    assert interrupted(killed=True) == 137
    assert "Resuming after step 2" in (ran := tune(data)).err
    assert ran.card == whole
    assert sorted(one.name for one in (tmp_path / "out").iterdir()) == [
        "nodule.json",
        "nodule.safetensors",
    ]

    interrupted("--seed", "1")
    assert "options differ" in (ran := tune(data)).err
    assert ran.card == whole
    interrupted()
    [file] = (tmp_path / "out").rglob("*.checkpoints/*")
    file.write_bytes(file.read_bytes()[:-4] + b"\1\2\3\4")
    assert "is damaged" in (ran := tune(data)).err
    assert ran.card == whole


def test_the_network_and_the_starting_weights_are_not_changed(tune, site, tmp_path):
    data = site(patients(range(4)))
    for change in ("width=8", "steps=0", "batch=0", "learning_rate=-1", "learning_rate=NaN"):
        assert tune(data, "--set", change).status == 2
    assert tune(data, origin=data, out="data").status == 2
    assert tune(data, origin=tmp_path / "nowhere").status == 2


def test_weights_and_data_may_be_named_by_their_files(tune, site):
    manifest, store = site(patients(range(4))) / "manifest.csv", ModelStore()
    for origin in (store.folder / "nodule.safetensors", store.folder / "nodule.json", "nodule"):
        ran = tune(manifest, "--set", "steps=1", origin=origin)
        assert ran.card.parent.sha256 == store.card("nodule").sha256
    assert tune(manifest, origin=store.folder / "cardiac.json").status == 2
    assert "give the one that holds manifest.csv" in tune(manifest.with_name("1.nii")).err


def test_commands_follow_the_choice_made_in_the_window_and_say_so(cli, tune, site, tmp_path):
    data, shelf = site([*patients(range(4)), *patients((6, 7), "val")]), Shelf()
    card = tune(data).card
    shelf.choose("nodule", shelf.install(tmp_path / "out" / "nodule.json").folder)

    def analysed(*more):
        place = "--model", "nodule", "--at", "24.5,24.5,0"
        ran = cli("analyze", data / "1.nii", *place, "--out", tmp_path / "results", *more)
        [result] = json.loads((tmp_path / "results" / "findings.json").read_text())["results"]
        return result["weights"]["nodule"], card.short_sha256 in ran.err

    assert analysed() == (card.sha256, True)
    assert analysed("--weights", "bundled") == (card.parent.sha256, False)
    assert json.loads(cli("evaluate", "nodule", data).out)["weights"] == card.sha256

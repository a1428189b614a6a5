import json
import shutil

import cv2
import numpy as np
import pytest

from core.files import user_folder
from core.readers.catalogue import scan
from core.review.capsule import MARKS, Mark, Origin
from core.review.case import State
from core.review.saved import store_file
from core.review.store import Store
from core.training.manifest import read_manifest

ORIGIN = Origin("bleeding", "0", "tested", 0.5)


def decide(folder, decision, last=0):
    store = Store(store_file())
    work = store.load(scan([folder]).series[0].fingerprint())
    work.records(MARKS).put("mark", Mark("Blood", 0, last, 0, 0.9, ORIGIN, decision))
    store.close()


@pytest.fixture
def study(tmp_path):
    """A folder of frames, with one episode that the reader has decided on."""

    def study(number, decision, last=0):
        (folder := tmp_path / f"Smith {number}").mkdir()
        for frame in range(3):
            pixels = np.random.default_rng([number, frame]).integers(60, 255, (64, 64, 3), "u1")
            cv2.imwrite(folder / f"{frame}.png", pixels)
        decide(folder, decision, last)
        return folder

    return study


def test_cases_gather_and_a_study_exported_again_replaces_its_rows(cli, study, tmp_path):
    first, second, data = study(1, State.ACCEPTED), study(2, State.REJECTED), tmp_path / "data"
    refused = cli("manifest", first, "--out", data)
    assert (refused.status, "does not say whose" in refused.err, data.exists()) == (1, True, False)
    assert cli("manifest", first, "--out", data, "--patient", "Smith 77").status == 0
    assert cli("manifest", second, "--out", data, "--patient", "smith77 ").status == 0
    manifest = data / "bleeding" / "manifest.csv"
    rows = read_manifest(manifest.parent)
    assert [row.text("label") for row in rows] == ["bleeding", "normal"]
    assert len({row.text("patient") for row in rows}) == 1
    assert "smith" not in f"{manifest.read_text()}{list(data.rglob('*'))}".lower()
    assert json.loads(cli("evaluate", "bleeding", data).out)["images"] == 2

    # Saved from a spreadsheet with a column of its own, and the study moved.
    head, *lines = manifest.read_text().splitlines()
    edited = "\r\n".join([f"{head},Split", *(f"{line},val" for line in lines)])
    manifest.write_text(edited.replace(",", ";").replace("/", "\\"))
    decide(moved := shutil.move(first, tmp_path / "moved"), State.REJECTED)
    assert cli("manifest", moved, "--out", data).status == 0
    rows = read_manifest(manifest.parent)
    assert [(row.text("label"), row.side) for row in rows] == [("normal", "validation")] * 2

    decide(moved, State.PROPOSED)
    assert cli("manifest", moved, "--out", data).status == 0
    [row] = read_manifest(manifest.parent)
    assert list(data.rglob("*.png")) == [row.path("image")]


def test_naming_a_new_patient_leaves_the_others_in_a_folder_alone(cli, study, tmp_path):
    first, second, data = study(1, State.ACCEPTED), study(2, State.REJECTED), tmp_path / "data"

    def patients(*paths, named):
        assert cli("manifest", *paths, "--out", data, "--patient", named).status == 0
        return {row.text("label"): row.text("patient") for row in read_manifest(data / "bleeding")}

    before, both = patients(first, named="A"), patients(first, second, named="B")
    assert before["bleeding"] == both["bleeding"] != both["normal"]
    assert patients(first, named="B")["bleeding"] == both["normal"]  # Alone, it is a correction.


def test_a_label_is_stated_and_never_assumed(cli, study, tmp_path):
    command = "manifest", study(1, State.ACCEPTED, 2), "--out", tmp_path / "d", "--patient", "p"
    assert "Awaiting a label, in the window or by --label: bleeding 1" in (ran := cli(*command)).err
    assert (ran.status, ran.out) == (1, "")
    assert not (tmp_path / "d" / "bleeding").exists()
    assert cli(*command, "--model", "bleeding", "--label", "malignant").status == 2
    assert cli(*command, "--model", "bleeding", "--label", "Bleeding").status == 0
    assert "bleeding 1." in cli(*command).err


def test_nothing_is_lost_to_another_key_or_to_unreadable_work(cli, study, tmp_path):
    command = "manifest", study(1, State.ACCEPTED), "--out", tmp_path / "d", "--patient", "p"
    cli(*command)
    before = (manifest := tmp_path / "d" / "bleeding" / "manifest.csv").read_bytes()
    (user_folder() / "pseudonyms.key").unlink()
    assert "another key" in cli(*command).err
    store_file().write_bytes(b"damaged" * 100)
    assert "is damaged" in cli(*command).err
    store_file().unlink()
    assert "Nothing was exported" in cli(*command).err
    assert manifest.read_bytes() == before


def test_a_patient_that_a_model_learned_from_is_known_under_a_pseudonym(cli, study, tmp_path):
    cli(
        "manifest", study(1, State.ACCEPTED), "--out", tmp_path / "d", "--patient", "redlesion_set2"
    )
    assert not json.loads(cli("evaluate", "bleeding", tmp_path / "d").out)["unseen"]

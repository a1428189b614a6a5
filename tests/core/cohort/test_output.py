import json
import os
import shutil
from contextlib import closing

import numpy as np
import pytest
import SimpleITK

from core import BUNDLED_WEIGHTS
from core.cohort import job
from core.cohort.output import Output
from core.phantoms.cohort import write_patient

pytestmark = pytest.mark.usefixtures("analysed")


def outcomes(out):
    return [path for path in (out / ".capsight" / "shown").iterdir() if not path.suffix]


def test_a_second_run_analyses_and_rewrites_nothing(analyze, analysed, tree, out, contents):
    analyze(tree)
    before, written_ns = contents(out), (out / "2" / "hotspots-1.png").stat().st_mtime_ns
    ran = analyze(tree)
    assert (ran.status, len(analysed), contents(out)) == (0, 3, before)
    assert (out / "2" / "hotspots-1.png").stat().st_mtime_ns == written_ns
    assert "3 of 3 studies, 3 from an earlier run." in ran.err


def test_only_what_changed_is_redone_and_what_is_gone_leaves(
    analyze, analysed, tree, out, contents, tmp_path
):
    write_patient(tree / "p3", 3)
    analyze(tree, "--format", "csv")
    shutil.rmtree(tree / "p0")
    times = {path: path.stat() for path in (tree / "p1").rglob("*.dcm")}
    write_patient(tree / "p1", 1, suv=9)  # With the same sizes, and below the same times.
    for path, status in times.items():
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    (tree / "p2" / "ct" / "0005.dcm").unlink()
    (out / "4" / "hotspots-1.png").unlink()
    (out / "notes.txt").write_text("The user's own")
    analysed.clear()
    ran = analyze(tree)
    assert analysed == ["p1", "p2"]
    assert ran.results[0]["findings"][0]["measurements"]["suv_max"] == pytest.approx(9, abs=0.01)
    analyze(tree, out=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh") | {"notes.txt": b"The user's own"}
    assert len(outcomes(out)) == 3


def test_whatever_a_result_depends_on_redoes_it(analyze, analysed, tree, tmp_path, monkeypatch):
    weights = tmp_path / "weights"
    weights.mkdir()
    card = json.loads((BUNDLED_WEIGHTS / "petct.json").read_text("utf-8"))
    (weights / "petct.json").write_text(json.dumps(card))
    changes = [
        ("--set", "threshold_percent=50"),
        ("--model", "hotspots"),
        ("--at", "1,2,3"),
        ("--mpp", "1"),
        ("--format", "geojson"),
        ("--hide-identity",),
        ("--weights", weights),
        ("--device", "cpu"),
    ]
    given = [tree / "p0"]
    for number, change in enumerate([(), *changes], 1):
        given += change
        analyze(*given), analyze(*given)
        assert len(analysed) == number, change
    analysed.clear()
    (weights / "petct.json").write_text(json.dumps(card | {"sha256": "0" * 64}))
    analyze(*given)
    monkeypatch.setattr(job, "__version__", "99")
    analyze(*given)
    assert len(analysed) == 2


@pytest.mark.parametrize(("name", "companion"), [("a.mhd", "a.raw"), ("a.nii.gz", "a.json")])
def test_a_file_that_is_read_along_counts(analyze, analysed, tmp_path, name, companion):
    image = SimpleITK.GetImageFromArray(np.zeros((4, 8, 8), np.uint8))
    SimpleITK.WriteImage(image, tmp_path / name)
    analyze(tmp_path / name), analyze(tmp_path / name)
    (tmp_path / companion).write_bytes(b" " * 256)
    analyze(tmp_path / name)
    assert len(analysed) == 2


def test_damaged_kept_work_is_done_again(analyze, analysed, tree, out, contents):
    analyze(tree)
    before, (cut, flipped, _) = contents(out), outcomes(out)
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes().replace(b"Hot spot", b"Hot spat"))
    assert analyze(tree).status == 0
    assert (len(analysed), contents(out)) == (5, before)


@pytest.mark.parametrize("given", ["tree", "links"])
def test_a_drive_that_is_away_for_a_run_costs_no_work(
    analyze, analysed, tree, out, contents, given
):
    tree.with_name("links").mkdir()
    (tree.with_name("links") / "drive").symlink_to(tree)
    given = tree.with_name(given)
    analyze(given)
    away = tree.rename(tree.with_name("away"))
    assert analyze(given).status == 1
    assert set(contents(out)) == {"findings.json", "results.csv"}
    away.rename(tree)
    assert (analyze(given).status, len(analysed)) == (0, 3)


def test_no_list_of_files_can_have_one_removed(analyze, tree, out, contents, tmp_path):
    """Results of the window or of version 0.2.0 have no journal, and may hold a review."""
    analyze(tree, "--format", "csv")
    shutil.rmtree(out / ".capsight")
    document = json.loads((out / "findings.json").read_bytes())
    (tmp_path / "elsewhere").mkdir()
    (out / "9").symlink_to(tmp_path / "elsewhere")
    mine = ["../outside.txt", str(tmp_path / "absolute.txt"), "thesis.docx", "9/hotspots-1.png"]
    for name in mine:
        (out / name).write_text(name)
    document["results"][0]["files"] += mine
    (out / "findings.json").write_text(json.dumps(document))
    before = contents(out)
    ran = analyze(tree / "p1", "--format", "csv")
    assert ran.status == 0 and "it is now old-1-findings.json" in ran.err
    assert set(before.values()) <= set(contents(out).values())
    assert [(out / name).read_text() for name in mine] == mine
    assert (out / "hotspots-1.png").read_bytes() == before["2/hotspots-1.png"]


def test_a_result_that_the_user_has_edited_is_not_lost(analyze, tree, out, contents, tmp_path):
    analyze(tree)
    for name in ("2/hotspots-1-mask.nii.gz", "3/hotspots-1.png", "results.csv"):
        (out / name).write_text(name)
    shutil.rmtree(tree / "p2")
    assert analyze(tree).status == analyze(tree).status == 0
    analyze(tree, out=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh") | {
        "2/old-1-hotspots-1-mask.nii.gz": b"2/hotspots-1-mask.nii.gz",
        "old-1-results.csv": b"results.csv",
        "3": None,
        "3/hotspots-1.png": b"3/hotspots-1.png",
    }


def test_the_users_files_and_links_are_not_written_over(analyze, tree, out, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    out.mkdir()
    (out / "2").symlink_to(elsewhere)
    for name in ("hotspots-1.png", "findings.csv"):
        (out / name).write_text("mine")
    for ran in (analyze(tree, "--format", "csv"), analyze(tree, "--format", "csv")):
        assert (ran.status, [len(one["files"]) for one in ran.results]) == (1, [1, 0, 2])
    assert (out / "hotspots-1.png").read_text() == (out / "findings.csv").read_text() == "mine"
    assert not any(elsewhere.iterdir())


def test_kept_files_take_no_room_unless_the_disk_has_no_links(
    analyze, tree, out, contents, tmp_path, monkeypatch
):
    def refuse(*_):
        raise PermissionError

    analyze(tree)
    shutil.rmtree(tree / "p0")
    analyze(tree)
    kept = {path.stat().st_ino for path in (out / ".capsight" / "shown").glob("*.*")}
    assert kept == {path.stat().st_ino for path in out.rglob("hotspots-*")}
    monkeypatch.setattr(os, "link", refuse)
    analyze(tree, out=tmp_path / "copied")
    assert contents(tmp_path / "copied") == contents(out)


@pytest.mark.parametrize("within", ["results", "."])
def test_output_within_the_input_is_not_read(analyze, analysed, tree, within):
    first, second = (analyze(tree, out=tree / within) for _ in range(2))
    assert (second.status, second.results, len(analysed)) == (0, first.results, 3)


def test_a_source_is_neither_replaced_nor_removed(analyze, tree, out):
    analyze(tree)
    mask = out / "hotspots-1-mask.nii.gz"
    before = mask.read_bytes()
    ran = analyze(tree / "p2", mask)
    assert (ran.status, mask.read_bytes()) == (1, before)
    assert "one of the files read" in ran.err and "mask" not in ran.results[0]["findings"][0]


def test_a_study_in_the_output_folder_is_not_passed_over_in_silence(analyze, tree):
    ran = analyze(tree, out=tree / "p2")
    assert len(ran.results) == 2 and "It holds 12 other files." in ran.err


def test_a_second_run_on_the_folder_is_refused(analyze, tree, out, contents):
    analyze(tree)
    before = contents(out)
    with closing(Output(out, False, print)):
        ran = analyze(tree / "p0")
    assert (ran.status, contents(out)) == (1, before)
    assert "Another run is writing" in ran.err


def test_a_users_table_of_the_same_name_is_kept(analyze, tree, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    for ran in (analyze(tree / "p0"), analyze(tree / "p0")):
        assert (ran.status, len(ran.results), "another file has that name" in ran.err) == (
            1,
            1,
            True,
        )
    assert (out / "results.csv").read_text() == "mine"

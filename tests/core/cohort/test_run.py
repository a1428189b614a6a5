import csv
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import SimpleITK

from core.analyses.batch import Batch
from core.analyses.hotspots.analysis import HotspotsAnalysis
from core.analyses.registry import ANALYSES
from core.cohort import parting
from core.cohort.job import Job, Weights
from core.cohort.survey import Survey
from core.export.parcel import Packer
from core.export.results import ResultFolder, case_of
from core.images.geometry import StackGeometry
from core.phantoms.cohort import write_patient
from core.phantoms.dicom import named_uid, write_stack
from core.readers.catalogue import scan
from core.readers.dicom.series import StackSeries
from core.readers.sources import walk
from core.runtime.store import ModelStore

pytestmark = pytest.mark.usefixtures("analysed")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def units(paths, **fields):
    survey = Survey(Job(Weights.of(ModelStore()), **fields), walk)
    survey.run(paths)
    found = [survey.unit(plan, with_headers=True) for plan in survey.plans]
    survey.close()
    return found


def write_volume(path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.zeros((4, 8, 8), np.int16)), path)
    return path


@pytest.mark.parametrize("layout", ["folders", "scattered", "flat", "zip"])
def test_wherever_files_lie_the_output_is_that_of_one_catalogue(
    analyze, tree, out, contents, runtime, layout, tmp_path
):
    write_volume(tree / "a.nii")
    if layout == "scattered":
        (tree / "p0" / "ct").rename(tree / "z")
        (tree / "p1" / "pet" / "0003.dcm").rename(tree / "p2" / "ct" / "stray.dcm")
    for path in sorted(tree.rglob("*.dcm")) if layout == "flat" else ():
        path.rename(tree / "-".join(reversed(path.parts[-3:])))
    if layout == "zip":
        tree = Path(shutil.make_archive(tmp_path / "all", "zip", tree))
    catalogue = scan([tree]).series
    whole, by_key = ResultFolder(tmp_path / "whole"), {one.info.key: one for one in catalogue}
    for result, inputs in Batch(list(ANALYSES.values()), runtime).run(catalogue):
        whole.add(case_of(by_key[result.sources[0].key], result, inputs))
    whole.finish()

    ran = analyze(tree)
    assert [one["series"] for one in ran.results] == [["PET", "CT"]] * 3 + [["a.nii"]]
    (out / "results.csv").unlink()
    assert contents(out) == contents(tmp_path / "whole")


def test_the_table_has_a_row_for_each_result_and_text_stays_text(analyze, tree, out):
    write_patient(tree / "é 病", 3, suv=1, PatientID="=1+1")
    write_volume(tree / "a.nii")
    (tree / "broken.dcm").write_bytes(b"nothing")
    ran = analyze(tree)
    table = rows(out / "results.csv")
    assert ran.status == 1 and "5 of 5 studies, 1 other file not read." in ran.err
    assert [row["status"] for row in table] == ["ok"] * 4 + ["not_analysed", "failed"]
    assert [float(row["top_value"]) for row in table[:3]] == pytest.approx([4, 5, 6], abs=0.01)
    assert [row["findings"] for row in table] == ["1", "1", "1", "0", "", ""]
    assert (table[3]["patient"], Path(table[3]["source"]).parent.name) == ("'=1+1", "é 病")
    assert "modality" in table[4]["reason"] and "despite its name" in table[5]["reason"]


def test_hidden_identity_is_in_no_byte_even_after_a_run_that_showed_it(analyze, tree, out):
    tree = tree.rename(tree.with_name("Zebedee"))
    write_patient(tree / "p3", 3, PatientName="Quux^Anna", PatientID="8675309")
    (tree / "p3" / "Quux 19570413.avi").touch()
    (tree / "p3" / "ct" / "0001.dcm").write_bytes((tree / "p3/ct/0001.dcm").read_bytes()[:-9])
    planted = {b"Zebedee", b"Quux", b"8675309", b"19570413", b"20250101", b"2025-01-01"}

    def found():
        stored = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
        return {word for word in planted if word in stored}

    analyze(tree)
    assert found() == planted
    ran = analyze(tree, "--hide-identity")
    assert found() == set() and not any(word.decode() in ran.err for word in planted)
    sources = [name for result in ran.results for name in result["sources"]]
    assert sources == [f"Volume {n}" for n in range(1, 9)] + ["Unread file 1", "Unread file 2"]
    assert [row["patient"] for row in rows(out / "results.csv")][:2] == ["Patient 1", "Patient 2"]


def test_each_study_has_its_report_which_mentions_only_unread_files_near_it(analyze, tree, out):
    import pypdfium2

    (tree / "p1" / "broken.dcm").write_bytes(b"nothing")
    ran = analyze(tree, "--format", "pdf", "--format", "csv")
    names = [result["files"][-1] for result in ran.results[:3]]
    assert names == ["report.pdf", "report-2.pdf", "report-3.pdf"]
    for number, name in enumerate(names):
        with pypdfium2.PdfDocument(out / name) as pdf:
            text = " ".join(page.get_textpage().get_text_bounded() for page in pdf)
        assert f"PHANTOM-{number}" in text
        assert ("given with this study" in text) is (number == 1)
    assert len(rows(out / "findings.csv")) == 4


@pytest.mark.parametrize(
    ("where", "error", "reason"),
    [
        ((StackSeries, "open"), MemoryError(), "not enough memory"),
        ((HotspotsAnalysis, "_analyse"), ValueError("Quux"), "error (ValueError)"),
        ((Packer, "add"), KeyError("Quux"), "error (KeyError)"),
        ((Packer, "finish"), ZeroDivisionError(), "error (ZeroDivisionError)"),
    ],
)
def test_an_exception_fails_one_study_which_alone_is_tried_again(
    analyze, analysed, tree, monkeypatch, where, error, reason
):
    method, faulty = getattr(*where), [True]

    def failing(*arguments):
        if faulty and analysed[-1] == "p1":
            raise error
        return method(*arguments)

    monkeypatch.setattr(*where, failing)
    ran = analyze(tree)
    failed = [one for one in ran.results if one["status"] == "failed"]
    assert ran.status == 1 and sum(one["status"] == "ok" for one in ran.results) == 2
    assert failed and all(reason in one["reason"] and "p1" in one["sources"][0] for one in failed)
    assert "Quux" not in ran.err
    faulty.clear()
    assert analyze(tree).status == 0
    assert analysed == ["p0", "p1", "p2", "p1"]


def test_a_prior_stays_with_its_patient_and_a_shared_id_is_shared_out(tree, monkeypatch):
    grid = StackGeometry.axial((20, 4, 4), (2.0, 1.0, 1.0))
    for name, date in (("a", "20200101"), ("z", "20210101")):
        about = {"StudyDate": date, "StudyInstanceUID": named_uid(name), "PatientID": "SAME"}
        write_stack(tree / name, np.zeros(grid.shape, np.int16), grid, name, **about)
    write_patient(tree / "q", 9, PatientID="SAME", PatientName="PHANTOM^Generated", StudyDate="")

    def folders(**fields):
        found = units([tree], **fields)
        return [{Path(e.name).relative_to(tree).parts[0] for e in one.entries} for one in found]

    others = [{"p0"}, {"p1"}, {"p2"}]
    assert folders() == [{"a", "q", "z"}, *others]
    monkeypatch.setattr(parting, "MOST_STUDIES_TOGETHER", 2)
    assert folders(models=("nodule",)) == [{"a", "z"}, *others, {"q"}]
    assert folders(models=("hotspots",)) == [{"a"}, *others, {"q"}, {"z"}]
    monkeypatch.setattr(parting, "MOST_STUDIES", 2)
    assert folders(models=("nodule",)) == [{"a"}, *others, {"q"}, {"z"}]


def test_headers_are_kept_only_for_a_lone_study(tree):
    (lone,) = units([tree / "p0", tree / "p0" / "ct"])
    assert len(lone.found) == len(lone.entries) == 12
    assert [one.found for one in units([tree])] == [()] * 3


def test_a_few_files_that_name_nobody_stay_together_if_a_model_is_named(tmp_path):
    files = [write_volume(tmp_path / f"{name}.nii") for name in ("now", "prior", "c", "d")]
    assert len(units(files[:2], models=("nodule",))) == 1
    assert len(units(files[:2])) == 2
    assert len(units(files, models=("nodule",))) == 4


def test_members_of_one_name_in_an_archive_keep_to_their_patients(analyze, tree, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive, pytest.warns(UserWarning):
        for path in sorted(tree.rglob("*.dcm")):
            archive.write(path, "/".join(path.parts[-2:]))
    results = analyze(tmp_path / "all.zip").results
    values = [one["findings"][0]["measurements"]["suv_max"] for one in results]
    assert values == pytest.approx([4, 5, 6], abs=0.01)


def test_a_folder_of_photographs_is_many_studies_to_a_slide_model(analyze, tmp_path):
    (folder := tmp_path / "fields").mkdir()
    for name in "abc":
        cv2.imwrite(str(folder / f"{name}.jpg"), np.full((64, 64, 3), 200, np.uint8))
    (folder / "d.jpg").write_text("damaged")
    named = [one["sources"] for one in analyze(folder, "--model", "invasive").results]
    assert named == [[str(folder / f"{name}.jpg")] for name in "abcd"]
    frames = analyze(folder, "--model", "hotspots").results
    assert [one["status"] for one in frames] == ["not_analysed", "failed"]


def test_a_link_that_leads_nowhere_fails_alone(analyze, tree):
    (tree / "away").symlink_to("/no/such/drive")
    (tree / "itself").symlink_to("itself")
    results = analyze(tree).results
    assert [one["status"] for one in results] == ["ok"] * 3 + ["failed"] * 2
    assert [Path(one["sources"][0]).name for one in results[3:]] == ["away", "itself"]


def test_a_ct_is_read_whole_only_if_a_few_slices_show_no_lung(analyze, tmp_path, monkeypatch):
    grid = StackGeometry.axial((20, 32, 32), (2.0, 4.0, 4.0))
    for name, slices in (("chest", np.s_[:]), ("bases", np.s_[:2]), ("head", np.s_[:0])):
        hu = np.zeros(grid.shape, np.int16)
        hu[slices, 7:-7, 7:-7] = -800
        write_stack(tmp_path / "tree" / name, hu, grid, name, PatientID=name)
    whole, read = [], StackSeries.open
    monkeypatch.setattr(
        StackSeries,
        "open",
        lambda one, *rest: whole.append(one.info.source.name) or read(one, *rest),
    )
    reasons = [one["reason"] for one in analyze(tmp_path / "tree").results]
    assert reasons == ["It runs on request: --model nodule."] * 2 + [
        "No lung was found in this CT."
    ]
    assert whole == ["bases", "head"]

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

from core.analyses.findings import Result, Status
from core.analyses.overlays import Mask, ValueMap
from core.export.formats import Format
from core.export.results import ResultFolder
from core.images.volume import Volume
from core.readers.catalogue import scan
from core.review.case import Case

PLAIN = [one for one in Format if not one.is_dicom]


def written(folder, *cases, formats=(), **options):
    results = ResultFolder(folder, formats, [case.series for case in cases], **options)
    for case in cases:
        results.add(case)
    return json.loads(results.finish().read_text())["results"], results


def voxels(path):
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))


def with_overlays(case, *overlays, whole=()):
    (result,) = case.results
    finding = replace(result.findings[0], overlays=overlays)
    return replace(case, results=(replace(result, findings=(finding,), overlays=whole),))


def test_a_finding_carries_its_mask_state_and_provenance(reviewed, tmp_path):
    (result, own), _ = written(tmp_path, reviewed)
    kept, waiting = result["findings"]
    assert (kept["state"], waiting["state"]) == ("accepted", "proposed")
    assert kept["measurements"] == {"long_axis_mm": 11.5}
    assert kept["facts"]["Type"] == "solid"
    assert (result["weights"], result["settings"]) == (
        {"stub": "ab" * 32},
        {"threshold_percent": 41},
    )
    assert np.array_equal(voxels(tmp_path / kept["mask"]), reviewed.image.voxels[0] > 0)
    assert own["findings"][0]["measurements"]["diameter_mm"] == 14
    assert own["findings"][0]["points_mm"] == [[0, 0, 10], [7, 0, 10]]
    listed = {tmp_path / name for one in (result, own) for name in one["files"]}
    assert listed == set(tmp_path.rglob("*.*")) - {tmp_path / "findings.json"}


def test_a_rejected_finding_is_no_finding_and_has_no_files(reviewed, tmp_path):
    (result, _), _ = written(tmp_path, reviewed, formats=[Format.CSV])
    assert [one["id"] for one in result["rejected"]] == ["refused"]
    assert not list(tmp_path.glob("stub-3*"))
    rows = list(csv.DictReader((tmp_path / "findings.csv").read_text("utf-8").splitlines()))
    assert [row["label"] for row in rows] == ["Kept thing", "Open thing", "Sphere"]
    assert rows[0]["comment"].startswith("'=1+1")
    assert rows[0]["evidence"] == "experimental"


def test_each_named_outline_has_a_file_and_a_blank_or_foreign_one_has_none(reviewed, tmp_path):
    (mask,) = reviewed.results[0].findings[0].overlays
    masks = (
        Mask(~mask.inside, mask.geometry, "Blank"),
        replace(mask, name="Prior", series_key="another"),
        replace(mask, name="../Myocardium"),
        replace(mask, name="Blood pool"),
    )
    (result, _), _ = written(tmp_path, with_overlays(reviewed, *masks))
    (finding,) = result["findings"]
    assert finding["mask"] == "stub-1-myocardium.nii.gz"
    assert list(finding["masks"]) == ["../Myocardium", "Blood pool"]
    assert all(voxels(tmp_path / name).sum() == 3 * 8 * 12 for name in finding["masks"].values())


def test_a_value_map_is_written_under_its_name(reviewed, tmp_path):
    values = Volume(reviewed.image.voxels + np.float32(2000), reviewed.image.geometry, units="ms")
    case = with_overlays(reviewed, whole=(ValueMap("t1_ms", "T1", values),))
    (result, _), _ = written(tmp_path, case)
    assert "t1_ms.nii.gz" in result["files"]
    assert np.array_equal(voxels(tmp_path / "t1_ms.nii.gz"), values.voxels[0])


def test_no_byte_gives_identity_away_when_it_is_hidden(reviewed, identity_in, tmp_path):
    for name, hide in (("shown", False), ("hidden", True)):
        results = ResultFolder(tmp_path / name, PLAIN, [reviewed.series], hide_identity=hide)
        results.add(reviewed)
        results.finish()
    assert identity_in(tmp_path / "shown") == identity_in.planted - {"19570413", "20240229"}
    assert identity_in(tmp_path / "hidden") == set()
    assert "burned" in results.notes[0]


def test_dicom_formats_are_written_and_said_to_keep_identity(reviewed, tmp_path):
    dicom = [one for one in Format if one.is_dicom]
    (result, _), results = written(tmp_path, reviewed, formats=dicom, hide_identity=True)
    assert {"sr.dcm", "seg.dcm", "sc-1.dcm", "sc-2.dcm", "sc-3.dcm"} <= set(result["files"])
    assert b"Quux" in (tmp_path / "sr.dcm").read_bytes()
    assert "still identify the patient" in results.notes[1]


def test_two_patients_never_share_a_report(reviewed, demo, pdf_text, tmp_path):
    other = scan([demo.capsule.path]).series[0]
    skipped = Result(None, (other.info,), Status.NOT_ANALYSED, reason="Too dark.")
    cases = reviewed, Case(other, None, (skipped,)), replace(reviewed, measurements=())
    records, _ = written(tmp_path, *cases, formats=[Format.PDF])
    assert [one["files"][-1] for one in records] == [
        *["report.pdf"] * 2,
        "report-2.pdf",
        "report.pdf",
    ]
    assert "Too dark." not in pdf_text(tmp_path / "report.pdf")
    assert "Nothing was analysed or measured." in pdf_text(tmp_path / "report-2.pdf")
    assert "Quux" not in pdf_text(tmp_path / "report-2.pdf")


def test_an_input_with_the_name_of_an_output_is_kept(tmp_path):
    source = tmp_path / "t1_ms.nii.gz"
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.ones((2, 8, 8), np.float32)), source)
    before, series = source.read_bytes(), scan([source]).series[0]
    volume = series.open()
    result = Result("t1", (series.info,), Status.OK, overlays=(ValueMap("t1_ms", "T1", volume),))
    (record,), results = written(tmp_path, Case(series, volume, (result,)))
    assert (source.read_bytes(), record["files"], results.refused) == (before, [], True)
    assert "one of the files read" in results.notes[0]


@pytest.mark.parametrize("kind", [Format.SEG, Format.CLIP, Format.GEOJSON])
def test_a_format_with_nothing_to_hold_is_said_and_is_no_failure(reviewed, kind, tmp_path):
    _, results = written(
        tmp_path, with_overlays(replace(reviewed, measurements=())), formats=[kind]
    )
    assert not results.refused
    assert kind.label in results.notes[0]

import shutil
from pathlib import Path

import pytest

from core.phantoms.cohort import write_patient

pytestmark = pytest.mark.usefixtures("analysed")


def found(ran, tree):
    return [
        (
            *(Path(name).relative_to(tree).as_posix() for name in one["sources"]),
            round(one["findings"][0]["measurements"]["suv_max"]),
        )
        for one in ran.results
    ]


@pytest.mark.parametrize("patient_id", ["PHANTOM-0", "ANONYMOUS"])
def test_studies_with_the_same_uids_are_each_analysed_once(analyze, tmp_path, patient_id):
    tree, sample = tmp_path / "tree", write_patient(tmp_path / "sample", 0, 7, PatientID=patient_id)
    for name, suv in (("a", 4), ("b/1", 4), ("b/2", 9)):
        write_patient(tree / name, 0, suv, PatientID=patient_id)
    (tree / "c").symlink_to(sample)
    (tree / "d").symlink_to(sample)
    shutil.make_archive(tree / "e", "zip", sample)
    for link, target in ((tree / "latest", tree / "a"), (sample / "loop", sample)):
        link.symlink_to(target)
    (sample / "up").symlink_to(tree)
    expected = {"a": 4, "b/1": 4, "b/2": 9, "c": 7, "d": 7, "e.zip": 7}
    ran = analyze(tree)
    assert sorted(found(ran, tree)) == [(f"{n}/pet", f"{n}/ct", suv) for n, suv in expected.items()]
    assert ran.status == 0 and "6 of 6 studies" in ran.err


@pytest.mark.parametrize("copy", ["pet-again", "pet/backup", "../stray"])
def test_a_series_or_slice_that_is_stored_twice_makes_no_second_study(analyze, tmp_path, copy):
    study = write_patient(tmp_path / "tree" / "a", 0, 4)
    shutil.copytree(study / "pet", tmp_path / "copy")
    for path in sorted((tmp_path / "copy").iterdir())[1:] if "stray" in copy else ():
        path.unlink()
    (tmp_path / "copy").rename(study / copy)
    assert found(analyze(study.parent), study) == [("pet", "ct", 4)]

import errno
import io
import shutil
import threading
from pathlib import Path

import pydicom
import pytest
from pydicom.uid import ImplicitVRLittleEndian, JPEGLSLossless

from core.archive import shelf
from core.archive.errors import ArchiveError
from core.archive.retrieval import retrieve
from core.errors import CancelledError, CapsightError
from core.progress import Progress
from core.readers.catalogue import scan
from tests.core.archive.fixtures import PASSWORD, ask, study


def fetch(archive, objects, root, progress=None, **options):
    progress, uid = progress or Progress(), objects[0].StudyInstanceUID
    return ask(archive, lambda c: retrieve(c, uid, root, progress, **options), PASSWORD, progress)


def frames(path):
    return sorted(one.info.frames for one in scan([path]).series)


def test_objects_arrive_as_stored(hospital, relayed, tmp_path):
    archive, steps = relayed[0], []
    objects = study([2], syntax=JPEGLSLossless, PatientName="Ωμέγα^山田", PatientID="Ü-1")
    same = {
        name: objects[0][name].value for name in ("StudyInstanceUID", "PatientID", "PatientName")
    }
    objects += study([3], **same) + study([1], Modality="MR", **same)
    objects[2].file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    hospital.put(objects)
    got = fetch(archive, objects, tmp_path, Progress(lambda *step: steps.append(step)))

    assert (frames(got.folder), got.remark, max(steps)) == ([1, 2, 3], "", (6, 6))
    arrived = {one.SOPInstanceUID: one for one in map(pydicom.dcmread, got.folder.rglob("*.dcm"))}
    for one in objects:
        copy = arrived[one.SOPInstanceUID]
        assert copy.file_meta.TransferSyntaxUID == one.file_meta.TransferSyntaxUID
        assert (copy.PixelData, copy.PatientName) == (one.PixelData, "Ωμέγα^山田")
    assert list(tmp_path.iterdir()) == [got.folder]
    assert got.folder.stat().st_mode & 0o077 == 0

    steps.clear()
    assert fetch(archive, objects, tmp_path, Progress(lambda *step: steps.append(step))) == got
    assert not steps  # Nothing was fetched again.


def test_over_tls(guarded, protocol, tmp_path):
    objects = study(side=128)
    assert not any(ask(guarded(protocol), lambda one: [*one.store(objects)], PASSWORD))
    assert frames(fetch(guarded(protocol), objects, tmp_path).folder) == [2, 3]


@pytest.mark.parametrize("how", ["cut", "cancelled"])
def test_an_interrupted_study_is_not_shown_and_is_resumed(hospital, relayed, tmp_path, how):
    (archive, relay), root, progress = relayed, tmp_path / "shelf", Progress()
    hospital.put(objects := study([8, 2], side=128))
    whole_bytes = len(objects) * len(objects[0].PixelData)
    relay.budget, relay.stalls = 0.8 * whole_bytes, how == "cancelled"
    if how == "cancelled":
        threading.Thread(target=lambda: relay.spent.wait(20) and progress.cancel()).start()
    with pytest.raises(CancelledError if how == "cancelled" else ArchiveError) as failure:
        fetch(archive, objects, root, progress)
    assert how == "cancelled" or "broke off" in str(failure.value)

    (left,) = shelf.kept_studies(root)
    assert left.extent == "Interrupted"
    zipped = Path(shutil.make_archive(tmp_path / "zipped", "zip", root))
    assert not any(scan([one]).series for one in (tmp_path, root, left.folder, zipped))

    staged = sorted(root.rglob("*.dcm"))
    for path in staged[:1]:
        path.write_bytes(path.read_bytes()[:-100])  # As a power cut may leave it.
    relay.mend()
    got = fetch(archive, objects, root)
    assert frames(got.folder) == [2, 8] and not scan([root]).failures
    assert relay.replied < whole_bytes * (1.25 - len(staged[1:]) / len(objects))
    assert [one.extent for one in shelf.kept_studies(root)] == ["Whole study"]


def test_chosen_series_then_the_rest_then_what_the_archive_gained(hospital, relayed, tmp_path):
    archive, objects = relayed[0], study([3, 3])
    hospital.put(objects[:-1])
    got = fetch(archive, objects, tmp_path, series_uids=[objects[-1].SeriesInstanceUID])
    assert frames(got.folder) == [2] and "Only 1 of this study's 2 series" in got.remark
    assert [one.extent for one in shelf.kept_studies(tmp_path)] == ["1 of 2 series"]
    (got.folder / "notes.txt").write_text("mine")
    hospital.put(objects[-1:])
    assert fetch(archive, objects, tmp_path).folder == got.folder
    assert frames(got.folder) == [3, 3] and (got.folder / "notes.txt").exists()
    with pytest.raises(ArchiveError, match="no such series"):
        fetch(archive, objects, tmp_path, series_uids=["1.2.3"])
    shelf.delete(*shelf.kept_studies(tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_study_that_grows_meanwhile_is_not_whole(hospital, relayed, tmp_path):
    objects = study([2, 1])
    hospital.put(objects[:2])
    arrive = Progress(lambda done, _: done == 1 and hospital.put(objects[2:]))
    with pytest.raises(ArchiveError, match="changed in the archive"):
        fetch(relayed[0], objects, tmp_path, arrive)
    assert not scan([tmp_path]).series
    assert frames(fetch(relayed[0], objects, tmp_path).folder) == [1, 2]


def test_one_uid_under_two_patients_is_not_mixed(hospital, relayed, tmp_path):
    ours = study([2])
    hospital.put(ours + study([3], StudyInstanceUID=ours[0].StudyInstanceUID))
    with pytest.raises(ArchiveError, match="several patients"):
        fetch(relayed[0], ours, tmp_path)
    with pytest.raises(ArchiveError):
        fetch(relayed[0], ours, tmp_path, patient_id=ours[0].PatientID)
    assert not scan([tmp_path]).series


def test_a_full_disk_is_named(hospital, relayed, tmp_path, monkeypatch):
    class Full(io.FileIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    hospital.put(objects := study())
    real = Path.open
    monkeypatch.setattr(
        Path, "open", lambda p, mode="r", **k: Full(p, "x+") if "x" in mode else real(p, mode, **k)
    )
    with pytest.raises(CapsightError, match="no space left on device"):
        fetch(relayed[0], objects, tmp_path)
    assert not scan([tmp_path]).series


def test_a_study_is_retrieved_by_one_at_a_time(tmp_path):
    with (
        shelf.claimed(tmp_path / "study"),
        pytest.raises(ArchiveError, match="being retrieved already"),
        shelf.claimed(tmp_path / "study"),
    ):
        pass

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile

import cv2
import numpy as np
import pytest
import SimpleITK as sitk

from core.errors import CancelledError
from core.images.geometry import StackGeometry
from core.phantoms.dicom import write_stack
from core.phantoms.slide import write_pyramid
from core.progress import Progress
from core.readers import catalogue, limits
from core.readers.catalogue import scan

NOISE = np.random.default_rng(0).integers(0, 255, (256, 256, 3), np.uint8)
SINGLE_FILES = ["a.dcm", "a.nii.gz", "a.mp4", "a.tiff", "a.png", "a.jpg"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One small file of each format, and a stack of three slices."""
    folder = tmp_path_factory.mktemp("mixed")
    stored = NOISE[:3, :4].astype(np.uint16)
    write_stack(folder / "ct", stored, StackGeometry.axial(stored.shape, (1, 1, 1)), "stack")
    write_stack(folder, stored[:1], StackGeometry.axial((1, 4, 3), (1, 1, 1)), "lone")
    (folder / "0000.dcm").rename(folder / "a.dcm")
    sitk.WriteImage(sitk.GetImageFromArray(NOISE), folder / "a.nii.gz")
    write_pyramid(folder / "a.tiff", NOISE, 1)
    writer = cv2.VideoWriter(str(folder / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 5, (256, 256))
    writer.write(NOISE)
    writer.release()
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(str(folder / name), NOISE)
    (folder / "readme.txt").write_text("Not an image")
    (folder / "._a.dcm").write_bytes(b"\0\5\x16\7")
    return folder


def contents(found):
    assert found.failures == ()
    return [
        (series.info.kind, series.info.frames, series.thumbnail(16).tobytes())
        for series in found.series
    ]


def test_a_folder_gives_every_series_and_passes_over_other_files(mixed):
    found = sorted((kind, frames) for kind, frames, _ in contents(scan([mixed])))
    assert found == [
        ("frames", 1),
        ("frames", 2),
        ("slide", 1),
        ("volume", 1),
        ("volume", 3),
        ("volume", 256),
    ]


def test_overlapping_inputs_give_each_series_once(mixed):
    assert contents(scan([mixed, mixed / "ct", mixed / "a.mp4", mixed])) == contents(scan([mixed]))


def test_keys_are_stable_and_distinct(mixed):
    def keys(*paths):
        return [series.info.key for series in scan(paths).series]

    assert keys(mixed) == keys(mixed / "ct" / "..")
    parts = [*keys(mixed), *keys(mixed / "ct" / "0000.dcm"), *keys(mixed / "ct" / "0001.dcm")]
    assert len(set(parts)) == len(parts)


def test_a_zip_reads_like_its_folder_and_leaves_nothing_behind(mixed, tmp_path, monkeypatch):
    archive = shutil.make_archive(str(tmp_path / "study"), "zip", mixed)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert sorted(contents(scan([archive]))) == sorted(contents(scan([mixed])))
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_a_zip_cannot_write_outside_its_folder(mixed, tmp_path, monkeypatch):
    (scratch := tmp_path / "deep" / "scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("../../up.nii.gz", f"{tmp_path}/absolute.nii.gz"):
            archive.writestr(name, (mixed / "a.nii.gz").read_bytes())
    found = scan([tmp_path / "a.zip"])
    assert len(contents(found)) == 2
    assert {path.parent.parent for path in tmp_path.rglob("*.nii.gz")} == {scratch}


def test_a_zip_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_RATIO_FROM_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.dcm", bytes(2**22))
    assert "over the limit" in scan([tmp_path / "a.zip"]).failures[0].cause


@pytest.mark.parametrize(
    "name",
    [
        "Müller 患者 [1] %d",
        pytest.param(
            b"M\xfcller", marks=pytest.mark.skipif(sys.platform != "linux", reason="Linux names")
        ),
    ],
)
def test_any_path_opens(mixed, tmp_path, name):
    copy = shutil.copytree(mixed, tmp_path / os.fsdecode(name))
    assert contents(scan([copy])) == contents(scan([mixed]))


@pytest.mark.parametrize("name", SINGLE_FILES)
@pytest.mark.parametrize("fault", ["empty", "truncated", "foreign"])
@pytest.mark.parametrize("named", [True, False])
def test_a_bad_file_is_named_with_its_cause(mixed, tmp_path, name, fault, named):
    whole = (mixed / name).read_bytes()
    content, cause = {
        "empty": (b"", "empty"),
        "truncated": (whole[: len(whole) // 2], "truncated"),
        "foreign": (b"Dear doctor, " * 50, "despite its name"),
    }[fault]
    (tmp_path / name).write_bytes(content)
    found = scan([tmp_path / name if named else tmp_path, mixed / "ct"])
    assert [series.info.description for series in found.series] == ["stack"]
    (failure,) = found.failures
    assert failure.path == tmp_path / name
    assert cause in failure.cause


def test_inputs_without_images_fail(mixed, tmp_path):
    paths = [tmp_path, tmp_path / "absent", mixed / "readme.txt"]
    assert [failure.path for failure in scan(paths).failures] == paths


def test_frames_are_in_natural_order_and_a_bad_one_keeps_its_place(tmp_path):
    for number, size in ((1, 8), (2, 8), (10, 16)):
        cv2.imwrite(str(tmp_path / f"img ({number}).png"), np.full((size, size), number, np.uint8))
    (tmp_path / "img (3).png").touch()
    found = scan([tmp_path])
    frames = list(found.series[0].open().stream())
    assert [None if frame is None else frame[0, 0, 0] for frame in frames] == [1, 2, None, 10]
    assert frames[3].shape == (8, 8, 3)
    assert found.failures[0].path.name == "img (3).png"


def test_a_picture_needs_no_medical_library(mixed):
    script = (
        "import sys; from core.readers.catalogue import scan;"
        "assert scan([sys.argv[1]]).series[0].open().frame(0) is not None; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, mixed / "a.jpg"], text=True)
    heavy = {"pydicom", "SimpleITK", "imagecodecs", "openslide", "cachetools", "scipy", "tifffile"}
    assert heavy.isdisjoint(modules.split())


def test_the_list_fills_as_it_goes_and_can_be_cancelled(mixed, monkeypatch):
    monkeypatch.setattr(catalogue, "FIRST_PARTIAL_S", -1)
    partials = []
    final = scan([mixed / "ct"], Progress(on_partial=partials.append)).series[0].info
    early = partials[0].series[0].info
    assert (early.key, early.frames, final.frames) == (final.key, 1, 3)
    progress = Progress()
    progress.cancel()
    with pytest.raises(CancelledError):
        scan([mixed], progress)


def test_a_dicomdir_opens_its_disc(data):
    (index,) = (data / "dicom-corpus" / "dicomdir").rglob("DICOMDIR")
    infos = [series.info for series in scan([index]).series]
    counts = [len({getattr(info, name) for info in infos}) for name in ("patient", "study", "uid")]
    assert (counts, sum(info.frames for info in infos)) == ([2, 6, 13], 31)

import gzip
import math
import struct
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk

from core.errors import CancelledError, UnreadableError
from core.progress import Progress
from core.readers.catalogue import scan

CODES = {"u1": 2, "i2": 4, "i4": 8, "f4": 16, "f8": 64}
CODES |= {"i1": 256, "u2": 512, "u4": 768, "i8": 1024, "u8": 1280}
LARGE = np.random.default_rng(0).integers(-1000, 3000, (21, 300, 200), np.int16)
"""It is read in several pieces."""


def content(voxels, order="<", scale=(1, 0), offset=352, slice_step_mm=2.5):
    header = bytearray(offset)
    sizes = [voxels.ndim, *voxels.shape[::-1], *[1] * (7 - voxels.ndim)]
    sform = [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, slice_step_mm, 0]
    for at, layout, values in (
        (0, "i", [348]),
        (40, "8h", sizes),
        (70, "2h", [CODES[voxels.dtype.str[1:]], 8 * voxels.itemsize]),
        (76, "11f", [1, 1, 1, abs(slice_step_mm), 1, 1, 1, 1, offset, *scale]),
        (254, "h24x12f", [1, *sform]),
        (344, "4s", [b"n+1"]),
    ):
        struct.pack_into(order + layout, header, at, *values)
    return bytes(header) + voxels.astype(voxels.dtype.newbyteorder(order)).tobytes()


def series_of(path, data):
    path.write_bytes(data)
    catalogue = scan([path])
    if catalogue.failures:
        raise catalogue.failures[0]
    return catalogue.series[0]


def packed(data):
    return gzip.compress(data, 1)


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "scale", [(1, 0), (0, 0), (math.nan, math.nan), (1, -1024), (0.123456789, 7.7), (0, 5)]
)
def test_values_and_their_type_are_those_of_itk(tmp_path, dtype, order, scale):
    voxels = np.frombuffer(np.random.default_rng(0).bytes(120 * int(dtype[1])), dtype).copy()
    if voxels.dtype.kind == "f":
        voxels[:3] = math.nan, math.inf, -math.inf
    data = content(voxels.reshape(2, 3, 4, 5), order, scale, offset=400)
    ours = series_of(tmp_path / "a.nii", data).open().voxels
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.nii"))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "pack",
    [
        packed,
        bytes,
        lambda data: packed(data[:100]) + packed(b"") + packed(data[100:]),
        lambda data: b"".join(packed(data[at : at + 65279]) for at in range(0, len(data), 65279)),
        lambda data: packed(data + b"more"),
        lambda data: packed(data) + bytes(512),
        lambda data: packed(data) + b"not gzip",
        lambda data: packed(data)[:-8],
    ],
    ids=["plain", "not packed", "members", "blocks", "longer", "padded", "trailed", "no checksum"],
)
def test_any_gzip_that_holds_every_voxel_opens(tmp_path, pack):
    series = series_of(tmp_path / "a.nii.gz", pack(content(LARGE)))
    assert np.array_equal(series.open().voxels[0], LARGE)


@pytest.mark.parametrize("at", [-8, -5000, -1_000_000])
def test_a_changed_byte_is_refused_by_name(tmp_path, at):
    data = bytearray(packed(content(LARGE)))
    data[at] ^= 1
    with pytest.raises(UnreadableError, match=r"a\.nii\.gz.*damaged"):
        series_of(tmp_path / "a.nii.gz", data).open()


@pytest.mark.parametrize(("name", "pack"), [("a.nii", bytes), ("a.nii.gz", packed)])
def test_a_file_that_is_cut_short_after_it_was_listed_is_refused(tmp_path, name, pack):
    series = series_of(tmp_path / name, data := pack(content(LARGE)))
    (tmp_path / name).write_bytes(data[:-100])
    with pytest.raises(UnreadableError, match="truncated"):
        series.open()


def test_reading_can_be_cancelled(tmp_path):
    progress = Progress(on_step=lambda done, total: done and progress.cancel())
    with pytest.raises(CancelledError):
        series_of(tmp_path / "a.nii.gz", packed(content(LARGE))).open(progress)


def test_a_scaled_volume_that_is_stored_from_the_top_is_held_once(tmp_path):
    stored = np.arange(201, dtype=np.int16)[:, None, None] * np.ones((256, 256), np.int16)
    data = packed(content(stored, scale=(2, 1), slice_step_mm=-1))
    series = series_of(tmp_path / "a.nii.gz", data)
    tracemalloc.start()
    voxels = series.open().voxels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(voxels[0], 2 * stored[::-1] + 1)
    assert voxels.nbytes < peak < 1.5 * voxels.nbytes

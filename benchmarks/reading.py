"""Reading, cataloguing and memory, beside SimpleITK and pydicom."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks import studies
from benchmarks.harness import Cost, Row, apart, measure, peak_mb, report, reset_peak, timed
from core.errors import CancelledError
from core.progress import Progress
from core.readers.catalogue import scan

SERIES, FILES_A_SERIES = 40, 250
type Reader = Callable[[Path], np.ndarray]


def rows() -> Iterator[Row]:
    for encoding, slices in product(("uncompressed", "JPEG-LS"), (130, 1300)):
        folder, name = studies.chest_ct(slices, encoding), f"{slices:,} slices, {encoding}"
        peers = ("SimpleITK", with_simpleitk, 2), ("pydicom loop", with_pydicom, 1)
        yield from series_rows(folder, name, peers)
        yield Row("… the first slice", apart(first_slice_ms, folder), "ms", target=300)
    peers = (("SimpleITK", with_simpleitk, 2),)
    yield from series_rows(studies.chest_nifti(1300), "1,300 slices, gzipped NIfTI", peers)
    yield from catalogue_rows(studies.chest_ct(FILES_A_SERIES, "JPEG-LS", SERIES))


def series_rows(path: Path, name: str, peers: tuple) -> Iterator[Row]:
    ours, checksum, share = apart(reading, with_capsight, path)
    for peer, read, target_ratio in peers:
        theirs, their_checksum, _ = apart(reading, read, path)
        assert their_checksum == checksum, f"{peer} reads other values"
        yield timed(f"Read {name}", ours, peer, theirs, target_ratio=target_ratio)
    if share:
        yield Row("… memory above the idle process", share, "× the volume", target=1.5)


def reading(read: Reader, path: Path) -> tuple[Cost, int, float | None]:
    """With a checksum of the values, and the first reading's rise in memory over their size."""
    scan([path])
    reset_peak()
    idle_mb, voxels = peak_mb(), read(path)
    share = idle_mb and (peak_mb() - idle_mb) * 1e6 / voxels.nbytes
    checksum, repeats = crc32(voxels[::7].astype(np.int16)), 3 if len(voxels) < 1000 else 1
    del voxels
    return measure(partial(read, path), repeats, 0), checksum, share


def catalogue_rows(folder: Path) -> Iterator[Row]:
    import pydicom

    def headers() -> None:
        for path in folder.rglob("*.dcm"):
            pydicom.dcmread(path, stop_before_pixels=True)

    files = sum(series.info.frames for series in scan([folder]).series)
    assert files == SERIES * FILES_A_SERIES
    ours, peer = measure(lambda: scan([folder]), 3, 0), measure(headers, 1, 0)
    yield timed(f"Catalogue {files:,} files", ours, "pydicom", peer, target_ratio=2)


def with_capsight(path: Path, progress: Progress | None = None) -> np.ndarray:
    return scan([path]).series[0].open(progress).voxels[0]


def with_simpleitk(path: Path) -> np.ndarray:
    import SimpleITK as sitk

    with_simpleitk.image = image = studies.with_simpleitk(path)  # A view does not keep it alive.
    return sitk.GetArrayViewFromImage(image)


def with_pydicom(folder: Path) -> np.ndarray:
    """pydicom has no JPEG-LS decoder installed here, so it borrows ours."""
    import imagecodecs
    import pydicom
    from pydicom.encaps import get_frame

    files = [pydicom.dcmread(path) for path in folder.rglob("*.dcm")]
    files.sort(key=lambda file: float(file.ImagePositionPatient[2]))
    voxels = np.empty((len(files), files[0].Rows, files[0].Columns), np.int16)
    for index, file in enumerate(files):
        if file.file_meta.TransferSyntaxUID.is_compressed:
            stored = imagecodecs.jpegls_decode(get_frame(file.PixelData, 0)).view(np.int16)
        else:
            stored = file.pixel_array
        voxels[index] = stored + int(file.RescaleIntercept)
    return voxels


def first_slice_ms(folder: Path) -> float:
    def stop(_: object) -> None:
        raise CancelledError

    start = time.perf_counter()
    try:
        with_capsight(folder, Progress(on_partial=stop))
    except CancelledError:
        return 1000 * (time.perf_counter() - start)
    raise AssertionError("no slice was handed over early")


if __name__ == "__main__":
    report(rows)

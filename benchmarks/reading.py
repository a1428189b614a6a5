"""Reading, cataloguing and memory, beside SimpleITK and pydicom.

The series are the sample chest CT's slices, repeated to length. Files are in the system's cache.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import DATA, Row, print_table
from core.errors import CancelledError
from core.images.volume import Volume
from core.progress import Progress
from core.readers.catalogue import scan

SLICE_COUNTS = (130, 1300)
CATALOGUE_FILES, FILES_A_SERIES = 10_000, 250
ENCODINGS = ("uncompressed", "JPEG-LS")


def main() -> None:
    if not DATA.is_dir():
        sys.exit(f"No real data at {DATA}; set CAPSIGHT_TEST_DATA")
    print_table(rows())


def rows() -> Iterator[Row]:
    for encoding in ENCODINGS:
        for slices in SLICE_COUNTS:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                write_series(folder, slices, slices, encoding)
                yield from series_rows(folder, f"{slices:,} slices, {encoding}", encoding)
    with tempfile.TemporaryDirectory() as scratch:
        write_series(Path(scratch), CATALOGUE_FILES, FILES_A_SERIES, "JPEG-LS")
        yield from catalogue_rows(Path(scratch))


def series_rows(folder: Path, name: str, encoding: str) -> Iterator[Row]:
    peers = {"SimpleITK": (with_simpleitk, "2×"), "pydicom": (with_pydicom, "1×")}
    readers = [with_capsight, *(read for read, _ in peers.values())]
    expected = with_capsight(folder)
    for read in readers[1:]:
        assert np.array_equal(read(folder), expected), f"{read.__name__} reads other values"
    del expected
    ours, *others = side_by_side([partial(read, folder) for read in readers])
    for (peer, (_, target)), peer_ms in zip(peers.items(), others, strict=True):
        yield Row(f"Read {name}", ours, "ms", peer, peer_ms, target)
    yield Row(f"First slice of {name}", afresh(first_slice_ms, folder), "ms", target="300 ms")
    yield Row(f"Peak memory, {name}", afresh(peak_share, folder), "× volume", target="1.5")


def catalogue_rows(folder: Path) -> Iterator[Row]:
    import pydicom

    def headers() -> None:
        for path in folder.rglob("*.dcm"):
            pydicom.dcmread(path, stop_before_pixels=True)

    assert sum(series.info.frames for series in scan([folder]).series) == CATALOGUE_FILES
    ours, peer = side_by_side([lambda: scan([folder]), headers])
    yield Row(f"Catalogue {CATALOGUE_FILES:,} files", ours, "ms", "pydicom", peer, "2×")
    start, listed = time.perf_counter(), []
    scan([folder], Progress(on_partial=lambda _: listed.append(time.perf_counter())))
    yield Row(
        "First series listed", 1000 * (min(listed, default=time.perf_counter()) - start), "ms"
    )


def with_capsight(folder: Path, progress: Progress | None = None) -> np.ndarray:
    volume = scan([folder]).series[0].open(progress)
    assert isinstance(volume, Volume)
    return volume.voxels[0]


def with_simpleitk(folder: Path) -> np.ndarray:
    import SimpleITK as sitk

    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder / "0")))
    with_simpleitk.image = reader.Execute()  # type: ignore[attr-defined]
    return sitk.GetArrayViewFromImage(with_simpleitk.image)  # type: ignore[attr-defined]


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


def side_by_side(works: list[Callable[[], object]], rounds: int = 3) -> list[float]:
    """Median milliseconds of each, taking turns so that other load falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(1000 * (time.perf_counter() - start))
    return [median(own) for own in times]


def afresh(measure: Callable[[Path], float], folder: Path) -> float:
    """In a new process, which has imported no decoder and has no freed memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, folder).result()


def first_slice_ms(folder: Path) -> float:
    def stop(_: object) -> None:
        raise CancelledError

    start = time.perf_counter()
    try:
        with_capsight(folder, Progress(on_partial=stop))
    except CancelledError:
        return 1000 * (time.perf_counter() - start)
    raise AssertionError("no slice was handed over early")


def peak_share(folder: Path) -> float:
    """The most memory held after any few slices, above the idle process, over the volume's size."""
    process = psutil.Process()
    idle, held = process.memory_info().rss, []
    voxels = with_capsight(folder, Progress(lambda *_: held.append(process.memory_info().rss)))
    return (max(*held, process.memory_info().rss) - idle) / voxels.nbytes


def write_series(folder: Path, files: int, files_a_series: int, encoding: str) -> None:
    import pydicom
    from pydicom import uid

    sample = DATA / "samples" / "chest-ct"
    sources: list[Any] = [pydicom.dcmread(path) for path in sample.glob("*.dcm")]
    sources.sort(key=lambda source: float(source.ImagePositionPatient[2]))
    if encoding == "uncompressed":
        for source, voxels in zip(sources, with_capsight(sample), strict=True):
            source.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            source.add_new("PixelData", "OW", (voxels - int(source.RescaleIntercept)).tobytes())
    for number in range(files):
        series, index = divmod(number, files_a_series)
        source = sources[index % len(sources)]
        source.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[str(series)])
        source.SOPInstanceUID = uid.generate_uid()
        source.InstanceNumber = index + 1
        source.ImagePositionPatient[2] = 2.5 * index
        (folder / str(series)).mkdir(exist_ok=True)
        source.save_as(folder / str(series) / f"{index}.dcm", enforce_file_format=True)


if __name__ == "__main__":
    main()

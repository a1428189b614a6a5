"""Large studies, made once from the real samples and the phantoms, and the jobs run on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SAMPLES, generated
from core.images.geometry import StackGeometry
from core.readers.catalogue import scan
from core.readers.series import OpenSeries

NODULE_MM, TUMOUR_MM = (57.2, 84.9, -115.6), (-39.8, -25.8, -98.6)
BODY_LENGTHS = 5
SUV_STEP = 0.002
HEART_STEP_MM = 4.0
SLIDE_PX, MICRONS_PER_PX = (100_000, 80_000), 0.25
DOWNSAMPLES, TILE_PX = (1, 4, 16, 64, 256), 256
SECTION_MICRONS_PER_PX = 8


@dataclass(frozen=True)
class Job:
    title: str
    path: Path
    options: tuple[str, ...] = ()
    """Those that the window and the command line both take."""
    formats: tuple[str, ...] = ()
    target_ms: float | None = None


def jobs() -> Iterator[Job]:
    """Every model, on a sample and then on a study of about ten times the size or more."""

    def model(name: str) -> tuple[str, str]:
        return "--model", name

    click = "--at", ",".join(map(str, NODULE_MM))
    yield Job("One nodule, CT of 133 slices", SAMPLES / "chest-ct", click)
    yield Job("Nodule search, 133 slices", SAMPLES / "chest-ct", model("nodule"), target_ms=20_000)
    yield Job("Nodule search, 1,300 slices", chest_ct(1300), model("nodule"), ("pdf", "sr", "seg"))
    yield Job("Nodule search, 1,300 slices of NIfTI", chest_nifti(1300), model("nodule"))
    for name in ("hotspots", "petct"):
        yield Job(f"`{name}`, 55 slices", SAMPLES / "lung-petct", model(name), target_ms=3000)
    yield Job("`petct`, 550 slices", whole_body(), model("petct"), ("pdf", "sr", "seg"))
    yield Job("`cardiac`, 2 × 25 images", SAMPLES / "cardiac-cine", model("cardiac"))
    yield Job("`cardiac`, 20 × 25 images", cine(20), model("cardiac"), ("pdf",))
    yield Job("`t1`, 3 MOLLI slices", molli(3), model("t1"))
    yield Job("`t1`, 30 MOLLI slices", molli(30), model("t1"), ("pdf",))
    yield Job("`cardiac-t1`, 3 MOLLI slices", molli(3), model("cardiac-t1"))
    yield Job("`bleeding`, 369 frames", SAMPLES / "capsule-montage.mp4")
    yield Job("`bleeding`, 3,690 frames", capsule(3690), formats=("pdf", "clip"))
    section = SAMPLES / "slides" / "breast-section.tiff"
    yield Job("`invasive`, a section at 8 µm", section, model("invasive"))
    task = "`invasive`, 100,000 × 80,000 pixels"
    yield Job(task, slide(), model("invasive"), ("pdf", "geojson"), 30_000)
    small = SAMPLES / "slides" / "cmu_small_region.svs"
    yield Job("`breast`, 2,220 × 2,967 pixels", small, model("breast"))


def chest_ct(slices: int, encoding: str = "uncompressed", series: int = 1) -> Path:
    name = f"ct-{series}x{slices}-{encoding}"
    return generated(name, _write_ct, slices, encoding, series)


def chest_nifti(slices: int) -> Path:
    return generated(f"ct-{slices}.nii.gz", _write_nifti, chest_ct(slices))


def whole_body() -> Path:
    return generated("whole-body", _write_whole_body)


def cine(slices: int) -> Path:
    return generated(f"cine-{slices}", _write_cine, slices)


def molli(slices: int) -> Path:
    return generated(f"molli-{slices}", _write_molli, slices)


def capsule(frames: int) -> Path:
    from core.phantoms.capsule import write_long_capsule

    return generated(f"capsule-{frames}.mp4", write_long_capsule, frames)


def slide() -> Path:
    """Half of it is real tiles."""
    return generated("pyramid.tiff", _write_slide)


def opened(path: Path) -> OpenSeries:
    (series,) = scan([path]).series
    return OpenSeries(series.info, series.open())


def afresh(series: OpenSeries) -> OpenSeries:
    """The same voxels as another volume, so that no analysis answers from memory."""
    return OpenSeries(series.info, replace(series.image))


def _write_ct(folder: Path, slices: int, encoding: str, series: int) -> None:
    """The sample, interpolated to so many slices, with its own headers."""
    import imagecodecs
    import pydicom
    from pydicom import encaps, uid

    volume = opened(SAMPLES / "chest-ct").image
    header = pydicom.dcmread(min((SAMPLES / "chest-ct").glob("*.dcm")))
    hu = volume.voxels[0]
    for index, at in enumerate(np.linspace(0, len(hu) - 1.001, slices)):
        plane = hu[int(at)] * (1 - at % 1) + hu[int(at) + 1] * (at % 1)
        stored = (plane - int(header.RescaleIntercept)).astype(np.int16)
        if encoding == "uncompressed":
            header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            header.add_new("PixelData", "OW", stored.tobytes())
        else:
            header.PixelData = encaps.encapsulate([imagecodecs.jpegls_encode(stored.view("u2"))])
        header.ImagePositionPatient = volume.geometry.index_to_patient((at, 0, 0)).round(8).tolist()
        header.InstanceNumber = index + 1
        for number in range(series):
            header.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[folder.name, str(number)])
            header.SOPInstanceUID = uid.generate_uid()
            (folder / str(number)).mkdir(parents=True, exist_ok=True)
            header.save_as(folder / str(number) / f"{index}.dcm", enforce_file_format=True)


def with_simpleitk(path: Path) -> Any:
    """The image of a `chest_ct` or a `chest_nifti`."""
    import SimpleITK as sitk

    series = sitk.ImageSeriesReader.GetGDCMSeriesFileNames
    return sitk.ReadImage(path if path.is_file() else series(str(path / "0")))


def _write_nifti(path: Path, folder: Path) -> None:
    import SimpleITK as sitk

    sitk.WriteImage(sitk.Cast(with_simpleitk(folder), sitk.sitkInt16), path)


def _write_whole_body(folder: Path) -> None:
    """The sample chest with copies of it below, their lungs filled in, and a PET twice as fine."""
    from core.analyses.hotspots.boxes import spacing_mm
    from core.analyses.hotspots.suv import in_suv
    from core.phantoms.dicom import write_stack

    ct, pet = (opened(SAMPLES / "lung-petct" / name).image for name in ("ct-images", "pet-ac"))
    hu, suv = ct.voxels[0], (in_suv(pet).voxels[0] / SUV_STEP).round().astype(np.uint16)
    as_suv = {"Units": "GML", "SUVType": "BW", "CorrectedImage": ["ATTN", "DECY"]}
    as_suv |= {"Modality": "PT", "RescaleSlope": SUV_STEP, "RescaleIntercept": 0}
    for name, volume, chest, below, fineness, attributes in (
        ("ct", ct, hu, np.maximum(hu, -100), 1, {}),
        ("pet", pet, suv, suv, 2, as_suv),
    ):
        voxels = np.concatenate([below] * (BODY_LENGTHS - 1) + [chest])
        steps_mm = spacing_mm(volume.geometry)
        first_mm = volume.geometry.origins_mm[0] - (0, 0, (len(voxels) - len(chest)) * steps_mm[0])
        for axis in range(3):
            voxels = voxels.repeat(fineness, axis)
        grid = StackGeometry.axial(voxels.shape, tuple(steps_mm / fineness), tuple(first_mm))
        write_stack(folder / name, voxels, grid, name, **attributes)


def _write_cine(folder: Path, slices: int) -> None:
    volume = opened(SAMPLES / "cardiac-cine").image
    beat = [{"TriggerTime": 40.0 * phase} for phase in range(len(volume.voxels))]
    _write_heart(folder, "Cine", volume.voxels, volume.geometry, slices, beat)


def _write_molli(folder: Path, slices: int) -> None:
    from core.phantoms import heart

    images = heart.inversion_images(heart.NATIVE_T1_MS, heart.MOLLI_MS)
    times = [{"InversionTime": one} for one in heart.MOLLI_MS]
    _write_heart(folder, "MOLLI native", images, heart.geometry(), slices, times)


def _write_heart(
    folder: Path, name: str, images: np.ndarray, grid: StackGeometry, slices: int, by_phase: list
) -> None:
    """Each slice of (phase, slice, row, column) `images` is repeated, to make up the number."""
    from core.phantoms import dicom

    origins_mm = grid.origins_mm[0] + np.outer(np.arange(slices), grid.normal) * HEART_STEP_MM
    grid = replace(grid, origins_mm=origins_mm, thickness_mm=HEART_STEP_MM)
    for number, (index, phase) in enumerate(np.ndindex(slices, len(images)), 1):
        stored = images[phase, index * images.shape[1] // slices].round().astype(np.uint16)
        attributes = dicom.placement(grid, index) | by_phase[phase]
        attributes |= {"Modality": "MR", "ImageType": ["ORIGINAL", "PRIMARY", "M"]}
        dicom.save(dicom.image(stored, name, number, **attributes), folder / f"{number}.dcm")


def _write_slide(path: Path) -> None:
    import cv2
    import tifffile

    section = tifffile.imread(SAMPLES / "slides" / "breast-section.tiff")
    # Round the darkest part, so that the heatmap has both tumour and stroma to outline.
    x, y = np.clip(cv2.minMaxLoc(cv2.blur(section[..., 0], (384, 384)))[2], 384, None)
    tissue = section[y - 384 : y + 384, x - 384 : x + 384]
    cells = tifffile.imread(SAMPLES / "slides" / "cmu_small_region.svs")[1800:2568, 750:1518]
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in DOWNSAMPLES:
            zoom = SECTION_MICRONS_PER_PX / MICRONS_PER_PX / downsample
            # Fine levels, which the section lacks, repeat another sample's cells.
            repeat = cells if zoom > 2 else cv2.resize(tissue, None, fx=zoom, fy=zoom)
            width, height = (side // downsample for side in SLIDE_PX)
            tiff.write(
                _tiles(repeat, width, height),
                shape=(height, width, 3),
                dtype=np.uint8,
                photometric="ycbcr",
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                subfiletype=int(downsample > 1),
                resolution=(1e4 / (MICRONS_PER_PX * downsample),) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )


def _tiles(repeat: np.ndarray, width: int, height: int) -> Iterator[bytes]:
    """`repeat` over the middle half, and glass to either side."""
    import imagecodecs

    encoded: dict[tuple[int, int, bytes], bytes] = {}
    span = np.arange(TILE_PX)
    for top, left in product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
        glass = np.abs(left + span - width / 2) > width / 4
        key = top % len(repeat), left % len(repeat), glass.tobytes()
        if key not in encoded:
            tile = repeat[np.ix_((top + span) % len(repeat), (left + span) % len(repeat))]
            tile[:, glass] = 243
            encoded[key] = bytes(imagecodecs.jpeg_encode(tile, level=80))
        yield encoded[key]

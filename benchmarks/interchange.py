"""Writing and reading outlines on the sample chest CT, beside the libraries' own ways."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from benchmarks.harness import SAMPLES, Row, measure, private_folders, report, timed
from benchmarks.reporting import review
from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Mask
from core.export.dicom.report import structured_report
from core.export.dicom.segmentation import segmentation
from core.export.nifti import mask_nifti
from core.images.regrid import crop
from core.readers.catalogue import scan
from core.readers.masks import read_mask_file
from core.review.case import Case

NODULES = 20


def written(scratch: Path) -> Iterator[Row]:
    folder = SAMPLES / "chest-ct"
    series = scan([folder]).series[0]
    volume = series.open()
    ball = np.linalg.norm(np.indices((9, 31, 31)).T / (4, 15, 15) - 1, axis=-1).T <= 1
    boxes = [np.s_[6 * n : 6 * n + 9, 200:231, 20 * n : 20 * n + 31] for n in range(NODULES)]
    masks = [Mask(ball, crop(volume.geometry, box)) for box in boxes]
    labels = np.zeros(volume.geometry.shape, np.uint8)
    for number, box in enumerate(boxes, 1):
        labels[box][ball] = number
    sizes = {"long_axis_mm": 21.0, "short_axis_mm": 20.0, "volume_mm3": 4500.0}
    findings = tuple(
        Finding(str(number), "Nodule", 0.5, sizes, (0, 0, -100), overlays=(mask,))
        for number, mask in enumerate(masks)
    )
    case = Case(series, volume, (Result("nodule", (series.info,), Status.OK, findings=findings),))

    def highdicom_seg() -> None:
        files = (one.file.path for one in series.instances)
        images = [pydicom.dcmread(path, stop_before_pixels=True) for path in files]
        tissue = codes.SCT.Tissue
        described = [
            hd.seg.SegmentDescription(number + 1, "Nodule", tissue, tissue, "MANUAL")
            for number in range(NODULES)
        ]
        identity = hd.UID(), 1, hd.UID(), 1, "Peer", "Peer", "1", "1"
        hd.seg.Segmentation(images, labels, "BINARY", described, *identity).save_as(io.BytesIO())

    ours = measure(lambda: mask_nifti(masks[:1], volume))
    lone = sitk.GetImageFromArray((labels == 1).view(np.uint8))
    peer = measure(lambda: sitk.WriteImage(lone, scratch / "mask.nii.gz"))
    yield timed("Write a nodule's NIfTI mask", ours, "SimpleITK", peer)
    ours, peer = measure(lambda: segmentation(case), 3), measure(highdicom_seg, 3)
    yield timed(f"Write a SEG of {NODULES} nodules", ours, "highdicom", peer)
    (path := scratch / "seg.dcm").write_bytes(segmentation(case))
    ours = measure(lambda: read_mask_file(path, series, volume), 3)
    joined = {"combine_segments": True, "skip_overlap_checks": True}
    peer = measure(lambda: hd.seg.segread(path).get_volume(**joined), 3)
    yield timed("… read it", ours, "highdicom", peer)
    many = review(series, volume, 10 * NODULES)
    yield timed(f"Write a SEG of {10 * NODULES} nodules", measure(lambda: segmentation(many), 1, 0))
    for count, one in ((NODULES, case), (10 * NODULES, many)):
        cost = measure(partial(structured_report, one), 1)
        yield timed(f"Write an SR of {count} nodules", cost, target=3000)


def rows() -> Iterator[Row]:
    with private_folders() as scratch:
        yield from written(scratch)


if __name__ == "__main__":
    report(rows)

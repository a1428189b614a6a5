"""Specimens from reviewed CT, PET and cardiac MR. Each holds the very voxels that were analysed."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from core.analyses.findings import Finding
from core.analyses.overlays import Mask
from core.analyses.wording import location
from core.errors import CapsightError
from core.export.nifti import voxels_nifti
from core.export.table import table
from core.images import regrid
from core.images.geometry import PointMm, StackGeometry
from core.images.volume import Volume
from core.review.case import State
from core.review.decisions import RESCALED, Review, portable
from core.training.cases.specimen import Cut, File, Source, Specimen

SUSPICION = {"benign": "Not suspicious", "malignant": "Suspicious of malignancy"}
UPTAKE = {"normal": "Not tumour", "tumour": "Tumour"}
HEART = {"normal": "A normal heart", "diseased": "A diseased heart"}
OUTLINE = {"right": "I have checked the outline"}
NODULE = {"nodule": "It is a nodule"}
COMPLETE = {"complete": "It has no other nodule"}
SLICE_MM = 80.0
BLOCK_PX = (64, 92, 92)
"""Each takes in all that training cuts round a nodule."""
AIR_HU = -1000


def specimens(review: Review) -> Iterator[Specimen]:
    """Accepting a finding says that it is there. It says nothing of what it is."""
    nodules, reviewed = [], False
    for result in review.results:
        for finding in result.findings:
            name = result.model, finding.id
            verdict = review.verdicts[name]
            # A corrected dose or pixel size has changed the image under it.
            if verdict.state is State.PROPOSED or verdict.stale == RESCALED:
                continue
            make = partial(Specimen, name=portable(finding.id, review.info))
            accepted, corrected = verdict.state.is_confirmed, bool(review.amendment(name).outlines)
            reviewed |= result.model == "nodule"
            if result.model == "petct" and not finding.caution:
                about = _about(finding, "suv_max", "SUVmax {:.1f}")
                title = f"{verdict.state.capitalize()} spot, {about}"
                cut = partial(_place, finding)
                yield make("petct", title=title, choices=UPTAKE, cut=cut, accepted=accepted)
            elif result.model == "nodule" and accepted:
                nodules.append(finding)
                own = any(not one.partner for one in review.amendment(name).outlines)
                yield from _of_nodule(finding, make, own)
            elif result.model in ("cardiac", "cardiac-t1"):
                cut = partial(_cine if result.model == "cardiac" else _map, finding)
                title = f"{verdict.state.capitalize()} heart"
                yield make(result.model, title=title, choices=HEART, cut=cut, accepted=accepted)
            elif result.model == "t1" and accepted and corrected:
                cut = partial(
                    _heart_outline, finding, bool(result.settings.get("motion_correction"))
                )
                name_of_outline = review.amendment(name).digest
                yield Specimen("heart-outline", name_of_outline, "Corrected outline", OUTLINE, cut)
    if reviewed:
        places = repr(sorted(one.point_mm or () for one in nodules))
        title = f"The whole scan, with {len(nodules)} accepted"
        name_of_scan = f"scan {zlib.crc32(places.encode())}"
        yield Specimen("nodule-detector", name_of_scan, title, COMPLETE, partial(_scan, nodules))


def _of_nodule(
    finding: Finding, make: Callable[..., Specimen], corrected: bool
) -> Iterator[Specimen]:
    title = f"Nodule, {_about(finding, 'long_axis_mm', '{:.0f} mm')}"
    yield make("nodule", title=title, choices=SUSPICION, cut=partial(_largest_slice, finding))
    if masks := _masks(finding):
        make = partial(make, title=title, cut=partial(_block, masks[0]))
        yield make("nodule-detector", choices=NODULE, implied="nodule")
        outline = make("nodule-outline", choices=OUTLINE, implied="right" * corrected)
        yield replace(outline, name=f"{outline.name} {zlib.crc32(masks[0].inside.tobytes())}")


def _about(finding: Finding, measurement: str, form: str) -> str:
    size = finding.measurements.get(measurement)
    place = f"at {location(finding)}"
    return place if size is None else f"{form.format(size)} {place}"


def _masks(finding: Finding) -> list[Mask]:
    return [one for one in finding.overlays if isinstance(one, Mask) and one.inside.any()]


def _volume(image: object) -> Volume:
    if not isinstance(image, Volume):
        raise CapsightError("A series that it was found with is not open.")
    return image


def _nifti(voxels: np.ndarray, geometry: StackGeometry, outside: float = 0, stem: str = "") -> File:
    if voxels.dtype != np.uint8:
        voxels = np.nan_to_num(voxels)
        whole = voxels.clip(-(2**15), 2**15 - 1).astype(np.int16)
        voxels = whole if np.array_equal(whole, voxels) else voxels.astype(np.float32)
    content = voxels_nifti(voxels, geometry, Volume(voxels[None], geometry), "case", outside)
    return File(f"{stem}.nii.gz", content)


def _at(point_mm: PointMm | np.ndarray) -> dict[str, str]:
    return {axis: f"{value:.4f}" for axis, value in zip("xyz", point_mm, strict=True)}


def _cropped(volume: Volume, point_mm: PointMm, shape: Sequence[float]) -> tuple[File, regrid.Box]:
    index, half = volume.geometry.patient_to_index(point_mm).round(), np.array(shape) // 2
    first, last = (index - half).clip(0).astype(int), (index + half + 1).astype(int)
    slices, rows, columns = map(slice, first.tolist(), last.tolist())
    box = slices, rows, columns
    if not (volume.geometry.contains(point_mm) and volume.readable[0, slices].all()):
        raise CapsightError("A slice at this place could not be read.")
    return _nifti(volume.voxels[0][box], regrid.crop(volume.geometry, box), AIR_HU), box


def _centres_mm(volume: Volume, mask: Mask) -> tuple[PointMm, PointMm]:
    """A nodule's middle, and that of its largest slice."""
    from core.analyses.nodule.measure import measure
    from core.analyses.nodule.outline import Outline

    if not (placed := regrid.onto(mask.inside, mask.geometry, volume.geometry)):
        raise CapsightError("The outline lies outside the scan.")
    measures = measure(volume, Outline(*placed))
    return measures.middle_mm, measures.largest_slice_mm


def _largest_slice(finding: Finding, source: Source, label: str) -> Iterator[Cut]:
    volume, masks, point_mm = _volume(source.image), _masks(finding), finding.point_mm
    assert point_mm
    geometry = volume.geometry
    if masks and geometry.shape[0] > 1:
        point_mm = _centres_mm(volume, masks[0])[1]
    shape = 1, *(SLICE_MM / np.array(geometry.pixel_spacing_mm))
    image, box = _cropped(volume, point_mm, shape)
    on_slice_mm = geometry.index_to_patient(
        [box[0].start, *geometry.patient_to_index(point_mm)[1:]]
    )
    yield {"image": image, "label": label, **_at(on_slice_mm)}


def _block(mask: Mask, source: Source, _: str) -> Iterator[Cut]:
    volume = _volume(source.image)
    middle_mm = _centres_mm(volume, mask)[0]
    image, box = _cropped(volume, middle_mm, BLOCK_PX)
    grid = regrid.crop(volume.geometry, box)
    inside = regrid.resample(mask.inside.view(np.uint8), mask.geometry, grid, 0)
    yield {"image": image, "mask": _nifti(inside, grid), **_at(middle_mm)}


def _scan(nodules: Sequence[Finding], source: Source, _: str) -> Iterator[Cut]:
    volume, marks = _volume(source.image), []
    if not volume.readable.all() or volume.geometry.gaps:
        raise CapsightError("The scan has slices that are missing or could not be read.")
    for finding in nodules:
        masks = _masks(finding)
        point_mm = _centres_mm(volume, masks[0])[0] if masks else finding.point_mm
        marks.append((*map(float, point_mm or ()), finding.measurements.get("long_axis_mm", 0.0)))
    yield {
        "image": _nifti(volume.voxels[0], volume.geometry, AIR_HU),
        "nodules": File(".csv", table(("x", "y", "z", "size_mm"), marks)),
    }


def _place(finding: Finding, source: Source, label: str) -> Iterator[Cut]:
    """The square that the networks average, so that a tilted or uneven stack loses nothing."""
    from core.analyses.hotspots.suv import in_suv
    from core.analyses.petct.patches import ACROSS, DOWN, PATCH_PX, PIXEL_MM, cut_square
    from core.images.sampling import sample, square_grid_mm

    point_mm, size, step_mm = finding.point_mm, 4 * PATCH_PX, PIXEL_MM / 2
    assert point_mm
    points_mm = square_grid_mm(point_mm, DOWN, ACROSS, size, step_mm)
    grid = StackGeometry.axial((1, size, size), (step_mm,) * 3, tuple(points_mm[0, 0]))
    files = {}
    for column, volume in (("image", _volume(source.ct)), ("pet", in_suv(_volume(source.image)))):
        cut_square(volume, point_mm)  # It refuses what the vote would.
        values = sample(volume, points_mm)[None]
        files[column] = File(
            ".nii.gz", voxels_nifti(values, grid, Volume(values[None], grid), "case")
        )
    yield {**files, "label": label, **_at(point_mm)}


def _slices(
    voxels: np.ndarray, geometry: StackGeometry, slices: np.ndarray, stem: str = ""
) -> File:
    """Stacked straight, because a heart is read slice by slice and none may be resampled."""
    steps_mm = np.arange(len(slices))[:, None] * geometry.normal * geometry.slice_spacing_mm
    straight = replace(geometry, origins_mm=geometry.origins_mm[slices[0]] + steps_mm)
    return _nifti(voxels[slices], straight, stem=stem)


def _cine(finding: Finding, source: Source, label: str) -> Iterator[Cut]:
    cine, masks = _volume(source.image), _masks(finding)
    if not masks or masks[0].inside.shape != cine.geometry.shape:
        raise CapsightError("The series has other slices than when it was reviewed.")
    slices = np.flatnonzero(np.any([one.inside.any((1, 2)) for one in masks], axis=0))
    diastole, systole = masks[0].phase, masks[-1].phase
    for name, phase in (("ED", diastole), ("ES", systole)):
        image = _slices(cine.voxels[phase], cine.geometry, slices)
        yield {"image": image, "label": label, "phase": name}


def _outlined_map(
    finding: Finding, source: Source, correct_motion: bool = False
) -> tuple[File, File]:
    from core.analyses.cardiac.ventricle import amended
    from core.analyses.t1.maps import t1_maps

    t1 = t1_maps(_volume(source.image), correct_motion).t1
    labels = amended(np.zeros(t1.geometry.shape, np.uint8), t1.geometry, _masks(finding))
    if not len(slices := np.flatnonzero(labels.any((1, 2)))):
        raise CapsightError("The heart has no outline.")
    # A file says by its name that it is a T1 map.
    return _slices(t1.voxels[0], t1.geometry, slices, "-t1_ms"), _slices(
        labels, t1.geometry, slices
    )


def _map(finding: Finding, source: Source, label: str) -> Iterator[Cut]:
    image, outline = _outlined_map(finding, source)
    yield {"image": image, "outline": outline, "label": label}


def _heart_outline(finding: Finding, correct_motion: bool, source: Source, _: str) -> Iterator[Cut]:
    image, mask = _outlined_map(finding, source, correct_motion)
    yield {"image": image, "mask": mask}

"""Maximum-intensity projections from all round a stack, as PET is read."""

from dataclasses import dataclass

import cv2
import numpy as np

from core.images.planes import Plane, corners_mm, unit
from core.images.sections import Section, even_depths_mm, row_sources
from core.images.values import quoted
from core.images.volume import Volume
from core.progress import Progress

VIEWS = 36
_WIDEST_PX = 384
_BACKGROUND_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Turntable:
    """`VIEWS` projections about the stack's axis; of an axial stack, the first is from in front."""

    sections: tuple[Section, ...]
    body_share: float
    """How much of their width ever shows more than background."""

    def body_corners_mm(self, view: int) -> np.ndarray:
        corners = self.sections[view].corners_mm.reshape(2, 2, 3)
        middles = corners.mean(axis=1, keepdims=True)
        return (middles + (corners - middles) * self.body_share).reshape(4, 3)

    def axes(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """Right and down on the screen."""
        section = self.sections[view]
        return unit(section.column_step_mm), unit(section.row_step_mm)


def turntable(volume: Volume, phase: int, progress: Progress) -> Turntable:
    stack = volume.geometry
    axis = stack.normal * np.sign(stack.normal[np.abs(stack.normal).argmax()])
    facing = np.array(Plane.nearest(axis).value[0])
    first = unit(facing - (facing @ axis) * axis)
    angles = np.linspace(0, np.pi, VIEWS // 2, endpoint=False)[:, None]
    rights = np.cos(angles) * first + np.sin(angles) * np.cross(axis, first)
    centre_mm = stack.centre_mm
    reach_mm = np.linalg.norm(np.cross(corners_mm(stack) - centre_mm, axis), axis=1).max()
    size = min(round(2 * reach_mm / min(stack.pixel_spacing_mm)), _WIDEST_PX)
    step_mm = 2 * reach_mm / size
    pool = np.ceil(step_mm / np.array(stack.pixel_spacing_mm) - 0.05).astype(int).clip(1)

    to_index = np.linalg.pinv(np.stack([stack.column_step_mm, stack.row_step_mm]))
    grids_mm = np.stack([rights, np.cross(axis, rights)], axis=1) * step_mm
    starts_mm = centre_mm - grids_mm.sum(axis=1) * (size - 1) / 2
    lines = np.zeros((len(rights), stack.shape[0], size), np.float32)
    readable = volume.readable[phase].copy()
    for index in np.flatnonzero(readable).tolist():
        progress.step(index, len(readable))
        image = quoted(volume, phase, index, volume.voxels[phase, index])
        image = np.nan_to_num(image.astype(np.float32))
        # Widening the peaks first keeps a small one from falling between the coarser rays.
        image = cv2.dilate(image, np.ones(pool, np.uint8))
        offsets = (starts_mm - stack.origins_mm[index]) @ to_index
        floor, flags = [float(image.min())], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for view, grid_mm in enumerate(grids_mm):
            matrix = np.column_stack([(grid_mm @ to_index).T, offsets[view]])
            turned = cv2.warpAffine(image, matrix, (size, size), flags=flags, borderValue=floor)
            turned.max(axis=0, out=lines[view, index])

    depths = even_depths_mm(stack)[:: -1 if axis @ stack.normal > 0 else 1]
    sources = row_sources(stack, readable, depths)
    top_mm = centre_mm + (depths[0] - centre_mm @ stack.normal) * stack.normal
    down_mm = (depths[1] - depths[0]) * stack.normal
    images = [sources.regrid(each) for each in lines]
    # From behind, a maximum is the mirror image of the view from in front.
    images += [image[:, ::-1] for image in images]
    return Turntable(
        tuple(
            Section(image, top_mm - across * (size - 1) / 2, down_mm, across, sources.missing)
            for image, across in zip(images, np.vstack([rights, -rights]) * step_mm, strict=True)
        ),
        _body_share(lines[:, readable]),
    )


def _body_share(lines: np.ndarray) -> float:
    if not lines.size:
        return 1.0
    profile = lines.mean(axis=1).max(axis=0)
    body = np.flatnonzero(profile >= profile.min() + np.ptp(profile) * _BACKGROUND_SHARE)
    return float(np.abs(body - (len(profile) - 1) / 2).max() * 2 + 1) / len(profile)


def brightest_along(
    volume: Volume,
    phase: int,
    point_mm: np.ndarray,
    direction: np.ndarray,
    reach_mm: float = np.inf,
) -> np.ndarray | None:
    """Where the voxel lies that a projection shows at this point; `None` if the ray misses."""
    stack = volume.geometry
    reach_mm = min(reach_mm, np.linalg.norm(corners_mm(stack) - point_mm, axis=1).max())
    steps_mm = np.arange(
        -reach_mm, reach_mm, min(*stack.pixel_spacing_mm, stack.slice_spacing_mm) / 2
    )
    indices = stack.patient_to_index(steps_mm[:, None] * direction + point_mm).round().astype(int)
    indices = indices[np.all((indices >= 0) & (indices < stack.shape), axis=1)]
    indices = indices[volume.readable[phase, indices[:, 0]]]
    if not len(indices):
        return None
    values = volume.voxels[phase][*indices.T].reshape(len(indices), -1).max(axis=1)
    return stack.index_to_patient(indices[values.argmax()])

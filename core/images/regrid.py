"""Moving masks and maps from one stack's grid to another's, by nearest voxel."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from core.images.geometry import StackGeometry
from core.images.planes import parallel

SAME_VOXEL = 0.05
"""Headers round positions, so this share of a voxel is no distance."""
PARTS_OF_UNEVEN_STEP = 4
FINEST_STEP_MM = 0.1

Box = tuple[slice, slice, slice]


def crop(geometry: StackGeometry, box: Box) -> StackGeometry:
    slices, rows, columns = (
        range(*part.indices(n)) for part, n in zip(box, geometry.shape, strict=True)
    )
    shift_mm = rows.start * geometry.row_step_mm + columns.start * geometry.column_step_mm
    lone = len(slices) == 1
    return replace(
        geometry,
        origins_mm=geometry.origins_mm[box[0]] + shift_mm,
        rows=len(rows),
        columns=len(columns),
        thickness_mm=geometry.slice_spacing_mm if lone else geometry.thickness_mm,
    )


def bounds(inside: np.ndarray) -> Box | None:
    """The smallest box round what is set; `None` if nothing is."""
    slices = np.flatnonzero(inside.any(axis=(1, 2)))
    if not len(slices):
        return None
    shadow = np.asarray(inside[slices[0] : slices[-1] + 1].any(axis=0))
    rows, columns = np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return _box([slices[0], rows[0], columns[0]], [slices[-1] + 1, rows[-1] + 1, columns[-1] + 1])


def onto(
    inside: np.ndarray, geometry: StackGeometry, target: StackGeometry
) -> tuple[np.ndarray, Box] | None:
    """A mask as a tight block of `target`'s voxels, and where it lies. `None` if none is in it."""
    if (own := bounds(inside)) is None:
        return None
    depths = np.arange(own[0].start - 0.5, own[0].stop, 0.5)
    edges = list(product(depths, *((part.start - 0.5, part.stop - 0.5) for part in own[1:])))
    corners = target.patient_to_index(geometry.index_to_patient(edges))
    low, high = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1
    if (slices := _shared_slices(geometry, target)) is not None:
        low[0], high[0] = slices[own[0]].min(), slices[own[0]].max() + 1
    low, high = np.maximum(low, 0).astype(int), np.minimum(high, target.shape).astype(int)
    if (high <= low).any():
        return None
    part = crop(target, _box(low, high))
    block = resample(inside.view(np.uint8), geometry, part, 0).view(bool)
    if (tight := bounds(block)) is None:
        return None
    starts, stops = [one.start for one in tight], [one.stop for one in tight]
    return block[tight], _box(low + starts, low + stops)


def resample(
    values: np.ndarray, geometry: StackGeometry, target: StackGeometry, outside: float
) -> np.ndarray:
    """(slice, row, column) `values` at each of `target`'s voxels."""
    result = np.full(target.shape, outside, values.dtype)
    rows, columns = np.ogrid[: target.rows, : target.columns]
    steps_mm = np.stack([target.row_step_mm, target.column_step_mm])
    drift_mm = np.abs(steps_mm @ geometry.normal) @ target.shape[1:]
    aligned = drift_mm < SAME_VOXEL * geometry.slice_spacing_mm * 4
    (row_by_row, column_by_row), (row_by_column, column_by_column) = steps_mm @ geometry.to_plane
    slices = _nearest(geometry.patient_to_index(target.origins_mm)[:, 0])
    for plane, origin_mm, index in zip(result, target.origins_mm, slices, strict=True):
        if aligned:
            if not 0 <= index < len(values):
                continue
            row, column = (origin_mm - geometry.origins_mm[index]) @ geometry.to_plane
            at = [
                index,
                _nearest(_ramp(row, rows, row_by_row, columns, row_by_column)),
                _nearest(_ramp(column, rows, column_by_row, columns, column_by_column)),
            ]
        else:
            points_mm = origin_mm + rows[..., None] * steps_mm[0] + columns[..., None] * steps_mm[1]
            at = list(np.moveaxis(_nearest(geometry.patient_to_index(points_mm)), -1, 0))
        kept = [np.clip(part, 0, size - 1) for part, size in zip(at, values.shape, strict=True)]
        within = (kept[0] == at[0]) & (kept[1] == at[1]) & (kept[2] == at[2])
        np.copyto(plane, values[tuple(kept)], where=within)
    return result


def is_regular(geometry: StackGeometry) -> bool:
    """Whether the slices are evenly spaced and stacked straight, as most formats require."""
    depths_mm = np.linspace(0, np.ptp(geometry.depths_mm), geometry.shape[0])
    straight_mm = geometry.origins_mm[0] + depths_mm[:, None] * geometry.normal
    error_mm = geometry.origins_mm - straight_mm
    return bool(
        np.abs(error_mm @ geometry.normal).max() <= SAME_VOXEL * geometry.slice_spacing_mm
        and np.abs(np.cross(error_mm, geometry.normal)).max()
        <= SAME_VOXEL * min(geometry.pixel_spacing_mm)
    )


def regular_cover(geometry: StackGeometry) -> StackGeometry:
    """A regular grid of the same pixels that takes in a tilted or unevenly spaced stack."""
    if is_regular(geometry):
        return geometry
    depths_mm = geometry.depths_mm - geometry.depths_mm[0]
    gaps_mm = np.diff(depths_mm)
    even_mm = np.linspace(0, depths_mm[-1], len(depths_mm))
    if np.abs(depths_mm - even_mm).max() > SAME_VOXEL * geometry.slice_spacing_mm:
        step_mm = max(gaps_mm.min() / PARTS_OF_UNEVEN_STEP, FINEST_STEP_MM)
        first_mm, last_mm = -gaps_mm[0] / 2, depths_mm[-1] + gaps_mm[-1] / 2
        even_mm = np.arange(first_mm + step_mm / 2, last_mm, step_mm)
    steps_mm = np.stack([geometry.row_step_mm, geometry.column_step_mm])
    shifts_px = _nearest((geometry.origins_mm - geometry.origins_mm[0]) @ geometry.to_plane)
    corner_mm = geometry.origins_mm[0] + shifts_px.min(axis=0) @ steps_mm
    rows, columns = np.ptp(shifts_px, axis=0) + geometry.shape[1:]
    origins_mm = corner_mm + even_mm[:, None] * geometry.normal
    down, across = steps_mm
    return StackGeometry(origins_mm, down, across, int(rows), int(columns), even_mm[1] - even_mm[0])


def _shared_slices(geometry: StackGeometry, target: StackGeometry) -> np.ndarray | None:
    """The slice of `target` that each of `geometry`'s lies in, if they all do."""
    slices = target.patient_to_index(geometry.origins_mm)[:, 0]
    nearest = _nearest(slices)
    aligned = parallel(geometry.normal, target.normal)
    adjacent = (np.abs(np.diff(nearest)) == 1).all()
    return nearest if aligned and adjacent and np.abs(slices - nearest).max() < SAME_VOXEL else None


def _ramp(
    start: float, rows: np.ndarray, by_row: float, columns: np.ndarray, by_column: float
) -> np.ndarray:
    """An index over a plane, left as a single row or column where it is constant the other way."""
    terms = (rows * by_row, columns * by_column)
    return sum((term for term in terms if np.abs(term).max() > 1e-3), np.full((1, 1), start))


def _nearest(indices: np.ndarray) -> np.ndarray:
    # Not to the even one, which would drop every other row of a grid half a voxel away.
    return np.floor(indices + 0.5001).astype(int)


def _box(starts: ArrayLike, stops: ArrayLike) -> Box:
    slices, rows, columns = map(slice, np.asarray(starts).tolist(), np.asarray(stops).tolist())
    return slices, rows, columns

"""Filling a volume from a stack's frames, on every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from core.errors import UnreadableError
from core.images.volume import Volume
from core.progress import Progress
from core.readers import limits
from core.readers.dicom import pixels, placement, values
from core.readers.dicom.attributes import Attributes
from core.readers.dicom.instance import Frame
from core.readers.dicom.pet import read_pet
from core.readers.dicom.stacks import Stack, grouped
from core.readers.sources import unreadable

MOST_THREADS = 8
FRAMES_A_TASK = 4

Cell = tuple[int, int]
"""A phase and a slice."""


def load(stack: Stack, progress: Progress) -> Volume:
    volume = _empty_volume(stack)
    middle = len(stack.grid[0]) // 2
    frames: dict[Cell, Frame] = {}
    for phase, row in enumerate(stack.grid):
        # A viewer opens on the middle slice, so reading spreads outwards from there.
        for index in sorted(range(len(row)), key=lambda index: abs(index - middle)):
            if frame := row[index]:
                frames[phase, index] = frame
            else:
                volume.faults[phase, index] = "No file holds this frame"
    errors: dict[Cell, UnreadableError] = {}
    too_wide: list[Cell] = []

    def read(cells: list[Cell]) -> int:
        for cell in cells:
            progress.check()
            try:
                if _read_into(volume.voxels[cell], frames[cell]):
                    volume.readable[cell] = True
                else:
                    too_wide.append(cell)
            except UnreadableError as error:
                errors[cell] = unreadable(error.path, error)
        return len(cells)

    cells = list(frames)
    done, shown = read(cells[:1]), False
    tasks = [cells[start : start + FRAMES_A_TASK] for start in range(1, len(cells), FRAMES_A_TASK)]
    if volume.readable.any():
        shown = True
        progress.partial(volume)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        for count in pool.map(read, tasks):
            done += count
            if not shown and volume.readable.any():
                shown = True
                progress.partial(volume)
            progress.step(done, len(cells))
        if too_wide:
            volume.voxels = volume.voxels.astype(np.float32)
            list(pool.map(read, [[cell] for cell in too_wide]))
    finally:
        pool.shutdown(cancel_futures=True)
    if not volume.readable.any():
        raise errors[cells[0]]
    faults = {cell: f"{error.path.name}: {error.cause}" for cell, error in errors.items()}
    volume.faults = dict(sorted((volume.faults | faults).items()))
    return volume


def _empty_volume(stack: Stack) -> Volume:
    frames = stack.frames
    attributes, path = frames[len(frames) // 2].attributes, frames[0].instance.file.path
    geometry = placement.geometry(attributes, stack.origins_mm, len(stack.grid[0]))
    colour = pixels.is_colour(attributes)
    shape = (len(stack.grid), *geometry.shape, *([3] if colour else []))
    dtype = np.dtype(np.uint8) if colour else _narrowest_type(frames)
    limits.check_memory(path, int(np.prod(shape, dtype=float)) * dtype.itemsize)
    try:
        voxels = np.zeros(shape, dtype)
    except MemoryError as error:
        raise UnreadableError(path, "the series does not fit in this computer's memory") from error
    modality = attributes.code("Modality")
    return Volume(
        voxels,
        geometry,
        modality,
        "" if colour else values.units(attributes),
        calibrated=placement.pixel_spacing_mm(attributes) is not None,
        at_detector=placement.is_at_detector(attributes),
        window=None if colour else values.window(attributes),
        inverted=values.is_inverted(attributes),
        readable=np.zeros(shape[:2], bool),
        # A mosaic tiles many slices into one picture, so its stated position fits none of them.
        oriented=stack.origins_mm is not None and "MOSAIC" not in attributes.code("ImageType"),
        row_and_column_letters=_agreed(placement.row_and_column_letters, frames),
        view=_agreed(placement.view, frames) or "",
        frame_of_reference=attributes.code("FrameOfReferenceUID"),
        axes=stack.axes,
        voi_lut=None if colour else values.voi_lut(attributes),
        pet=read_pet(stack) if modality == "PT" and not colour else None,
    )


def _agreed[T](read: Callable[[Attributes], T], frames: list[Frame]) -> T | None:
    """Pictures that are leafed through together need not all be of one view."""
    first = read(frames[0].attributes)
    return first if first and all(read(frame.attributes) == first for frame in frames) else None


def _narrowest_type(frames: list[Frame]) -> np.dtype:
    """16 bits for CT, in the hope that its values fit: its header seldom rules out more."""
    keywords = ("RescaleSlope", "RescaleIntercept", "BitsAllocated", "PixelRepresentation")
    types: list[np.dtype] = []
    for frame, *_ in grouped(frames, lambda frame: tuple(map(frame.attributes.get, keywords))):
        slope, intercept = values.rescale(frame.attributes)
        with suppress(UnreadableError):  # Reading the frame reports it.
            stored = pixels.layout_of(frame.instance).dtype
            if frame.attributes.get("ModalityLUTSequence"):
                types.append(np.dtype(np.uint16))
            elif (slope, intercept) == (1, 0):
                types.append(stored)
            elif slope == 1 and intercept.is_integer() and stored.itemsize <= 2:
                types.append(np.dtype(np.int16))
            else:
                types.append(np.dtype(np.float32))
    return np.result_type(np.uint8, *set(types)) if len(set(types)) != 1 else types[0]


def _read_into(target: np.ndarray, frame: Frame) -> bool:
    """False if the frame's values do not fit `target`'s type."""
    stored, attributes = pixels.read_stored(frame), frame.attributes
    if target.ndim == 3:
        target[...] = pixels.to_8_bits(stored, attributes)
        return True
    slope, intercept = values.rescale(attributes)
    if target.dtype.kind == "f" or slope != 1 or attributes.get("ModalityLUTSequence"):
        target[...] = values.modality_transform(stored, attributes)
    elif not intercept and np.can_cast(stored.dtype, target.dtype):
        target[...] = stored
    else:
        offset, allowed, possible = int(intercept), np.iinfo(target.dtype), np.iinfo(stored.dtype)
        if possible.min + offset < allowed.min and int(stored.min()) + offset < allowed.min:
            return False
        if possible.max + offset > allowed.max and int(stored.max()) + offset > allowed.max:
            return False
        # The sum is known to fit, so wrapping on the way does no harm.
        wrapped = np.array(offset).astype(target.dtype)
        np.add(stored, wrapped, out=target, dtype=target.dtype, casting="unsafe")
    return True

"""Sorting one series' frames into stacks of phases and slices."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise

import numpy as np

from core.images.volume import INVERSION_TIME, PhaseAxis
from core.readers.dicom import placement
from core.readers.dicom.attributes import Attributes
from core.readers.dicom.instance import Frame

SAME_PLACE_MM = 0.01
SAME_DIRECTION = 5e-4
MOST_SEPARATE_PASSES = 3
"""More repeats of the same slices than this are a time series, not separate stacks."""
MOST_LONE_PLANES = 3
"""More planes of one frame each than this are a rotating projection, not a localiser."""

_SEGMENT = ("Segment", "", ("ReferencedSegmentNumber",))
_AXES = (
    ("Time point", "", ("TemporalPositionIndex", "TemporalPositionIdentifier")),
    ("Time", "ms", ("NominalCardiacTriggerDelayTime", "TriggerTime", "FrameReferenceTime")),
    (INVERSION_TIME, "ms", ("InversionTimes", "InversionTime")),
    ("Echo time", "ms", ("EffectiveEchoTime", "EchoTime")),
    ("b-value", "s/mm²", ("DiffusionBValue",)),
    _SEGMENT,
)
_ACQUISITION = ("Acquisition", "", ("AcquisitionNumber",))
_ALIKE = (
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "PhotometricInterpretation",
    "FrameOfReferenceUID",
    "StackID",
    "ComplexImageComponent",
    "Units",
)
_COMPONENTS = {b"M", b"P", b"R", b"I", b"PHASE", b"REAL", b"IMAGINARY", b"ADC", b"W", b"F", b"IP"}
_COMPONENTS |= {b"OP", b"WATER", b"FAT", b"IN_PHASE", b"OUT_PHASE", b"OPP_PHASE", b"LOCALIZER"}
_RADIOGRAPHS = ("CR", "DX", "MG", "IO", "PX")

Axis = tuple[str, str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Stack:
    grid: list[list[Frame | None]]
    """By phase, then slice; `None` where a phase lacks a slice."""
    origins_mm: np.ndarray | None
    """(slices, 3), or `None` if the frames are not placed in the patient."""
    axes: tuple[PhaseAxis, ...] = ()

    @property
    def frames(self) -> list[Frame]:
        return [frame for phase in self.grid for frame in phase if frame]


def sort_into_stacks(frames: list[Frame]) -> list[Stack]:
    frames = sorted(frames, key=lambda frame: frame.instance.attributes.integer("InstanceNumber"))
    stacks = []
    for alike in grouped(frames, _likeness):
        planes = by_plane(alike)
        lone = [plane[0] for plane in planes if len(plane) == 1]
        if len(lone) > MOST_LONE_PLANES and len(lone) == len(planes):
            stacks += _unplaced(alike)
            continue
        for plane in planes:
            positions = {frame: placement.position_mm(frame) for frame in plane}
            if placed := [frame for frame in plane if positions[frame]]:
                stacks += _placed(placed, np.array([positions[frame] for frame in placed]))
            stacks += _unplaced([frame for frame in plane if not positions[frame]])
    return stacks


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _likeness(frame: Frame) -> Hashable:
    get = frame.attributes.get
    return *map(get, _ALIKE), _component(get("FrameType") or get("ImageType", b""))


@lru_cache(maxsize=256)
def _component(image_type: bytes) -> frozenset[bytes]:
    """Magnitude and phase, or water and fat, share positions but are different images."""
    return frozenset(_COMPONENTS.intersection(image_type.rstrip(b" \0").split(b"\\")[2:]))


def by_plane(frames: list[Frame]) -> list[list[Frame]]:
    """Frames of one orientation and pixel size, allowing for rounding from file to file."""
    planes: list[np.ndarray] = []
    numbers: dict[Hashable, int] = {}

    def plane_number(frame: Frame) -> int:
        attributes = frame.attributes
        raw = attributes.get("ImageOrientationPatient"), attributes.get("PixelSpacing")
        if raw not in numbers:
            directions = placement.directions(attributes)
            spacing = placement.pixel_spacing_mm(attributes) or (0, 0)
            plane = np.append(np.zeros(6) if directions is None else directions, spacing)
            errors = np.abs(np.reshape(planes, (-1, 8)) - plane).max(axis=1)
            matches = np.flatnonzero(errors < SAME_DIRECTION)
            if not len(matches):
                planes.append(plane)
            numbers[raw] = int(matches[0]) if len(matches) else len(planes) - 1
        return numbers[raw]

    return grouped(frames, plane_number)


def _unplaced(frames: list[Frame]) -> list[Stack]:
    """Each clip and radiograph stands alone; other pictures are leafed through as slices."""

    def owner(frame: Frame) -> Hashable:
        alone = frame.instance.frame_count > 1 or frame.attributes.code("Modality") in _RADIOGRAPHS
        return frame.instance if alone else placement.pixel_spacing_mm(frame.attributes)

    stacks = []
    for group in grouped(frames, owner):
        attributes, is_clip = group[0].attributes, group[0].instance.frame_count > 1
        if is_clip and (interval_ms := attributes.number("FrameTime")):
            axis = PhaseAxis("Time", "ms", tuple(frame.index * interval_ms for frame in group))
        elif is_clip and attributes.code("Modality") in ("US", "XA", "RF"):
            axis = PhaseAxis("Frame", "", tuple(frame.index + 1 for frame in group))
        else:
            stacks.append(Stack([list(group)], None))
            continue
        stacks.append(Stack([[frame] for frame in group], None, (axis,)))
    return stacks


def _placed(frames: list[Frame], positions: np.ndarray) -> list[Stack]:
    directions = placement.directions(frames[0].attributes)
    assert directions is not None
    depths = positions @ np.cross(*directions)
    order = np.argsort(depths, kind="stable")
    places = np.empty(len(frames), int)
    places[order] = np.cumsum(np.diff(depths[order], prepend=depths[order[0]]) > SAME_PLACE_MM)
    origins = positions[np.unique(places, return_index=True)[1]]

    def split(keys: Iterable[Hashable]) -> list[Stack]:
        parts = grouped(range(len(frames)), list(keys).__getitem__)
        if len(parts) == 1:
            return []
        return [s for part in parts for s in _placed([frames[i] for i in part], positions[part])]

    def acquisitions() -> list[Hashable]:
        return [frame.attributes.get("AcquisitionNumber") for frame in frames]

    if len(origins) == len(frames):
        if _passes_overlap(depths[order], [frames[i].attributes for i in order]):
            return split(acquisitions())
        return [Stack([[frames[i] for i in order]], origins)]

    # Stations of a coronal or sagittal scan share their depths, but not their place.
    if np.abs(positions - origins[places]).max() > 1 and (
        stacks := split(map(tuple, np.round(positions @ directions.T).tolist()))
    ):
        return stacks

    columns = [[frames[i] for i in part] for part in grouped(order.tolist(), places.__getitem__)]
    for column in columns:
        column.sort(key=lambda frame: (frame.attributes.integer("InstanceNumber"), frame.index))
    fullest = max(columns, key=len)
    axes = _varying(_AXES, fullest)
    even = all(len(column) == len(fullest) for column in columns)
    if not axes and len(columns) > 1 and len(fullest) <= MOST_SEPARATE_PASSES:
        return (
            split(frame.instance.file.folder for frame in frames)
            or split(acquisitions())
            or split(_passes(places))
        )
    if not axes and not even:
        axes = _varying([_ACQUISITION], fullest)
    return _phased(columns, origins, axes) or split(_passes(places))


def _passes_overlap(depths: np.ndarray, ascending: list[Attributes]) -> bool:
    """Two acquisitions through the same stretch, that do not interleave into an even stack."""
    steps = np.diff(depths)
    if len(steps) < 3 or np.ptp(steps) < 0.1 * steps.min():
        return False
    numbers = [attributes.get("AcquisitionNumber") for attributes in ascending]
    if sum(a != b for a, b in pairwise(numbers)) < len(set(numbers)):
        return False
    # Even interleaving with a slice missing is still one stack.
    return bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.05)) < 0.9) or bool(
        steps.min() < 0.9 * np.median(steps)
    )


def _passes(places: np.ndarray) -> list[int]:
    """For each frame in instance order, which pass through the patient it belongs to."""
    steps = np.diff(places)
    if np.mean(steps == 0) > 0.25:  # Numbered place by place, not pass by pass.
        visits: defaultdict[int, Iterator[int]] = defaultdict(count)
        return [next(visits[place]) for place in places.tolist()]
    seen: set[int] = set()
    passes, number = [], 0
    for place in places.tolist():
        if place in seen:
            seen, number = set(), number + 1
        seen.add(place)
        passes.append(number)
    return passes


def _varying(axes: Iterable[Axis], column: list[Frame]) -> list[Axis]:
    varying = {
        axis[0]: axis
        for axis in axes
        if len({frame.attributes.number(*axis[2]) for frame in column}) > 1
    }
    if "Time" in varying and INVERSION_TIME not in varying and _is_molli(column):
        varying[INVERSION_TIME] = (INVERSION_TIME, *varying["Time"][1:])
    if INVERSION_TIME in varying:  # Trigger times then differ only by the heart's jitter.
        varying.pop("Time", None)
        varying.pop("Time point", None)
    elif "Time" in varying:
        varying.pop("Time point", None)
    return list(varying.values())


def _is_molli(column: list[Frame]) -> bool:
    """Some scanners give a MOLLI image's inversion time as its trigger time."""
    attributes = column[0].attributes
    names = attributes.code("SeriesDescription") + attributes.code("ProtocolName")
    latest_ms = max(frame.attributes.number("TriggerTime") or 0 for frame in column)
    return (
        bool(re.search("MOLLI|T1", names.upper())) and len(column) < 20 and 1800 < latest_ms < 1e4
    )


def _phased(columns: list[list[Frame]], origins: np.ndarray, axes: list[Axis]) -> list[Stack]:
    """One stack with a phase for each frame of the fullest place, if every frame finds its own."""

    def coordinates(frame: Frame) -> list[float]:
        return [frame.attributes.number(*keywords) or 0.0 for _, _, keywords in axes]

    # A T1 fit needs the order of acquisition, which is not that of the inversion times.
    if all(name != INVERSION_TIME for name, _, _ in axes):
        columns = [sorted(column, key=coordinates) for column in columns]
    fullest = max(columns, key=len)
    if axes == [_SEGMENT]:  # A SEG leaves out empty frames, so no slice need hold every segment.
        by_number = {coordinates(frame)[0]: frame for column in columns for frame in column}
        fullest = max(fullest, sorted(by_number.values(), key=coordinates), key=len)
    reference = np.array([coordinates(frame) for frame in fullest])
    grid: list[list[Frame | None]] = [[None] * len(columns) for _ in fullest]
    for index, column in enumerate(columns):
        phases = list(range(len(column)))
        if len(column) < len(fullest):
            if not axes:
                return []
            spread = np.ptp(reference, axis=0) + 1e-9
            phases = [
                int((np.abs(reference - coordinates(frame)) / spread).sum(axis=1).argmin())
                for frame in column
            ]
            if len(set(phases)) < len(phases):
                return []
        for phase, frame in zip(phases, column, strict=True):
            grid[phase][index] = frame

    def by_slice(axis: Axis) -> tuple[tuple[float, ...], ...]:
        return tuple(
            tuple((frame.attributes.number(*axis[2]) or 0.0) if frame else 0.0 for frame in column)
            for column in zip(*grid, strict=True)
        )

    phase_axes = tuple(
        PhaseAxis(*axis[:2], tuple(values), by_slice(axis) if axis[0] == INVERSION_TIME else ())
        for axis, values in zip(axes, reference.T.tolist(), strict=True)
    )
    numbers = tuple(range(1, len(fullest) + 1))
    return [Stack(grid, origins, phase_axes or (PhaseAxis("Image", "", numbers),))]

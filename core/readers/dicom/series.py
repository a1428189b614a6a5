"""The series that DICOM files make: volumes, endoscopy, slides, and those without pixels."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from core.errors import UnreadableError
from core.images.frames import FrameSequence
from core.images.slide import Slide
from core.images.volume import Volume
from core.progress import Progress
from core.readers.dicom import fingerprint, pixels, placement, values
from core.readers.dicom.instance import Frame, Instance
from core.readers.dicom.loading import load
from core.readers.dicom.mr import with_mr_content
from core.readers.dicom.pet import is_attenuation_corrected
from core.readers.dicom.stacks import Stack, grouped, sort_into_stacks
from core.readers.fingerprint import Fingerprint
from core.readers.series import Image, Kind, Patient, Series, SeriesInfo, Study, TagRow
from core.readers.sources import series_key

_ENDOSCOPY_CLASSES = ("1.2.840.10008.5.1.4.1.1.77.1.1", "1.2.840.10008.5.1.4.1.1.77.1.1.1")


class DicomSeries(Series):
    """As it stands, a series without pixels, such as a report or a structure set."""

    def __init__(self, info: SeriesInfo, instances: Sequence[Instance]) -> None:
        self.info, self._instances = info, instances

    @property
    def instances(self) -> Sequence[Instance]:
        return self._instances

    def open(self, progress: Progress | None = None) -> Image:
        raise UnreadableError(self.info.source, "it holds no image")

    def thumbnail(self, size_px: int) -> np.ndarray | None:
        return None

    def tags(self, phase: int = 0, index: int = 0) -> list[TagRow]:
        from core.readers.dicom.library import tag_rows

        return tag_rows(self._instance_at(phase, index).file)

    def acquired_frames(self) -> Iterator[np.ndarray]:
        for frame in self._frames():
            yield values.modality_transform(pixels.read_stored(frame), frame.attributes)

    def fingerprint(self) -> Fingerprint:
        firsts = [Frame(instance, 0, instance.attributes) for instance in self._instances]
        return fingerprint.of_frames(firsts, sum(one.frame_count for one in self._instances))

    def _frames(self) -> list[Frame]:
        return [frame for instance in self._instances for frame in instance.frames()]

    def _instance_at(self, phase: int, index: int) -> Instance:
        return self._instances[min(index, len(self._instances) - 1)]


class StackSeries(DicomSeries):
    def __init__(self, info: SeriesInfo, stack: Stack) -> None:
        self.info, self._stack = info, stack

    @property
    def stack(self) -> Stack:
        return self._stack

    @property
    def instances(self) -> Sequence[Instance]:
        return list(dict.fromkeys(frame.instance for frame in self._stack.frames))

    def open(self, progress: Progress | None = None) -> Volume:
        return load(self._stack, progress or Progress())

    def glimpse(self) -> Volume | None:
        slices = len(self._stack.grid[0])
        kept = {slices * quarter // 4 for quarter in (1, 2, 3)}
        grid = [
            [one if n in kept else None for n, one in enumerate(row)] for row in self._stack.grid
        ]
        return load(replace(self._stack, grid=grid), Progress()) if any(grid[0]) else None

    def thumbnail(self, size_px: int) -> np.ndarray | None:
        from core.readers.frame_series import fitted, grey_thumbnail

        frames = [frame for frame in self._stack.grid[0] if frame]
        whole = [frame for frame in frames if not frame.instance.truncated] or frames[:1]
        frame = whole[len(whole) // 2]
        attributes = frame.attributes
        picture = values.modality_transform(pixels.read_stored(frame), attributes)
        aspect = placement.pixel_aspect(attributes)
        if picture.ndim == 3:
            return fitted(pixels.to_8_bits(picture, attributes), size_px, size_px, aspect)
        span = values.window(attributes) if self.info.modality != "PT" else None
        limits = (span.centre - span.width / 2, span.centre + span.width / 2) if span else None
        return grey_thumbnail(picture, size_px, aspect, limits, values.is_inverted(attributes))

    def fingerprint(self) -> Fingerprint:
        stack = self._stack
        placed = stack.origins_mm is not None
        return fingerprint.of_frames(stack.frames, len(stack.grid if placed else stack.frames))

    def _frames(self) -> list[Frame]:
        return self._stack.frames

    def _instance_at(self, phase: int, index: int) -> Instance:
        return (self._stack.grid[phase][index] or self._stack.frames[0]).instance


class ClipSeries(DicomSeries):
    """Endoscopy, and video of any modality."""

    def open(self, progress: Progress | None = None) -> FrameSequence:
        from core.readers.dicom.clips import open_clip

        return open_clip(self._instances)

    def thumbnail(self, size_px: int) -> np.ndarray | None:
        return self._as_frames().thumbnail(size_px)

    def acquired_frames(self) -> Iterator[np.ndarray]:
        return self._as_frames().acquired_frames()

    def _as_frames(self) -> Series:
        from core.readers.frame_series import FrameSeries

        return FrameSeries(self.info, self.open)


class PyramidSeries(DicomSeries):
    """Its files are the slide's levels, finest first."""

    def open(self, progress: Progress | None = None) -> Slide:
        from core.readers.slides import OpenSlideImage

        for instance in self._instances:  # OpenSlide looks for the other levels beside the first.
            instance.file.on_disk()
        return OpenSlideImage(self._instances[0].file)

    def thumbnail(self, size_px: int) -> np.ndarray | None:
        from core.readers.slides import slide_thumbnail

        with closing(self.open()) as slide:
            return slide_thumbnail(slide, size_px)

    def stored_shape(self) -> tuple[int, int, int]:
        """DICOM's frames are the tiles of the finest level."""
        finest = self._instances[0]
        integer = finest.attributes.integer
        return integer("Rows"), integer("Columns"), finest.frame_count

    def fingerprint(self) -> Fingerprint:
        finest = self._instances[0]
        return fingerprint.of_frames([Frame(finest, 0, finest.attributes)], 1)

    def _frames(self) -> list[Frame]:
        return self._instances[0].frames()


def build_series(instances: list[Instance], identity: Hashable) -> list[Series]:
    """The files of one DICOM series may make several here: a series has one shape and plane."""
    series: list[Series] = []
    folder = instances[0].file.folder

    def describe(kind: Kind, members: Sequence[Instance], frames: int) -> SeriesInfo:
        return _info(series_key(folder, identity, len(series)), kind, members, frames)

    for group in grouped(instances, _kind):
        kind = _kind(group[0])
        if kind is Kind.OTHER:
            series.append(DicomSeries(describe(kind, group, 0), group))
        elif kind is Kind.SLIDE:
            levels = [one for one in group if "VOLUME" in one.attributes.code("ImageType")] or group
            levels.sort(key=lambda one: -one.attributes.integer("TotalPixelMatrixColumns"))
            info = replace(
                describe(kind, levels, 1),
                rows=levels[0].attributes.integer("TotalPixelMatrixRows"),
                columns=levels[0].attributes.integer("TotalPixelMatrixColumns"),
            )
            if not levels[0].truncated:
                series.append(PyramidSeries(info, levels))
        elif kind is Kind.FRAMES:
            group.sort(key=lambda one: one.attributes.integer("InstanceNumber"))
            for clip in grouped(group, _clip):
                if _has_pixels_left(clip):
                    frames = sum(one.frame_count for one in clip)
                    series.append(ClipSeries(describe(kind, clip, frames), clip))
        else:
            stacks = sort_into_stacks([frame for one in group for frame in one.frames()])
            for number, stack in enumerate(stacks, 1):
                members = [frame.instance for frame in stack.frames]
                if _has_pixels_left(members):
                    info = describe(kind, members, len(members))
                    if len(stacks) > 1:
                        name = f"{info.description} ({number} of {len(stacks)})".lstrip()
                        info = replace(info, description=name)
                    series.append(StackSeries(with_mr_content(info, stack), stack))
    return series


def glance(instance: Instance) -> SeriesInfo:
    """What one file says of its series. It has no key."""
    return _info("", _kind(instance), [instance], instance.frame_count)


def _kind(instance: Instance) -> Kind:
    attributes = instance.attributes
    if instance.pixels is None:
        return Kind.OTHER
    if "TotalPixelMatrixColumns" in attributes and attributes.code("Modality") == "SM":
        return Kind.SLIDE
    endoscopy = attributes.get("Modality") == b"ES" or (
        attributes.code("SOPClassUID") in _ENDOSCOPY_CLASSES
    )
    return Kind.FRAMES if endoscopy or instance.is_video else Kind.VOLUME


def _clip(instance: Instance) -> Hashable:
    """Stills of one size make one sequence; a file of several frames is its own."""
    if instance.frame_count > 1 or instance.is_video:
        return instance
    return instance.attributes.get("Rows"), instance.attributes.get("Columns")


def _has_pixels_left(instances: Sequence[Instance]) -> bool:
    return any(not one.truncated or one.frame_count > 1 for one in instances)


def _info(key: str, kind: Kind, instances: Sequence[Instance], frames: int) -> SeriesInfo:
    first = instances[0]
    attributes = first.attributes
    if "SharedFunctionalGroupsSequence" in attributes and attributes.code("Modality") == "PT":
        attributes = next((frame.attributes for frame in first.frames()), attributes)
    modality = attributes.code("Modality")
    description = attributes.text("SeriesDescription") or attributes.text("ProtocolName")
    if kind is Kind.OTHER and not description:
        from core.readers.dicom.library import uid_name

        description = uid_name(attributes.code("SOPClassUID")).removesuffix(" Storage")
    number = attributes.number("SeriesNumber")
    one_file = all(instance is first for instance in instances)
    return SeriesInfo(
        key,
        kind,
        first.file.path if one_file else first.file.path.parent,
        description,
        attributes.integer("Rows"),
        attributes.integer("Columns"),
        frames,
        modality,
        is_dicom=True,
        patient=Patient(
            attributes.text("PatientName").rstrip("="),
            attributes.text("PatientID"),
            attributes.code("PatientBirthDate"),
            attributes.code("PatientSex"),
        ),
        study=Study(
            attributes.code("StudyInstanceUID"),
            attributes.code("StudyDate"),
            attributes.text("StudyDescription"),
        ),
        uid=attributes.code("SeriesInstanceUID"),
        number=None if number is None else int(number),
        frame_of_reference=attributes.code("FrameOfReferenceUID"),
        attenuation_corrected=modality == "PT" and is_attenuation_corrected(attributes),
    )

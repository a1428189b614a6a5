"""Gathering DICOM files into series, as they are met."""

from collections.abc import Hashable

from core.errors import UnreadableError
from core.readers.dicom.instance import Instance
from core.readers.dicom.joining import joined
from core.readers.dicom.series import build_series
from core.readers.series import Series
from core.readers.sources import READ_ERRORS

_SERIES = ("SeriesInstanceUID", "StudyInstanceUID", "PatientID", "PatientName", "Modality")
_IDENTITY = ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")
_SAMPLE_BYTES = 4096


def series_of(instance: Instance) -> Hashable:
    """Equal for the files of one DICOM series."""
    get = instance.attributes.get
    key = tuple(map(get, _SERIES))
    return key if get("SeriesInstanceUID") else (key, get("SeriesNumber"), instance.file.folder)


class Collection:
    def __init__(self) -> None:
        self._instances: dict[Hashable, list[Instance]] = {}
        self._built: dict[Hashable, list[Series]] = {}
        self._first_of: dict[Hashable, Instance] = {}
        self._named: dict[Hashable, list[str]] = {}
        self._samples: dict[Hashable, set[int]] = {}

    def add(self, instance: Instance, named: bool) -> None:
        """`named` files were picked one by one, and may be any part of their series."""
        get = instance.attributes.get
        key = series_of(instance)
        identity = key, *map(get, _IDENTITY)
        first = self._first_of.setdefault(identity, instance)
        instances = self._instances.setdefault(key, [])
        if first is instance:
            instances.append(instance)
        elif first.truncated and not instance.truncated:
            instances[instances.index(first)] = self._first_of[identity] = instance
        elif not self._is_copy(instance, first, identity):
            instances.append(instance)
        if named:
            self._named.setdefault(key, []).append(instance.file.path.name)
        self._built.pop(key, None)

    def series(self) -> list[Series]:
        for key, instances in self._instances.items():
            if key not in self._built:
                self._built[key] = build_series(instances, (key, *sorted(self._named.get(key, []))))
        return joined([series for key in self._instances for series in self._built[key]])

    def _is_copy(self, instance: Instance, first: Instance, identity: Hashable) -> bool:
        """Careless anonymisers give different images one UID, so the pixels have a say."""
        recoded = instance.syntax != first.syntax and instance.attributes.get("SOPInstanceUID")
        if recoded or instance.truncated:
            return True
        if identity not in self._samples:
            self._samples[identity] = {_sample(first)}
        sample, samples = _sample(instance), self._samples[identity]
        known = sample in samples
        samples.add(sample)
        return known


def _sample(instance: Instance) -> int:
    """A hash of some bytes from the middle of the pixels, where the anatomy is."""
    offset = instance.pixels.offset if instance.pixels and instance.deflated_from is None else 0
    try:
        with instance.file.open() as stream:
            stream.seek(max(offset, (offset + instance.file.size(stream) - _SAMPLE_BYTES) // 2))
            return hash(stream.read(_SAMPLE_BYTES))
    except (UnreadableError, *READ_ERRORS):
        return 0

"""NIfTI, NRRD and MetaImage files, which state a geometry but no modality."""

import gzip
import math
import os
import re
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from core.errors import UnreadableError
from core.images.geometry import StackGeometry
from core.images.volume import INVERSION_TIME, T1_WINDOW, PhaseAxis, Volume, Window
from core.progress import Progress
from core.readers import limits
from core.readers.fingerprint import Fingerprint, digest, of_files
from core.readers.series import Kind, MrContent, Series, SeriesInfo, TagRow
from core.readers.sidecar import read_sidecar
from core.readers.sources import READ_ERRORS, File, series_key, unreadable

sitk.ProcessObject.SetGlobalWarningDisplay(False)

_LONGEST_T1_S = 20
_NIFTI_BYTES = 348
_FLATTEST = 1e-3
"""Axes that span less of a unit cube lie in one plane."""
_IMPOSSIBLE = "the header is damaged: its voxels have an impossible size or position"
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.*?)\s*$", re.MULTILINE)


def data_file(header: Path) -> Path | None:
    """The one file that holds the voxels of a header that stands apart, if one does."""
    with header.open("rb") as stream:
        named = _DATA_FILE.search(stream.read(2**20))
    return data if named and (data := header.parent / os.fsdecode(named[1])).is_file() else None


class VolumeSeries(Series):
    def __init__(self, file: File) -> None:
        self._file = file
        _check_nifti_transform(file)
        reader = self._reader()
        _check_geometry(file, reader)
        size, components = reader.GetSize(), reader.GetNumberOfComponents()
        self._colour = reader.GetPixelID() == sitk.sitkVectorUInt8 and components in (3, 4)
        frames = math.prod(size[2:]) * (1 if self._colour else components)
        limits.check_size(file.path, size[1], size[0], frames)
        value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        limits.check_memory(file.path, math.prod(size) * components * value_bytes)
        self._check_complete(reader, math.prod(size) * components)
        self.info = SeriesInfo(
            series_key(file.name), Kind.VOLUME, file.path, file.path.name, size[1], size[0], frames
        )
        slices = size[2] if len(size) > 2 else 1
        # A single slice is often saved with its inversion times in the place of slices.
        self._sidecar = read_sidecar(file, frames // slices if frames > slices else slices)
        self.fault = self._sidecar.fault
        """What is wrong with the JSON file beside it. The voxels open all the same."""
        self.info = replace(self.info, mr=self._sidecar.content)

    def open(self, progress: Progress | None = None) -> Volume:
        return self._read(sitk.ImageFileReader())

    def _read(self, reader: sitk.ImageFileReader) -> Volume:
        try:
            with _name_for_itk(self._file) as name:
                reader.SetFileName(name)
                image = reader.Execute()
        except RuntimeError as error:
            raise UnreadableError(self._file.path, "the voxels are truncated or damaged") from error
        except READ_ERRORS as error:
            raise unreadable(self._file.path, error) from error
        voxels = np.asarray(_Voxels(image))
        if np.iscomplexobj(voxels):
            voxels = np.abs(voxels)
        slices = image.GetSize()[2] if image.GetDimension() > 2 else 1
        times_ms = self._sidecar.inversion_times_ms
        if len(times_ms) == self.info.frames:
            slices = 1
        shape = (-1, slices, self.info.rows, self.info.columns)
        if self._colour:
            voxels = voxels[..., :3].reshape(*shape, 3)
        elif image.GetNumberOfComponentsPerPixel() > 1:
            voxels = np.moveaxis(voxels, -1, 0).reshape(shape)
        else:
            voxels = voxels.reshape(shape)

        steps, origin = _steps_and_origin(image)
        origins = origin + np.arange(slices)[:, None] * steps[2]
        normal = np.cross(steps[0], steps[1])
        if descending := bool(normal @ steps[2] < 0):
            voxels, origins = voxels[:, ::-1], origins[::-1].copy()
        thickness_mm = float(abs(normal @ steps[2]) / np.linalg.norm(normal))
        geometry = StackGeometry(origins, steps[1], steps[0], shape[2], shape[3], thickness_mm)
        numbers = tuple(range(1, len(voxels) + 1))
        axes = (PhaseAxis("Volume", "", numbers),) if len(numbers) > 1 else ()
        if times_ms:
            axes = (PhaseAxis(INVERSION_TIME, "ms", times_ms),)
        volume = Volume(
            np.ascontiguousarray(voxels), geometry, axes=axes, stored_descending=descending
        )
        if self.info.mr is MrContent.T1_MAP and not self._colour:
            in_seconds = np.mean(voxels > _LONGEST_T1_S) < 0.01
            volume.units = "s" if in_seconds else "ms"
            volume.window = Window(1, 2) if in_seconds else T1_WINDOW
        return volume

    def fingerprint(self) -> Fingerprint:
        """A header that stands apart from its voxels may be the same for every patient."""
        if not self._file.name.lower().endswith((".mhd", ".nhdr")):
            return of_files([self._file])
        try:
            data = data_file(self._file.on_disk())
        except READ_ERRORS as error:
            raise unreadable(self._file.path, error) from error
        if data:
            return of_files([File(str(data))])
        return Fingerprint(digest(), {"voxels": digest(self.open().voxels.tobytes())})

    def thumbnail(self, size_px: int) -> np.ndarray:
        from core.readers.frame_series import fitted, grey_thumbnail

        reader = self._reader()
        is_stack = reader.GetDimension() == 3 and reader.GetNumberOfComponents() == 1
        # One slice only: the window may be reading the whole of it at the same time.
        if is_stack and not self._sidecar.inversion_times_ms:
            columns, rows, slices = reader.GetSize()
            reader.SetExtractIndex((0, 0, slices // 2))
            reader.SetExtractSize((columns, rows, 1))
        volume = self._read(reader)
        middle = volume.voxels[0, volume.geometry.shape[0] // 2]
        height_mm, width_mm = volume.geometry.pixel_spacing_mm
        if self._colour:
            return fitted(middle, size_px, size_px, height_mm / width_mm)
        return grey_thumbnail(middle, size_px, height_mm / width_mm)

    def tags(self, phase: int = 0, index: int = 0) -> list[TagRow]:
        reader = self._reader()
        # ITK hands out keys that are not UTF-8, but does not take them back.
        keys = filter(str.isprintable, reader.GetMetaDataKeys())
        return [TagRow(0, "", key, "", reader.GetMetaData(key)) for key in keys]

    def acquired_frames(self) -> Iterator[np.ndarray]:
        for phase in self.open().voxels:
            yield from phase

    def _reader(self) -> sitk.ImageFileReader:
        reader = sitk.ImageFileReader()
        try:
            with _name_for_itk(self._file) as name:
                reader.SetFileName(name)
                reader.ReadImageInformation()
        except RuntimeError as error:
            cause = (
                "its axes are not at right angles"
                if "orthonormal" in str(error)
                else "damaged, or not a NIfTI, NRRD or MetaImage volume despite its name"
            )
            raise UnreadableError(self._file.path, cause) from error
        except READ_ERRORS as error:
            raise unreadable(self._file.path, error) from error
        if reader.GetDimension() < 2:
            raise UnreadableError(self._file.path, "it holds a line of values, not an image")
        return reader

    def _check_complete(self, reader: sitk.ImageFileReader, values: int) -> None:
        """ITK fills the missing part of a truncated NIfTI file in silence."""
        if not reader.HasMetaDataKey("vox_offset"):
            return
        bits = int(reader.GetMetaData("bitpix"))
        if self._colour:
            bits = 8
        expected = int(float(reader.GetMetaData("vox_offset"))) + values * bits // 8
        path = self._file.on_disk()
        with path.open("rb") as stream:
            if stream.read(2) != b"\x1f\x8b":
                size = path.stat().st_size
            else:
                stream.seek(-4, 2)  # A whole gzip file ends with its inflated size.
                if int.from_bytes(stream.read(), "little") == expected % 2**32:
                    return
                try:
                    with gzip.open(path) as inflated:
                        size = inflated.seek(expected)
                except EOFError:
                    size = 0
        if size < expected:
            raise UnreadableError(self._file.path, "the file is truncated: voxels are missing")


class _Voxels:
    """Lends an image's memory to NumPy and keeps the image alive, which saves a copy."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], False)}


def _check_nifti_transform(file: File) -> None:
    """ITK never returns from inverting one that is not finite."""
    with file.open() as stream:
        is_packed = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        header = (gzip.open(stream) if is_packed else stream).read(_NIFTI_BYTES)  # noqa: SIM115
    for order in "<>":
        if len(header) == _NIFTI_BYTES and header.startswith(struct.pack(f"{order}i", len(header))):
            is_set, *transform = struct.unpack_from(f"{order}h24x12f", header, 254)
            if is_set and not all(abs(value) <= limits.FARTHEST_MM for value in transform):
                raise UnreadableError(file.path, _IMPOSSIBLE)


def _check_geometry(file: File, reader: sitk.ImageFileReader) -> None:
    steps, origin = _steps_and_origin(reader)
    lengths_mm = np.abs(steps).max(axis=1)
    counts = (*reader.GetSize(), 1)[:3]
    if not (
        lengths_mm.min() >= limits.FINEST_MM
        and np.abs([origin, lengths_mm * counts]).max() <= limits.FARTHEST_MM
        and abs(np.linalg.det(steps / lengths_mm[:, None])) > _FLATTEST
    ):
        raise UnreadableError(file.path, _IMPOSSIBLE)


@contextmanager
def _name_for_itk(file: File) -> Iterator[str]:
    """ITK aborts on a name that is not valid UTF-8, and on Windows opens only ASCII ones."""
    path = file.on_disk()
    if str(path).isascii() or (sys.platform != "win32" and str(path).isprintable()):
        yield str(path)
        return
    suffix = ".nii.gz" if path.suffix.lower() == ".gz" else path.suffix
    with tempfile.TemporaryDirectory(prefix="capsight-") as scratch:
        yield str(shutil.copyfile(path, Path(scratch) / f"volume{suffix}"))


def _steps_and_origin(image: sitk.Image | sitk.ImageFileReader) -> tuple[np.ndarray, np.ndarray]:
    """The LPS moves to the next column, row and slice, and the first voxel's centre."""
    dimension = image.GetDimension()
    spatial = min(dimension, 3)
    directions = np.reshape(image.GetDirection(), (dimension, dimension))
    steps, origin = np.eye(3), np.zeros(3)
    steps[:spatial, :spatial] = (directions * image.GetSpacing()).T[:spatial, :spatial]
    origin[:spatial] = image.GetOrigin()[:spatial]
    return steps, origin

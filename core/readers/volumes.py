"""NIfTI, NRRD and MetaImage files, which state a geometry but no modality."""

import math
import os
import re
import shutil
import sys
import tempfile
import zlib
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
from core.readers import limits, nifti
from core.readers.fingerprint import Fingerprint, digest, of_files
from core.readers.series import Kind, MrContent, Series, SeriesInfo, TagRow
from core.readers.sidecar import read_sidecar
from core.readers.sources import READ_ERRORS, File, series_key, unreadable

sitk.ProcessObject.SetGlobalWarningDisplay(False)

_LONGEST_T1_S = 20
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
        is_complex = reader.GetPixelID() in (sitk.sitkComplexFloat32, sitk.sitkComplexFloat64)
        self._layers = 1 if self._colour or is_complex else components
        """How many of a voxel's components are shown as volumes of their own."""
        frames = math.prod(size[2:]) * self._layers
        limits.check_size(file.path, size[1], size[0], frames)
        value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        limits.check_memory(file.path, math.prod(size) * components * value_bytes)
        self._check_complete(reader, math.prod(size) * (1 if is_complex else components))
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
        reader = self._reader()
        voxels = self._voxels(reader, progress or Progress())
        slices = reader.GetSize()[2] if reader.GetDimension() > 2 else 1
        times_ms = self._sidecar.inversion_times_ms
        if len(times_ms) == self.info.frames:
            slices = 1
        shape = (-1, slices, self.info.rows, self.info.columns)
        if self._colour:
            voxels = voxels[..., :3].reshape(*shape, 3)
        elif self._layers > 1:
            voxels = np.moveaxis(voxels, -1, 0).reshape(shape)
        else:
            voxels = voxels.reshape(shape)

        voxels = np.ascontiguousarray(voxels)
        steps, origin = _steps_and_origin(reader)
        origins = origin + np.arange(slices)[:, None] * steps[2]
        normal = np.cross(steps[0], steps[1])
        if descending := bool(normal @ steps[2] < 0):
            origins = origins[::-1].copy()
            _reverse_slices(voxels)
        thickness_mm = float(abs(normal @ steps[2]) / np.linalg.norm(normal))
        geometry = StackGeometry(origins, steps[1], steps[0], shape[2], shape[3], thickness_mm)
        numbers = tuple(range(1, len(voxels) + 1))
        axes = (PhaseAxis("Volume", "", numbers),) if len(numbers) > 1 else ()
        if times_ms:
            axes = (PhaseAxis(INVERSION_TIME, "ms", times_ms),)
        volume = Volume(voxels, geometry, axes=axes, stored_descending=descending)
        if self.info.mr is MrContent.T1_MAP and not self._colour:
            in_seconds = np.mean(voxels > _LONGEST_T1_S) < 0.01
            volume.units = "s" if in_seconds else "ms"
            volume.window = Window(1, 2) if in_seconds else T1_WINDOW
        return volume

    def _voxels(
        self, reader: sitk.ImageFileReader, progress: Progress, only_slice: int | None = None
    ) -> np.ndarray:
        """In the file's order, with any components last."""
        size, first = reader.GetSize(), 0
        if only_slice is not None:
            size, first = (*size[:2], 1), only_slice * size[0] * size[1]
            reader.SetExtractIndex((0, 0, only_slice))
            reader.SetExtractSize(size)
        try:
            header = _nifti_header(self._file)
            if header and header.stored is not None and reader.GetNumberOfComponents() == 1:
                wanted = range(first, first + math.prod(size))
                with self._file.on_disk().open("rb") as stream:
                    return nifti.read_values(stream, header, wanted, progress).reshape(size[::-1])
            with _name_for_itk(self._file, _has_twin(self._file)) as name:
                reader.SetFileName(name)
                voxels = np.asarray(_Voxels(reader.Execute()))
        except (RuntimeError, EOFError, zlib.error) as error:
            raise UnreadableError(self._file.path, "the voxels are truncated or damaged") from error
        except READ_ERRORS as error:
            raise unreadable(self._file.path, error) from error
        return np.abs(voxels) if np.iscomplexobj(voxels) else voxels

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
            middle = self._voxels(reader, Progress(), reader.GetSize()[2] // 2)[0]
        else:
            voxels = self.open().voxels
            middle = voxels[0, voxels.shape[1] // 2]
        width_mm, height_mm = np.linalg.norm(_steps_and_origin(reader)[0][:2], axis=1)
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
            if stream.read(2) != nifti.GZIP_MAGIC:
                size = path.stat().st_size
            else:
                stream.seek(-4, 2)  # A whole gzip file ends with its inflated size.
                if int.from_bytes(stream.read(), "little") == expected % 2**32:
                    return
                try:
                    nifti.Content(stream).skip(size := expected)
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


def _reverse_slices(voxels: np.ndarray) -> None:
    """In place, which saves a copy."""
    for index in range(voxels.shape[1] // 2):
        voxels[:, [index, ~index]] = voxels[:, [~index, index]]


def _nifti_header(file: File) -> nifti.Header | None:
    with file.open() as stream:
        return nifti.read_header(stream)


def _check_nifti_transform(file: File) -> None:
    """ITK never returns from inverting one that is not finite."""
    header = _nifti_header(file)
    if header and not all(abs(value) <= limits.FARTHEST_MM for value in header.transform):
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


def _has_twin(file: File) -> bool:
    """Asked for `a.nii.gz`, ITK takes the voxels of any `a.nii` beside it."""
    path = file.on_disk()
    return path.suffix.lower() == ".gz" and path.with_suffix("").exists()


@contextmanager
def _name_for_itk(file: File, apart: bool = False) -> Iterator[str]:
    """ITK aborts on a name that is not valid UTF-8, and on Windows opens only ASCII ones."""
    path = file.on_disk()
    usable = str(path).isascii() or (sys.platform != "win32" and str(path).isprintable())
    if usable and not apart:
        yield str(path)
        return
    suffix = ".nii.gz" if path.suffix.lower() == ".gz" else path.suffix
    with tempfile.TemporaryDirectory(prefix="capsight-") as scratch:
        yield str(shutil.copyfile(path, Path(scratch) / f"volume{suffix}"))


def _steps_and_origin(reader: sitk.ImageFileReader) -> tuple[np.ndarray, np.ndarray]:
    """The LPS moves to the next column, row and slice, and the first voxel's centre."""
    dimension = reader.GetDimension()
    spatial = min(dimension, 3)
    directions = np.reshape(reader.GetDirection(), (dimension, dimension))
    steps, origin = np.eye(3), np.zeros(3)
    steps[:spatial, :spatial] = (directions * reader.GetSpacing()).T[:spatial, :spatial]
    origin[:spatial] = reader.GetOrigin()[:spatial]
    return steps, origin

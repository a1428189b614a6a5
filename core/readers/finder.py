"""Going through files, folders and archives, and telling which files hold images."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from core.errors import CancelledError, UnreadableError, unexpected
from core.readers import formats
from core.readers.dicom.instance import Instance, read_instance
from core.readers.formats import Format
from core.readers.sources import READ_ERRORS, Archive, File, Member, unreadable, walk


class Found(NamedTuple):
    file: File
    named: bool
    """It was picked by itself, not met in a folder."""
    format: Format | None = None
    """`None` for a picture in a folder that is one only by its name."""
    instance: Instance | None = None
    whole: bool = True
    """False for a picture in a folder that is damaged."""

    @property
    def is_frame(self) -> bool:
        return not self.named and self.format in (Format.PICTURE, None)


class Finder(ABC):
    """Bad input becomes a failure and stops nothing else."""

    checks_pictures = True

    def __init__(self) -> None:
        self._folders_met: set[str] = set()
        self._files_met: set[str] = set()
        self._reported = 0

    @abstractmethod
    def take(self, found: Found) -> None:
        """May raise `UnreadableError`."""

    @abstractmethod
    def fail(self, error: UnreadableError) -> None: ...

    def add_input(self, path: Path) -> None:
        before = self._reported
        with self.reporting(path):
            if path.is_dir():
                self._add_folder(path)
            elif not path.is_file():
                raise UnreadableError(path, "not a file" if path.exists() else "no such file")
            elif (place := _place(str(path))) in self._files_met or (
                os.path.dirname(place) in self._folders_met  # noqa: PTH120
            ):
                return
            else:
                self._files_met.add(place)
                self.add_file(File(str(path)), named=True)
        if before == self._reported:
            self.fail(UnreadableError(path, "it holds no images that can be opened"))

    def add_files(self, files: Iterable[File]) -> None:
        for file in files:
            try:
                self.add_file(file, named=False)
            except Exception as error:
                self._report(file.path, error)

    def add_file(self, file: File, named: bool) -> None:
        instance, whole = None, True
        with file.open() as stream:
            head = stream.read(formats.HEAD_BYTES)
            found = formats.identify(file.name, head)
            if found is Format.SLIDE:
                from core.readers.slides import is_photograph

                found = Format.PICTURE if is_photograph(file) else found
            if found is Format.DICOM:
                instance = read_instance(file, stream, head)
            elif found is Format.PICTURE and not named and self.checks_pictures:
                from core.readers.pictures import looks_whole

                whole = looks_whole(file, stream, head)

        if found is None:
            self._reject(file, head, named)
        elif found is Format.ZIP:
            if isinstance(file, Member):
                raise UnreadableError(file.path, "a ZIP inside a ZIP has to be unpacked first")
            self.add_files(Archive(file).members())
        elif instance and instance.is_directory:
            if named:
                self._add_folder(file.path.parent)
        else:
            self._reported += 1
            self.take(Found(file, named, found, instance, whole))

    def listing(self, folder: Path) -> Iterator[File | UnreadableError]:
        return walk(folder)

    @contextmanager
    def reporting(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._report(path, error)

    def _report(self, path: Path, error: Exception) -> None:
        if isinstance(error, CancelledError):
            raise error
        self._reported += 1
        expected = isinstance(error, (UnreadableError, *READ_ERRORS))
        self.fail(unreadable(path, error) if expected else UnreadableError(path, unexpected(error)))

    def _add_folder(self, folder: Path) -> None:
        self.add_files(self._unmet(folder))

    def _unmet(self, folder: Path) -> Iterator[File]:
        """Inputs may overlap, as a folder and one inside it do."""
        current, is_met = None, False
        for file in self.listing(folder):
            if not isinstance(file, File):
                self._report(file.path, file)
                continue
            if file.folder != current:
                current, place = file.folder, _place(file.folder)
                is_met = place in self._folders_met
                self._folders_met.add(place)
            if is_met or (self._files_met and _place(file.name) in self._files_met):
                self._reported += 1
            else:
                yield file

    def _reject(self, file: File, head: bytes, named: bool) -> None:
        """Report a file of no known format, unless it is just something else in a folder."""
        promised = formats.promised_by_name(file.name)
        if promised is Format.PICTURE and not named:
            # It keeps its place, so that the frames after it keep their numbers.
            self.take(Found(file, named))
        if not (named or promised):
            return
        if not head:
            raise UnreadableError(file.path, "the file is empty")
        if promised:
            raise UnreadableError(file.path, f"damaged, or not {promised.value} despite its name")
        raise UnreadableError(file.path, "not a DICOM file, volume, slide, video or picture")


def _place(name: str) -> str:
    return os.path.abspath(name)  # noqa: PTH100 (a `Path` for each file is slow)

"""Keeping exports off the files that were read."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from core.errors import CapsightError
from core.files import write_atomically
from core.readers.series import Kind, Series


class Sources:
    def __init__(self, series: Iterable[Series] = ()) -> None:
        self._series = list(series)
        self.files: list[str] = []
        """Sources that are in none of the series. Add them before the first write."""
        self.frame_folders: set[Path] = set()
        """Likewise, folders whose pictures are a study's frames."""
        self._identities: set[tuple[int, int]] | None = None

    def write(self, path: Path, content: bytes | Iterable[bytes]) -> None:
        """Atomically. Raises `CapsightError` for a source, and if the disk refuses."""
        self.check(path)
        try:
            write_atomically(path, content)
        except OSError as error:
            raise CapsightError(f"{path}: not written: {error.strerror}.") from error

    def check(self, path: Path) -> None:
        """Raises `CapsightError` if writing this would change a source."""
        if self.holds(path):
            raise CapsightError(f"{path}: not written, because it is one of the files read.")
        if path.suffix.lower() == ".png" and _identity(path.parent) in self._frame_folders:
            raise CapsightError(f"{path}: not written, because it would join a study's frames.")

    @cached_property
    def _frame_folders(self) -> set[tuple[int, int]]:
        studies = (one.info for one in self._series if one.info.kind is Kind.FRAMES)
        folders = {one.source for one in studies if not one.is_dicom} | self.frame_folders
        return set(filter(None, map(_identity, folders)))

    def holds(self, path: Path) -> bool:
        """By the file itself, whatever link or spelling leads to it."""
        if (identity := _identity(path)) is None:
            return False
        if self._identities is None:
            names = (name for series in self._series for name in _names(series))
            self._identities = set(filter(None, map(_identity, (*names, *self.files))))
        return identity in self._identities


def _names(series: Series) -> Iterator[str | Path]:
    source = series.info.source
    yield source
    yield from source.parents  # One of them is the archive, if the series lies in one.
    yield from (file.name for file in series.files)
    yield from (instance.file.name for instance in getattr(series, "instances", ()))
    if stem := source.name.removesuffix(".gz").removesuffix(".nii"):
        yield source.with_name(f"{stem}.json")  # A NIfTI file's sidecar.


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino

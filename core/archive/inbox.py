"""Where the objects of one series arrive: straight to disk, and kept only if they belong there."""

import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO

from core.archive.errors import on_disk
from core.archive.records import StudyRecord, one_line
from core.errors import UnreadableError
from core.readers.dicom.instance import read_instance
from core.readers.fingerprint import digest
from core.readers.formats import HEAD_BYTES
from core.readers.sources import READ_ERRORS, File

HIDDEN = "._"
"""The readers pass over files and folders whose names start so, also inside a ZIP."""


def path_name(*identifiers: str) -> str:
    """Nothing that an archive says becomes part of a path."""
    return digest(*(one.encode(errors="replace") for one in identifiers))[:20]


class Inbox:
    """For one thread at a time."""

    def __init__(
        self, folder: Path, study: StudyRecord, series_uid: str, arrived: Callable[[], object]
    ) -> None:
        """What an earlier attempt left in `folder` is taken over if it is sound."""
        self.folder, self._arrived = folder, arrived
        self._study, self._series_uid = study, series_uid
        self.held: set[str] = set()
        """The objects' UIDs."""
        self.turned_away: set[str] = set()
        """What was wrong with the others."""
        self.is_short = False
        """The archive has said that it left some out, which it may not have listed either."""
        self._draft: IO[bytes] | None = None
        with on_disk(folder):
            folder.mkdir(exist_ok=True)
            for path in list(folder.iterdir()):
                if path.suffix == ".dcm":
                    with path.open("rb") as stream:
                        uid = self._identify(path, stream, whole_only=True)
                    self._file(path, uid)
                else:
                    path.unlink()
        self.turned_away.clear()

    def write(self, piece: bytes | memoryview) -> None:
        with on_disk(self.folder):
            if not self._draft:
                self._draft = (self.folder / f"{HIDDEN}{uuid.uuid4().hex}.part").open("x+b")
            self._draft.write(piece)

    def finish(self) -> None:
        """What has been written since the last call is a whole object."""
        draft, self._draft = self._draft, None
        assert draft
        with on_disk(self.folder):
            with draft:
                draft.seek(0)
                uid = self._identify(Path(draft.name), draft)
            self._file(Path(draft.name), uid)
        self._arrived()

    def drop_draft(self) -> None:
        draft, self._draft = self._draft, None
        if draft:
            with on_disk(self.folder):
                try:
                    draft.close()
                finally:
                    Path(draft.name).unlink()

    def keep_only(self, uids: Collection[str]) -> None:
        with on_disk(self.folder):
            for uid in self.held.difference(uids):
                self._place(uid).unlink()
                self.held.remove(uid)

    def reveal(self) -> None:
        with on_disk(self.folder):
            for path in map(self._place, self.held):
                path.replace(path.with_name(path.name.removeprefix(HIDDEN)))

    def _place(self, uid: str) -> Path:
        return self.folder / f"{HIDDEN}{path_name(uid)}.dcm"

    def _file(self, path: Path, uid: str) -> None:
        if uid:
            path.replace(self._place(uid))
            self.held.add(uid)
        else:
            path.unlink()

    def _identify(self, path: Path, stream: IO[bytes], whole_only: bool = False) -> str:
        """Its UID; empty if it is turned away."""
        try:
            instance = read_instance(File(str(path)), stream, stream.read(HEAD_BYTES))
        except (UnreadableError, *READ_ERRORS):
            self.turned_away.add("that cannot be read")
            return ""
        said, study = instance.attributes, self._study
        if said.code("StudyInstanceUID") != study.uid:
            self.turned_away.add("of another study")
        elif study.patient_id and one_line(said.text("PatientID")) != study.patient_id:
            self.turned_away.add("of another patient")
        elif said.code("SeriesInstanceUID") != self._series_uid:
            self.turned_away.add("of another series")
        elif not (whole_only and instance.truncated):
            return said.code("SOPInstanceUID")
        return ""

"""All that came of one unit, and the bytes in which it travels and is kept."""

import io
import json
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from core.analyses.findings import Status
from core.errors import UnreadableError
from core.export.files import File
from core.export.parcel import Packed, Parcel
from core.export.privacy import Veil
from core.export.records import Record, as_json

FORMAT = 1
_INDEX = "outcome.json"
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, NotImplementedError, RuntimeError, KeyError)
"""What unpacking a damaged outcome can raise, with `ValueError`."""


class Failure(NamedTuple):
    source: str
    """Empty if identity is hidden."""
    cause: str
    was_catalogued: bool = False

    @classmethod
    def of(cls, error: UnreadableError, veil: Veil | None, catalogued: bool = False) -> "Failure":
        if not veil:
            return cls(str(error.path), error.cause, catalogued)
        veil.learn(paths=[error.path])
        return cls("", veil.text(error.cause), catalogued)


@dataclass
class Outcome:
    parcel: Parcel = field(default_factory=Parcel)
    details: list[Record] = field(default_factory=list)
    """For each result: what the table and the worklist need beyond its record."""
    failures: list[Failure] = field(default_factory=list)
    said: list[str] = field(default_factory=list)

    @classmethod
    def failed(cls, errors: Iterable[UnreadableError], hide_identity: bool) -> "Outcome":
        veil = Veil() if hide_identity else None
        return cls(failures=[Failure.of(error, veil, catalogued=True) for error in errors])

    @property
    def has_failed(self) -> bool:
        statuses = (one.record["status"] for one in self.parcel.results)
        return bool(self.failures) or self.parcel.refused or Status.FAILED in statuses

    def pack(self, stow: Callable[[bytes], bytes] = bytes) -> bytes:
        """As a ZIP file, whose checksums tell if it is damaged. `stow` may keep files elsewhere."""
        parcel = self.parcel
        index = {
            "format": FORMAT,
            "results": [
                (one.record, [(file.name, file.outline) for file in one.files], one.report)
                for one in parcel.results
            ],
            "reports": len(parcel.reports),
            "notes": parcel.notes,
            "refused": parcel.refused,
            "details": self.details,
            "failures": self.failures,
            "said": self.said,
        }
        contents = [file.content for one in parcel.results for file in one.files] + parcel.reports
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo(_INDEX), as_json(index))
            for number, content in enumerate(contents):
                archive.writestr(zipfile.ZipInfo(str(number)), stow(content))
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes, fetch: Callable[[bytes], bytes] = bytes) -> "Outcome":
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["format"] != FORMAT:
                raise ValueError("another format")
            contents = [fetch(archive.read(name)) for name in reversed(archive.namelist()[1:])]
        results = [
            Packed(record, [File(name, contents.pop(), outline) for name, outline in files], report)
            for record, files, report in index["results"]
        ]
        reports = [contents.pop() for _ in range(index["reports"])]
        parcel = Parcel(results, reports, index["notes"], index["refused"])
        failures = [Failure(*one) for one in index["failures"]]
        return cls(parcel, index["details"], failures, index["said"])

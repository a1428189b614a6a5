"""C-ECHO, C-FIND, C-GET and C-STORE. C-MOVE is left out, because it needs a listening port."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pynetdicom import StoragePresentationContexts, build_context, build_role
from pynetdicom.presentation import PresentationContext

from core.archive.association import BrokenError, associated
from core.archive.client import ARCHIVE_CUT, NOBODY, Client, Level, cut_at
from core.archive.errors import ArchiveError, DeclinedError
from core.archive.lines import Lines
from core.archive.records import Matches, Row, SeriesRecord, checked_uid
from core.archive.statuses import is_stored, store_failure
from core.readers.dicom.library import lenient

if TYPE_CHECKING:
    from core.archive.inbox import Inbox

MOST_STORAGE_CONTEXTS = 127
"""C-GET itself takes the last of an association's 128."""
UIDS_A_REQUEST = 500
_PENDING, _CANCELLED, _SOME_FAILED = (0xFF00, 0xFF01), 0xFE00, 0xB000
ECHO, FIND, GET = "1.2.840.10008.1.1", "1.2.840.10008.5.1.4.1.2.2.1", "1.2.840.10008.5.1.4.1.2.2.3"
"""Verification, and the study root model's two services."""
_PLAIN: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_SYNTAXES = [
    *_PLAIN,
    *(
        uid.UID(f"1.2.840.10008.1.2.{ending}")
        for ending in (
            *("4.70", "4.90", "4.80", "4.50", "4.91", "5", "4.57", "4.81", "4.51", "2", "1.99"),
            *("4.201", "4.202", "4.203", "4.100", "4.101", "4.102", "4.103", "4.104", "4.107"),
            *("4.110", "4.111", "4.112"),
        )
    ),
]
"""The commonest first."""


class DimseClient(Client):
    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self._study_classes: dict[str, set[str]] = {}

    def test(self) -> str:
        with associated(self.lines, "C-ECHO", [build_context(ECHO)]) as association:
            if "Status" not in association.send_c_echo():
                raise BrokenError
        try:
            self.find(Level.STUDY, {"PatientID": NOBODY}, ["StudyInstanceUID"], 1)
        except DeclinedError as error:
            return f"The archive answers C-ECHO, but no searches. {error}"
        return "The archive answers C-ECHO and searches."

    def close(self) -> None:
        """Each request has an association of its own."""

    def find(
        self, level: Level, keys: Row, fields: Sequence[str], most: int, known: int | None = None
    ) -> Matches[Row]:
        rows: list[Row] = []
        identifier = _identifier(level, dict.fromkeys(fields, "") | dict(keys))
        with associated(self.lines, "C-FIND", [build_context(FIND, _PLAIN)]) as association:
            for status, match in association.send_c_find(identifier, FIND):
                if (code := status.get("Status")) is None:
                    raise BrokenError
                if code in _PENDING and len(rows) <= most:
                    rows.append(_row(match, fields))
                    if len(rows) > most:
                        association.send_c_cancel(1, query_model=FIND)
        if len(rows) > most:
            return Matches(rows[:most], cut_at(most))
        if code and not rows and code != _CANCELLED:
            raise DeclinedError(f"The archive refused the search (status {code:04X}).")
        return Matches(rows, ARCHIVE_CUT if code else "")

    def fetch(self, study_uid: str, series_uid: str, only: Sequence[str], inbox: "Inbox") -> None:
        keys = {
            "StudyInstanceUID": checked_uid(study_uid),
            "SeriesInstanceUID": checked_uid(series_uid),
        }
        batches = (only[n : n + UIDS_A_REQUEST] for n in range(0, len(only), UIDS_A_REQUEST))
        requests = [
            _identifier(Level.IMAGE, keys | {"SOPInstanceUID": "\\".join(map(checked_uid, some))})
            for some in batches
        ] or [_identifier(Level.SERIES, keys)]
        storage = storage_contexts(self._classes(study_uid, series_uid))
        roles = [
            build_role(one, scp_role=True) for one in {str(c.abstract_syntax) for c in storage}
        ]
        contexts = [build_context(GET, _PLAIN), *storage]
        with associated(self.lines, "C-GET", contexts, roles, inbox) as association:
            if all(one.abstract_syntax != GET for one in association.accepted_contexts):
                raise DeclinedError(
                    "The archive does not offer C-GET. Capsight cannot use C-MOVE, because it"
                    " never listens on a port. Ask for C-GET or DICOMweb."
                )
            for request in requests:
                for status, _ in association.send_c_get(request, GET):
                    if (code := status.get("Status")) is None:
                        raise BrokenError
                if code not in (0, _SOME_FAILED):
                    raise DeclinedError(f"The archive did not send it all (status {code:04X}).")
                inbox.is_short |= bool(status.get("NumberOfFailedSuboperations"))

    def store(self, objects: Sequence[Dataset]) -> Iterator[str]:
        contexts, left = [build_context(objects[0].SOPClassUID, _PLAIN)], len(objects)
        try:
            with associated(self.lines, "storage of this kind", contexts) as association:
                for one in objects:
                    if (code := association.send_c_store(one).get("Status")) is None:
                        raise BrokenError
                    left -= 1
                    yield "" if is_stored(code) else store_failure(code)
        except DeclinedError as error:
            yield from [str(error)] * left

    def _classes(self, study_uid: str, series_uid: str) -> Collection[str]:
        """The study's kinds of object, or the series' if those are too many for every syntax."""
        if study_uid not in self._study_classes:
            fields = "StudyInstanceUID", "SOPClassesInStudy"
            rows = self.find(Level.STUDY, {fields[0]: study_uid}, fields, MOST_STORAGE_CONTEXTS)
            listed = (one for row in rows.found for one in row[fields[1]].split("\\"))
            self._study_classes[study_uid] = set(filter(None, listed))
        classes = self._study_classes[study_uid]
        if not 0 < len(classes) * len(_SYNTAXES) <= MOST_STORAGE_CONTEXTS:
            with suppress(DeclinedError):
                rows = self.objects(study_uid, SeriesRecord(series_uid))
                classes = {row["SOPClassUID"] for row in rows.found} - {""} or classes
        return sorted(map(checked_uid, classes))


def storage_contexts(classes: Collection[str]) -> list[PresentationContext]:
    """An archive picks one syntax for each context, so only a context each gets all as stored.

    Where there is no room for that, the rarer ones share the last. Without `classes`, the usual
    ones are offered.
    """
    classes = classes or [str(one.abstract_syntax) for one in StoragePresentationContexts]
    alone = min(max(MOST_STORAGE_CONTEXTS // len(classes), 1), len(_SYNTAXES)) - 1
    offers = [*([one] for one in _SYNTAXES[:alone]), _SYNTAXES[alone:]]
    contexts = [build_context(one, list(offer)) for one in classes for offer in offers]
    return contexts[:MOST_STORAGE_CONTEXTS]


def _identifier(level: Level, keys: Row) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level.value
    if not "".join(keys.values()).isascii():  # Old archives reject what they need not be told.
        identifier.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        vr = dictionary_VR(keyword)
        identifier.add(DataElement(keyword, vr, value or None, validation_mode=config.IGNORE))
    return identifier


def _row(match: Dataset | None, fields: Sequence[str]) -> Row:
    try:
        with lenient():
            values = {keyword: match.get(keyword) for keyword in fields}  # type: ignore[union-attr]
            several = {k: v if isinstance(v, MultiValue) else [v] for k, v in values.items()}
            return {k: "\\".join(str(x) for x in v if x is not None) for k, v in several.items()}
    except Exception:  # pydicom has no common base for what malformed data raise.
        raise ArchiveError("The archive's reply cannot be read.") from None

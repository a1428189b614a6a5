"""DICOMweb: QIDO-RS, WADO-RS and STOW-RS."""

import base64
import re
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from email.message import Message
from fnmatch import fnmatchcase
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword

from core.archive import lines as limits
from core.archive.client import ARCHIVE_CUT, NOBODY, Client, Level, cut_at
from core.archive.errors import ArchiveError, BusyError, DeclinedError, SignInError
from core.archive.lines import Lines
from core.archive.multipart import MultipartError, pieces
from core.archive.records import Matches, Row, SeriesRecord, checked_uid
from core.archive.statuses import store_failure

if TYPE_CHECKING:
    from core.archive.inbox import Inbox

PAGE_ROWS = 200
"""Some servers refuse to be asked for more."""
CHUNK_BYTES = 2**18
UNPAGED = "The archive does not page its replies reliably, so there may be more."
UNDECODED = "The archive cannot search by some of these characters, so there may be more."
_ESCAPED = re.compile(r"\**[^A-Za-z0-9._~*-][^A-Za-z0-9._~-]*")
_DICOM = 'multipart/related; type="application/dicom"'
_NOT_WEB = "The reply is not DICOMweb. Check the address's path, which is often /dicom-web."
_MORE = re.compile(r"299\b.*\b(additional|more|exceed)", re.IGNORECASE)
"""A `Warning` header that speaks of further results, and not of fuzzy matching or the like."""


class _Session(requests.Session):
    """Its connections come from `Lines`, so they go to the archive and nowhere else."""

    def __init__(self, lines: Lines, authorisation: str) -> None:
        super().__init__()
        self.trust_env = False  # No proxy, and no password from ~/.netrc.
        self.headers["Accept-Encoding"] = "identity"
        if authorisation:
            self.headers["Authorization"] = authorisation
        self._lines, self._origin = lines, urlsplit(lines.archive.address)
        self.latest = threading.local()
        """Its `reply` is this thread's last: dicomweb-client does not hand over the headers."""

        class Connection(urllib3.connection.HTTPConnection):
            def _new_conn(self) -> socket.socket:
                return lines.dial()

        self._pool = pool = urllib3.HTTPConnectionPool(lines.archive.host, maxsize=8)
        pool.ConnectionCls = Connection

        class Adapter(requests.adapters.HTTPAdapter):
            def get_connection_with_tls_context(self, *_: Any, **__: Any) -> Any:
                return pool

        self._adapter = Adapter()

    def get_adapter(self, url: str) -> requests.adapters.BaseAdapter:
        return self._adapter

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        request.headers["Host"] = self._origin.netloc.encode("idna").decode()
        request.url = str(request.url).replace("%2A", "*")
        self.latest.reply = reply = super().send(request, **options)
        self._lines.has_answered = True
        return reply

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        if target := super().get_redirect_target(resp):
            there = urlsplit(urljoin(resp.url, target))
            if (there.scheme, there.netloc.lower()) != (self._origin[0], self._origin[1].lower()):
                resp.close()
                place = ascii(f"{there.scheme}://{there.netloc.rpartition('@')[2]}")
                raise ArchiveError(f"The archive redirects to {place}, which is not followed.")
        return target

    def close(self) -> None:
        self._pool.close()
        super().close()


class WebClient(Client):
    def __init__(self, lines: Lines, secret: str) -> None:
        super().__init__(lines)
        self._url = re.sub("^[^:]+", self.archive.scheme, self.archive.address).rstrip("/")
        self._session = _Session(lines, self._authorisation(secret))
        self._web = DICOMwebClient(
            self._url,
            self._session,
            chunk_size=sys.maxsize,  # Not every server takes an upload in chunks.
            permissive_uid=True,
            timeout=limits.SILENCE_S,
        )
        self._web.set_http_retry_params(retry=False)

    def test(self) -> str:
        self._page(Level.STUDY, {"PatientID": NOBODY}, ["StudyInstanceUID"], 1, 0)
        return "The archive answers searches."

    def close(self) -> None:
        self._session.close()

    def find(
        self, level: Level, keys: Row, fields: Sequence[str], most: int, known: int | None = None
    ) -> Matches[Row]:
        matches = self._pages(level, keys, fields, most, known)
        loose = {keyword: _ESCAPED.sub("*", value) for keyword, value in keys.items()}
        if matches.found or loose == keys or self._decodes_queries():
            return matches
        matches = self._pages(level, loose, fields, most, known)
        exact = {
            k: value.casefold().replace("[", "[[]") for k, value in keys.items() - loose.items()
        }
        found = [
            row
            for row in matches.found
            if all(fnmatchcase(row[keyword].casefold(), value) for keyword, value in exact.items())
        ]
        return Matches(found, matches.caveat and UNDECODED)

    def _decodes_queries(self) -> bool:
        """Debian 12's Orthanc takes `%C3%BC` literally, and so would never find a Müller."""
        request = self._session.prepare_request(requests.Request("GET", f"{self._url}/studies"))
        request.url = f"{request.url}?PatientID={NOBODY}&limit=%31"
        with self._explaining(_NOT_WEB):
            reply = self._session.send(request, timeout=limits.SILENCE_S)
        return reply.status_code not in (HTTPStatus.BAD_REQUEST, HTTPStatus.INTERNAL_SERVER_ERROR)

    def _pages(
        self, level: Level, keys: Row, fields: Sequence[str], most: int, known: int | None
    ) -> Matches[Row]:
        """A short page does not end the list, since a server may cap pages without saying so."""
        rows: dict[tuple[str, str], Row] = {}
        offset, caveat, promised = 0, "", False
        while len(rows) <= most:
            try:
                page, more = self._page(level, keys, fields, PAGE_ROWS, offset)
            except DeclinedError:
                if not offset:
                    raise
                page, more = [], False  # Some take an offset past the end for an error.
                promised |= offset % PAGE_ROWS == 0
            named = {(row[fields[0]], row.get("PatientID", "")): row for row in page}
            repeated = named.keys() & rows.keys()
            rows |= named
            if not page:
                return Matches([*rows.values()], ARCHIVE_CUT if promised or more else caveat)
            if repeated == named.keys():  # It ignores the offset, so ask for all at once.
                if offset >= PAGE_ROWS:
                    whole, more = self._page(level, keys, fields, most + 1, 0)
                    rows |= {(row[fields[0]], row.get("PatientID", "")): row for row in whole}
                caveat = ARCHIVE_CUT if more else UNPAGED * (len(rows) > 1)
                break
            offset, promised, caveat = offset + len(page), more, UNPAGED if repeated else caveat
            if known is not None and len(rows) >= known and not more and len(page) < PAGE_ROWS:
                break
        return Matches([*rows.values()][:most], cut_at(most) if len(rows) > most else caveat)

    def fetch(self, study_uid: str, series_uid: str, only: Sequence[str], inbox: "Inbox") -> None:
        series = f"{self._url}/studies/{checked_uid(study_uid)}/series/{checked_uid(series_uid)}"
        for url in [f"{series}/instances/{checked_uid(uid)}" for uid in only] or [series]:
            with self._explaining("The archive has no such series."), self._get(url) as reply:
                reply.raise_for_status()
                inbox.is_short |= reply.status_code == HTTPStatus.PARTIAL_CONTENT
                kind, chunks = Message(), reply.iter_content(CHUNK_BYTES)
                kind["Content-Type"] = reply.headers.get("Content-Type", "")
                if not (boundary := kind.get_boundary()):
                    raise ArchiveError(_NOT_WEB)
                for piece, is_last in pieces(chunks, boundary.encode()):
                    inbox.write(piece)
                    if is_last:
                        inbox.finish()
                next(chunks, None)  # A connection that is read to its end can be used again.

    def store(self, objects: Sequence[Dataset]) -> Iterator[str]:
        return map(self._store, objects)

    def _store(self, data_set: Dataset) -> str:
        try:
            with self._explaining("The archive does not take objects at this address."):
                receipt = self._web.store_instances([data_set])
                failed = [one.get("FailureReason") for one in receipt.get("FailedSOPSequence", ())]
                taken = receipt.get("ReferencedSOPSequence", ())
                uids = [one.get("ReferencedSOPInstanceUID") for one in taken]
        except DeclinedError as error:
            return str(error)
        if failed:
            return store_failure(failed[0])
        if data_set.SOPInstanceUID not in uids:  # A proxy's sign-in page also says 200.
            listed = self.objects(
                data_set.StudyInstanceUID, SeriesRecord(data_set.SeriesInstanceUID)
            )
            uids = [row["SOPInstanceUID"] for row in listed.found]
        return "" if data_set.SOPInstanceUID in uids else "The archive did not confirm it."

    def _get(self, url: str) -> requests.Response:
        for accepted in (f"{_DICOM}; transfer-syntax=*", _DICOM):
            headers = {"Accept": accepted}
            reply = self._session.get(url, headers=headers, stream=True, timeout=limits.SILENCE_S)
            if reply.status_code != HTTPStatus.NOT_ACCEPTABLE:
                break
            reply.close()
        return reply

    def _page(
        self, level: Level, keys: Row, fields: Sequence[str], limit: int, offset: int
    ) -> tuple[list[Row], bool]:
        """Its rows, and whether the archive says that there are more."""
        options: dict[str, Any] = {"limit": limit, "offset": offset or None, "fields": fields}
        study, series = keys.get("StudyInstanceUID"), keys.get("SeriesInstanceUID")
        with self._explaining(
            _NOT_WEB if level is Level.STUDY else "The archive has no such study."
        ):
            if level is Level.STUDY:
                found = self._web.search_for_studies(search_filters=dict(keys), **options)
            elif level is Level.SERIES:
                found = self._web.search_for_series(study, **options)
            else:
                found = self._web.search_for_instances(study, series, **options)
            tags = {keyword: f"{tag_for_keyword(keyword):08X}" for keyword in fields}
            rows: list[Row] = [{k: _text(one.get(tag)) for k, tag in tags.items()} for one in found]
        if not all(row[fields[0]] for row in rows):
            raise ArchiveError(_NOT_WEB)
        return rows, bool(_MORE.search(self._session.latest.reply.headers.get("Warning", "")))

    def _authorisation(self, secret: str) -> str:
        if self.archive.user:
            pair = f"{self.archive.user}:{secret}".encode(errors="surrogateescape")
            return f"Basic {base64.b64encode(pair).decode()}"
        if self.archive.token and not re.fullmatch("[!-~]+", secret.strip()):
            raise SignInError("A token is one word of ASCII characters.")
        return f"Bearer {secret.strip()}" if self.archive.token else ""

    @contextmanager
    def _explaining(self, not_found: str) -> Iterator[None]:
        try:
            yield
        except requests.HTTPError:
            raise self._refusal(self._session.latest.reply.status_code, not_found) from None
        except requests.TooManyRedirects:
            raise ArchiveError("The archive redirects in a circle.") from None
        except (ValueError, TypeError, AttributeError, KeyError, SyntaxError):
            raise ArchiveError(_NOT_WEB) from None
        except (OSError, MultipartError) as error:
            raise self.lines.explained(error) from None

    def _refusal(self, status: int, not_found: str) -> ArchiveError:
        code = f"(HTTP {status})"
        if status == HTTPStatus.UNAUTHORIZED:
            secret = self.archive.secret_name.replace("password", "user name or password")
            if secret:
                return SignInError(f"The archive did not accept the {secret} {code}.")
            return ArchiveError(f"The archive needs a user and password, or a token {code}.")
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            return BusyError(f"The archive is too busy {code}.")
        words = {
            HTTPStatus.FORBIDDEN.value: "The archive does not permit this",
            HTTPStatus.NOT_FOUND.value: not_found.removesuffix("."),
            HTTPStatus.CONFLICT.value: "The archive would not store it",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE.value: "It is larger than the archive takes",
            HTTPStatus.INSUFFICIENT_STORAGE.value: "The archive's storage is full",
        }
        if status in words or status < 500 or status == HTTPStatus.NOT_IMPLEMENTED:
            return DeclinedError(f"{words.get(status, 'The archive rejected the request')} {code}.")
        return ArchiveError(f"The archive failed {code}.")


def _text(element: dict[str, Any] | None) -> str:
    values = (element or {}).get("Value") or ()
    texts = ("=".join(one.values()) if isinstance(one, dict) else one for one in values)
    return "\\".join(str(one) for one in texts if one is not None)

"""DICOMweb servers that behave as Orthanc does not."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset

from core.archive import web
from core.archive.errors import ArchiveError
from core.archive.multipart import MultipartError, pieces
from core.archive.records import Query
from core.archive.retrieval import retrieve
from core.progress import Progress
from core.readers.catalogue import scan
from tests.core.archive.fixtures import archive_at, ask, encoded, study

MORE = {"Warning": "299 pacs: There are 9 additional results that can be requested"}
PARTS = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=B'}


@pytest.fixture
def serve():
    """`answer(path, query)` gives a body, perhaps with headers and a status."""
    servers = []

    def serve(answer):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                url = urlsplit(self.path)
                requests.append(SimpleNamespace(headers=self.headers, path=self.path))
                reply = answer(url.path, dict(parse_qsl(url.query)))
                reply = reply if isinstance(reply, tuple) else (reply,)
                body, headers, status = *reply, *({}, 200)[len(reply) - 1 :]
                self.send_response(status)
                for pair in ({"Content-Type": "application/dicom+json"} | headers).items():
                    self.send_header(*pair)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return archive_at("web", server.server_port), requests

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def row(**values):
    data_set = Dataset()
    for keyword, value in values.items():
        setattr(data_set, keyword, value)
    return data_set.to_json_dict()


def parts(objects):
    return b"".join(b"--B\r\n\r\n" + one + b"\r\n" for one in objects) + b"--B--"


def search(archive, secret="", **query):
    return ask(archive, lambda one: one.search(Query(**query)), secret)


ROWS = [row(StudyInstanceUID=f"1.{number}") for number in range(12)]


@pytest.mark.parametrize(
    ("page", "found", "caveat"),
    [
        pytest.param(lambda o, n: ROWS[o : o + n], 12, "", id="pages"),
        pytest.param(lambda o, n: ROWS[o : o + 3], 12, "", id="caps pages silently"),
        pytest.param(lambda o, n: (ROWS[o : o + 3], MORE if o < 9 else {}), 12, "", id="warns"),
        pytest.param(lambda o, n: ROWS[o : o + n] or (b"", {}, 204), 12, "", id="ends with 204"),
        pytest.param(lambda o, n: ROWS[o : o + n] or (b"", {}, 400), 12, "", id="ends with 400"),
        pytest.param(lambda o, n: ROWS[:n], 12, "does not page", id="ignores the offset"),
        pytest.param(lambda o, n: ROWS[:3], 3, "does not page", id="caps and ignores the offset"),
        pytest.param(lambda o, n: (ROWS[:3], MORE), 3, "more matches", id="warns and ignores it"),
        pytest.param(lambda o, n: [] if o else (ROWS[:3], MORE), 3, "more matches", id="stops"),
    ],
)
def test_paging(serve, monkeypatch, page, found, caveat):
    monkeypatch.setattr(web, "PAGE_ROWS", 5)
    archive, _ = serve(lambda _, query: page(int(query.get("offset", 0)), int(query["limit"])))
    matches = search(archive)
    assert len(matches.found) == found
    assert caveat in matches.caveat and bool(caveat) == bool(matches.caveat)


def test_a_server_that_decodes_queries_is_asked_for_just_that_name(serve):
    names = []
    archive, _ = serve(lambda _, query: names.append(query.get("PatientName")) or [])
    assert not search(archive, name="山田 太郎").found
    assert set(names) == {"山田*太郎*", None}


def test_a_token_goes_to_the_archive_alone(serve, monkeypatch):
    other, seen_elsewhere = serve(lambda *_: [])
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{other.port}")
    monkeypatch.setenv("no_proxy", "")
    target = {"Location": "/moved/studies"}
    archive, seen = serve(lambda path, _: [] if "moved" in path else (b"", target, 307))
    archive = archive_at("web", archive.port, token=True)
    assert not search(archive, "abc.def\n").found
    assert [one.headers["Authorization"] for one in seen] == ["Bearer abc.def"] * 2
    assert seen[0].headers["Host"] == f"127.0.0.1:{archive.port}"
    target["Location"] = f"{other.address}/studies?PatientName=Quux"
    with pytest.raises(ArchiveError, match=f"redirects to 'http://127.0.0.1:{other.port}', which"):
        search(archive, "abc.def")
    assert not seen_elsewhere


def test_replies_that_are_not_dicomweb(serve):
    for reply in (b"<html>Sign in</html>", {"error": "no"}, [1], [{"0020000D": 5}]):
        archive, _ = serve(lambda *_, reply=reply: reply)
        with pytest.raises(ArchiveError, match="not DICOMweb"):
            search(archive)


def test_text_from_a_server_stays_on_one_line(serve):
    name = {"00100010": {"vr": "PN", "Value": [{"Alphabetic": "A\x1b[2J\nB"}]}}
    archive, _ = serve(lambda _, query: [] if "offset" in query else [ROWS[0] | name])
    assert search(archive).found[0].patient_name == "A [2J B"


def test_only_a_confirmed_object_counts_as_stored(serve):
    objects = study([1])
    failed = row(FailedSOPSequence=[Dataset.from_json(row(FailureReason=0xA700))])
    for reply, words in (
        ((failed, {}, 202), "out of space"),
        ((failed, {}, 409), "would not store it"),
        ((b"", {}, 403), "does not permit"),
        ((b"Sign in", {"Content-Type": "text/html"}), "did not confirm"),
    ):
        archive, _ = serve(lambda _, query, reply=reply: [] if query else reply)
        assert words in ask(archive, lambda one: [*one.store(objects)])[0]


@pytest.fixture
def holding(serve, tmp_path):
    """Retrieves from a server that lists `objects` and sends `reply()`."""

    def holding(objects, reply, counts=True, series=1):
        first = objects[0]
        head = row(StudyInstanceUID=first.StudyInstanceUID, PatientID=first.PatientID)
        counted = row(NumberOfSeriesRelatedInstances=len(objects)) if counts else {}
        lists = {
            "studies": [head | row(NumberOfStudyRelatedSeries=series)],
            "series": [row(SeriesInstanceUID=first.SeriesInstanceUID, SeriesNumber=7) | counted],
            "instances": [row(SOPInstanceUID=one.SOPInstanceUID) for one in objects],
        }
        archive, _ = serve(
            lambda path, query: (
                lists[path.rpartition("/")[2]][int(query.get("offset", 0)) :] if query else reply()
            )
        )
        return ask(archive, lambda c: retrieve(c, first.StudyInstanceUID, tmp_path, Progress()))

    return holding


@pytest.mark.parametrize("counts", [True, False])
def test_what_does_not_belong_is_not_filed(holding, tmp_path, counts):
    objects = study([3])
    right = [encoded(one) for one in objects]
    objects[2].PatientID = "someone else"
    strays = [encoded(objects[2]), encoded(study([1])[0]), b"not DICOM"]
    objects[2].PatientID = objects[0].PatientID
    for body, words in (
        (
            parts(right[:2] + strays),
            "2 of 3 objects. Objects of another patient or of another study",
        ),
        (parts([*right[:2], right[1]]), "2 of 3 objects"),
        (parts(right)[:-20], "broke off"),
    ):
        with pytest.raises(ArchiveError, match=words):
            holding(objects, lambda body=body: (body, PARTS), counts)
        assert not scan([tmp_path]).series
    got = holding(objects, lambda: (parts(strays + right), PARTS), counts)
    assert "turned away" in got.remark
    assert [one.info.frames for one in scan([tmp_path]).series] == [3]


def test_a_reply_that_says_it_is_partial_is_no_whole_study(holding, tmp_path):
    objects = study([2])
    with pytest.raises(ArchiveError, match=r"could not send all objects\. Incomplete: series 7"):
        holding(objects, lambda: (parts(map(encoded, objects)), PARTS, 206), counts=False)
    assert not scan([tmp_path]).series


def test_a_list_of_series_that_was_cut_is_no_whole_study(holding):
    objects = study([1])
    with pytest.raises(ArchiveError, match="counts 2 series in this study, but lists 1"):
        holding(objects, lambda: (parts(map(encoded, objects)), PARTS), series=2)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_uid_is_never_a_path(holding, tmp_path):
    objects = study([1], SOPInstanceUID="../../../escaped")
    got = holding(objects, lambda: (parts(map(encoded, objects)), PARTS))
    assert [one.parent.parent for one in tmp_path.rglob("*.dcm")] == [got.folder]
    assert not list(tmp_path.parent.rglob("*escaped*"))


def test_a_busy_archive_is_asked_again(holding):
    objects = study([2])
    replies = iter([(b"", {}, 503), (b"", {}, 406), (parts(map(encoded, objects)), PARTS)])
    assert scan([holding(objects, replies.__next__).folder]).series[0].info.frames == 2


@given(
    st.lists(st.text("\r\n-Bx", max_size=12).filter(lambda one: "\r\n--B" not in one), max_size=4),
    st.integers(1, 30),
)
def test_parts_survive_any_chunking(texts, size):
    contents = [one.encode() for one in texts]
    body = b"preamble\r\n" + parts(contents)
    chunks, found = [body[n : n + size] for n in range(0, len(body), size)], [b""]
    for piece, is_last in pieces(chunks, b"B"):
        found[-1] += piece
        found += [b""] * is_last
    assert found[:-1] == contents
    with pytest.raises(MultipartError):
        list(pieces(chunks[:-1], b"B"))

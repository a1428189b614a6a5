"""Both protocols against the real Orthanc."""

import logging
import socket
import threading
import time
import traceback
from dataclasses import replace

import pytest

from core.archive import client, lines, web
from core.archive.errors import ArchiveError, SignInError
from core.archive.records import Query
from core.errors import CancelledError
from core.progress import Progress
from tests.core.archive.fixtures import PASSWORD, archive_at, ask, study


@pytest.fixture(scope="module")
def patients(hospital):
    people = {
        "Müller^Jürgen": {"StudyDate": "19910203", "SpecificCharacterSet": "ISO_IR 100"},
        "Ωμέγα^Νίκος": {"StudyDate": "19910204", "AccessionNumber": "A 7&7"},
        "Yamada^Tarou=山田^太郎": {"StudyDate": "19910305", "Modality": "MR", "PatientID": "患者1"},
    }
    for name, fields in people.items():
        hospital.put(study(PatientName=name, StudyDescription="Thorax", **fields))


def search(archive, secret="", **query):
    return ask(archive, lambda one: one.search(Query(**query)), secret)


def connect(archive, secret=PASSWORD, **options):
    return ask(archive, lambda one: one.test(), secret, **options)


def test_search(patients, hospital, protocol):
    archive = archive_at(protocol, hospital.ports[protocol])
    german, greek, japanese = "Müller Jürgen", "Ωμέγα Νίκος", "Yamada Tarou 山田 太郎"
    year = {"first_day": "1991-01-01", "last_day": "19911231"}
    for query, names in (
        ({"name": "müller, jü"}, [german]),
        ({"name": "Ωμέ"}, [greek]),
        ({"name": "*山田"}, [japanese]),
        ({"patient_id": " 患者1 "}, [japanese]),
        ({"accession": "A 7&7"}, [greek]),
        (year, [japanese, greek, german]),
        (year | {"modality": "mr"}, [japanese]),
        ({"last_day": "1991-02-03"}, [german]),
        ({"name": "Nobody"}, []),
    ):
        matches = search(archive, **query)
        assert ([one.patient_name for one in matches.found], matches.caveat) == (names, "")
    (found,) = search(archive, name="Müller").found
    assert (found.date, found.description, found.modalities) == ("19910203", "Thorax", "CT")
    assert (found.series, found.objects) == (2, 5)
    series = ask(archive, lambda one: one.series(found))
    assert [(one.number, one.modality, one.objects) for one in series.found] == [
        (1, "CT", 3),
        (2, "CT", 2),
    ]
    assert all(one.description.startswith("CT ") for one in series.found)


def test_pages_are_followed_and_the_limit_is_said(patients, hospital, protocol, monkeypatch):
    archive = archive_at(protocol, hospital.ports[protocol])
    monkeypatch.setattr(web, "PAGE_ROWS", 2)
    monkeypatch.setattr(client, "MOST_STUDIES", 3)
    matches = search(archive, last_day="1991-12-31")
    assert (len(matches.found), matches.caveat) == (3, "")
    monkeypatch.setattr(client, "MOST_STUDIES", 2)
    matches = search(archive, last_day="1991-12-31")
    assert len(matches.found) == 2 and "More than 2 match" in matches.caveat


def test_an_archive_that_cuts_its_own_lists(guarded, protocol, monkeypatch):
    monkeypatch.setattr(client, "ROUND", 5)
    objects = [study([1], PatientName=f"Many{protocol}")[0] for _ in range(7)]
    archive = guarded(protocol)
    assert ask(archive, lambda one: [*one.store(objects)], PASSWORD) == [""] * 7
    matches = search(archive, PASSWORD, name=f"Many{protocol}")
    assert len(matches.found) < 7 and "Narrow the search" in matches.caveat


def test_tls_is_verified(guarded, protocol, certificates):
    assert "answers" in connect(guarded(protocol))
    for archive, words in (
        (guarded(protocol, ca_file=""), "not trusted"),
        (guarded(protocol, ca_file=str(certificates / "other-ca.pem")), "not trusted"),
        (guarded(protocol, host="localhost"), "another host name than localhost"),
        (guarded(protocol, client=None), "may need a client certificate"),
        (guarded(protocol, client="stranger"), "may not accept this client certificate"),
        (guarded(protocol, ca_file=str(certificates / "gone.pem")), "gone.pem: no such file"),
        (guarded(protocol, ca_file=str(certificates / "ca.key")), "ca.key: not a PEM file"),
        (guarded(protocol, client_key=str(certificates / "ca.key")), "certificate with its key"),
    ):
        with pytest.raises(ArchiveError, match=words):
            connect(archive)


def test_a_secret_is_needed_and_never_quoted(guarded, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(SignInError, match="none is stored"):
        connect(guarded("web"), "")
    with pytest.raises(ArchiveError, match=r"needs a user and password.*401"):
        connect(guarded("web", user=""))
    wrong, name = "tr0ub4dor", "Quux"
    with pytest.raises(SignInError, match=r"user name or password \(HTTP 401\)") as refusal:
        search(guarded("web"), wrong, name=name)
    search(guarded("web"), PASSWORD, name=name)
    search(guarded("dimse"), name=name)
    said = "".join(traceback.format_exception(refusal.value)) + caplog.text
    assert not any(word in said for word in (wrong, name, PASSWORD))


def test_wrong_settings_are_named(hospital, guarded):
    web_port, dicom_port = hospital.ports.values()
    plain, secure = archive_at("web", web_port), guarded("dimse")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for archive, words in (
            (archive_at("web", closed.getsockname()[1]), "refused the connection"),
            (archive_at("dimse", closed.getsockname()[1]), "refused the connection"),
            (archive_at("dimse", dicom_port, ae_title="OTHER"), "AE title is not OTHER"),
            (archive_at("dimse", dicom_port, own_ae_title="WHO"), "AE title.*WHO"),
            (replace(plain, address=f"{plain.address}x"), "not DICOMweb"),
            (replace(plain, address=plain.address.replace("http", "https")), "does not speak TLS"),
            (archive_at("dimse", secure.port), "whether it needs TLS"),
        ):
            with pytest.raises(ArchiveError, match=words):
                search(archive)
    with pytest.raises(ArchiveError, match="no such study"):
        ask(plain, lambda one: one.study("1.2.3"))
    with pytest.raises(ArchiveError, match="digits and dots"):
        ask(plain, lambda one: one.study("../../system"))


@pytest.mark.parametrize("scheme", ["http", "https", "dicom", "dicom-tls"])
def test_a_silent_archive_can_be_cancelled_and_times_out(scheme, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
        archive, progress = replace(archive_at("dimse", 1), address=address), Progress()
        before, calls = set(threading.enumerate()), []

        def pick_up():
            calls.append(silent.accept()[0])
            calls[0].recv(1)
            progress.cancel()

        threading.Thread(target=pick_up).start()
        with pytest.raises(CancelledError):
            connect(archive, progress=progress)
        deadline = time.monotonic() + 5  # Well before any timeout would end them.
        while set(threading.enumerate()) - before:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        calls[0].close()
        monkeypatch.setattr(lines, "CONNECT_S", 0.1)
        monkeypatch.setattr(lines, "SILENCE_S", 0.1)
        with pytest.raises(ArchiveError, match=r"did not answer for 0\.1 seconds"):
            connect(archive)

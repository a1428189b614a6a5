import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from core.readers.catalogue import scan
from core.review.case import State
from core.review.saved import store_file
from tests.core.archive.fixtures import *  # noqa: F403
from tests.core.archive.fixtures import PASSWORD, results_in, review, study, written


@pytest.fixture
def pacs(cli, relayed):
    archive, relay = relayed
    assert cli("archive", "add", "PACS", archive.address, "--ae-title", "ORTHANC").status == 0
    assert archive.address in cli("archive", "list").out and not relay.connections
    return lambda command, *rest: cli("archive", command, "pacs", *rest)


def test_search_retrieve_and_send(cli, pacs, hospital, tmp_path):
    hospital.put(objects := study(PatientName="Ωμέγα^[bold]"))
    uid, patient = objects[0].StudyInstanceUID, objects[0].PatientID
    assert "answers" in pacs("test").out
    assert "Ωμέγα [bold]" in pacs("search", "--id", patient).out
    assert [one["uid"] for one in json.loads(pacs("search", "--id", patient, "--json").out)] == [
        uid
    ]
    assert objects[0].SeriesInstanceUID in pacs("series", uid).out
    assert pacs("search", "--from", "1/2/2024").status == 2

    run = pacs("retrieve", "1.2.3", uid)
    assert run.status == 1 and "1 of 2 was not retrieved. The archive has no such study" in run.err
    folder = Path(run.out.strip())
    assert f"{folder}  2025-01-01  Ωμέγα [bold]" in cli("archive", "retrieved").out

    assert "Nothing has been reviewed" in pacs("send", folder, "--yes").err
    review(scan([folder]).series[0], store_file(), [State.ACCEPTED, State.REJECTED])
    unconfirmed = pacs("send", folder)
    assert unconfirmed.status == 2 and not results_in(hospital, objects)
    assert all(one in unconfirmed.err for one in (patient, "1 accepted finding", "To PACS"))
    assert pacs("send", folder, "--yes", "--format", "seg").out == "Sent 1 object.\n"
    assert pacs("send", folder, "--yes").out == "Sent 2 objects. 1 had been sent before.\n"
    assert cli("archive", "remove", "PACS").status == 0
    assert "no archive named 'pacs'" in pacs("test").err


def test_unreviewed_output_is_refused(cli, hospital, tmp_path):
    cli("archive", "add", "PACS", f"http://127.0.0.1:{hospital.ports['web']}/dicom-web")
    objects = study([3])
    case = review(written(objects, tmp_path / "ct"), None, [State.PROPOSED])
    from core.export.dicom.report import structured_report
    from core.export.dicom.segmentation import segmentation

    (tmp_path / "sr.dcm").write_bytes(structured_report(case))
    (tmp_path / "seg.dcm").write_bytes(segmentation(case))
    for path in (tmp_path / "sr.dcm", tmp_path / "seg.dcm", tmp_path):
        run = cli("archive", "send", "PACS", path, "--yes")
        assert run.status == 1 and "Nothing has been reviewed" in run.err
    assert not results_in(hospital, objects)


def test_passwords(cli, guarded, private_home, monkeypatch):
    archive = guarded("web")
    files = "--ca-file", archive.ca_file, "--client-certificate", archive.client_certificate
    cli(
        "archive",
        "add",
        "G",
        archive.address,
        "--user=reader",
        *files,
        "--client-key",
        archive.client_key,
    )

    def login(typed):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{typed}\r\n"))
        return cli("archive", "login", "G")

    assert "set CAPSIGHT_ARCHIVE_SECRET" in cli("archive", "test", "G").err
    assert "401" in login("wrong").err and not private_home.keyring.secrets
    assert login(PASSWORD).status == cli("archive", "test", "G").status == 0
    private_home.keyring.priority = 0
    assert "no keyring. Nothing was stored" in login(PASSWORD).err
    monkeypatch.setenv("CAPSIGHT_ARCHIVE_SECRET", PASSWORD)
    assert cli("archive", "test", "G").status == 0
    assert not any(b"hunter2" in one.read_bytes() for one in private_home.folder.rglob("*.*"))


def sockets_of(process):
    """The state of each that is TCP or UDP. 01 is connected, and 0A is listening."""
    links = {os.readlink(one) for one in Path(f"/proc/{process.pid}/fd").iterdir()}  # noqa: PTH115
    tables = [Path(f"/proc/{process.pid}/net/{name}") for name in ("tcp", "tcp6", "udp", "udp6")]
    rows = (row.split() for one in tables if one.exists() for row in one.read_text().splitlines())
    return {row[3] for row in rows if f"socket:[{row[9]}]" in links}


def test_nothing_listens_and_a_killed_retrieval_is_no_study(pacs, hospital, relayed, tmp_path):
    hospital.put(objects := study([12], side=256))
    relay, out, uid = relayed[1], tmp_path / "out", objects[0].StudyInstanceUID
    relay.budget, relay.stalls = 1_000_000, True
    command = [Path(sys.executable).with_name("capsight-cli"), "archive", "retrieve", "PACS", uid]
    with subprocess.Popen([*command, "--out", out]) as process:
        try:
            assert relay.spent.wait(60)
            while not list(out.rglob("*.dcm")):
                assert process.poll() is None
            assert sockets_of(process) == {"01"}
        finally:
            process.kill()
    assert not scan([out]).series
    relay.mend()
    assert pacs("retrieve", uid, "--out", out).status == 0
    assert [one.info.frames for one in scan([out]).series] == [12]
    assert not list(out.rglob("._*"))


def test_the_libraries_load_only_when_they_are_used():
    code = "import sys, core.cli.main, gui.window; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dicomweb_client", "pynetdicom", "keyring", "requests"} & set(loaded)

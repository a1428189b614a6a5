import json

import pytest

from core.archive import credentials
from core.archive.credentials import KeyringError, replace_archive, store_secret, stored_secret
from core.archive.errors import ArchiveError
from core.archive.records import Query
from core.archive.saved import Archive, archives_file, saved_archives

PACS = Archive("Hôpital", "https://pacs.example/dicom-web", user="reader")


@pytest.mark.parametrize(
    ("address", "fields", "words"),
    [
        ("pacs.example", {}, "starts with"),
        ("https://pacs.example:99999", {}, "port from 1"),
        ("https://reader:hunter2@pacs.example/", {}, "no user, password"),
        ("https://pacs.example/?token=hunter2", {}, "no user, password"),
        ("http://pacs.example", {"user": "reader"}, "password is not sent .* unencrypted"),
        ("http://127.0.0.1.example", {"token": True}, "token is not sent .* unencrypted"),
        ("dicom://pacs.example", {}, "AE titles"),
        ("dicom://pacs.example", {"ae_title": "A" * 17}, "AE titles"),
        ("dicom://pacs.example", {"ae_title": "A", "ca_file": "ca.pem"}, "dicom-tls://"),
        ("dicom-tls://pacs.example", {"ae_title": "A", "user": "reader"}, "for DICOMweb"),
    ],
)
def test_settings_that_are_refused(address, fields, words):
    with pytest.raises(ArchiveError, match=words) as refusal:
        Archive("A", address, **fields)
    assert "hunter2" not in str(refusal.value)


def test_format_1_is_read():
    archives_file().parent.mkdir(parents=True)
    entry = {"name": "Hôpital", "address": PACS.address, "user": "reader"}
    archives_file().write_text(json.dumps({"format": 1, "archives": [entry]}), "utf-8-sig")
    assert saved_archives() == [PACS]
    for content, words in (
        ({"format": 2, "archives": []}, "format 1 only"),
        ({"format": 1, "archives": [entry | {"password": "hunter2"}]}, "no field 'password'"),
        ({"format": 1, "archives": [{"name": "A"}]}, "0/address"),
        ({"format": 1, "archives": [entry | {"address": "http://pacs.example"}]}, "unencrypted"),
        ([], 'needs a "format"'),
    ):
        archives_file().write_text(text := json.dumps(content))
        with pytest.raises(ArchiveError, match=rf"archives\.json: .*{words}") as refusal:
            replace_archive(None, PACS)
        assert archives_file().read_text() == text and "hunter2" not in str(refusal.value)


def test_a_secret_stays_with_its_address(private_home):
    replace_archive(None, PACS)
    store_secret(PACS, "hunter2")
    with pytest.raises(ArchiveError, match="already an archive"):
        replace_archive(None, Archive("HÔPITAL", "https://other.example"))
    replace_archive(PACS, renamed := Archive("Main", PACS.address, user="reader"))
    assert stored_secret(renamed) == "hunter2" and "hunter2" not in archives_file().read_text()
    replace_archive(renamed, moved := Archive("Main", "https://other.example", user="reader"))
    assert saved_archives() == [moved]
    assert not stored_secret(moved) and not private_home.keyring.secrets


def test_a_keyring_that_writes_to_a_file_is_not_used(private_home):
    private_home.keyring.priority = 0.5  # As keyrings.alt has it.
    private_home.keyring.secrets[credentials.SERVICE, f"reader at {PACS.address}"] = "old"
    with pytest.raises(KeyringError, match="no keyring"):
        store_secret(PACS, "hunter2")
    assert not stored_secret(PACS) and list(private_home.keyring.secrets.values()) == ["old"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (Query(first_day="01/02/2024"), "year first"),
        (Query(last_day="2024-02-30"), "year first"),
        (Query(first_day="2024-02-02", last_day="2024-02-01"), "after the last"),
        (Query(modality="CT, MR"), "one DICOM code"),
        (Query(name="x" * 100), "at most 64"),
    ],
)
def test_queries_that_are_refused(query, words):
    with pytest.raises(ArchiveError, match=words):
        query.keys()

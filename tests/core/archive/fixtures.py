"""Archives for the tests of the core, the command line and the window."""

import io
import json
import os
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

import keyring
import keyring.backend
import keyring.core
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Mask
from core.archive.saved import Archive
from core.archive.session import using
from core.images.geometry import StackGeometry
from core.images.regrid import crop
from core.phantoms.dicom import image, named_uid, placement, save
from core.progress import Progress
from core.readers.catalogue import scan
from core.review.decisions import Answer, Review
from core.review.gathering import case_of
from core.review.store import Store
from tests.core.archive import orthanc

__all__ = [
    *("certificates", "guarded", "hospital", "private_home", "protocol", "relayed"),
    "start_orthanc",
]
PASSWORD = "hunter2-ßecret"
_STUDY_NUMBERS = count(1)


class MemoryKeyring(keyring.backend.KeyringBackend):
    priority = 1
    viable = False  # or keyring would offer it among the system's own

    def __init__(self):
        self.secrets = {}

    def get_password(self, service, username):
        return self.secrets.get((service, username))

    def set_password(self, service, username, password):
        self.secrets[service, username] = password

    def delete_password(self, service, username):
        del self.secrets[service, username]


@pytest.fixture(autouse=True)
def private_home(monkeypatch, tmp_path):
    """The user's own settings, studies and keyring are never touched."""
    home, ring = tmp_path / "home", MemoryKeyring()
    for name in ("user_config_path", "user_data_path"):
        monkeypatch.setattr(f"platformdirs.{name}", lambda *_, **__: home / "Capsight")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.delenv("CAPSIGHT_ARCHIVE_SECRET", raising=False)
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring)
    return SimpleNamespace(folder=home / "Capsight", keyring=ring)


_started = {}
"""Each conftest that imports a fixture has its own copy, so the servers are shared here."""


@pytest.fixture(scope="session")
def start_orthanc(tmp_path_factory):
    if reason := orthanc.missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with ExitStack() as stack:

        def start(name, **settings):
            if name not in _started:
                folder = tmp_path_factory.mktemp(name)
                _started[name] = stack.enter_context(orthanc.isolated(folder, settings))
            return _started[name]

        yield start


@pytest.fixture(scope="session")
def hospital(start_orthanc):
    """An open Orthanc. `put` stores data sets in it without Capsight's help."""
    http, dicom = start_orthanc("open")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def rest(path, body=None, method=None):
        request = urllib.request.Request(f"http://127.0.0.1:{http}{path}", body, method=method)
        request.add_header("Content-Type", "application/dicom")
        with direct.open(request) as reply:
            return reply.read()

    def put(data_sets):
        for one in data_sets:
            rest("/instances", encoded(one))

    return SimpleNamespace(ports={"web": http, "dimse": dicom}, put=put, rest=rest)


@pytest.fixture(params=["web", "dimse"])
def protocol(request):
    return request.param


@pytest.fixture
def relayed(hospital, protocol):
    """The open Orthanc as an archive, behind a relay that can be made to fail."""
    with closing(orthanc.Relay(hospital.ports[protocol])) as relay:
        yield archive_at(protocol, relay.port), relay


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Two throw-away authorities. The server's certificate is for 127.0.0.1 alone."""
    folder = tmp_path_factory.getbasetemp() / "certificates"
    if folder.exists():
        return folder
    folder.mkdir()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    for name, issuer in (
        *(("ca", ""), ("other-ca", "")),
        *(("server", "ca"), ("client", "ca"), ("stranger", "other-ca")),
    ):
        signed = f"-CA {issuer}.pem -CAkey {issuer}.key {leaf}"
        signed = signed if issuer else "-addext keyUsage=keyCertSign"
        command = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {signed}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def guarded(start_orthanc, certificates):
    """An Orthanc with TLS, client certificates and a password, which cuts its lists at five.

    The HTTPS of Debian 12's build crashes, so a relay stands before it as a reverse proxy would.
    """
    ports = start_orthanc(
        "guarded",
        AuthenticationEnabled=True,
        RegisteredUsers={"reader": PASSWORD},
        DicomTlsEnabled=True,
        DicomTlsCertificate=str(certificates / "server.pem"),
        DicomTlsPrivateKey=str(certificates / "server.key"),
        DicomTlsTrustedCertificates=str(certificates / "ca.pem"),
        LimitFindResults=5,
    )

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.pem")
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    proxy = orthanc.Relay(ports[0], tls=tls)

    def guarded(protocol, host="127.0.0.1", client="client", **changes):
        fields = {"ca_file": str(certificates / "ca.pem")}
        if client:
            fields["client_certificate"] = str(certificates / f"{client}.pem")
            fields["client_key"] = str(certificates / f"{client}.key")
        if protocol == "web":
            address, fields["user"] = f"https://{host}:{proxy.port}/dicom-web", "reader"
        else:
            address, fields["ae_title"] = f"dicom-tls://{host}:{ports[1]}", orthanc.AE_TITLE
        return Archive("Guarded", address, **fields | changes)

    yield guarded
    proxy.close()


def study(slices=(3, 2), side=16, syntax=None, **attributes):
    """CT series of a patient whom no other test has."""
    number = next(_STUDY_NUMBERS)
    attributes = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": f"Quux^Zebedee{number}",
        "PatientID": f"ZQ-{number}",
        "StudyInstanceUID": named_uid("archive", number),
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    } | attributes
    data_sets, random = [], np.random.default_rng(number)
    for series, depth in enumerate(slices, 1):
        grid = StackGeometry.axial((depth, side, side), (2, 1, 1))
        for index in range(depth):
            stored = random.integers(0, 1000, (side, side), np.int16)
            fields = placement(grid, index) | {"SeriesNumber": series} | attributes
            data_sets.append(one := image(stored, f"CT {number}.{series}", index + 1, **fields))
            if syntax:
                import imagecodecs

                one.file_meta.TransferSyntaxUID = syntax
                one.PixelData = encapsulate([bytes(imagecodecs.jpegls_encode(stored.view("u2")))])
    return data_sets


def encoded(data_set):
    data_set.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()


def archive_at(protocol, port, **fields):
    if protocol == "web":
        return Archive("Hospital", f"http://127.0.0.1:{port}/dicom-web", **fields)
    return Archive("Hospital", f"dicom://127.0.0.1:{port}", **{"ae_title": "ORTHANC"} | fields)


def ask(archive, work, secret="", progress=None):
    return using(archive, secret, work, progress or Progress())


def review(series, file, states):
    """Saves a reader's decisions on one outlined finding for each state, as the window does.

    Returns the case as the window would have it.
    """
    store, volume, info = Store(file), series.open(), series.info
    work = store.load(series.fingerprint())
    findings = tuple(
        Finding(
            f"{info.key}:{number}",
            f"{state.name.capitalize()} thing",
            0.9 - number / 10,
            {"long_axis_mm": np.float32(4.1), "slices": 1},
            tuple(volume.geometry.index_to_patient([1, 5, 3 * number + 1]).tolist()),
            overlays=(Mask(np.ones((1, 3, 2), bool), crop(volume.geometry, box)),),
        )
        for number, state in enumerate(states)
        for box in [np.s_[1:2, 4:7, 3 * number : 3 * number + 2]]
    )
    result = Result("nodule", (info,), Status.OK, "tested", findings=findings)
    decisions, answers = Review(work, info), [Answer(result, whole=True)]
    decisions.merge(answers, {})
    for finding, state in zip(findings, states, strict=True):
        decisions.decide(("nodule", finding.id), state)
    decisions.merge(answers, {})
    store.close()
    return case_of(series, volume, lambda _: work, [decisions])


def results_in(hospital, objects):
    """What Capsight has added to their study, by modality."""
    query = {"Level": "Instance", "Query": {"StudyInstanceUID": objects[0].StudyInstanceUID}}
    found = {}
    for name in json.loads(hospital.rest("/tools/find", json.dumps(query).encode())):
        one = dcmread(io.BytesIO(hospital.rest(f"/instances/{name}/file")))
        if one.get("Manufacturer") == "Capsight":
            found.setdefault(one.Modality, []).append(one)
    return found


def written(objects, folder):
    for number, one in enumerate(objects):
        save(one, folder / f"{number}.dcm")
    return scan([folder]).series[0]

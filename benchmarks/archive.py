"""Retrieval from a real Orthanc, beside the loops that the libraries document.

Orthanc binds every interface, so this section runs in a network namespace of its own.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread
from pynetdicom import AE, build_role, evt, sop_class

from benchmarks.harness import SAMPLES, Cost, Row, apart, measure, report, skipped, timed
from core.archive.records import Query
from core.archive.retrieval import retrieve
from core.archive.saved import Archive
from core.archive.session import using
from core.progress import Progress
from tests.core.archive import orthanc

WEB = Archive("Web", f"http://127.0.0.1:{orthanc.HTTP_PORT}/dicom-web")
DIMSE = Archive("DICOM", f"dicom://127.0.0.1:{orthanc.DICOM_PORT}", orthanc.AE_TITLE)
STUDIES = {"chest-ct": "a chest CT", "lung-petct": "a PET/CT"}


def ours(archive: Archive, study_uid: str, folder: Path) -> None:
    using(archive, "", lambda client: retrieve(client, study_uid, folder, Progress()), Progress())


def plain_web(study_uid: str, folder: Path) -> None:
    as_stored = (("application/dicom", "*"),)
    for one in DICOMwebClient(WEB.address).retrieve_study(study_uid, media_types=as_stored):
        one.save_as(folder / f"{one.SOPInstanceUID}.dcm")


def plain_dimse(kinds: set[tuple[str, str]], study_uid: str, folder: Path) -> None:
    """It is told the study's classes and syntaxes, so that nothing is transcoded for it."""

    def store(event: evt.Event) -> int:
        data_set = event.dataset
        data_set.file_meta = event.file_meta
        data_set.save_as(folder / f"{data_set.SOPInstanceUID}.dcm", enforce_file_format=True)
        return 0

    entity, get = AE(DIMSE.own_ae_title), sop_class.StudyRootQueryRetrieveInformationModelGet
    for context in ((get,), *kinds):
        entity.add_requested_context(*context)
    query = Dataset()
    query.QueryRetrieveLevel, query.StudyInstanceUID = "STUDY", study_uid
    association = entity.associate(
        DIMSE.host,
        DIMSE.port,
        ae_title=DIMSE.ae_title,
        ext_neg=[build_role(one, scp_role=True) for one in dict(kinds)],
        evt_handlers=[(evt.EVT_C_STORE, store)],
    )
    list(association.send_c_get(query, get))
    association.release()


def cost(fetch: Callable[[Path], None], objects: int, repeats: int) -> Cost:
    """Each run starts from an empty folder, and must end with every object in it."""
    with tempfile.TemporaryDirectory() as scratch:
        runs = repeats + (repeats > 1)
        found = measure(lambda: fetch(Path(tempfile.mkdtemp(dir=scratch))), repeats, repeats > 1)
        assert len(list(Path(scratch).rglob("*.dcm"))) == runs * objects
    return found


def upload(folder: Path) -> tuple[str, int, set[tuple[str, str]]]:
    """Its study's UID, how many objects it has, and their classes and syntaxes."""
    files = [one for one in folder.rglob("*") if one.is_file()]
    headers = [dcmread(one, stop_before_pixels=True) for one in files]
    for file in files:
        connection = HTTPConnection(WEB.host, WEB.port)
        connection.request("POST", "/instances", file.read_bytes())
        connection.getresponse().read()
        connection.close()
    kinds = {(str(one.SOPClassUID), str(one.file_meta.TransferSyntaxUID)) for one in headers}
    return str(headers[0].StudyInstanceUID), len(files), kinds


def rows() -> Iterator[Row | str]:
    folder = Path(tempfile.mkdtemp())
    try:
        with orthanc.running(folder, {}):
            yield from measurements()
    finally:
        shutil.rmtree(folder)


def measurements() -> Iterator[Row]:
    for name, title in STUDIES.items():
        uid, objects, kinds = apart(upload, SAMPLES / name)
        for archive, protocol, library, plain, repeats in (
            (WEB, "DICOMweb", "dicomweb-client", partial(plain_web, uid), 3),
            (DIMSE, "C-GET", "pynetdicom", partial(plain_dimse, kinds, uid), 1),
        ):
            yield timed(
                f"Retrieve {title} of {objects} objects over {protocol}",
                cost(partial(ours, archive, uid), objects, 3),
                library,
                apart(cost, plain, objects, repeats),
                target_ratio=2,
            )
    for archive, protocol in ((WEB, "DICOMweb"), (DIMSE, "C-FIND")):
        search = partial(using, archive, "", lambda client: client.search(Query()), Progress())
        yield timed(f"Search over {protocol}", measure(search))


if __name__ == "__main__":
    if reason := orthanc.missing():
        report(lambda: [skipped("Archive", reason)])
    elif "--isolated" in sys.argv:
        report(rows)
    else:
        again = [sys.executable, "-m", "benchmarks.archive", "--isolated"]
        sys.exit(subprocess.call([*orthanc.ISOLATED, *again]))

"""DICOM archives that behave as Orthanc does not, played by pynetdicom on 127.0.0.1."""

import tracemalloc

import pytest
from pydicom import Dataset
from pydicom.uid import CTImageStorage, JPEGLSLossless, MRImageStorage
from pynetdicom import AE, evt

from core.archive.dimse import ECHO, FIND, GET, storage_contexts
from core.archive.errors import ArchiveError
from core.archive.retrieval import retrieve
from core.progress import Progress
from core.readers.catalogue import scan
from tests.core.archive.fixtures import archive_at, ask, study


@pytest.fixture
def serve():
    """It gives no counts and no SOP classes, which the standard lets it leave out."""
    entity = AE("ORTHANC")

    def serve(objects, services=(FIND, GET), sends=None, stores=lambda _: 0, fails=0):
        def find(event):
            level = event.identifier.QueryRetrieveLevel
            key = {"STUDY": "Study", "SERIES": "Series", "IMAGE": "SOP"}[level] + "InstanceUID"
            for uid in dict.fromkeys(one[key].value for one in objects):
                setattr(match := Dataset(), key, uid)
                yield 0xFF00, match

        def get(_):
            yield len(objects) + fails
            yield from ((0xFF00, one) for one in objects[:sends])
            yield from [(0xFF00, study([1], Modality="MR")[0])] * fails  # It has no context.

        for service in services:
            entity.add_supported_context(service)
        entity.add_supported_context(CTImageStorage, scu_role=True, scp_role=True)
        handlers = [(evt.EVT_C_FIND, find), (evt.EVT_C_GET, get), (evt.EVT_C_STORE, stores)]
        server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
        return archive_at("dimse", server.server_address[1])

    yield serve
    entity.shutdown()


def fetch(archive, objects, root):
    return ask(archive, lambda c: retrieve(c, objects[0].StudyInstanceUID, root, Progress()))


def test_an_archive_that_says_little(serve, tmp_path):
    objects = study([3])
    assert scan([fetch(serve(objects), objects, tmp_path).folder]).series[0].info.frames == 3


def test_a_c_get_that_leaves_some_out(serve, tmp_path):
    objects = study([3])
    with pytest.raises(ArchiveError, match="sent 2 of 3 objects"):
        fetch(serve(objects, sends=2), objects, tmp_path)
    assert not scan([tmp_path]).series


def test_an_archive_that_says_that_it_failed_on_an_object_which_it_did_not_list(serve, tmp_path):
    objects = study([3])
    with pytest.raises(ArchiveError, match="could not send all"):
        fetch(serve(objects, fails=1), objects, tmp_path)
    assert not scan([tmp_path]).series


def test_an_archive_without_c_get(serve, tmp_path):
    objects = study([1])
    with pytest.raises(ArchiveError, match="does not offer C-GET"):
        fetch(serve(objects, [FIND]), objects, tmp_path)


def test_an_archive_that_only_stores(serve):
    statuses = iter([0, 0xB000, 0xA700])
    archive = serve([], [ECHO], stores=lambda _: next(statuses))
    assert "but no searches" in ask(archive, lambda one: one.test())
    first, second, third = ask(archive, lambda one: [*one.store(study([3]))])
    assert not first and not second and "out of space" in third
    assert "does not offer" in ask(archive, lambda one: [*one.store(study([1], Modality="MR"))])[0]


def test_contexts_fit_an_association():
    few = storage_contexts([CTImageStorage, MRImageStorage])
    assert all(len(one.transfer_syntax) == 1 for one in few)
    for number in (1, 6, 40, 127):
        classes = [f"1.2.{n}" for n in range(number)]
        contexts = storage_contexts(classes)
        offering = {c.abstract_syntax for c in contexts if JPEGLSLossless in c.transfer_syntax}
        assert len(contexts) < 128 and offering == set(classes)


def test_a_large_object_is_never_held_whole(hospital, protocol, tmp_path):
    hospital.put(objects := study([1], side=4096))
    archive = archive_at(protocol, hospital.ports[protocol])
    ask(archive, lambda one: one.test())
    tracemalloc.start()
    fetch(archive, objects, tmp_path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < len(objects[0].PixelData) / 4

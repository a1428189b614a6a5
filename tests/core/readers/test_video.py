import struct

import cv2
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from core.phantoms.dicom import image
from core.readers import video
from core.readers.catalogue import scan

FRAMES = 200


def write_numbered(path, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (128, 64))
    for number in range(FRAMES):
        frame = np.full((64, 128, 3), (0, 0, 255), np.uint8)
        frame[:32] = np.repeat(255 * (number >> np.arange(8) & 1), 16)[:, None]
        writer.write(frame)
    writer.release()
    return path


def number_in(frame):
    return None if frame is None else int((frame[16, 8::16, 1] > 128) @ (1 << np.arange(8)))


def vary_rate(path):
    """Rewrite the MP4's table of durations: slow, fast, then slow again."""
    content = bytearray(path.read_bytes())
    start = content.rindex(b"stts")
    (tick,) = struct.unpack_from(">I", content, start + 16)
    runs = (3, 40, 3 * tick, 140, tick // 8, 20, 3 * tick)
    content[start + 8 : start + 20] = struct.pack(">7I", *runs)
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stts"):
        at = content.rindex(box, 0, start + 4) - 4
        struct.pack_into(">I", content, at, struct.unpack_from(">I", content, at)[0] + 16)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("steady.mp4", "mp4v"),
        ("varying.mp4", "mp4v"),
        ("a.avi", "MJPG"),
        ("a.mkv", "mp4v"),
        ("a.mpg", "mpg2"),
    ],
)
def test_every_frame_is_the_one_asked_for(tmp_path, name, codec):
    path = write_numbered(tmp_path / name, codec)
    if name == "varying.mp4":
        vary_rate(path)
    catalogue = scan([path])
    assert catalogue.failures == ()
    frames = catalogue.series[0].open()
    assert len(frames) == catalogue.series[0].info.frames == FRAMES
    order = [*np.random.default_rng(0).integers(0, FRAMES, 40), FRAMES - 1, 0, 0, 9, 8]
    assert [number_in(frames.frame(number)) for number in order] == order
    assert list(map(number_in, frames.stream(77))) == list(range(77, FRAMES))
    assert frames.frame(5)[48, 64] == pytest.approx((255, 0, 0), abs=8)


def test_reading_in_order_never_seeks_even_beside_a_stream(tmp_path, monkeypatch):
    frames = scan([write_numbered(tmp_path / "a.mp4")]).series[0].open()
    monkeypatch.delattr(video._Decoder, "_seek")
    for number, streamed in enumerate(frames.stream()):
        assert (number_in(streamed), number_in(frames.frame(number // 2))) == (number, number // 2)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mkv", "mp4v")])
def test_a_truncated_video_is_reported_and_keeps_its_length(tmp_path, name, codec):
    path = write_numbered(tmp_path / name, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    catalogue = scan([path])
    assert "truncated" in catalogue.failures[0].cause
    numbers = list(map(number_in, catalogue.series[0].open().stream()))
    assert (len(numbers), numbers[:50], numbers[-1]) == (FRAMES, list(range(50)), None)


def test_frames_after_a_damaged_one_keep_their_numbers(tmp_path):
    path = write_numbered(tmp_path / "a.avi", "MJPG")
    content = bytearray(path.read_bytes())
    start = content.index(b"\xff\xd8", len(content) // 2)
    (length,) = struct.unpack_from("<I", content, start - 4)
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    numbers = list(map(number_in, scan([path]).series[0].open().stream()))
    lost = numbers.index(None)
    assert numbers == [None if number == lost else number for number in range(FRAMES)]


def test_dicom_video_is_read_in_place_across_fragments(tmp_path_factory, catalogue_of):
    content = write_numbered(tmp_path_factory.mktemp("video") / "a.mp4").read_bytes()
    data_set = image(np.zeros((64, 128, 3), np.uint8), "s", Modality="ES", NumberOfFrames=FRAMES)
    data_set.file_meta.TransferSyntaxUID = uid.MPEG4HP41F
    data_set.add_new("PixelData", "OB", encapsulate([content], 5, has_bot=False))
    (series,) = catalogue_of(data_set).series
    frames = series.open()
    assert (series.info.kind, series.info.is_dicom, len(frames)) == ("frames", True, FRAMES)
    assert [number_in(frames.frame(number)) for number in (150, 3)] == [150, 3]
    frames.close()

import struct

import cv2
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from core.phantoms.dicom import image
from core.readers import video, video_mpeg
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


def blank_middle(path, share=20):
    content = bytearray(path.read_bytes())
    start, length = len(content) // 2, len(content) // share
    content[start : start + length] = bytes(length)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.avi", "MJPG"),
        ("a.avi", "XVID"),
        ("a.mkv", "mp4v"),
        ("a.mpg", "mpg2"),
        ("a.mpg", "mpg1"),
        ("a.ts", "mpg2"),
        ("a.ts", "mp4v"),
    ],
)
def test_frames_lost_from_the_middle_are_reported_and_move_no_other(tmp_path, name, codec):
    blank_middle(path := write_numbered(tmp_path / name, codec))
    catalogue = scan([path])
    assert "frames are lost" in catalogue.failures[0].cause
    frames = catalogue.series[0].open()
    numbers = list(map(number_in, frames.stream()))
    assert 0 < numbers.count(None) < FRAMES / 3
    assert [at if number is None else number for at, number in enumerate(numbers)] == [
        *range(FRAMES)
    ]
    backwards = range(FRAMES - 1, 0, -7)
    assert [number_in(frames.frame(at)) for at in backwards] == [numbers[at] for at in backwards]
    frames.close()


def test_a_pause_in_a_whole_file_is_not_damage(tmp_path):
    path = write_numbered(tmp_path / "a.mkv", "MJPG")
    content = bytearray(path.read_bytes())
    stamp = content.index(b"\xe7\x82", content.rindex(b"\x1f\x43\xb6\x75")) + 2
    struct.pack_into(">H", content, stamp, struct.unpack_from(">H", content, stamp)[0] + 2000)
    path.write_bytes(content)
    catalogue = scan([path])
    assert catalogue.failures == ()
    assert list(map(number_in, catalogue.series[0].open().stream())) == list(range(FRAMES))


def test_stepping_back_in_an_mpeg_file_reads_only_what_is_near(tmp_path, monkeypatch):
    frames = scan([write_numbered(tmp_path / "a.mpg", "mpg2")]).series[0].open()
    groups, split = [], video_mpeg._split
    monkeypatch.setattr(video_mpeg, "FIRST_LEAD_BYTES", 2048)
    monkeypatch.setattr(video_mpeg, "_split", lambda c: (groups.append(g) or g for g in split(c)))
    for number in (199, 198):
        groups.clear()
        assert number_in(frames.frame(number)) == number
        assert len(groups) < len(frames._index.groups.entries) / 2
    frames.close()


def test_a_frame_from_afar_does_not_cost_playback_its_place(tmp_path, monkeypatch):
    frames = scan([write_numbered(tmp_path / "a.mp4")]).series[0].open()
    frames.frame(0), frames.frame(150)
    monkeypatch.delattr(video._Decoder, "_seek")
    assert [number_in(frames.frame(number)) for number in (1, 151, 2)] == [1, 151, 2]


@pytest.mark.parametrize(
    ("stated", "captured_s"),
    [
        ({"FrameTimeVector": [0, 500, 167]}, [0, 0.5, 0.667]),
        ({"FrameTimeVector": [0, 33, 34]}, None),
        ({"FrameTimeVector": [0, 500, -100]}, None),
        ({"FrameTime": 40, "AcquisitionDate": "20260101", "AcquisitionTime": "0800"}, None),
    ],
)
def test_only_varying_intervals_are_taken_for_capture_times(catalogue_of, stated, captured_s):
    data_set = image(np.zeros((4, 4, 3), np.uint8), "s", Modality="ES", NumberOfFrames=3, **stated)
    data_set.PixelData *= 3
    found = catalogue_of(data_set).series[0].open().captured_s
    assert found is None if captured_s is None else found == pytest.approx(captured_s)


def test_single_dicom_frames_are_timed_across_midnight(catalogue_of):
    data_sets = [
        image(np.full((4, 4, 3), number, np.uint8), "s", Modality="ES", InstanceNumber=number)
        for number in (1, 2)
    ]
    for data_set, day, time in zip(data_sets, "12", ("235959.5", "000001"), strict=True):
        data_set.AcquisitionDate, data_set.AcquisitionTime = f"2026010{day}", time
    assert catalogue_of(*data_sets).series[0].open().captured_s.tolist() == [0, 1.5]

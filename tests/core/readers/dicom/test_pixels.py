import contextlib
import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from core.errors import UnreadableError
from core.phantoms.dicom import image
from core.readers.catalogue import scan

SIGNED = (np.arange(32 * 48).reshape(32, 48) * 2 - 1500).astype(np.int16)
RED = np.broadcast_to(np.array([255, 0, 0], np.uint8), (16, 16, 3)).copy()
RED_AS_YBR = np.broadcast_to(np.array([76, 85, 255], np.uint8), (16, 16, 3)).copy()


def compressed(data_set, syntax, *frames, **options):
    data_set.file_meta.TransferSyntaxUID = syntax
    data_set.add_new("PixelData", "OB", encapsulate(list(frames), **options))
    return data_set


def as_bytes(data_set, **options):
    buffer = io.BytesIO()
    pydicom.dcmwrite(buffer, data_set, **options or {"enforce_file_format": True})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, lambda a: imagecodecs.jpegls_encode(a.view("u2"))),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k")),
        (uid.HTJ2KLossless, lambda a: imagecodecs.htj2k_encode(a, reversible=True)),
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg_encode(a.view("u2"), lossless=True, bitspersample=16),
        ),
    ],
)
@pytest.mark.parametrize("has_bot", [True, False])
def test_compressed_frames_in_several_fragments(volume_of, syntax, encode, has_bot):
    frames = [SIGNED, SIGNED[::-1].copy()]
    data_set = image(SIGNED, "s", NumberOfFrames=2)
    compressed(data_set, syntax, *map(encode, frames), fragments_per_frame=3, has_bot=has_bot)
    assert np.array_equal(volume_of(data_set).voxels[0], frames)


@pytest.mark.parametrize("stored", [SIGNED, RED])
def test_run_length_encoding(volume_of, stored):
    data_set = image(stored, "s")
    data_set.compress(uid.RLELossless)
    assert np.array_equal(volume_of(data_set).voxels[0, 0], stored)


@pytest.mark.parametrize(
    ("syntax", "bare"),
    [
        (uid.ImplicitVRLittleEndian, False),
        (uid.DeflatedExplicitVRLittleEndian, False),
        (uid.ExplicitVRBigEndian, False),
        (uid.ImplicitVRLittleEndian, True),
        (uid.ExplicitVRLittleEndian, True),
        (uid.ExplicitVRBigEndian, True),
    ],
)
def test_native_encodings_with_and_without_preamble(tmp_path, syntax, bare):
    data_set = image(SIGNED if syntax.is_little_endian else SIGNED.byteswap(), "s")
    data_set.file_meta.TransferSyntaxUID = syntax
    data_set.add_new(0x00110010, "LO", "A long private header")
    data_set.add_new(0x00111000, "OB", bytes(50_000))
    options = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
    if bare:
        del data_set.file_meta
    (tmp_path / "IM1").write_bytes(as_bytes(data_set, **options if bare else {}))
    assert np.array_equal(scan([tmp_path]).series[0].open().voxels[0, 0], SIGNED)


@pytest.mark.parametrize(
    ("stated", "syntax", "data"),
    [
        ("YBR_FULL_422", uid.JPEGBaseline8Bit, imagecodecs.jpeg_encode(RED, subsampling="422")),
        ("RGB", uid.JPEGBaseline8Bit, imagecodecs.jpeg_encode(RED, subsampling="422")),
        ("RGB", uid.JPEGBaseline8Bit, imagecodecs.jpeg_encode(RED, outcolorspace="RGB")),
        ("YBR_FULL", uid.JPEGBaseline8Bit, imagecodecs.jpeg_encode(RED, outcolorspace="RGB")),
        ("YBR_FULL", uid.JPEGLSLossless, imagecodecs.jpegls_encode(RED_AS_YBR)),
        ("YBR_RCT", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(RED, mct=True)),
        ("YBR_FULL", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(RED, mct=True)),
        ("YBR_FULL", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(RED_AS_YBR, mct=False)),
        ("YBR_FULL", None, RED_AS_YBR.tobytes()),
        ("YBR_FULL_422", None, bytes([76, 76, 85, 255]) * 128),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_red_frame_is_red(volume_of, stated, syntax, data):
    data_set = image(RED, "s", PhotometricInterpretation=stated, PixelData=bytes(data))
    volume = volume_of(compressed(data_set, syntax, bytes(data)) if syntax else data_set)
    assert np.abs(volume.voxels[0, 0] - RED.astype(int)).max() <= 2


def test_unused_high_bits_are_ignored(volume_of):
    stored = np.array([[0xF001, 0x0FFF]], np.uint16).view(np.int16)
    assert volume_of(image(stored, "s", BitsStored=12)).voxels.ravel().tolist() == [1, -1]


def test_a_palette_becomes_8_bit_rgb(volume_of):
    data_set = image(np.array([[0, 1]], np.uint8), "s", PhotometricInterpretation="PALETTE COLOR")
    for colour, entries in {"Red": [65535, 0], "Green": [0, 32768], "Blue": [0, 0]}.items():
        data_set.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        data_set.add_new(f"{colour}PaletteColorLookupTableData", "OW", np.uint16(entries).tobytes())
    assert volume_of(data_set).voxels[0, 0].tolist() == [[[255, 0, 0], [0, 128, 0]]]


def table(first, entries):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS", [len(entries), first, 12])
    item.add_new("LUTData", "US", entries)
    return [item]


def test_the_modality_lut_changes_values_and_the_voi_lut_only_brightness(volume_of):
    data_set = image(
        np.array([[-9, -1, 0, 9]], np.int16),
        "s",
        PhotometricInterpretation="MONOCHROME1",
        ModalityLUTSequence=table(-2, [10, 11, 12]),
        VOILUTSequence=table(10, [0, 819, 4095]),
    )
    volume = volume_of(data_set)
    assert volume.voxels.ravel().tolist() == [10, 11, 12, 12]
    assert volume.voi_lut.apply(volume.voxels.ravel()) == pytest.approx([0, 0.2, 1, 1])
    assert volume.inverted


def test_endoscopy_is_frames_and_keeps_an_unreadable_one(catalogue_of):
    jpeg = imagecodecs.jpeg_encode(RED)
    data_set = image(RED, "s", Modality="ES", NumberOfFrames=3, FrameTime=500)
    (series,) = catalogue_of(
        compressed(data_set, uid.JPEGBaseline8Bit, jpeg, jpeg[:-8], jpeg)
    ).series
    assert (series.info.kind, series.info.modality, series.info.is_dicom) == ("frames", "ES", True)
    frames = series.open()
    assert [frame is None for frame in frames.stream()] == [False, True, False]
    assert frames.frames_per_second == 2


def test_colour_ultrasound_keeps_its_modality(volume_of):
    data_set = image(RED, "s", Modality="US", NumberOfFrames=2, FrameTime=40)
    data_set.PixelData *= 2
    volume = volume_of(data_set)
    assert (volume.modality, volume.voxels.shape) == ("US", (2, 1, 16, 16, 3))


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Jörg"),
        ("ISO_IR 192", "Wang^XiaoDong=王^小東"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
    ],
)
def test_names_in_any_character_set(catalogue_of, character_set, name):
    data_set = image(SIGNED, "s", SpecificCharacterSet=character_set, PatientName=name)
    assert catalogue_of(data_set).series[0].info.patient.name == name


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Rows": 65535, "Columns": 65535}, "over the limit"),
        ({"NumberOfFrames": 2**31 - 1}, "over the limit"),
        ({"NumberOfFrames": 100_000}, "more pixels than the file holds"),
    ],
)
def test_absurd_sizes_are_refused_from_the_header(catalogue_of, attributes, cause):
    catalogue = catalogue_of(image(SIGNED, "s", **attributes))
    assert catalogue.series == ()
    assert cause in catalogue.failures[0].cause


def test_compressed_data_of_another_size_are_refused_before_decoding(catalogue_of):
    data = bytearray(imagecodecs.jpeg2k_encode(SIGNED, codecformat="j2k"))
    data[8:12] = (3_000_000).to_bytes(4)
    (series,) = catalogue_of(compressed(image(SIGNED, "s"), uid.JPEG2000, bytes(data))).series
    with pytest.raises(UnreadableError, match="not of the size"):
        series.open()


def test_an_unknown_transfer_syntax_is_named(tmp_path):
    content = as_bytes(compressed(image(SIGNED, "s"), uid.JPEG2000, b"data"))
    (tmp_path / "a.dcm").write_bytes(content.replace(b".1.2.4.91", b".1.2.4.99"))
    with pytest.raises(UnreadableError, match=r"a\.dcm.*4\.99, is not supported"):
        scan([tmp_path]).series[0].open()


WHOLE = as_bytes(
    image(
        SIGNED[:4, :4].copy(),
        "s",
        ImagePositionPatient=[0, 0, 0],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[1, 1],
        RescaleIntercept=-1024,
        VOILUTSequence=table(0, [0, 1]),
    )
)


def test_a_file_cut_at_any_byte_is_reported(tmp_path):
    path = tmp_path / "cut.dcm"
    for length in range(len(WHOLE)):
        path.write_bytes(WHOLE[:length])
        catalogue = scan([path])
        assert (catalogue.series, len(catalogue.failures)) == ((), 1), length


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.integers(128, len(WHOLE) - 1), st.integers(0, 255), max_size=4))
def test_damage_gives_an_image_or_a_message(tmp_path, changes):
    path = tmp_path / "damaged.dcm"
    path.write_bytes(bytes(changes.get(index, byte) for index, byte in enumerate(WHOLE)))
    catalogue = scan([path])
    assert catalogue.series or catalogue.failures
    for series in catalogue.series:
        for use in (series.open, series.tags, lambda series=series: series.thumbnail(8)):
            with contextlib.suppress(UnreadableError):
                use()

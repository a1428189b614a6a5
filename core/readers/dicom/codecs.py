"""Decompressing one frame. imagecodecs releases the GIL, so frames decode side by side."""

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_PREFIX = "1.2.840.10008.1.2."
_JPEG_LOSSY = {"4.50", "4.51", "4.53", "4.55"}
_JPEG_LOSSLESS = {"4.57", "4.70"}
_JPEG_LS = {"4.80", "4.81"}
_JPEG_2000 = {"4.90", "4.91", "4.92", "4.93", "4.201", "4.202", "4.203"}
_JPEG_XL = {"4.110", "4.111", "4.112"}
_RLE, _UNCOMPRESSED, _DEFLATED_FRAMES = "5", "1.98", "8.1"
_CODESTREAM = b"\xff\x4f\xff\x51"
_FRAME_HEADERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)


class UnsupportedError(ValueError):
    """A transfer syntax without a decoder."""


@dataclass(frozen=True, slots=True)
class Layout:
    rows: int
    columns: int
    samples: int
    dtype: np.dtype
    bits_allocated: int
    bits_stored: int
    photometric: str
    planar: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns, 3) if self.samples == 3 else (self.rows, self.columns)

    @property
    def is_ybr(self) -> bool:
        """YBR_RCT and YBR_ICT are not: the JPEG 2000 decoder has undone them."""
        return self.samples == 3 and self.photometric.startswith(("YBR_FULL", "YBR_PARTIAL"))

    def from_planes(self, values: np.ndarray) -> np.ndarray:
        planes = values.reshape(self.samples, self.rows, self.columns)
        return np.ascontiguousarray(np.moveaxis(planes, 0, -1)).reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Decoded:
    values: np.ndarray
    bits: int
    """How many of each value's low bits count."""
    is_ybr: bool
    """The values still have to be converted to RGB."""


def decode(syntax: str, data: bytes, layout: Layout) -> Decoded:
    import imagecodecs

    kind, bits, is_ybr = syntax.removeprefix(_PREFIX), layout.bits_stored, layout.is_ybr
    # A decoder allocates whatever size its data state, so that is checked first.
    if _stated_size(kind, data) not in (None, (layout.rows, layout.columns)):
        raise ValueError("its pixels are not of the size that its header states")
    is_jpeg = kind in _JPEG_LOSSY or kind in _JPEG_LOSSLESS
    if is_jpeg and data.rfind(b"\xff\xd9") < data.find(b"\xff\xda"):
        raise ValueError("its JPEG data end early")  # libjpeg would make up the rest.
    if kind in _JPEG_LOSSY and layout.samples == 3:
        stored = "YCbCr" if _jpeg_holds_ybr(data, layout) else "RGB"
        values, is_ybr = (
            imagecodecs.jpeg_decode(data, colorspace=stored, outcolorspace="RGB"),
            False,
        )
    elif kind in _JPEG_LOSSY:
        values = imagecodecs.jpeg_decode(data)
    elif kind in _JPEG_LOSSLESS:
        unconverted = "RGB" if layout.samples == 3 else None
        try:
            values = imagecodecs.jpeg_decode(
                data, colorspace=unconverted, outcolorspace=unconverted
            )
        except imagecodecs.JpegError:  # Older scanners write tables that libjpeg refuses.
            values = np.ascontiguousarray(imagecodecs.jpegsof3_decode(data))
    elif kind in _JPEG_LS:
        values = imagecodecs.jpegls_decode(data)
    elif kind in _JPEG_2000:
        values = imagecodecs.jpeg2k_decode(data)
        start = data.find(_CODESTREAM)
        bits = (data[start + 42] & 0x7F) + 1  # The codestream's precision overrules the header's.
        coding_style = data.find(b"\xff\x52", start + 42)
        is_ybr = is_ybr and not data[coding_style + 8]  # A colour transform has been undone.
    elif kind in _JPEG_XL:
        values, is_ybr = imagecodecs.jpegxl_decode(data), False
    elif kind == _RLE:
        values = _from_bytes(imagecodecs.dicomrle_decode(data, layout.dtype), layout, True)
    elif kind == _UNCOMPRESSED:
        values = _from_bytes(data, layout, layout.planar)
    elif kind == _DEFLATED_FRAMES:
        size = math.prod(layout.shape) * layout.dtype.itemsize
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size)
        values = _from_bytes(data, layout, layout.planar)
    else:
        raise UnsupportedError(f"its transfer syntax, {syntax or 'unstated'}, is not supported")
    if values.shape != layout.shape and values.shape == (3, layout.rows, layout.columns):
        values = layout.from_planes(values)
    return Decoded(np.ascontiguousarray(values), bits, is_ybr)


def _from_bytes(data: bytes | bytearray | memoryview, layout: Layout, planar: bool) -> np.ndarray:
    count = math.prod(layout.shape)
    if layout.bits_allocated == 1 and len(data) < count:
        values = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[:count]
    else:
        values = np.frombuffer(data, layout.dtype, count).copy()
    return layout.from_planes(values) if planar else values.reshape(layout.shape)


def _stated_size(kind: str, data: bytes) -> tuple[int, int] | None:
    """Rows and columns, as the compressed data have them."""
    if kind in _JPEG_2000 and 0 <= (start := data.find(_CODESTREAM)) < len(data) - 24:
        right, bottom, left, top = struct.unpack_from(">4I", data, start + 8)
        return bottom - top, right - left
    for marker, segment in _jpeg_segments(data):
        if marker in _FRAME_HEADERS and (rows := int.from_bytes(segment[1:3])):
            return rows, int.from_bytes(segment[3:5])
    return None


def _jpeg_holds_ybr(data: bytes, layout: Layout) -> bool:
    """Headers are often wrong about this, so the JPEG's own markers come first."""
    jfif = False
    for marker, segment in _jpeg_segments(data):
        if marker == 0xEE and segment.startswith(b"Adobe"):
            return any(segment[11:12])
        if marker in _FRAME_HEADERS:
            if segment[6::3].upper() == b"RGB":
                return False
            subsampled = len(set(segment[7::3])) > 1
            return jfif or subsampled or layout.is_ybr
        jfif = jfif or segment.startswith(b"JFIF")
    return layout.is_ybr


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker before the first scan, with its content. None if these are not JPEG data."""
    position = 2 if data.startswith(b"\xff\xd8") else len(data)
    while position + 4 < len(data) and data[position] == 0xFF and data[position + 1] != 0xDA:
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        yield data[position + 1], data[position + 4 : end]
        position = end

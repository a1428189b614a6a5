"""The voxels of a NIfTI-1 file that has one real number for each, with the values that ITK gives.

ITK reads them at half the speed, and holds them twice while it does.
"""

import struct
import sys
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np
from isal import igzip_lib

from core.progress import Progress

GZIP_MAGIC = b"\x1f\x8b"
_HEADER_BYTES = 348
_PIECE_BYTES = 2**20
_MOST_WAITING = 8
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8"}
_TYPES |= {256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_EPSILON = sys.float_info.epsilon


class Content:
    """A file's bytes from its start, inflated if it is gzipped.

    `gzip.open` reads ahead, and so fails on bytes that trail a whole image.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        stream.seek(0)
        self._is_packed = stream.read(2) == GZIP_MAGIC
        stream.seek(0)
        self._member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)

    def read(self, size: int) -> bytes:
        """All of `size`, or `EOFError`."""
        pieces = []
        while size:
            pieces.append(self._next(size))
            size -= len(pieces[-1])
        return b"".join(pieces)

    def skip(self, size: int) -> None:
        if not self._is_packed:
            self._stream.seek(size, 1)
            return
        while size:
            size -= len(self._next(min(size, _PIECE_BYTES)))

    def check_sum(self) -> None:
        """Steps over gzip's checksum, if that comes next."""
        while self._is_packed and not self._member.eof and not self._next(1):
            pass

    def _next(self, most: int) -> bytes:
        if not self._is_packed:
            return self._take(most)
        packed = b""
        if self._member.eof:
            packed = self._member.unused_data
            self._member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        if self._member.needs_input and not packed:
            packed = self._take(_PIECE_BYTES // 8)
        try:
            return self._member.decompress(packed, most)
        except igzip_lib.IsalError as error:  # type: ignore[misc]
            raise zlib.error(error) from error

    def _take(self, most: int) -> bytes:
        if not (piece := self._stream.read(most)):
            raise EOFError("it ends too soon")
        return piece


@dataclass(frozen=True)
class Header:
    transform: tuple[float, ...]
    """The rows of the sform, or nothing if it is not set."""
    stored: np.dtype | None
    """`None` for complex numbers, colours, and voxels that lie in another file."""
    offset: int
    slope: float
    intercept: float

    @property
    def is_scaled(self) -> bool:
        return max(abs(self.slope - 1), abs(self.intercept)) > _EPSILON


def read_header(stream: IO[bytes]) -> Header | None:
    """`None` if it is not NIfTI-1."""
    try:
        fields = Content(stream).read(_HEADER_BYTES)
    except EOFError:
        return None
    for order in "<>":
        size, dimensions, code, *numbers = struct.unpack_from(f"{order}i36xh28xh36x3f", fields)
        if size == _HEADER_BYTES:
            offset, slope, intercept = np.nan_to_num(numbers, posinf=0, neginf=0).tolist()
            is_set, *transform = struct.unpack_from(f"{order}h24x12f", fields, 254)
            is_plain = code in _TYPES and 0 < dimensions < 8 and fields.endswith(b"n+1\0")
            return Header(
                tuple(transform) if is_set else (),
                np.dtype(order + _TYPES[code]) if is_plain else None,
                int(np.clip(offset, _HEADER_BYTES, 2**62)),
                slope if abs(slope) >= _EPSILON else 1,
                intercept,
            )
    return None


def read_values(stream: IO[bytes], header: Header, wanted: range, progress: Progress) -> np.ndarray:
    """A run of voxels, in the file's order. One core inflates while another fills the array."""
    stored = header.stored
    assert stored is not None
    widens = header.is_scaled and stored.kind != "f"
    values = np.empty(len(wanted), np.float32 if widens else stored.newbyteorder("="))
    content, count = Content(stream), _PIECE_BYTES // stored.itemsize
    content.skip(header.offset + wanted.start * stored.itemsize)
    with ThreadPoolExecutor(1) as filler:
        filling: list[Future[None]] = []
        for start in range(0, len(values), count):
            progress.step(start, len(values))
            part = values[start : start + count]
            piece = np.frombuffer(content.read(len(part) * stored.itemsize), stored)
            filling.append(filler.submit(_fill, part, piece, header))
            if len(filling) > _MOST_WAITING:
                filling.pop(0).result()
        for each in filling:
            each.result()
    with suppress(EOFError):  # Every voxel is there.
        content.check_sum()
    return values


def _fill(part: np.ndarray, piece: np.ndarray, header: Header) -> None:
    part[:] = piece
    if piece.dtype.kind == "f":
        part[~np.isfinite(part)] = 0
    if header.is_scaled:
        with np.errstate(over="ignore"):
            part[:] = part.astype(float) * header.slope + header.intercept

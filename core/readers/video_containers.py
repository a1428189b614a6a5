"""What a video's container tells of damage, which FFmpeg would pass over in silence."""

import io
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from core.readers import limits
from core.readers.video_capture import Opener, open_bytes

Stream = IO[bytes] | io.BufferedIOBase
TRANSPORT_PACKET_BYTES = 188
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_AVI_ENTRY = np.dtype([("name", "S4"), ("flags", "<u4"), ("offset", "<u4"), ("size", "<u4")])
_AVI_KEY = 0x10
_AVI_HEAD_BYTES = 2**17


def inspect(opener: Opener) -> tuple[str, bool]:
    """The container, and whether it states more bytes than the file has."""
    with open_bytes(opener) as stream:
        head, size = stream.read(1024), stream.seek(0, io.SEEK_END)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            start = head.find(b"\x18\x53\x80\x67\x01", 0, 128) + 5
            length = int.from_bytes(head[start : start + 7])
            return "mkv", start > 4 and length != 2**56 - 1 and start + 7 + length > size
        if head[::TRANSPORT_PACKET_BYTES].startswith(b"GGGG"):
            return "transport", False
        if mpeg := {b"\0\0\1\xba": "program", b"\0\0\1\xb3": "elementary"}.get(head[:4]):
            return mpeg, False
        container = "avi" if head.startswith(b"RIFF") else "mp4" if head[4:8] == b"ftyp" else ""
        position = 0
        while container and position + 16 <= size:
            stream.seek(position)
            box = stream.read(16)
            if container == "avi":
                length = 8 + int.from_bytes(box[4:8], "little") if box[:4] == b"RIFF" else 0
            else:
                length, name, long_length = struct.unpack(">I4sQ", box)
                length = (long_length if length == 1 else length) if name.isalpha() else 0
            if length < 8:
                break
            position += length
        return container, position > size


def is_broken(opener: Opener, container: str) -> bool:
    """Whether a gap in the timestamps is damage, and not a pause in the recording."""
    with open_bytes(opener) as stream:
        if container == "mkv":
            return _matroska_is_broken(stream)
        return container == "transport" and _transport_is_broken(stream)


def _matroska_is_broken(stream: Stream) -> bool:
    """In a whole file each element starts where the last one ended."""
    size, position = stream.seek(0, io.SEEK_END), 0
    while position < size:
        stream.seek(position)
        head = stream.read(12).ljust(12, b"\0")
        name_bytes = 9 - head[0].bit_length()
        if name_bytes > 4 or not head[name_bytes]:
            return True
        length_bytes = 9 - head[name_bytes].bit_length()
        length = int.from_bytes(head[name_bytes:][:length_bytes]) - (1 << 7 * length_bytes)
        entered = int.from_bytes(head[:name_bytes]) in (_SEGMENT, _CLUSTER)
        position += name_bytes + length_bytes + (0 if entered else length)
    return position > size


def _transport_is_broken(stream: Stream) -> bool:
    """Every packet starts alike, and those of one stream count up to 15 over and over."""
    parts = []
    while len(chunk := stream.read(TRANSPORT_PACKET_BYTES * 2**15)) >= TRANSPORT_PACKET_BYTES:
        whole = len(chunk) // TRANSPORT_PACKET_BYTES * TRANSPORT_PACKET_BYTES
        parts.append(np.frombuffer(chunk, ">u4", whole // 4)[:: TRANSPORT_PACKET_BYTES // 4].copy())
    headers = np.concatenate(parts).astype(np.int64)
    streams = headers >> 8 & 0x1FFF
    busiest = np.bincount(streams, minlength=0x2000)[:0x1FFF].argmax()
    steps = np.diff(headers[streams == busiest] & 15) % 16
    return bool((headers >> 24 != ord("G")).any() or (steps > 1).any())


class Mending(NamedTuple):
    patches: dict[int, bytes]
    """The chunk headers that an AVI has lost, by offset. With them no frame changes its number."""
    lost: np.ndarray
    keys: np.ndarray
    """Like `lost`, a boolean for each frame."""


class _Chunk(NamedTuple):
    offset: int
    name: bytes
    size: int
    key: bool


def mend_avi(opener: Opener) -> Mending | None:
    """From the file's own index, if that is whole and some chunks are not where it says."""
    with open_bytes(opener) as stream:
        try:
            chunks = list(_extended_index(stream)) or list(_plain_index(stream))
        except (struct.error, ValueError):
            return None
        patches = {}
        for offset, name, size, _ in chunks:
            stream.seek(offset)
            if stream.read(8) != (header := name + struct.pack("<I", size)):
                patches[offset] = header
    frames = [chunk for chunk in chunks if chunk.name[2:] in (b"dc", b"db") and chunk.size]
    lost = np.array([chunk.offset in patches for chunk in frames], bool)
    if lost.all() or not lost.any():
        return None
    return Mending(patches, lost, np.array([chunk.key for chunk in frames]))


def _plain_index(stream: Stream) -> Iterator[_Chunk]:
    position, movie = 12, 0
    while True:
        stream.seek(position)
        name, size, kind = struct.unpack("<4sI4s", stream.read(12))
        movie = position + 8 if kind == b"movi" else movie
        if name == b"idx1" or not name.strip().isalnum():
            break
        position += 8 + size + size % 2
    stream.seek(position + 8)
    entries: list = np.frombuffer(stream.read(min(size, 64 * limits.FRAMES)), _AVI_ENTRY).tolist()
    # Offsets count from the list of chunks or, with some writers, from the start of the file.
    base = movie if entries and entries[0][2] < movie else 0
    for name, flags, offset, size in entries:
        if name[:2].isdigit():
            yield _Chunk(base + offset, name, size, bool(flags & _AVI_KEY))


def _extended_index(stream: Stream) -> Iterator[_Chunk]:
    """OpenDML's, which files of over a gigabyte need. Only the first stream's is read."""
    head = stream.read(_AVI_HEAD_BYTES).partition(b"movi")[0]
    if (start := head.find(b"indx")) < 0:
        return
    (parts,) = struct.unpack_from("<I", head, start + 12)
    total = 0
    for offset in np.frombuffer(head, "<i8", 2 * parts, start + 32)[::2].tolist():
        stream.seek(max(0, offset))
        mark, count, name, base = struct.unpack("<2s10xI4sq4x", stream.read(32))
        if mark != b"ix" or base < 0 or (total := total + count) > limits.FRAMES:
            raise ValueError
        for at, size in np.frombuffer(stream.read(8 * count), "<u4").reshape(-1, 2).tolist():
            yield _Chunk(max(0, base + at - 8), name, size & 0x7FFFFFFF, not size >> 31)

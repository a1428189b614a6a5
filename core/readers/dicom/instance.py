"""One DICOM file: its header, where its pixels lie, and its frames."""

import io
import struct
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from core.errors import UnreadableError
from core.readers import limits
from core.readers.dicom.attributes import Attributes
from core.readers.dicom.elements import (
    UNDEFINED_LENGTH,
    IncompleteError,
    PixelElement,
    read_data_set,
    read_meta,
)
from core.readers.sources import File, Member

BIG_ENDIAN = "1.2.840.10008.1.2.2"
_DEFLATED = "1.2.840.10008.1.2.1.99"
_DIRECTORY = b"1.2.840.10008.1.3.10"
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_ITEM, _END_OF_FRAGMENTS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0\0\0\0\0"

Span = tuple[int, int]
"""An offset and a length in bytes."""


@dataclass(eq=False, slots=True)
class Instance:
    file: File
    attributes: Attributes
    syntax: str
    pixels: PixelElement | None = None
    frame_count: int = 0
    truncated: bool = False
    """The header is whole, but the pixels end early."""
    deflated_from: int | None = None
    """Offsets count from here in the inflated data set, not in the file."""
    frame_spans: list[list[Span]] | None = None
    """The compressed fragments of each frame, once they have been looked for."""

    @property
    def is_directory(self) -> bool:
        return self.attributes.get("MediaStorageSOPClassUID", b"").startswith(_DIRECTORY)

    @property
    def is_video(self) -> bool:
        family, _, number = self.syntax.removesuffix(".1").rpartition(".")
        return family == "1.2.840.10008.1.2.4" and len(number) == 3 and "100" <= number <= "108"

    def open(self) -> IO[bytes]:
        """The bytes that `pixels.offset` counts in."""
        if self.deflated_from is not None:
            return io.BytesIO(_inflate(self.file, self.deflated_from))
        if self.frame_count > 1 and isinstance(self.file, Member):
            # Seeking in an archive means inflating from the start, for every frame.
            return self.file.on_disk().open("rb")
        return self.file.open()

    def frames(self) -> list["Frame"]:
        own = self.attributes
        if self.frame_count == 1 and own.keys().isdisjoint(_GROUPS):
            return [Frame(self, 0, own)]
        shared = _merged(own, own.item("SharedFunctionalGroupsSequence"))
        groups = own.get("PerFrameFunctionalGroupsSequence", [])
        return [
            Frame(self, index, _merged(shared, groups[index]) if index < len(groups) else shared)
            for index in range(self.frame_count)
        ]


@dataclass(eq=False, slots=True)
class Frame:
    instance: Instance
    index: int
    attributes: Attributes
    """The file's, overlaid with those of its functional groups."""


def read_instance(file: File, stream: IO[bytes], head: bytes) -> Instance:
    """`head` has been read from `stream` already; more is read only if the header is longer."""
    size = file.size(stream)
    while True:
        try:
            instance = _parse(file, head)
            if instance.pixels or instance.is_directory or len(head) >= size:
                break
        except IncompleteError:
            if len(head) >= size:
                raise UnreadableError(file.path, "the file is truncated in its header") from None
        except ValueError as error:
            raise UnreadableError(file.path, f"the header is damaged: {error}") from error
        if len(head) > limits.HEADER_BYTES:
            raise UnreadableError(file.path, "the header is over the limit of 512 MiB")
        more = stream.read(3 * len(head))
        head, size = head + more, size if more else len(head)

    attributes, pixels = instance.attributes, instance.pixels
    if pixels is None:
        if not instance.is_directory and _promises_pixels(attributes):
            raise UnreadableError(file.path, "the file ends before its pixels; it may be truncated")
        return instance
    rows, columns = attributes.integer("Rows"), attributes.integer("Columns")
    instance.frame_count = frames = attributes.integer("NumberOfFrames") or 1
    if not (0 < rows * columns <= limits.FRAME_PIXELS and 0 < frames <= limits.FRAMES):
        limits.check_size(file.path, rows, columns, frames)
    if instance.deflated_from is not None:
        return instance
    if pixels.length != UNDEFINED_LENGTH:
        instance.truncated = pixels.offset + pixels.length > size
        if rows * columns * frames * attributes.integer("BitsAllocated") > 16 * pixels.length:
            raise UnreadableError(file.path, "the header states more pixels than the file holds")
    elif 8 * frames > size and not instance.is_video:
        raise UnreadableError(file.path, "the header states more frames than the file holds")
    elif not isinstance(file, Member):
        stream.seek(size - len(_END_OF_FRAGMENTS))
        if stream.read() != _END_OF_FRAGMENTS:
            instance.truncated = not fragments(stream, pixels.offset)[1]
    return instance


def fragments(stream: IO[bytes], offset: int) -> tuple[list[Span], bool]:
    """The items of encapsulated pixels, the offset table first, and whether they end properly."""
    spans: list[Span] = []
    while True:
        stream.seek(offset)
        header = stream.read(8)
        if len(header) < 8 or not header.startswith(_ITEM):
            return spans, header.startswith(_END_OF_FRAGMENTS[:4])
        (length,) = struct.unpack_from("<I", header, 4)
        spans.append((offset + 8, length))
        offset += 8 + length


def _parse(file: File, data: bytes) -> Instance:
    start = 132 if data[128:132] == b"DICM" else 4 * data.startswith(b"DICM")
    meta, start = read_meta(data, start)
    syntax = meta.code("TransferSyntaxUID") or (BIG_ENDIAN if data[start] == 0 else "")
    instance = Instance(file, meta, syntax)
    if instance.is_directory:
        return instance
    if syntax == _DEFLATED:
        instance.deflated_from = start
        data, start = _inflate(file, start), 0
    instance.attributes, instance.pixels = read_data_set(data, start, syntax == BIG_ENDIAN)
    if "SOPClassUID" not in instance.attributes:
        instance.attributes["SOPClassUID"] = meta.get("MediaStorageSOPClassUID", b"")
    return instance


@lru_cache(maxsize=1)
def _inflate(file: File, start: int) -> bytes:
    with file.open() as stream:
        stream.seek(start)
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        data = inflater.decompress(stream.read(), limits.INFLATED_BYTES)
    if inflater.unconsumed_tail:
        raise UnreadableError(file.path, "it inflates to over the limit of 2 GiB")
    if not inflater.eof:
        raise UnreadableError(file.path, "the file is truncated")
    return data


def _promises_pixels(attributes: Attributes) -> bool:
    from core.readers.dicom.library import uid_name

    name = uid_name(attributes.code("SOPClassUID"))
    return not name or "Image Storage" in name


def _merged(base: Attributes, groups: Attributes) -> Attributes:
    merged = Attributes(base)
    for keyword, items in groups.items():
        if keyword == "RealWorldValueMappingSequence":
            merged[keyword] = items
        elif isinstance(items, list) and items:
            merged.update(items[0])
    return merged

"""Walking a data set's elements up to its pixels.

pydicom builds an object for every element. Cataloguing needs few of them and is dominated by this
loop, so it steps over the rest.
"""

import struct
from dataclasses import dataclass

import numpy as np

from core.readers.dicom.attributes import BINARY_TYPES, KEYWORDS, VRS, Attributes

UNDEFINED_LENGTH = 0xFFFFFFFF
FLOAT_PIXELS, DOUBLE_PIXELS, INTEGER_PIXELS = 0x7FE00008, 0x7FE00009, 0x7FE00010
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_MOST_DEPTH = 40

_LONG_VRS = b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split()
_SHORT_VRS = b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split()
_ALL_VRS = frozenset(_LONG_VRS + _SHORT_VRS)


class IncompleteError(Exception):
    """The bytes end inside an element."""


@dataclass(slots=True)
class PixelElement:
    tag: int
    offset: int
    length: int
    in_words: bool
    """Its VR is OW, so big-endian bytes are swapped in pairs."""


class _Order:
    """Tags and VRs as the integers that one `unpack` yields in this byte order."""

    def __init__(self, prefix: str) -> None:
        def key(tag: int) -> int:
            return struct.unpack(f"{prefix}I", struct.pack(f"{prefix}HH", *divmod(tag, 65536)))[0]

        self.big = prefix == ">"
        self.explicit = struct.Struct(f"{prefix}IHH").unpack_from
        self.implicit = struct.Struct(f"{prefix}II").unpack_from
        self.short_vrs = frozenset(struct.unpack(f"{prefix}H", vr)[0] for vr in _SHORT_VRS)
        self.long_vrs = frozenset(struct.unpack(f"{prefix}H", vr)[0] for vr in _LONG_VRS)
        self.values = {key(tag): name for tag, name in KEYWORDS.items() if VRS[name] != "SQ"}
        self.sequences = {key(tag): name for tag, name in KEYWORDS.items() if VRS[name] == "SQ"}
        self.pixels = {key(tag): tag for tag in (FLOAT_PIXELS, DOUBLE_PIXELS, INTEGER_PIXELS)}
        self.item, self.item_end, self.sequence_end = map(key, (_ITEM, _ITEM_END, _SEQUENCE_END))
        self.special = frozenset([*self.sequences, *self.pixels, self.item_end])


_LITTLE, _BIG = _Order("<"), _Order(">")


def read_meta(data: bytes, position: int) -> tuple[Attributes, int]:
    """The file meta group, if there is one, and where the data set starts."""
    meta = Attributes()
    unpack, short_vrs, values = _LITTLE.explicit, _LITTLE.short_vrs, _LITTLE.values
    try:
        while data.startswith(b"\2\0", position):
            tag, vr, length = unpack(data, position)
            if vr not in short_vrs:
                position += 4 * (vr in _LITTLE.long_vrs)
                length = _LITTLE.implicit(data, position)[1]
            position += 8 + length
            if tag in values:
                meta[values[tag]] = data[position - length : position]
    except struct.error as error:
        raise IncompleteError from error
    if position + 8 > len(data):
        raise IncompleteError
    return meta, position


def read_data_set(data: bytes, position: int, big: bool) -> tuple[Attributes, PixelElement | None]:
    """Raises `IncompleteError` if `data` is too short, and `ValueError` if it is malformed."""
    try:
        found, _, pixels = _walk(data, position, len(data), _BIG if big else _LITTLE, True, 0)
    except struct.error as error:
        raise IncompleteError from error
    return found, pixels


def _walk(
    data: bytes, position: int, end: int, order: _Order, explicit: bool, depth: int
) -> tuple[Attributes, int, PixelElement | None]:
    # Some writers state one VR encoding and use the other, so the bytes decide.
    explicit = explicit and data[position + 4 : position + 6] in _ALL_VRS
    found = Attributes()
    with_vr, without_vr = order.explicit, order.implicit
    short_vrs, values, special = order.short_vrs, order.values, order.special
    pixels = None
    while position < end:
        if explicit:
            tag, vr, length = with_vr(data, position)
            if vr in short_vrs:
                position += 8 + length
                if tag in values:
                    found[values[tag]] = data[position - length : position]
                continue
            if vr in order.long_vrs:
                position += 4
            length = without_vr(data, position)[1]
        else:
            tag, length = without_vr(data, position)
        position += 8
        if tag not in special and length != UNDEFINED_LENGTH:
            if tag in values:
                found[values[tag]] = data[position : position + length]
            elif not tag and not length:  # Zeros pad some files, and fill half-copied ones.
                break
            position += length
        elif tag == order.item_end:
            break
        elif tag in order.pixels and depth == 0:
            in_words = data[position - 8 : position - 6] == b"OW"
            pixels = PixelElement(order.pixels[tag], position, length, in_words)
            break
        elif tag in order.sequences:
            items, position = _items(data, position, length, order, explicit, depth, True)
            found[order.sequences[tag]] = items
        elif length == UNDEFINED_LENGTH:
            _, position = _items(data, position, length, order, explicit, depth, False)
        else:
            position += length
    if position > len(data):
        raise IncompleteError
    if order.big:
        for keyword, raw in found.items():
            if binary := BINARY_TYPES.get(VRS[keyword]):
                found[keyword] = np.frombuffer(raw, binary).byteswap().tobytes()
    return found, position, pixels


def _items(
    data: bytes, position: int, length: int, order: _Order, explicit: bool, depth: int, keep: bool
) -> tuple[list[Attributes], int]:
    if depth > _MOST_DEPTH:
        raise ValueError("sequences are nested too deeply")
    items = []
    end = position + length
    while position < end:
        tag, size = order.implicit(data, position)
        position += 8
        if tag == order.sequence_end:
            break
        if tag != order.item:
            raise ValueError("a sequence holds something other than items")
        if size == UNDEFINED_LENGTH:
            item, position, _ = _walk(data, position, position + size, order, explicit, depth + 1)
            items.append(item)
        else:
            if keep:
                items.append(_walk(data, position, position + size, order, explicit, depth + 1)[0])
            position += size
    return items, position if length == UNDEFINED_LENGTH else end

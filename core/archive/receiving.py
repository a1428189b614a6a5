"""The objects that a C-GET brings, passed to an inbox piece by piece and acknowledged.

pynetdicom would hold each in memory, and it takes longer over the three messages around a slice
than the slice takes to arrive. Those are read and written here. The rest are left to it.
"""

import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

if TYPE_CHECKING:
    from core.archive.inbox import Inbox

_IS_COMMAND, _IS_LAST = 1, 2
"""Bits of a fragment's first byte."""
_CLASS, _FIELD, _ID, _ANSWERED_ID, _DATA, _STATUS, _INSTANCE = (
    *(0x0002, 0x0100, 0x0110, 0x0120, 0x0800, 0x0900, 0x1000),
)
"""Elements of a command."""
_STORE, _STORED, _GOT, _NO_DATA, _PENDING = (
    struct.pack("<H", value) for value in (0x0001, 0x8001, 0x8010, 0x0101, 0xFF00)
)


class Receiver:
    def __init__(
        self, inbox: "Inbox", syntaxes: Mapping[int, str], send: Callable[[bytes], object]
    ) -> None:
        """`syntaxes` is by presentation context, and `send` takes a whole PDU."""
        self._inbox, self._syntaxes, self._send = inbox, syntaxes, send
        self._encoded = b""
        self._storing: dict[int, bytes] | None = None

    def take(self, context_id: int, fragment: bytes) -> bytes | None:
        """Returns a fragment for pynetdicom, if there is one."""
        is_last = fragment[0] & _IS_LAST
        if fragment[0] & _IS_COMMAND:
            self._encoded += fragment[1:]
            return self._obey(context_id) if is_last else None
        if not self._storing:
            return fragment
        self._inbox.write(memoryview(fragment)[1:])
        if is_last:
            self._inbox.finish()
            self._send(_acknowledgement(context_id, self._storing))
            self._storing = None
        return None

    def _obey(self, context_id: int) -> bytes | None:
        encoded, self._encoded = self._encoded, b""
        command, position = {}, 0
        while position < len(encoded):
            element, length = struct.unpack_from("<2xHI", encoded, position)
            position += 8 + length
            command[element] = encoded[position - length : position]
        if self._storing:
            raise ConnectionError("an object ended early")
        if command[_FIELD] == _STORE:
            self._storing = command
            self._inbox.write(_file_head(command, self._syntaxes[context_id]))
        elif (command[_FIELD], command.get(_STATUS), command[_DATA]) != (_GOT, _PENDING, _NO_DATA):
            return bytes([_IS_COMMAND | _IS_LAST]) + encoded
        return None


def _acknowledgement(context_id: int, request: Mapping[int, bytes]) -> bytes:
    values = {
        _CLASS: request[_CLASS],
        _FIELD: _STORED,
        _ANSWERED_ID: request[_ID],
        _DATA: _NO_DATA,
        _STATUS: bytes(2),
        _INSTANCE: request[_INSTANCE],
    }
    group = b"".join(struct.pack("<2xHI", key, len(one)) + one for key, one in values.items())
    command = struct.pack("<4x2I", 4, len(group)) + group
    size = len(command) + 2
    return struct.pack(">Bx2I2B", 4, size + 4, size, context_id, _IS_COMMAND | _IS_LAST) + command


def _file_head(request: Mapping[int, bytes], syntax: str) -> bytes:
    """The preamble and the meta group."""
    uids = (
        request[_CLASS],
        request[_INSTANCE],
        syntax.encode(),
        PYNETDICOM_IMPLEMENTATION_UID.encode(),
    )
    group = struct.pack("<2H2s2xI2s", 2, 1, b"OB", 2, b"\0\1")
    for element, uid in zip((0x02, 0x03, 0x10, 0x12), uids, strict=True):
        value = uid + bytes(len(uid) % 2)
        group += struct.pack("<2H2sH", 2, element, b"UI", len(value)) + value
    return struct.pack("<128x4s2H2sHI", b"DICM", 2, 0, b"UL", 4, len(group)) + group

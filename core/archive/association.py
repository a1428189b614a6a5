"""A pynetdicom association over one of Capsight's own connections."""

import queue
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu import A_ABORT_RQ, A_ASSOCIATE_RJ
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import T_CONNECT, AssociationSocket

from core.archive import lines as limits
from core.archive.errors import ArchiveError, BusyError, DeclinedError
from core.archive.lines import Lines, cut
from core.archive.receiving import Receiver
from core.errors import CapsightError

if TYPE_CHECKING:
    from core.archive.inbox import Inbox

PDU_BYTES = 2**20
MOST_PDU_BYTES = 2**28
"""For archives that ignore the size which was agreed."""
POLL_S = 0.05
IDLE_S = 0.0002
_QUICKACK = getattr(socket, "TCP_QUICKACK", None)

_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class _Line(AssociationSocket):
    """pynetdicom's own only logs why it failed, has no timeout, and reads 4 kB at a time."""

    def __init__(self, association: Association, line: socket.socket) -> None:
        self._assoc, self.socket, self._line = association, line, line
        self._ready, self._is_connected, self._tls_args = threading.Event(), False, None
        self._active_at = monotonic()
        self.failure: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        cut(self._line)

    def connect(self, primitive: T_CONNECT) -> None:
        self._is_connected, primitive.result = True, "Evt2"
        self.provider_queue.put(primitive)
        self._ready.set()

    @property
    def ready(self) -> bool:
        if monotonic() - self._active_at > limits.SILENCE_S:
            self.fail(TimeoutError())
        return super().ready

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > MOST_PDU_BYTES:
            self.fail(ConnectionError())
            return bytearray()
        data, filled = bytearray(nr_bytes), 0
        try:
            while filled < nr_bytes:
                if _QUICKACK:  # Many archives hold a packet back until the last is acknowledged.
                    self._line.setsockopt(socket.IPPROTO_TCP, _QUICKACK, 1)
                if not (count := self._line.recv_into(memoryview(data)[filled:])):
                    return data[:filled]
                filled += count
        except OSError as error:
            self.fail(error)
            raise
        self._active_at = monotonic()
        return data

    def send(self, bytestream: bytes) -> None:
        try:
            self._line.sendall(bytestream)
            self._active_at = monotonic()
        except OSError as error:
            self.fail(error)
            self.event_queue.put("Evt17")


class _Messages(DIMSEServiceProvider):
    def __init__(self, association: Association, line: _Line) -> None:
        super().__init__(association)
        self._line = line
        self.receiver: Receiver | None = None

    def receive_primitive(self, primitive: P_DATA) -> None:
        if self._line.failure:  # What follows would be the rest of an object with a gap in it.
            return
        try:
            for context_id, data in primitive.presentation_data_value_list:
                if fragment := self.receiver.take(context_id, data) if self.receiver else data:
                    single = P_DATA()
                    single.presentation_data_value_list.append((context_id, fragment))
                    super().receive_primitive(single)
        except Exception as error:  # On pynetdicom's thread, it would be lost.
            self._line.fail(error)

    def get_msg(self, block: bool = False) -> Any:
        """A large object may take any time, as long as the line is not silent."""
        while block and self.dul.is_alive():
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=POLL_S)
        return super().get_msg()


class _Entity(AE):
    def __init__(self, title: str, connection: socket.socket) -> None:
        super().__init__(title)
        self.acse_timeout, self.network_timeout = limits.SILENCE_S + 1, None
        self._connection = connection

    def _create_socket(self, assoc: Association, *_: Any) -> AssociationSocket:
        self.line = _Line(assoc, self._connection)
        assoc.dimse = self.messages = _Messages(assoc, self.line)
        assoc.dul._run_loop_delay = IDLE_S
        return self.line


class BrokenError(Exception):
    """Raise it where pynetdicom reports that no reply came. `associated` finds the cause."""


@contextmanager
def associated(
    lines: Lines,
    service: str,
    contexts: Sequence[PresentationContext],
    roles: Sequence[Any] = (),
    inbox: "Inbox | None" = None,
) -> Iterator[Association]:
    """At least one of `contexts` is accepted. `service` names what they are for."""
    archive, endings = lines.archive, list[A_ASSOCIATE_RJ | A_ABORT_RQ]()

    def note(event: evt.Event) -> None:
        if isinstance(event.pdu, A_ASSOCIATE_RJ | A_ABORT_RQ):
            endings.append(event.pdu)

    with lines.dial() as connection:
        entity = _Entity(archive.own_ae_title, connection)
        association = entity.associate(
            # It only keeps this address: the connection is made.
            *("127.0.0.1", archive.port, list(contexts), archive.ae_title, PDU_BYTES, list(roles)),
            evt_handlers=[(evt.EVT_PDU_RECV, note)],
        )
        try:
            if endings and isinstance(endings[0], A_ASSOCIATE_RJ):
                raise _rejection(lines, endings[0])
            if association.rejected_contexts and not association.accepted_contexts:
                raise DeclinedError(f"The archive does not offer {service}. {_registered(lines)}")
            if not association.accepted_contexts:
                raise lines.explained(entity.line.failure or ConnectionError())
            lines.has_answered = True
            if inbox:
                agreed = {
                    c.context_id or 0: c.transfer_syntax[0] for c in association.accepted_contexts
                }
                entity.messages.receiver = Receiver(inbox, agreed, entity.line.send)
            yield association
            association.release()
        except (BrokenError, RuntimeError):  # The latter, if it has ended before a request.
            if isinstance(failure := entity.line.failure, CapsightError):
                raise failure from None
            if failure or not endings:
                raise lines.explained(failure or ConnectionError()) from None
            raise DeclinedError(f"The archive aborted {service}. {_registered(lines)}") from None
        finally:
            cut(connection)
            association.dul.kill_dul()
            association.kill()


def _registered(lines: Lines) -> str:
    return f"Ask its administrator whether the AE title {lines.archive.own_ae_title} is allowed it."


def _rejection(lines: Lines, pdu: A_ASSOCIATE_RJ) -> ArchiveError:
    archive = lines.archive
    match pdu.source, pdu.reason_diagnostic:
        case 1, 7:
            return ArchiveError(f"The archive's AE title is not {archive.ae_title}.")
        case 1, 3:
            return ArchiveError(
                f"The archive does not know Capsight's AE title, {archive.own_ae_title}."
                " Ask its administrator to register it."
            )
        case source, _ if source == 3 or pdu.result == 2:
            return BusyError("The archive takes no more connections just now.")
    return ArchiveError(
        "The archive rejected the connection without a reason. Check the AE titles."
    )

"""Connections to one archive, for either protocol: verified, timed, and cut at once on request."""

import socket
import ssl
import threading
from contextlib import closing, suppress
from weakref import WeakSet

from core.archive.errors import ArchiveError
from core.archive.saved import Archive
from core.errors import CancelledError

CONNECT_S = 10.0
SILENCE_S = 60.0
_MAYBE_TLS = "Check the protocol, and whether it needs TLS."
_WRONG_NAME_CODES = 62, 64
"""OpenSSL's, for a host name and for an IP address."""


class Lines:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._tls = _tls_context(archive) if archive.is_encrypted else None
        self._open: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()
        self._hung_up = False
        self.has_answered = False
        """The protocols set it. Until then, a lost connection points to a wrong setting."""

    def dial(self) -> socket.socket:
        """From any thread. The caller closes it."""
        try:
            line = self._connect()
            if self._tls:
                # The handshake takes the socket over, so meanwhile a twin stands ready to cut it.
                with line, closing(line.dup()) as twin:
                    self._watch(twin)
                    line = self._tls.wrap_socket(line, server_hostname=self.archive.host)
                self._watch(line)
        except OSError as error:
            raise self.explained(error, CONNECT_S) from None
        line.settimeout(SILENCE_S)
        return line

    def hang_up(self) -> None:
        """Whatever waits on a connection fails now, and no other is made."""
        with self._lock:
            self._hung_up = True
            for line in self._open:
                cut(line)

    def explained(self, error: BaseException, waited_s: float | None = None) -> ArchiveError:
        """Libraries wrap the cause in errors that quote the query, so only its kind is used."""
        cause = error
        while not isinstance(cause, ssl.SSLError | TimeoutError) and not _has_number(cause):
            if not (deeper := cause.__cause__ or cause.__context__):
                break
            cause = deeper
        host, place = self.archive.host, f"{self.archive.host}, port {self.archive.port},"
        match cause:
            case ssl.SSLCertVerificationError(verify_code=code) if code in _WRONG_NAME_CODES:
                text = f"The archive's certificate is for another host name than {host}."
            case ssl.SSLCertVerificationError():
                why = getattr(cause, "verify_message", "") or "this system rejects it"
                text = (
                    f"The archive's certificate is not trusted: {why}. If the hospital has its own"
                    " certificate authority, name its file as this archive's CA file."
                )
            case ssl.SSLError(reason=str(why)) if "ALERT" in why and "VERSION" not in why:
                text = f"The archive ended the TLS handshake ({_words(why)}). {self._certified()}"
            case ssl.SSLError(reason=str(why)) if "EOF" not in why:
                text = f"{place} does not speak TLS 1.2 or later ({_words(why)})."
            case socket.gaierror():
                text = f"No host named {host} was found."
            case ConnectionRefusedError():
                text = f"{place} refused the connection. Check the port, and that the archive runs."
            case TimeoutError():
                text = f"{place} did not answer for {waited_s or SILENCE_S:g} seconds."
            case OSError(errno=int(), strerror=str(why)) if type(cause) is OSError:
                text = f"{place} cannot be reached: {why.lower()}."
            case _ if self.has_answered:
                text = "The connection to the archive broke off."
            case _:
                hint = self._certified() if self._tls else _MAYBE_TLS
                text = f"The archive closed the connection without an answer. {hint}"
        return ArchiveError(text)

    def _certified(self) -> str:
        if self.archive.client_certificate:
            return "It may not accept this client certificate."
        return "It may need a client certificate."

    def _connect(self) -> socket.socket:
        failure = OSError()
        places = socket.getaddrinfo(self.archive.host, self.archive.port, type=socket.SOCK_STREAM)
        for family, kind, protocol, _, place in places:
            try:
                self._watch(line := socket.socket(family, kind, protocol))
            except OSError as error:  # A name may have an IPv6 address where there is no IPv6.
                failure = error
                continue
            try:
                line.settimeout(CONNECT_S)
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line.connect(place)
                return line
            except OSError as error:
                line.close()
                failure = error
        raise failure

    def _watch(self, line: socket.socket) -> None:
        with self._lock:
            if self._hung_up:
                line.close()
                raise CancelledError
            self._open.add(line)


def cut(line: socket.socket) -> None:
    with suppress(OSError):  # A TLS socket's own `shutdown` would first drop its encryption.
        socket.socket.shutdown(line, socket.SHUT_RDWR)


def _has_number(error: BaseException) -> bool:
    return isinstance(error, OSError) and bool(error.errno)


def _words(reason: str) -> str:
    return reason.rpartition("ALERT_")[2].replace("_", " ").lower()


def _tls_context(archive: Archive) -> ssl.SSLContext:
    """Either kind requires a trusted certificate for the host's name."""
    import truststore

    def no_passphrase() -> str:  # OpenSSL would ask for it on a terminal that may not exist.
        raise ArchiveError(f"{file}: a key with a passphrase cannot be used.")

    file, wanted = archive.ca_file, "a PEM file of certificates"
    try:
        if file:
            context = ssl.create_default_context(cafile=file)
        else:
            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        if archive.client_certificate:
            file = " and ".join(filter(None, (archive.client_certificate, archive.client_key)))
            wanted = "a PEM certificate with its key"
            key = archive.client_key or None
            context.load_cert_chain(archive.client_certificate, key, no_passphrase)
    except ssl.SSLError:
        raise ArchiveError(f"{file}: not {wanted}.") from None
    except OSError as error:
        raise ArchiveError(f"{file}: {str(error.strerror).lower()}.") from None
    return context

"""Running work against an archive so that it can be cancelled at any moment."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing

from core.archive.client import Client
from core.archive.credentials import stored_secret
from core.archive.errors import SignInError
from core.archive.lines import Lines
from core.archive.saved import Archive
from core.progress import Progress

POLL_S = 0.05
TIDYING_S = 0.5

# They log queries, replies and URLs, which name patients.
for _library in ("dicomweb_client", "pynetdicom", "retrying", "urllib3"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


def using[T](archive: Archive, secret: str, work: Callable[[Client], T], progress: Progress) -> T:
    """Without a `secret`, the keyring's is used. Nothing stays connected afterwards."""
    lines = Lines(archive)

    def connected() -> T:
        with closing(_client(lines, secret)) as client:
            return work(client)

    return cancellably(connected, progress, lines.hang_up)


def cancellably[T](
    work: Callable[[], T], progress: Progress, interrupt: Callable[[], object] = lambda: None
) -> T:
    """A name lookup or a locked keyring cannot be interrupted, so its thread is left behind."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=attempt, name="archive", daemon=True)
    thread.start()
    try:
        while not wait([outcome], POLL_S).done:
            progress.check()
    finally:
        interrupt()
        thread.join(TIDYING_S)
    return outcome.result()


def _client(lines: Lines, secret: str) -> Client:
    archive = lines.archive
    if not archive.is_web:
        from core.archive.dimse import DimseClient

        return DimseClient(lines)
    if archive.secret_name and not (secret := secret or stored_secret(archive)):
        raise SignInError(f"{archive.name} needs a {archive.secret_name}, and none is stored.")
    from core.archive.web import WebClient

    return WebClient(lines, secret)

"""Failures of an archive. Their text names the cause, and never a patient or a secret."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import CapsightError


class ArchiveError(CapsightError):
    """The archive cannot be reached or used."""


class DeclinedError(ArchiveError):
    """The archive was reached and declined this request. It may grant another."""


class BusyError(ArchiveError):
    """It takes no more connections just now."""


class SignInError(ArchiveError):
    """A password or token is missing, or was not accepted."""


@contextmanager
def on_disk(folder: Path) -> Iterator[None]:
    """So that a full disk is not taken for a fault of the network, which also raises `OSError`."""
    try:
        yield
    except OSError as error:
        raise CapsightError(f"{folder}: {str(error.strerror or error).lower()}.") from None

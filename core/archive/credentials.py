"""Passwords and tokens, which are kept in the system's keyring or not at all.

A keyring may wait for the user to unlock it, so none of this is for the window's thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from core.archive.errors import ArchiveError, SignInError
from core.archive.saved import Archive, save_archives, saved_archives

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "Capsight archive"


class KeyringError(SignInError):
    """There is no keyring, or it is locked."""


def stored_secret(archive: Archive) -> str:
    """Empty if there is none to be had."""
    if archive.secret_name:
        with suppress(KeyringError), _keyring() as ring:
            return ring.get_password(SERVICE, _account(archive)) or ""
    return ""


def store_secret(archive: Archive, secret: str) -> None:
    with _keyring() as ring:
        ring.set_password(SERVICE, _account(archive), secret)


def replace_archive(old: Archive | None, new: Archive | None) -> None:
    """Add, change or remove a saved archive. A secret that none of them needs any more goes."""
    archives = saved_archives()
    others = [one for one in archives if not old or one.name != old.name]
    if new and any(one.name.casefold() == new.name.casefold() for one in others):
        raise ArchiveError(f"There is already an archive named '{new.name}'.")
    kept = sorted([*others, *filter(None, [new])], key=lambda one: one.name.casefold())
    save_archives(kept)
    if old and old.secret_name and _account(old) not in map(_account, kept):
        with suppress(KeyringError), _keyring() as ring:
            ring.delete_password(SERVICE, _account(old))


def _account(archive: Archive) -> str:
    """With the address, so that a secret never follows an archive's name to another host."""
    return f"{archive.user or archive.secret_name} at {archive.address}"


@contextmanager
def _keyring() -> Iterator["KeyringBackend"]:
    import keyring.core

    try:
        chosen = keyring.get_keyring()
        # Those that are not recommended keep secrets in files, or drop them.
        ring = next(filter(keyring.core.recommended, getattr(chosen, "backends", [chosen])), None)
        if ring:
            yield ring
    except Exception as error:  # Each system's backend raises errors of its own.
        raise KeyringError(f"The system keyring failed ({type(error).__name__}).") from None
    if not ring:
        raise KeyringError("This system has no keyring.")

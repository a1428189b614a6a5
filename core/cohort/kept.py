"""The work that is kept for the next run. Its files share their bytes with the results'."""

import hashlib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from core.cohort.outcome import DAMAGE, Outcome
from core.files import DRAFTS, write_atomically

_NAME = re.compile(r"([0-9a-f]{32})(\.[0-9a-f]{64})?")
"""A unit's key for its outcome, and with a SHA-256 for each of its files."""


class Kept:
    def __init__(self, state: Path, hide_identity: bool) -> None:
        self._shown, self._hidden = state / "shown", state / "hidden"
        self._folder = self._hidden if hide_identity else self._shown
        self._linking, self._linked = "", set[str]()

    def begin(self) -> None:
        for draft in self._folder.glob(DRAFTS):
            draft.unlink()
        if self._folder is self._hidden:
            _forget(self._shown, ())

    def get(self, key: str) -> Outcome | None:
        """`None` also if it is damaged, as when a result's file was edited in place."""

        def fetch(sha256: bytes) -> bytes:
            content = self._file(key, sha256.decode()).read_bytes()
            if hashlib.sha256(content).hexdigest() != sha256.decode():
                raise ValueError("another content")
            return content

        with suppress(*DAMAGE, ValueError):
            return Outcome.unpack((self._folder / key).read_bytes(), fetch)
        return None

    def put(self, key: str, outcome: Outcome) -> None:
        def stow(content: bytes) -> bytes:
            sha256 = hashlib.sha256(content).hexdigest()
            write_atomically(self._file(key, sha256), content)
            return sha256.encode()

        if (self._folder / key).exists():
            for path in self._folder.glob(f"{key}.*"):
                path.unlink()
        write_atomically(self._folder / key, outcome.pack(stow))

    def link(self, key: str, sha256: str, path: Path) -> bool:
        """Gives a kept file a second name. Some file systems cannot."""
        if key != self._linking:
            self._linking, self._linked = key, set()
        if sha256 not in self._linked:  # Equal files must not change together when one is edited.
            self._linked.add(sha256)
            with suppress(OSError):
                path.parent.mkdir(exist_ok=True)
                os.link(self._file(key, sha256), path)
                return True
        return False

    def retain(self, keys: Collection[str]) -> None:
        _forget(self._shown, keys)
        _forget(self._hidden, keys)

    def _file(self, key: str, sha256: str) -> Path:
        return self._folder / f"{key}.{sha256}"


def _forget(folder: Path, keys: Collection[str]) -> None:
    for path in folder.glob("*"):
        if (name := _NAME.fullmatch(path.name)) and name[1] not in keys:
            path.unlink()

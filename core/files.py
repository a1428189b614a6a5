"""Writing a file so that a crash leaves the old one or the new one, never a part."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

DRAFTS = f".{'[0-9a-f]' * 32}.part"
"""Matches what a killed `write_atomically` leaves behind."""


def user_folder() -> Path:
    """Where the window keeps saved work and installed models."""
    import platformdirs

    return platformdirs.user_data_path("Capsight", False)


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Failures whose text is written for the user."""

from pathlib import Path


class CapsightError(Exception):
    """Base of every expected failure. `str(error)` can be shown as it is."""


class UnreadableError(CapsightError):
    """A file or folder that cannot be opened, and why."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path
        self.cause = cause


class CancelledError(CapsightError):
    """The user stopped the work."""

    def __init__(self) -> None:
        super().__init__("Cancelled")


def unexpected(error: Exception) -> str:
    """As a cause. An error's own text may quote a file, so only its kind is given."""
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "there is not enough memory"
    return f"unexpected error ({type(error).__name__})"

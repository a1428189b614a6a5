"""Scores kept between runs, by the content of the study's files and the model's weights.

Only numbers are kept, under names that are digests: no pixels, paths or patient details. Whatever
goes wrong with the folder, the worst outcome is that frames are scored again.
"""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path

import numpy as np
import platformdirs

from core import __version__
from core.analyses.bleeding.field import Field
from core.analyses.bleeding.screening import ROW, Scored
from core.files import write_atomically
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.frame_series import FramesInFiles
from core.readers.sources import READ_ERRORS, File
from core.runtime.cards import Card

FORMAT = 1
"""Raise it when the same frames and weights would give other rows or maps."""
MOST_BYTES = 256 * 2**20
LEAST_ENTRY_BYTES = 4096
SETTLED_NS = 3 * 10**9
"""A file this young could change again within one tick of a coarse file system's clock."""
_CHUNK_BYTES = 2**20
_SEAL_BYTES = 32


class _Entries:
    """Bytes under names. Each is sealed with its name, so damage or a swap makes a miss."""

    def __init__(self) -> None:
        root = os.environ.get("CAPSIGHT_CACHE_DIR") or platformdirs.user_cache_dir(
            "capsight", False
        )
        self._folder = Path(root, "scores")

    def get(self, name: str) -> bytes | None:
        try:
            content = (self._folder / name).read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self._folder / name)
        seal, body = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        return body if seal == _seal(name, body) else None

    def put(self, name: str, body: bytes) -> None:
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.chmod(0o700)
            write_atomically(self._folder / name, _seal(name, body) + body)

    def trim(self) -> None:
        """Drop the entries used longest ago."""
        with suppress(OSError), os.scandir(self._folder) as listing:
            kept_bytes = 0
            for entry in sorted(listing, key=lambda entry: -entry.stat().st_mtime_ns):
                kept_bytes += max(entry.stat().st_size, LEAST_ENTRY_BYTES)
                if kept_bytes > MOST_BYTES:
                    Path(entry).unlink(missing_ok=True)


class ScoreCache:
    """Of one study and one model. It holds nothing for frames that come from no file."""

    def __init__(self, frames: FrameSequence, card: Card) -> None:
        self._entries = _Entries()
        self._files = frames.files if isinstance(frames, FramesInFiles) else ()
        self._file_a_frame = len(self._files) == len(frames)
        self._about = FORMAT, __version__, card.sha256, card.options, card.calibration
        self._stamps = _stamps(self._files)
        self._stamps_name = _name(self._stamps)
        self._content = self._entries.get(self._stamps_name) if self._stamps else None
        self._grown = False

    def identify(self, progress: Progress) -> None:
        """Read the files through, unless they are unchanged since that was last done."""
        if self._content or not self._stamps:
            return
        settled = time.time_ns() - max(max(stamp[-2:]) for stamp in self._stamps) > SETTLED_NS
        with suppress(*READ_ERRORS):
            self._content = _digest(self._files, progress)
        if self._content and settled:
            self._put(self._stamps_name, self._content)

    def field(self) -> Field | None:
        body = self._get("field")
        return Field(*np.frombuffer(body, "<u4").tolist()) if body else None

    def keep_field(self, field: Field) -> None:
        self._put(self._name("field"), np.array(astuple(field), "<u4").tobytes())

    def block(self, field: Field, block: range) -> Scored | None:
        if not (body := self._get(field, block)):
            return None
        rows = np.frombuffer(body, ROW, len(block))
        lengths = np.frombuffer(body, "<u4", len(block), rows.nbytes)
        edges = np.cumsum([rows.nbytes + lengths.nbytes, *lengths.tolist()]).tolist()
        return Scored(block.start, rows, [body[start:stop] for start, stop in pairwise(edges)])

    def keep_block(self, field: Field, block: range, batches: Sequence[Scored]) -> None:
        heats = [heat for batch in batches for heat in batch.heats]
        lengths = np.array(list(map(len, heats)), "<u4")
        body = b"".join([*(batch.rows.tobytes() for batch in batches), lengths.tobytes(), *heats])
        # The scores of a file that was changed meanwhile are not those of the content hashed.
        own = slice(block.start, block.stop) if self._file_a_frame else slice(None)
        if _stamps(self._files[own]) == self._stamps[own]:
            self._put(self._name(field, block), body)

    def close(self) -> None:
        if self._grown:
            self._entries.trim()

    def _name(self, *parts: object) -> str:
        return _name(self._content, self._about, parts)

    def _get(self, *parts: object) -> bytes | None:
        return self._entries.get(self._name(*parts)) if self._content else None

    def _put(self, name: str, body: bytes) -> None:
        if self._content:
            self._grown = True
            self._entries.put(name, body)


def _name(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _seal(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()


def _stamps(files: Sequence[File]) -> list[tuple[str, int, int, int, int]]:
    """What the file system says of each file, or of its archive. Empty if one has gone."""
    stamps = []
    for file in files:
        place = file.name
        while True:
            try:
                seen = os.stat(place)  # noqa: PTH116 (a `Path` costs more than the call)
                break
            except OSError:
                if type(file) is File or place == (place := place.rpartition(os.sep)[0]):
                    return []
        stamps.append((file.name, seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns))
    return stamps


def _digest(files: Sequence[File], progress: Progress) -> bytes:
    whole = hashlib.sha256()
    for file in files:
        one = hashlib.sha256()
        with file.open() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                progress.check()
                one.update(chunk)
        whole.update(one.digest())
    return whole.digest()

"""A sequence of colour frames, read on demand."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np


class FrameSequence(ABC):
    """Frames are (rows, columns, 3) uint8 RGB, numbered from 0. `None` is an unreadable one."""

    rows: int
    columns: int
    frames_per_second: float | None = None
    """The file's playback rate, which need not be the rate of capture."""
    captured_s: np.ndarray | None = None
    """When each frame was captured, from the first, if the file holds true timestamps."""
    seeks_quickly = True
    """False if reaching a frame means decoding all those before it."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self, number: int) -> np.ndarray | None:
        """Exactly that frame. Safe to call from any thread."""

    def stream(self, start: int = 0) -> Iterator[np.ndarray | None]:
        """Every frame from `start` on, without disturbing callers of `frame`."""
        return map(self.frame, range(start, len(self)))

    def close(self) -> None:  # noqa: B027 (most sequences hold nothing open)
        """Release open files."""

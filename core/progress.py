"""How long work talks to whoever started it."""

import threading
from collections.abc import Callable

from core.errors import CancelledError


class Progress:
    """Reports steps, streams partial results and carries cancellation between threads.

    The callbacks run on the working thread. `Progress()` reports to nobody.
    """

    def __init__(
        self,
        on_step: Callable[[int, int], None] | None = None,
        on_partial: Callable[[object], None] | None = None,
    ) -> None:
        self._on_step = on_step
        self._on_partial = on_partial
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        """Raise `CancelledError` once `cancel` has been called."""
        if self._cancelled.is_set():
            raise CancelledError

    def step(self, done: int, total: int) -> None:
        """Report that `done` of `total` units are finished. The work may be cancelled here."""
        self.check()
        if self._on_step:
            self._on_step(done, total)

    def partial(self, result: object) -> None:
        """Hand over an incomplete result, of the type that the work will return."""
        if self._on_partial:
            self._on_partial(result)

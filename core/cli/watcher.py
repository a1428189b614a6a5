"""How far `analyze` has come: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from core.analyses.wording import count
from core.cli.common import progress_bar, tell
from core.progress import Progress

if TYPE_CHECKING:
    import rich.progress

    from core.cohort.run import Tally

LINE_INTERVAL_S = 10.0
BAR_AFTER_S = 0.3


class TerminalWatcher:
    def __init__(self) -> None:
        self.tally: Tally | None = None
        self._bar: rich.progress.Progress | None = None
        self._began = self._told = time.monotonic()

    def say(self, text: str) -> None:
        if self._bar:
            self._bar.console.out(text, highlight=False)
        else:
            tell(text)

    def looking(self, files: int) -> None:
        if time.monotonic() - self._began > BAR_AFTER_S:
            self._show(f"Looking for studies: {files:,} files", 0, None)

    def counting(self, tally: "Tally") -> None:
        if not self.tally or (tally.done == tally.kept and tally.kept != self.tally.kept):
            self._began = time.monotonic()
        self.tally = type(tally)(**vars(tally))
        text = _counts(tally)
        if (analysed := tally.done - tally.kept) and tally.done < tally.total:
            left_s = (time.monotonic() - self._began) / analysed * (tally.total - tally.done)
            text += f", about {_duration(left_s)} left"
        self._show(text, tally.done, tally.total)

    def following(self, task: str) -> AbstractContextManager[Progress]:
        self._end_bar()
        return progress_bar(task)

    def close(self) -> None:
        self._end_bar()
        if self.tally:
            tell(f"{_counts(self.tally)}.")

    def _show(self, text: str, done: int, total: int | None) -> None:
        if not sys.stderr.isatty():
            if (now := time.monotonic()) - self._told >= LINE_INTERVAL_S:
                self._told = now
                tell(f"{text}.")
            return
        if not self._bar:
            import rich.console
            import rich.progress

            columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}")
            console = rich.console.Console(stderr=True)
            self._bar = rich.progress.Progress(*columns, console=console, transient=True)
            self._bar.add_task(text, total=None)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=done, total=total)

    def _end_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def _counts(tally: "Tally") -> str:
    parts = [f"{tally.done:,} of {tally.total:,} studies"]
    parts += [f"{tally.kept:,} from an earlier run"] * bool(tally.kept)
    parts += [f"{tally.failed:,} failed"] * bool(tally.failed)
    parts += [f"{count(tally.unread_files, 'other file')} not read"] * bool(tally.unread_files)
    return ", ".join(parts)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"

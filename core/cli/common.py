"""Options and terminal output that the commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from core.progress import Progress
from core.runtime.runtime import DeviceName

DeviceOption = Annotated[DeviceName, typer.Option("--device", help="Where networks run.")]


def tell(message: object) -> None:
    """To standard error, so that standard output holds only the result."""
    typer.echo(str(message), err=True)


@contextmanager
def progress_bar(task: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Progress()
        return
    import rich.console
    import rich.markup
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        bar_id = bar.add_task(rich.markup.escape(task), total=None)
        yield Progress(lambda done, total: bar.update(bar_id, completed=done, total=total))

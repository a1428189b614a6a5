"""What the archive's commands share: options, signing in and tables."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.cli.common import progress_bar
from core.errors import CapsightError
from core.progress import Progress

if TYPE_CHECKING:
    from core.archive.client import Client
    from core.archive.saved import Archive

SECRET_VARIABLE = "CAPSIGHT_ARCHIVE_SECRET"
Name = Annotated[str, typer.Argument(metavar="ARCHIVE", help="The name of a saved archive.")]


def text_option(flag: str, metavar: str, words: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=words, show_default=False)


def connected[T](
    which: "Archive | str", task: str, work: Callable[["Client", Progress], T], secret: str = ""
) -> T:
    from core.archive.saved import archive_named
    from core.archive.session import using

    chosen = archive_named(which) if isinstance(which, str) else which
    secret = secret or secret_of(chosen)
    with progress_bar(task) as progress:
        return using(chosen, secret, lambda client: work(client, progress), progress)


def secret_of(chosen: "Archive") -> str:
    from core.archive.credentials import stored_secret

    if not chosen.secret_name:
        return ""
    if secret := os.environ.get(SECRET_VARIABLE) or stored_secret(chosen):
        return secret
    if sys.stdin.isatty():
        return ask_secret(chosen)
    raise CapsightError(
        f"{chosen.name} needs a {chosen.secret_name}. Store it with `capsight-cli archive login`,"
        f" or set {SECRET_VARIABLE}."
    )


def ask_secret(chosen: "Archive") -> str:
    question = f"{chosen.secret_name.capitalize()} for {chosen.name}"
    return typer.prompt(question, hide_input=True, err=True)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    from rich.cells import cell_len, set_cell_size

    texts = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        line = "  ".join(map(set_cell_size, row, widths)).rstrip()
        # A pipe on Windows, or a cron job, may lack the letters of a name.
        typer.echo(line.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))

"""The entry point of `capsight-cli`. Commands import what they need, so that help is quick."""

import sys

import typer

from core.cli.analyze import analyze, worker
from core.cli.archive import archive
from core.cli.common import tell
from core.cli.info import info
from core.cli.manifest import manifest
from core.cli.selftest import selftest
from core.cli.training import evaluate, train
from core.errors import CapsightError
from core.runtime.allocator import seldom_collecting

app = typer.Typer(
    help="Capsight without the window. Research use only: not a medical device.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (info, analyze, manifest, train, evaluate, selftest):
    app.command()(command)
app.command(hidden=True)(worker)
app.add_typer(archive)


def main() -> None:
    try:
        with seldom_collecting():
            app()
    except (CapsightError, OSError) as error:
        tell(error)
        sys.exit(1)

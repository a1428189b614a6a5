"""`capsight-cli archive`."""

import typer

from core.cli.archive.settings import add, list_archives, login, remove, test
from core.cli.archive.studies import retrieve, retrieved, search, send, series

archive = typer.Typer(
    name="archive", help="Search a hospital's archive, retrieve and send.", no_args_is_help=True
)
archive.command("list")(list_archives)
for command in (add, login, test, remove, search, series, retrieve, retrieved, send):
    archive.command()(command)

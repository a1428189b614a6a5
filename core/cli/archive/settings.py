"""The commands that describe archives and sign in to them."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from core.cli.archive.common import (
    SECRET_VARIABLE,
    Name,
    ask_secret,
    connected,
    print_table,
    text_option,
)
from core.cli.common import tell
from core.errors import CapsightError


def _file(words: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=words)


def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    address: Annotated[
        str,
        typer.Argument(
            metavar="ADDRESS", help="https://HOST/PATH, dicom://HOST:PORT or dicom-tls://HOST:PORT."
        ),
    ],
    ae_title: Annotated[str, text_option("--ae-title", "AE", "A DICOM archive's AE title.")] = "",
    own_ae_title: Annotated[str, typer.Option(metavar="AE", help="Capsight's.")] = "CAPSIGHT",
    ca_file: Annotated[Path | None, _file("The authority to trust, as PEM.")] = None,
    client_certificate: Annotated[Path | None, _file("Capsight's certificate, as PEM.")] = None,
    client_key: Annotated[Path | None, _file("Its key, if that is a file of its own.")] = None,
    user: Annotated[str, text_option("--user", "NAME", "Sign in as this user.")] = "",
    token: Annotated[bool, typer.Option("--token", help="Sign in with a bearer token.")] = False,
) -> None:
    """Save an archive, for the window too."""
    from core.archive.credentials import replace_archive
    from core.archive.saved import Archive

    authority, own, key = (
        str(one.absolute()) if one else "" for one in (ca_file, client_certificate, client_key)
    )
    try:
        new = Archive(name, address, ae_title, own_ae_title, authority, own, key, user, token)
    except CapsightError as error:
        raise typer.BadParameter(str(error)) from None
    replace_archive(None, new)
    then = f" `capsight-cli archive login` stores its {new.secret_name}." * bool(new.secret_name)
    tell(f"Saved {new.name}: {new.whereabouts}.{then}")


def login(name: Name) -> None:
    """Ask for the password or token, try it, and store it in the system keyring."""
    from core.archive.credentials import KeyringError, store_secret
    from core.archive.saved import archive_named

    chosen = archive_named(name)
    if not chosen.secret_name:
        raise CapsightError(f"{chosen.name} was saved without --user or --token.")
    secret = ask_secret(chosen) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if not secret:
        raise CapsightError(f"No {chosen.secret_name} was given.")
    connected(chosen, "Signing in", lambda client, _: client.test(), secret)
    try:
        store_secret(chosen, secret)
    except KeyringError as error:
        raise CapsightError(f"{error} Nothing was stored. Set {SECRET_VARIABLE} instead.") from None
    tell(f"The {chosen.secret_name} is in the system keyring.")


def remove(name: Name) -> None:
    """Forget a saved archive, and its password or token."""
    from core.archive.credentials import replace_archive
    from core.archive.saved import archive_named

    replace_archive(archive_named(name), None)


def list_archives() -> None:
    """List the saved archives."""
    from core.archive.saved import saved_archives

    print_table([(one.name, one.whereabouts) for one in saved_archives()])


def test(name: Name) -> None:
    """Test the connection."""
    typer.echo(connected(name, "Testing", lambda client, _: client.test()))

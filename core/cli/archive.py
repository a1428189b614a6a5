"""`capsight-cli archive`."""

import dataclasses
import json
import os
import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from core.cli.common import progress_bar, tell
from core.errors import CapsightError
from core.progress import Progress

if TYPE_CHECKING:
    from core.archive.client import Client
    from core.archive.records import Matches
    from core.archive.saved import Archive

T = TypeVar("T")
SECRET_VARIABLE = "CAPSIGHT_ARCHIVE_SECRET"

archive = typer.Typer(
    name="archive", help="Search a hospital's archive, retrieve and send.", no_args_is_help=True
)
Name = Annotated[str, typer.Argument(metavar="ARCHIVE", help="The name of a saved archive.")]
StudyUid = Annotated[str, typer.Argument(metavar="STUDY_UID")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Kind(StrEnum):
    SEG = "seg"
    SR = "sr"
    SC = "sc"


def _text(flag: str, metavar: str, words: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=words, show_default=False)


def _file(words: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=words)


@archive.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    address: Annotated[
        str,
        typer.Argument(
            metavar="ADDRESS", help="https://HOST/PATH, dicom://HOST:PORT or dicom-tls://HOST:PORT."
        ),
    ],
    ae_title: Annotated[str, _text("--ae-title", "AE", "A DICOM archive's AE title.")] = "",
    own_ae_title: Annotated[str, typer.Option(metavar="AE", help="Capsight's.")] = "CAPSIGHT",
    ca_file: Annotated[Path | None, _file("The authority to trust, as PEM.")] = None,
    client_certificate: Annotated[Path | None, _file("Capsight's certificate, as PEM.")] = None,
    client_key: Annotated[Path | None, _file("Its key, if that is a file of its own.")] = None,
    user: Annotated[str, _text("--user", "NAME", "Sign in as this user.")] = "",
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


@archive.command()
def login(name: Name) -> None:
    """Ask for the password or token, try it, and store it in the system keyring."""
    from core.archive.credentials import KeyringError, store_secret
    from core.archive.saved import archive_named

    chosen = archive_named(name)
    if not chosen.secret_name:
        raise CapsightError(f"{chosen.name} was saved without --user or --token.")
    secret = _ask_secret(chosen) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if not secret:
        raise CapsightError(f"No {chosen.secret_name} was given.")
    _using(chosen, "Signing in", lambda client, _: client.test(), secret)
    try:
        store_secret(chosen, secret)
    except KeyringError as error:
        raise CapsightError(f"{error} Nothing was stored. Set {SECRET_VARIABLE} instead.") from None
    tell(f"The {chosen.secret_name} is in the system keyring.")


@archive.command()
def remove(name: Name) -> None:
    """Forget a saved archive, and its password or token."""
    from core.archive.credentials import replace_archive
    from core.archive.saved import archive_named

    replace_archive(archive_named(name), None)


@archive.command("list")
def list_archives() -> None:
    """List the saved archives."""
    from core.archive.saved import saved_archives

    _print_table([(one.name, one.whereabouts) for one in saved_archives()])


@archive.command()
def test(name: Name) -> None:
    """Test the connection."""
    typer.echo(_using(name, "Testing", lambda client, _: client.test()))


@archive.command()
def search(
    archive_name: Name,
    name: Annotated[str, _text("--name", "TEXT", "How the name starts, family name first.")] = "",
    patient_id: Annotated[str, _text("--id", "TEXT", "The patient's ID.")] = "",
    accession: Annotated[str, _text("--accession", "TEXT", "The accession number.")] = "",
    first_day: Annotated[str, _text("--from", "YYYY-MM-DD", "The first day.")] = "",
    last_day: Annotated[str, _text("--to", "YYYY-MM-DD", "The last day.")] = "",
    modality: Annotated[str, _text("--modality", "CODE", "Such as CT.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the studies that match, the newest first."""
    from core.analyses.wording import date
    from core.archive.records import Query

    query = Query(name, patient_id, accession, first_day, last_day, modality)
    try:
        query.keys()
    except CapsightError as error:
        raise typer.BadParameter(str(error)) from None
    _print_matches(
        _using(archive_name, "Searching", lambda client, _: client.search(query)),
        as_json,
        ("STUDY_UID", "DATE", "PATIENT", "ID", "ACCESSION", "MODALITY", "FILES", "DESCRIPTION"),
        lambda one: (
            *(one.uid, date(one.date), one.patient_name, one.patient_id, one.accession),
            *(one.modalities, one.objects, one.description),
        ),
    )


@archive.command()
def series(name: Name, study_uid: StudyUid, as_json: AsJson = False) -> None:
    """List a study's series."""
    _print_matches(
        _using(name, "Searching", lambda client, _: client.series(client.study(study_uid))),
        as_json,
        ("SERIES_UID", "NUMBER", "MODALITY", "FILES", "DESCRIPTION"),
        lambda one: (one.uid, one.number, one.modality, one.objects, one.description),
    )


@archive.command()
def retrieve(
    name: Name,
    study_uids: Annotated[list[str], typer.Argument(metavar="STUDY_UID...")],
    only: Annotated[list[str] | None, _text("--series", "UID", "Just this series.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Instead of the window's folder."),
    ] = None,
) -> None:
    """Retrieve studies, and print each one's folder. Run it again to resume."""
    from core.archive import retrieval
    from core.archive.errors import SignInError
    from core.archive.saved import archive_named
    from core.archive.shelf import default_shelf

    if only and len(study_uids) > 1:
        raise typer.BadParameter("it goes with one study", param_hint="--series")
    chosen, root, failed = archive_named(name), out or default_shelf(), False
    secret = _secret(chosen)

    def fetch(uid: str, client: "Client", progress: Progress) -> retrieval.Retrieved:
        return retrieval.retrieve(client, uid, root, progress, only or ())

    for number, uid in enumerate(study_uids, 1):
        which = f"Study {number} of {len(study_uids)}"
        try:
            retrieved = _using(chosen, which, partial(fetch, uid), secret)
        except SignInError:  # Trying it a thousand times would lock the account.
            raise
        except CapsightError as error:
            tell(f"{which} was not retrieved. {error}")
            failed = True
            continue
        if retrieved.remark:
            tell(f"{which}: {retrieved.remark}")
        typer.echo(retrieved.folder)
    raise typer.Exit(int(failed))


@archive.command()
def retrieved() -> None:
    """List the studies in the window's folder. Deleting one's folder deletes it."""
    from core.analyses.wording import date
    from core.archive.shelf import default_shelf, kept_studies

    tell(f"Retrieved studies are kept in {default_shelf()}.")
    _print_table(
        [
            (kept.folder, date(study.date), study.patient_name, study.patient_id, kept.extent, size)
            for kept in kept_studies(default_shelf())
            for study, size in [(kept.note.study, f"{kept.size_mb:,} MB")]
        ]
    )


@archive.command()
def send(
    name: Name,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Studies reviewed in the window.")
    ],
    formats: Annotated[
        list[Kind] | None, typer.Option("--format", help="Just this kind of object.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before sending.")] = False,
) -> None:
    """Send the findings that were accepted or edited in the window, and the reader's own work."""
    from core.archive import reviewed, sending
    from core.archive.saved import archive_named
    from core.export.formats import Format
    from core.readers.catalogue import scan
    from core.review.saved import saved_case, store_file

    chosen, catalogue, parcels = archive_named(name), scan(paths), []
    for failure in catalogue.failures:
        tell(failure)
    kinds = [Format(one) for one in formats or Kind]
    for one in catalogue.series:
        with saved_case(one, catalogue.series, store_file()) as case:
            if parcel := case and reviewed.parcel_of(case, kinds, Progress()):
                parcels.append(parcel)
                tell("\n  ".join([sending.heading(one.info), *parcel.lines()]))
    if not parcels:
        raise CapsightError(reviewed.NOTHING_REVIEWED)
    if not (receipt := sending.receipt_for(parcels)).total:
        raise CapsightError("There is nothing to send in that format.")
    tell(f"To {chosen.name}: {chosen.whereabouts}.\n{sending.LASTING}")
    if not yes and not sys.stdin.isatty():
        raise typer.BadParameter(
            "without a terminal to ask on, sending needs it", param_hint="--yes"
        )
    if not yes and not typer.confirm("Send?", err=True):
        raise CapsightError("Nothing was sent.")
    try:
        _using(chosen, "Sending", lambda client, p: sending.send(client, parcels, receipt, p))
    except KeyboardInterrupt:
        tell(receipt)
        raise
    typer.echo(receipt, err=not receipt.is_whole)
    raise typer.Exit(0 if receipt.is_whole and not catalogue.failures else 1)


def _using(
    which: "Archive | str", task: str, work: Callable[["Client", Progress], T], secret: str = ""
) -> T:
    from core.archive.saved import archive_named
    from core.archive.session import using

    chosen = archive_named(which) if isinstance(which, str) else which
    secret = secret or _secret(chosen)
    with progress_bar(task) as progress:
        return using(chosen, secret, lambda client: work(client, progress), progress)


def _secret(chosen: "Archive") -> str:
    from core.archive.credentials import stored_secret

    if not chosen.secret_name:
        return ""
    if secret := os.environ.get(SECRET_VARIABLE) or stored_secret(chosen):
        return secret
    if sys.stdin.isatty():
        return _ask_secret(chosen)
    raise CapsightError(
        f"{chosen.name} needs a {chosen.secret_name}. Store it with `capsight-cli archive login`,"
        f" or set {SECRET_VARIABLE}."
    )


def _ask_secret(chosen: "Archive") -> str:
    question = f"{chosen.secret_name.capitalize()} for {chosen.name}"
    return typer.prompt(question, hide_input=True, err=True)


def _print_matches(
    matches: "Matches[Any]",
    as_json: bool,
    header: Sequence[str],
    cells: Callable[[Any], Sequence[object]],
) -> None:
    if as_json:
        typer.echo(json.dumps([dataclasses.asdict(one) for one in matches.found], indent=2))
    elif matches.found:
        _print_table([header, *map(cells, matches.found)])
    else:
        tell("Nothing matches.")
    if matches.caveat:
        tell(matches.caveat)


def _print_table(rows: Sequence[Sequence[object]]) -> None:
    from rich.cells import cell_len, set_cell_size

    texts = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        line = "  ".join(map(set_cell_size, row, widths)).rstrip()
        # A pipe on Windows, or a cron job, may lack the letters of a name.
        typer.echo(line.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))

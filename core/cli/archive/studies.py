"""The commands that search for studies, retrieve them and send their results."""

import dataclasses
import json
import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.cli.archive.common import Name, connected, print_table, secret_of, text_option
from core.cli.common import tell
from core.errors import CapsightError
from core.progress import Progress

if TYPE_CHECKING:
    from core.archive.client import Client
    from core.archive.records import Matches

StudyUid = Annotated[str, typer.Argument(metavar="STUDY_UID")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Kind(StrEnum):
    SEG = "seg"
    SR = "sr"
    SC = "sc"


def search(
    archive_name: Name,
    name: Annotated[
        str, text_option("--name", "TEXT", "How the name starts, family name first.")
    ] = "",
    patient_id: Annotated[str, text_option("--id", "TEXT", "The patient's ID.")] = "",
    accession: Annotated[str, text_option("--accession", "TEXT", "The accession number.")] = "",
    first_day: Annotated[str, text_option("--from", "YYYY-MM-DD", "The first day.")] = "",
    last_day: Annotated[str, text_option("--to", "YYYY-MM-DD", "The last day.")] = "",
    modality: Annotated[str, text_option("--modality", "CODE", "Such as CT.")] = "",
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
        connected(archive_name, "Searching", lambda client, _: client.search(query)),
        as_json,
        ("STUDY_UID", "DATE", "PATIENT", "ID", "ACCESSION", "MODALITY", "FILES", "DESCRIPTION"),
        lambda one: (
            *(one.uid, date(one.date), one.patient_name, one.patient_id, one.accession),
            *(one.modalities, one.objects, one.description),
        ),
    )


def series(name: Name, study_uid: StudyUid, as_json: AsJson = False) -> None:
    """List a study's series."""
    _print_matches(
        connected(name, "Searching", lambda client, _: client.series(client.study(study_uid))),
        as_json,
        ("SERIES_UID", "NUMBER", "MODALITY", "FILES", "DESCRIPTION"),
        lambda one: (one.uid, one.number, one.modality, one.objects, one.description),
    )


def retrieve(
    name: Name,
    study_uids: Annotated[list[str], typer.Argument(metavar="STUDY_UID...")],
    only: Annotated[list[str] | None, text_option("--series", "UID", "Just this series.")] = None,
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
    secret = secret_of(chosen)

    def fetch(uid: str, client: "Client", progress: Progress) -> retrieval.Retrieved:
        return retrieval.retrieve(client, uid, root, progress, only or ())

    for number, uid in enumerate(study_uids, 1):
        which = f"Study {number} of {len(study_uids)}"
        try:
            retrieved = connected(chosen, which, partial(fetch, uid), secret)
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


def retrieved() -> None:
    """List the studies in the window's folder. Deleting one's folder deletes it."""
    from core.analyses.wording import date
    from core.archive.shelf import default_shelf, kept_studies

    tell(f"Retrieved studies are kept in {default_shelf()}.")
    print_table(
        [
            (kept.folder, date(study.date), study.patient_name, study.patient_id, kept.extent, size)
            for kept in kept_studies(default_shelf())
            for study, size in [(kept.note.study, f"{kept.size_mb:,} MB")]
        ]
    )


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
        connected(chosen, "Sending", lambda client, p: sending.send(client, parcels, receipt, p))
    except KeyboardInterrupt:
        tell(receipt)
        raise
    typer.echo(receipt, err=not receipt.is_whole)
    raise typer.Exit(0 if receipt.is_whole and not catalogue.failures else 1)


def _print_matches(
    matches: "Matches[Any]",
    as_json: bool,
    header: Sequence[str],
    cells: Callable[[Any], Sequence[object]],
) -> None:
    if as_json:
        typer.echo(json.dumps([dataclasses.asdict(one) for one in matches.found], indent=2))
    elif matches.found:
        print_table([header, *map(cells, matches.found)])
    else:
        tell("Nothing matches.")
    if matches.caveat:
        tell(matches.caveat)

"""Finding the study behind a row of a worklist again, and what has happened to it since."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.cohort.unit import entries_of, stamp
from core.cohort.worklist import Row, Worklist
from core.errors import CapsightError
from core.readers.series import Series
from core.runtime.store import ModelStore

HIDDEN = "The run hid identity, so its results do not say where this study lies."
MOVED = "{} is no longer there. The study has been moved or deleted, or its drive is not connected."
REPLACED = "{} no longer holds the series that was analysed."
CHANGED = "This study's files have changed since the run. What is shown comes from today's files."
NO_PARTNER = "A series that the run used with this one is no longer there."


def paths_of(row: Row, worklist: Worklist) -> list[Path]:
    """What to catalogue, the main series' first. Raises `CapsightError` if that is not there."""
    if worklist.run.details and not row.details.paths:
        raise CapsightError(HIDDEN)
    paths = [_existing(name, worklist.file) for name in row.details.paths]
    if not (paths and paths[0]):  # They may have been moved together with the results.
        paths = [_existing(name, worklist.file) for name in row.sources]
    if not paths[0]:
        raise CapsightError(MOVED.format(row.sources[0]))
    return list(dict.fromkeys(filter(None, paths)))


def recognise(row: Row, worklist: Worklist, found: Sequence[Series]) -> tuple[Series, str]:
    """The main series, and a warning if all is not as it was. Raises `CapsightError`.

    The row learns by what the reader's work on that series is known.
    """
    main, *partners = (_match(row, number, found) for number in range(len(row.sources)))
    if not main or row.details.patient not in ("", main.info.patient.id):
        raise CapsightError(REPLACED.format(row.sources[0]))
    if row.findings:
        keys = row.details.keys or (_key_in(row, main),)
        row.details = replace(row.details, fingerprint=main.fingerprint(), keys=keys)
    if not all(partners):
        return main, NO_PARTNER
    entries = entries_of([main, *filter(None, partners)])
    if row.details.stamp:
        return main, CHANGED * (stamp(entries).rough != row.details.stamp)
    modified_s = max(Path(entry.name).stat().st_mtime for entry in entries)
    return main, CHANGED * (modified_s > worklist.written_s)


def gave(row: Row, models: ModelStore) -> bool:
    """Whether these are the weights behind the row."""
    try:
        return all(models.card(name).sha256 == sha256 for name, sha256 in row.weights.items())
    except CapsightError:
        return False


def _existing(name: str, beside: Path) -> Path | None:
    """A relative name may have been given from any folder above the results."""
    for folder in (*beside.absolute().parents, Path.cwd()):
        path = folder / name
        if os.path.exists(path):  # noqa: PTH110 (which never raises)
            return path
        if archive := next(filter(os.path.isfile, path.parents), None):
            return archive
    return None


def _match(row: Row, number: int, found: Sequence[Series]) -> Series | None:
    """By its key, which stays while it lies where it did; or by its place and description."""
    key = row.details.keys[number : number + 1]
    ending = [part for part in Path(row.sources[number]).parts if part != ".."]
    alike = [
        one
        for one in found
        if row.series[number : number + 1] in ((), (one.info.description,))
        and (not ending or list(one.info.source.parts[-len(ending) :]) == ending)
    ]
    keyed = (one for one in found if (one.info.key,) == key)
    # A finding's id holds its series' key, which tells apart series of one name in one folder.
    cited = (one for one in alike if any(one.info.key in each.id for each in row.findings))
    return next(keyed, None) or next(cited, None) or next(iter(alike), None)


def _key_in(row: Row, series: Series) -> str:
    """The key that the series had when its findings were named."""
    return next(iter(row.findings[0].id.split(":")[1:]), series.info.key)

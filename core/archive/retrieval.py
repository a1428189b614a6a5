"""Retrieving a study so that it appears whole or not at all.

Objects gather in a hidden folder, under hidden names, where a later attempt finds them. Only when
every series has as many as the archive counts do they take their place.
"""

import shutil
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from core.archive import shelf
from core.archive.client import Client
from core.archive.errors import ArchiveError, BusyError, on_disk
from core.archive.inbox import Inbox, path_name
from core.archive.records import SeriesRecord, StudyRecord
from core.archive.shelf import Note
from core.progress import Progress

SERIES_AT_ONCE = 3


@dataclass(frozen=True)
class Retrieved:
    folder: Path
    remark: str
    """What the user should know, such as that it is not the whole study."""


def retrieve(
    client: Client,
    study_uid: str,
    root: Path,
    progress: Progress,
    series_uids: Collection[str] = (),
    patient_id: str | None = None,
) -> Retrieved:
    """Into a folder below `root`. Without `series_uids`, every series. Steps count objects."""
    study = client.study(study_uid, patient_id)
    listed = _all_series(client, study)
    wanted = [one for one in listed if not series_uids or one.uid in series_uids]
    if len(wanted) < len(set(series_uids)):
        raise ArchiveError("The archive has no such series in this study.")
    folder = shelf.study_folder(root, client.archive, study)
    with shelf.claimed(folder):
        staging, earlier = shelf.staging_of(folder), shelf.read_note(folder)
        here = _still_whole(folder, earlier, listed)
        note = Note(client.archive.name, study, len(listed))
        with on_disk(root):
            staging.mkdir(0o700, exist_ok=True)
            shelf.write_note(staging, note)
        due = {*(path_name(one.uid) for one in wanted), *(earlier.series if earlier else ())}
        needed = [one for one in listed if path_name(one.uid) in due - here.keys()]
        inboxes = _Transfer(client, study, needed, staging, progress).run() if needed else []
        progress.check()
        here |= {inbox.folder.name: len(inbox.held) for inbox in inboxes}
        with on_disk(root):
            _publish(inboxes, staging, folder, earlier, replace(note, series=here))
    part = f"Only {len(here)} of this study's {len(listed)} series were retrieved."
    return Retrieved(folder, f"{part * (len(here) < len(listed))} {_strays(inboxes)}".strip())


class _Transfer:
    def __init__(
        self,
        client: Client,
        study: StudyRecord,
        series: Sequence[SeriesRecord],
        staging: Path,
        progress: Progress,
    ) -> None:
        self._client, self._study, self._progress = client, study, progress
        largest_first = sorted(series, key=lambda one: -(one.objects or 0))
        self._expected = {one: one.objects or 0 for one in largest_first}
        self._inboxes = {
            one: Inbox(staging / path_name(one.uid), study, one.uid, self._report)
            for one in largest_first
        }

    def run(self) -> list[Inbox]:
        self._report()
        try:
            self._in_parallel()
        except BusyError:
            for series in self._inboxes:
                self._fetch(series)
        self._verify()
        return list(self._inboxes.values())

    def _in_parallel(self) -> None:
        with ThreadPoolExecutor(SERIES_AT_ONCE, "archive") as pool:
            attempts = [pool.submit(self._fetch, one) for one in self._inboxes]
            ended, _ = wait(attempts, return_when=FIRST_EXCEPTION)
            if error := next(filter(None, (one.exception() for one in ended)), None):
                if not isinstance(error, BusyError):
                    self._client.lines.hang_up()
                pool.shutdown(cancel_futures=True)
                raise error

    def _fetch(self, series: SeriesRecord) -> None:
        inbox, missing = self._inboxes[series], []
        if inbox.held or not series.objects:
            listing = self._client.objects(self._study.uid, series)
            uids = {row["SOPInstanceUID"] for row in listing.found}
            if listing.caveat and not series.objects:
                raise ArchiveError("The archive neither counts nor lists all of a series' objects.")
            self._expected[series] = max(self._expected[series], len(uids))
            if len(uids) >= self._expected[series]:
                inbox.keep_only(uids)
            # Only a count shows that the list was not cut short.
            if inbox.held and len(uids) == series.objects:
                missing = sorted(uids - inbox.held)
                if not missing:
                    return
        try:
            self._client.fetch(self._study.uid, series.uid, missing, inbox)
        finally:
            inbox.drop_draft()

    def _verify(self) -> None:
        held, expected = self._counts()
        boxes = self._inboxes.items()
        if short := [
            one for one, box in boxes if box.is_short or len(box.held) < self._expected[one]
        ]:
            sent = f"sent {held:,} of {expected:,}" if held < expected else "could not send all"
            numbers = ", ".join(map(str, sorted({one.number for one in short if one.number})))
            words = (
                f"The archive {sent} objects.",
                _strays(self._inboxes.values()),
                numbers and f"Incomplete: series {numbers}. Any others can be chosen alone.",
            )
            raise ArchiveError(" ".join(filter(None, words)))
        everything = sum(len(box.held) for box in self._inboxes.values())
        uncounted = len(self._inboxes) == self._study.series and not all(
            one.objects for one in self._inboxes
        )
        if uncounted and everything < (counted := self._study.objects or 0):
            raise ArchiveError(f"The archive sent {everything:,} of {counted:,} objects.")
        now = self._client.study(self._study.uid, self._study.patient_id)
        if (now.series, now.objects) != (self._study.series, self._study.objects):
            raise ArchiveError("The study changed in the archive meanwhile. Retrieve it again.")

    def _counts(self) -> tuple[int, int]:
        held = (min(len(box.held), self._expected[one]) for one, box in self._inboxes.items())
        return sum(held), sum(self._expected.values())

    def _report(self) -> None:
        self._progress.step(*self._counts())


def _all_series(client: Client, study: StudyRecord) -> list[SeriesRecord]:
    listing = client.series(study)
    series = list({one.uid: one for one in listing.found}.values())
    counts = [one.objects or 0 for one in series]
    caveat = listing.caveat
    if study.series is None and study.objects and all(counts):
        short = f"The archive counts {study.objects:,} objects in it, but lists {sum(counts):,}."
        caveat = short * (sum(counts) < study.objects)
    if caveat:
        raise ArchiveError(f"The study's series cannot all be listed. {caveat}")
    if not series:
        raise ArchiveError("The archive lists no series in this study.")
    return series


def _still_whole(folder: Path, note: Note | None, listed: Sequence[SeriesRecord]) -> dict[str, int]:
    """The series from an earlier retrieval that have lost nothing, and gained nothing there."""
    counts = {path_name(one.uid): one.objects for one in listed}
    return {
        name: count
        for name, count in (note.series if note else {}).items()
        if counts.get(name) == count == sum(1 for _ in (folder / name).glob("[!.]*.dcm"))
    }


def _publish(
    inboxes: Sequence[Inbox], staging: Path, folder: Path, earlier: Note | None, note: Note
) -> None:
    """One rename shows a new study. One that is here already changes by whole series."""
    target = folder if folder.exists() else staging / "whole"
    for leftover in (staging / "whole", staging / "old"):
        shutil.rmtree(leftover, ignore_errors=True)
        leftover.mkdir(0o700)
    arriving = {inbox.folder.name for inbox in inboxes}
    staying = {name: count for name, count in note.series.items() if name not in arriving}
    shelf.write_note(target, replace(note, series=staying))
    for name in {*(earlier.series if earlier else ()), *arriving} - staying.keys():
        if (target / name).exists():
            (target / name).rename(staging / "old" / name)
    for inbox in inboxes:
        inbox.reveal()
        inbox.folder.rename(target / inbox.folder.name)
    shelf.write_note(target, note)
    if target != folder:
        target.rename(folder)
    shutil.rmtree(staging, ignore_errors=True)


def _strays(inboxes: Collection[Inbox]) -> str:
    kinds = sorted({kind for inbox in inboxes for kind in inbox.turned_away})
    return f"Objects {' or '.join(kinds)} were turned away." if kinds else ""

"""The reader's decisions on one series' findings, laid over whatever the models say now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Mask
from core.analyses.settings import Value
from core.readers.series import SeriesInfo
from core.review.case import KeyImage, State, Verdict
from core.review.choices import mark
from core.review.groups import Groups
from core.review.matching import successors
from core.review.snapshots import UNAMENDED, SavedAmendment, SavedMask, Snapshot
from core.review.work import RecordKind, Work

VERDICTS = RecordKind("finding.verdict", Verdict)
SNAPSHOTS = RecordKind("finding.snapshot", Snapshot)
AMENDMENTS = RecordKind("finding.amendment", SavedAmendment)
_SERIES = "{series}"
"""Stands in a saved id for the series' key, which changes when the study is moved."""

MEASURING = "Being measured again."
UNMEASURED = "Not measured since it was corrected."
REMEASURED = "Its numbers have changed since it was reviewed."
RESCALED = "The dose, weight or pixel size has been corrected since these numbers were measured."
RESET = "As it was reviewed, with other settings. Run the model to apply these."
SUPERSEDED = "As it was reviewed. The model now gives other numbers."
DROPPED = "As it was reviewed. The latest analysis does not propose it."
_PROPOSED = Verdict()

type Name = tuple[str | None, str]
"""A model and a finding's id."""
type Redrawn = Mapping[Name, Callable[[Finding], Finding]]
"""Findings that the reader has outlined anew on a slide, each with what makes it so."""
_NONE: Redrawn = {}


@dataclass(frozen=True, eq=False)
class Answer:
    """A result, and what it was worked out from."""

    result: Result
    basis: str = ""
    amendments: Mapping[str, SavedAmendment] = field(default_factory=dict)
    outdated: bool = False
    """Its successor is being worked out."""
    whole: bool = False
    """It covers the series to its end, so what it lacks is not proposed."""


class Present(NamedTuple):
    """What a model would be run with now."""

    basis: str = ""
    settings: Mapping[str, Value | None] = {}


class _Live(NamedTuple):
    answer: Answer
    finding: Finding

    @property
    def digest(self) -> str:
        return self.answer.amendments.get(self.finding.id, UNAMENDED).digest

    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.finding, self.answer.result, self.answer.basis, self.digest)


class Review:
    """`merge` first: the other methods act on the findings that it last gave."""

    def __init__(self, work: Work, info: SeriesInfo) -> None:
        self.work, self.info = work, info
        self.results: list[Result] = []
        """One for each model and set of weights. One that has not changed stays the same object."""
        self.verdicts: dict[Name, Verdict] = {}
        self._verdicts, self._snapshots = work.records(VERDICTS), work.records(SNAPSHOTS)
        self._amendments = work.records(AMENDMENTS)
        self._live: dict[Name, _Live] = {}
        self._restored: dict[str, tuple[Snapshot, Finding]] = {}

    def amendments(self, model: str) -> dict[str, SavedAmendment]:
        return {
            i: self._amendments[key] for key, (m, i) in self._named(self._amendments) if m == model
        }

    def awaits_measuring(self, model: str) -> list[str]:
        """The findings whose saved numbers are older than their corrections."""
        digests = {key: one.digest for key, one in self._amendments.items()}
        owed = [
            key for key, one in self._snapshots.items() if one.amendment != digests.get(key, "")
        ]
        return [
            finding_id for its_model, finding_id in map(self.name_of, owed) if its_model == model
        ]

    def newer(self, name: Name) -> Finding | None:
        """What the model now says of a finding that is shown as it was reviewed."""
        verdict = self.verdicts.get(name, _PROPOSED)
        return self._live[name].finding if verdict.stale == SUPERSEDED else None

    def merge(
        self, answers: Sequence[Answer], present: Mapping[str, Present], redrawn: Redrawn = _NONE
    ) -> None:
        """`present` is by model."""
        self._live = {
            (answer.result.model, finding.id): _Live(answer, finding)
            for answer in answers
            for finding in answer.result.findings
        }
        saved = {name: key for key, name in self._named(self._snapshots)}
        self._match(saved)
        self.verdicts, groups = {}, Groups([one.result for one in answers], self.info)
        searched = {one.result.model for one in answers if one.whole and not one.outdated}
        with self.work.together(undoable=False):
            for name in self._live | saved:
                live, key = self._live.get(name), saved.get(name, "")
                stale, is_live = MEASURING if live and live.answer.outdated else "", True
                if key:
                    stale, is_live = self._compare(name, key, present, searched)
                verdict = self._verdicts.get(key, _PROPOSED)
                if key or stale:
                    self.verdicts[name] = replace(verdict, stale=stale) if stale else verdict
                origin: Result | Snapshot
                if live and is_live:
                    finding, origin = live.finding, live.answer.result
                else:
                    finding, origin = self._restore(key, name[1]), self._snapshots[key]
                if key in self._amendments and stale in (MEASURING, UNMEASURED):
                    overlays = self._amendments[key].drawn_on(finding.overlays)
                    finding = replace(finding, overlays=overlays)
                if name in redrawn and verdict.state is not State.REJECTED:
                    finding = redrawn[name](finding)
                    self.verdicts[name] = replace(verdict, state=State.EDITED)
                groups.add(name[0], origin, finding)
        self.results = groups.results(self.results)

    def decide(self, name: Name, state: State) -> None:
        """Accepting also takes the numbers on screen as the reviewed ones."""
        with self.work.together():
            seen_live = self.verdicts.get(name, _PROPOSED).stale == REMEASURED
            name = self._keep(name, renew=seen_live and state is not State.PROPOSED)
            edited = state.is_confirmed and self._key(name) in self._amendments
            self._judge(name, state=State.EDITED if edited else state)

    def take_newer(self, name: Name) -> str:
        """Put the model's present finding in the place of the reviewed one. Returns its id."""
        with self.work.together():
            return self._keep(name, renew=True)[1]

    def comment(self, name: Name, text: str) -> None:
        with self.work.together(run=("comment", name)):
            self._judge(self._keep(name), comment=text)

    def set_key_images(self, name: Name, views: Sequence[KeyImage]) -> None:
        with self.work.together():
            self._judge(self._keep(name), key_images=tuple(dict.fromkeys(views)))

    def correct_outline(self, name: Name, outline: Mask) -> str:
        """Returns the finding's id, which is the model's present one."""
        before, which = self.amendment(name), (outline.name, outline.phase)
        others = (one for one in before.outlines if (one.name, one.phase) != which)
        sources = (info for result in self.results for info in result.sources)
        partner = next((mark(info) for info in sources if info.key == outline.series_key), "")
        saved = SavedMask.of(outline, partner)
        return self._amend(name, replace(before, outlines=(*others, saved)))

    def set_setting(self, name: Name, setting: str, value: Value | None) -> str:
        before = self.amendment(name)
        settings = {k: v for k, v in {**before.settings, setting: value}.items() if v is not None}
        return self._amend(name, replace(before, settings=settings))

    def revert(self, name: Name) -> str:
        """Drop the reader's corrections."""
        return self._amend(name, UNAMENDED)

    def amendment(self, name: Name) -> SavedAmendment:
        return self._amendments.get(self._key(name), UNAMENDED)

    def forget(self, name: Name) -> None:
        with self.work.together():
            for records in (self._verdicts, self._snapshots, self._amendments):
                records.delete(self._key(name))

    def name_of(self, key: str) -> Name:
        """The finding that a record of these kinds is about."""
        model, _, finding_id = key.partition(" ")
        return model, with_key(finding_id, self.info.key)

    def _key(self, name: Name) -> str:
        return f"{name[0]} {portable(name[1], self.info)}"

    def _named(self, records: Mapping[str, object]) -> Iterator[tuple[str, Name]]:
        return ((key, self.name_of(key)) for key in records)

    def _match(self, saved: Mapping[Name, str]) -> None:
        """File each new finding that lies where a reviewed one did under that one's name."""
        answered = {name[0] for name in self._live}
        for model in answered & {name[0] for name in saved.keys() - self._live.keys()}:
            lost = [
                self._restore(key, name[1])
                for name, key in saved.items()
                if name[0] == model and name not in self._live
            ]
            new = [one.finding for n, one in self._live.items() if n[0] == model and n not in saved]
            if heirs := {(model, i): (model, old) for i, old in successors(lost, new).items()}:
                self._live = {heirs.get(name, name): one for name, one in self._live.items()}

    def _compare(
        self, name: Name, key: str, present: Mapping[str, Present], searched: set[str | None]
    ) -> tuple[str, bool]:
        """Why a reviewed finding is stale, and whether the model's present one stands for it."""
        snapshot, live = self._snapshots[key], self._live.get(name)
        digest = self._amendments.get(key, UNAMENDED).digest
        if not live:
            if snapshot.amendment != digest:
                return UNMEASURED, False
            now = present.get(name[0] or "", Present(snapshot.basis))
            if now.basis != snapshot.basis:
                return RESCALED, False
            if name[0] in searched:
                return DROPPED, False
            same = all(snapshot.settings.get(one) == value for one, value in now.settings.items())
            return "" if same else RESET, False
        result, finding = live.answer.result, live.finding
        agrees = snapshot.basis == live.answer.basis and snapshot.agrees_with(finding)
        remeasured = snapshot.amendment != digest
        if finding.id != name[1] or (snapshot.weights != result.weights and not remeasured):
            return "" if agrees else SUPERSEDED, False
        if live.answer.outdated or live.digest != digest:
            return MEASURING, True
        if not (agrees or remeasured):
            return REMEASURED, True
        if remeasured or (snapshot.facts, snapshot.settings) != (finding.facts, result.settings):
            self._snapshots.put(key, live.snapshot())
        return "", True

    def _restore(self, key: str, finding_id: str) -> Finding:
        snapshot = self._snapshots[key]
        if key not in self._restored or self._restored[key][0] is not snapshot:
            self._restored[key] = snapshot, snapshot.finding(finding_id)
        return self._restored[key][1]

    def _keep(self, name: Name, *, renew: bool = False) -> Name:
        """See that the finding is saved. Renewed, it takes the model's present numbers and id."""
        key, live = self._key(name), self._live.get(name)
        if not live or (key in self._snapshots and not renew):
            return name
        new = name[0], live.finding.id
        if new != name:
            if verdict := self._verdicts.get(key):
                self._verdicts.put(self._key(new), verdict)
            if amendment := self._amendments.get(key):
                self._amendments.put(self._key(new), amendment)
            self.forget(name)
        self._snapshots.put(self._key(new), live.snapshot())
        return new

    def _judge(self, name: Name, **fields: object) -> None:
        key = self._key(name)
        verdict = replace(self._verdicts.get(key, _PROPOSED), **fields)  # type: ignore[arg-type]
        if verdict == _PROPOSED and key not in self._amendments and name in self._live:
            self.forget(name)  # Nothing of the reader's is left on it.
        else:
            self._verdicts.put(key, verdict)

    def _amend(self, name: Name, amendment: SavedAmendment) -> str:
        with self.work.together():
            name = self._keep(name, renew=True)
            if amendment.digest:
                self._amendments.put(self._key(name), amendment)
            else:
                self._amendments.delete(self._key(name))
            self._judge(name, state=State.EDITED if amendment.digest else State.PROPOSED)
        return name[1]


def is_settled(verdict: Verdict) -> bool:
    """Confirmed, and with the numbers that the reader saw and has not corrected since."""
    return verdict.state.is_confirmed and verdict.stale in ("", RESET, SUPERSEDED, DROPPED)


def portable(finding_id: str, info: SeriesInfo) -> str:
    """The id as it would be wherever the series lay."""
    return finding_id.replace(info.key, _SERIES)


def with_key(portable_id: str, series_key: str) -> str:
    return portable_id.replace(_SERIES, series_key)

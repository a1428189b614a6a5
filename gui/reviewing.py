"""The review of the series on screen, and of a PET that is fused with it, by finding id."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Mask
from core.analyses.settings import Value
from core.analyses.wording import percent
from core.readers.series import Image, Kind, OpenSeries, SeriesInfo
from core.review.case import KeyImage, State, Verdict
from core.review.decisions import AMENDMENTS, REMEASURED, VERDICTS, Answer, Name, Present, Review
from core.review.history import Edit
from gui.desk import Desk

_PROPOSED = Verdict()


class Entry(NamedTuple):
    result: Result
    finding: Finding
    verdict: Verdict = _PROPOSED

    @property
    def name(self) -> Name:
        return self.result.model, self.finding.id

    @property
    def awaits_confirming(self) -> bool:
        return self.verdict.stale == REMEASURED and self.verdict.state.is_confirmed

    @property
    def is_open(self) -> bool:
        """The reader has yet to decide on it as it now is."""
        return self.verdict.state is State.PROPOSED or self.awaits_confirming

    @property
    def score(self) -> str:
        probability = self.finding.probability
        return "" if probability is None else percent(probability)


class Reviewing:
    def __init__(
        self,
        series: OpenSeries,
        desk: Desk,
        changed: Callable[[], object],
        redraw: Callable[[], object],
        touching: Callable[[Finding], object],
    ) -> None:
        """`touching` is called before the reader changes a finding, and `changed` after.

        `redraw` stands in for `changed` where no run and no other finding can be affected.
        """
        self._redraw = redraw
        self.results: list[Result] = []
        self.entries: dict[str, Entry] = {}
        self.reviews: list[Review] = []
        self.renamed: dict[str, str] = {}
        """The ids that findings took from newer results."""
        self._info, self._desk, self._changed, self._touching = series.info, desk, changed, touching
        self._image: Image | None = series.image
        self._reviews: dict[str, Review] = {}

    @property
    def rejected(self) -> frozenset[str]:
        verdicts = (pair for review in self.reviews for pair in review.verdicts.items())
        return frozenset(name[1] for name, one in verdicts if one.state is State.REJECTED)

    def of(self, info: SeriesInfo) -> Review:
        if info.key not in self._reviews:
            self._reviews[info.key] = Review(self._desk.work(info.key), info)
        return self._reviews[info.key]

    def release(self) -> None:
        self._image = None

    def merge(
        self, answers: Sequence[Answer], present: Mapping[str, Present], leads: Sequence[SeriesInfo]
    ) -> None:
        self.reviews = list(dict.fromkeys(map(self.of, (self._info, *leads))))
        for review in self.reviews:
            own = [one for one in answers if one.result.sources[0].key == review.info.key]
            may_be_slide = self._info.kind is Kind.SLIDE or (
                self._info.kind is Kind.FRAMES and self._info.frames == 1
            )
            if not (may_be_slide and self._image):
                review.merge(own, present)
            else:  # Importing this would stall a video; the slide workspace has done so already.
                from core.review.redrawing import redrawn

                review.merge(own, present, redrawn(review, self._image))
        self.results = [result for review in self.reviews for result in review.results]
        self.entries = {
            one.id: Entry(result, one, review.verdicts.get((result.model, one.id), _PROPOSED))
            for review in self.reviews
            for result in review.results
            for one in result.findings
        }

    def newer(self, entry: Entry) -> Finding | None:
        return self._review(entry).newer(entry.name)

    def touched_by(self, edits: Sequence[Edit]) -> str | None:
        """The id of a listed finding that these changes are about."""
        ids = (
            review.name_of(edit.id)[1]
            for edit in edits
            for review in self.reviews
            if edit.work is review.work and edit.kind in (VERDICTS, AMENDMENTS)
        )
        return next((finding_id for finding_id in ids if finding_id in self.entries), None)

    def own_settings(self, entry: Entry) -> Mapping[str, Value]:
        return self._review(entry).amendment(entry.name).settings

    def is_amended(self, entry: Entry) -> bool:
        return bool(self._review(entry).amendment(entry.name).digest)

    def decide(self, finding_id: str, state: State) -> None:
        self._change(finding_id, lambda review, name: review.decide(name, state))

    def comment(self, finding_id: str, text: str) -> None:
        entry = self.entries.get(finding_id)
        if not (entry and entry.verdict.comment and text) or self._desk.changed.isActive():
            self._change(finding_id, lambda review, name: review.comment(name, text))
            return
        self._review(entry).comment(entry.name, text)
        self._desk.changed.stop()
        self.entries[finding_id] = entry._replace(verdict=replace(entry.verdict, comment=text))
        self._redraw()

    def set_key_images(self, finding_id: str, views: Sequence[KeyImage]) -> None:
        self._change(finding_id, lambda review, name: review.set_key_images(name, views))

    def correct_outline(self, finding_id: str, outline: Mask) -> None:
        self._change(finding_id, lambda review, name: review.correct_outline(name, outline))

    def set_setting(self, finding_id: str, setting: str, value: Value | None) -> None:
        self._change(finding_id, lambda review, name: review.set_setting(name, setting, value))

    def revert(self, finding_id: str) -> None:
        self._change(finding_id, Review.revert)

    def take_newer(self, finding_id: str) -> None:
        self._change(finding_id, Review.take_newer)

    def forget(self, finding_id: str) -> None:
        if entry := self.entries.get(finding_id):
            self._review(entry).forget(entry.name)

    def _review(self, entry: Entry) -> Review:
        return self.of(entry.result.sources[0])

    def _change(self, finding_id: str, change: Callable[[Review, Name], str | None]) -> None:
        if entry := self.entries.get(finding_id):
            self._touching(entry.finding)
            self.renamed[finding_id] = change(self._review(entry), entry.name) or finding_id
            self._changed()

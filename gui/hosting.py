"""The window as a workspace sees it: see `workspaces.base.Host`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from core.analyses.findings import Result
from core.analyses.overlays import Mask
from core.readers.series import OpenSeries, Series, SeriesInfo, TagRow
from core.review.work import Work
from gui.jobs import Job
from gui.library import Library
from gui.models import Offer

if TYPE_CHECKING:
    from core.runtime.cards import Card
    from gui.stage import Stage


class WorkspaceHost:
    def __init__(self, stage: Stage, library: Library) -> None:
        self.jobs = stage.jobs
        self._stage, self._library = stage, library

    @property
    def offers(self) -> Mapping[str, Offer]:
        reading = self._stage.reading
        return (reading.offers if reading else None) or {}

    def catalogue(self) -> Sequence[SeriesInfo]:
        return self._stage.catalogue()

    def series_of(self, key: str) -> Series:
        return self._library.series[key]

    def open_companion(
        self, key: str, owner: QObject, on_open: Callable[[OpenSeries], object]
    ) -> Job:
        return self._stage.desk.open(key, owner, on_open)

    def tags(self, key: str, phase: int, index: int) -> list[TagRow]:
        series = self._library.series.get(key)
        return series.tags(phase, index) if series else []

    def work(self, key: str) -> Work:
        return self._stage.desk.work(key)

    def results(self) -> Sequence[Result]:
        return self._stage.results()

    def offered(self) -> Mapping[str, str]:
        return {i: offer.analysis.title for i, offer in self.offers.items() if not offer.refusal}

    def card(self, model_id: str) -> Card | None:
        offer = self.offers.get(model_id)
        return offer.card if offer else None

    def run(self, model_id: str, **fields: object) -> None:
        self._stage.run(model_id, **fields)

    def amend(self, finding_id: str, outline: Mask) -> None:
        if reading := self._stage.reading:
            reading.review.correct_outline(finding_id, outline)

    def undo(self) -> None:
        self._stage.undo()

    def redo(self) -> None:
        self._stage.redo()

    def view_as_slide(self, as_slide: bool) -> None:
        self._stage.view_as_slide(as_slide)

    def notify(self, text: str) -> None:
        self._stage.notify(text)

"""Which models are on offer for a series, and the partner series that each of them takes."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from core.errors import CapsightError
from core.images.volume import Volume
from core.readers.series import OpenSeries, SeriesInfo
from core.review import choices
from core.review.notebook import Notebook
from core.review.pairing import fusion_partner
from gui.desk import Desk
from gui.jobs import Lane, Latest
from gui.models import Models, Offer, Terms

if TYPE_CHECKING:
    from core.analyses.analysis import Analysis


class Casting(QObject):
    offered = Signal()
    """`offers` has been filled, or has changed."""

    def __init__(self, series: OpenSeries, desk: Desk, models: Models, parent: QObject) -> None:
        super().__init__(parent)
        self.offers: dict[str, Offer] | None = None
        self.opened = {series.info.key: series}
        """The main series, and those that the offers name."""
        self._main, self._desk, self._models = series.info, desk, models
        self._analyses: list[tuple[Analysis, bool]] | None = None
        self._asked_for: dict[str, Terms] | None = None
        self._opening, self._unreadable = set[str](), set[str]()
        self._offering = Latest(desk.jobs, self, self._take_offers, Lane.READ)

    def begin(self) -> None:
        series, models = self.opened[self._main.key], self._models

        def find(_: object) -> list[tuple[Analysis, bool]]:
            choices.basis((), series.info.kind)  # What it first imports would stall the window.
            return models.analyses(series)

        self._desk.jobs.start(find, self, Lane.MODEL, on_done=self._take_analyses)

    def inputs(self, terms: Terms) -> dict[str, OpenSeries]:
        return {role: self.opened[info.key] for role, info in terms.cast.items()}

    def basis(self, cast: Mapping[str, SeriesInfo]) -> str:
        works = (self._desk.work(info.key) for info in cast.values())
        return choices.basis(works, self._main.kind)

    def retry(self, key: str) -> None:
        self._unreadable.discard(key)

    def reconsider(self) -> None:
        """The weights may be others."""
        self._asked_for = None
        self.refresh()

    def refresh(self) -> None:
        """Follow the catalogue, and the reader's choices and corrections."""
        if self._analyses is None:
            return
        catalogue = [one for one in self._desk.catalogue() if one.key not in self._unreadable]
        fused = fusion_partner(self._main, catalogue)
        casts, missing = {}, set[str]()
        for analysis, takes_main in self._analyses:
            lead = self._main
            if not takes_main:  # A CT shows what is found in its PET, but not the reverse.
                if not (fused and fused.modality == "PT" and analysis.concerns(fused)):
                    continue
                lead = fused
            if lead.key not in self.opened:
                missing.add(lead.key)
                continue
            casts[analysis] = choices.cast(self._desk.work(lead.key), analysis, lead, catalogue)
            missing |= {info.key for info in casts[analysis].values() if not self._is_open(info)}
        for key in missing - self._opening:
            self._opening.add(key)
            job = self._desk.open(key, self, self._take_series)
            job.on_failed = partial(self._do_without, key)
            job.on_cancelled = partial(self._do_without, key, None)
        if not missing:
            self._offer({one: Terms(cast, self.basis(cast)) for one, cast in casts.items()})

    def _is_open(self, info: SeriesInfo) -> bool:
        """One that was read while its files were still being found may have grown since."""
        return info.key in self.opened and self.opened[info.key].info == info

    def _offer(self, wanted: Mapping[Analysis, Terms]) -> None:
        by_id = {analysis.id: terms for analysis, terms in wanted.items()}
        if by_id == self._asked_for:
            return
        self._asked_for = by_id
        for key, series in self.opened.items():
            if isinstance(series.image, Volume):
                Notebook(self._desk.work).restore(key, series.image)
        asks = [(analysis, terms, self.inputs(terms)) for analysis, terms in wanted.items()]
        self._offering.request(lambda _: [self._models.offer(*ask) for ask in asks])

    def _take_analyses(self, analyses: list[tuple[Analysis, bool]]) -> None:
        self._analyses = analyses
        self.refresh()

    def _take_series(self, series: OpenSeries) -> None:
        self._opening.discard(series.info.key)
        self.opened[series.info.key] = series
        self.refresh()

    def _do_without(self, key: str, error: CapsightError | None) -> None:
        self._opening.discard(key)
        self._unreadable.add(key)
        if error:
            self._desk.jobs.failed.emit(str(error))
        self.refresh()

    def _take_offers(self, offers: list[Offer]) -> None:
        if {offer.analysis.id: offer.terms for offer in offers} != self._asked_for:
            return  # Others are on their way.
        earlier = self.offers or {}
        self.offers = {
            new.analysis.id: old if (old := earlier.get(new.analysis.id)) and old == new else new
            for new in offers
        }
        if not self._opening:
            used = {self._main.key, *(i.key for one in offers for i in one.terms.cast.values())}
            self.opened = {key: one for key, one in self.opened.items() if key in used}
        self.offered.emit()

"""The analyses on offer for a series. Everything here runs on a worker thread."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.analyses.findings import Result
from core.errors import CapsightError
from core.images.geometry import PointMm
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import OpenSeries
from core.runtime.preload import before_torch

if TYPE_CHECKING:
    from core.analyses.analysis import Analysis
    from core.runtime.cards import Card
    from core.runtime.runtime import Runtime


@dataclass(frozen=True)
class Offer:
    analysis: "Analysis"
    card: "Card | None"
    refusal: str
    """Why it cannot run on this series at all."""
    doubt: str
    """Why it runs only if the user vouches for the file by asking."""
    runs_unasked: bool


class Models:
    """Cheap to make: the analyses, their cards and torch all load after the first image."""

    def __init__(
        self,
        analyses: "Mapping[str, Analysis] | None" = None,
        runtime: "Runtime | None" = None,
    ) -> None:
        """By default, every registered analysis with the bundled weights."""
        self._analyses = analyses
        self._runtime = runtime
        self.device = ""
        """Where networks run; empty until one has been loaded."""
        self.on_notice: Callable[[str], object] | None = None

    @property
    def runtime(self) -> "Runtime":
        from core.runtime.runtime import Runtime

        self._runtime = self._runtime or Runtime(on_notice=self.gpu_failed)
        return self._runtime

    def gpu_failed(self, notice: str) -> None:
        self.device = self.runtime.device.description
        if self.on_notice:
            self.on_notice(notice)

    def offers(self, series: OpenSeries) -> list[Offer]:
        from core.analyses.registry import ANALYSES

        analyses = ANALYSES if self._analyses is None else self._analyses
        # A model of another kind may still fit, as a slide model fits a photograph.
        return [
            self._offer(analysis, series)
            for analysis in analyses.values()
            if analysis.kind is series.info.kind or not analysis.misfit(analysis.request(series))
        ]

    def run(
        self,
        offer: Offer,
        series: OpenSeries,
        place_mm: PointMm | None,
        progress: Progress,
        **fields: object,
    ) -> Result:
        request = offer.analysis.request(
            series, (place_mm,) if place_mm else (), vouched=True, **fields
        )
        if not self.device and not offer.analysis.is_remembered(request, self.runtime):
            before_torch()
            progress.check()
            self.device = self.runtime.device.description
        progress.check()
        return offer.analysis.run(request, self.runtime, progress)

    def rehearse(self, offer: Offer, series: OpenSeries, progress: Progress) -> None:
        """Run a place tool once and drop the answer, so that the first click is quick."""
        if isinstance(series.image, Volume):
            x, y, z = series.image.geometry.centre_mm.tolist()
            self.run(offer, series, (x, y, z), progress)

    def _offer(self, analysis: "Analysis", series: OpenSeries) -> Offer:
        try:
            card = self.runtime.models.card(analysis.id)
        except CapsightError as error:
            return Offer(analysis, None, str(error), "", False)
        doubt = analysis.misfit(analysis.request(series)) or ""
        refusal = doubt and (analysis.misfit(analysis.request(series, vouched=True)) or "")
        return Offer(analysis, card, refusal, doubt, analysis.runs_unasked(self.runtime))

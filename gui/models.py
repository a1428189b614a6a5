"""The analyses on offer for a series. Everything here runs on a worker thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from core.analyses.findings import Result
from core.errors import CapsightError
from core.images.geometry import PointMm
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import Kind, OpenSeries, Series, SeriesInfo
from core.runtime.preload import before_torch

if TYPE_CHECKING:
    from core.analyses.analysis import Analysis
    from core.analyses.partners import Cast
    from core.runtime.cards import Card
    from core.runtime.runtime import Runtime


class Terms(NamedTuple):
    cast: Mapping[str, SeriesInfo]
    """By role, the main one first."""
    basis: str
    """Stands for the reader's corrections to those series."""


@dataclass(frozen=True)
class Offer:
    analysis: Analysis
    terms: Terms
    cards: tuple[Card, ...] = ()
    """Of every network that it may use; none for a measurement."""
    refusal: str = ""
    """Why it cannot run on this series at all."""
    doubt: str = ""
    """Why it runs only if the user vouches for the file by asking."""
    runs_unasked: bool = False
    experimental_run: bool = False
    experimental_place: bool = False
    site_cards: tuple[Card, ...] = ()
    """Those of `cards` that are not the bundled ones."""
    runtime: Runtime | None = field(default=None, compare=False)
    """The one with these cards, even once other weights have been chosen."""

    @property
    def lead(self) -> SeriesInfo:
        return next(iter(self.terms.cast.values()))

    @property
    def card(self) -> Card | None:
        """That of the network which gives its probabilities."""
        return next((card for card in self.cards if card.id == self.analysis.id), None)


class _AfterPartial(Progress):
    def __init__(self, progress: Progress, then: Callable[[Progress], None]) -> None:
        super().__init__(progress.step, progress.partial)
        self._progress, self._then = progress, then

    def check(self) -> None:
        self._progress.check()

    def partial(self, result: object) -> None:
        super().partial(result)
        self._then(self._progress)


class Models:
    """Cheap to make: the analyses, their cards and torch all load after the first image."""

    def __init__(
        self,
        analyses: Mapping[str, Analysis] | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        """By default, every registered analysis with the weights that the user has chosen."""
        self._analyses = analyses
        self._runtime = runtime
        self.device = ""
        """Where networks run; empty until one has been loaded."""
        self.on_notice: Callable[[str], object] | None = None

    @property
    def runtime(self) -> Runtime:
        return self._runtime or self.reload()

    def reload(self) -> Runtime:
        """Take up the choice of weights afresh."""
        from core.runtime.runtime import Runtime
        from core.runtime.shelf import Shelf

        self._runtime = Runtime(Shelf().store(), on_notice=self.gpu_failed)
        return self._runtime

    def gpu_failed(self, notice: str) -> None:
        self.device = self.runtime.device.description
        if self.on_notice:
            self.on_notice(notice)

    @property
    def registry(self) -> Mapping[str, Analysis]:
        from core.analyses.registry import ANALYSES

        return ANALYSES if self._analyses is None else self._analyses

    def analyses(self, series: OpenSeries) -> list[tuple[Analysis, bool]]:
        """All of them, each with whether it might take this series as its first."""
        info = series.info
        # A model of another kind may still fit, as a slide model fits a photograph.
        return [
            (one, one.concerns(info) if one.kind is info.kind else _fits(one, series))
            for one in self.registry.values()
        ]

    def offer(self, analysis: Analysis, terms: Terms, inputs: Mapping[str, OpenSeries]) -> Offer:
        from core.analyses.analysis import Request

        ways = [[] if analysis.needs_places else [Request(inputs)]]
        ways.append([Request(inputs, ((0.0, 0.0, 0.0),))] if analysis.place_prompt else [])
        runtime = self.runtime
        try:
            run, place = (
                [runtime.models.card(i) for one in way for i in analysis.networks(one)]
                for way in ways
            )
            doubt = analysis.misfit(Request(inputs)) or ""
            refusal = doubt and (analysis.misfit(Request(inputs, vouched=True)) or "")
            unasked = analysis.runs_unasked(runtime)
        except CapsightError as error:
            return Offer(analysis, terms, refusal=str(error))
        cards = tuple({card.id: card for card in (*place, *run)}.values())
        return Offer(
            *(analysis, terms, cards, refusal, doubt, unasked),
            experimental_run=any(card.evidence == "experimental" for card in run),
            experimental_place=any(card.evidence == "experimental" for card in place),
            site_cards=tuple(card for card in cards if card.id in runtime.models.homes),
            runtime=runtime,
        )

    def run(
        self,
        analysis: Analysis,
        inputs: Mapping[str, OpenSeries],
        place_mm: PointMm | None,
        progress: Progress,
        runtime: Runtime | None = None,
        **fields: Any,
    ) -> Result:
        from core.analyses.analysis import Request

        runtime = runtime or self.runtime
        request = Request(inputs, (place_mm,) if place_mm else (), vouched=True, **fields)
        first_network = not self.device and analysis.networks(request)
        if first_network and analysis.measures_first:
            progress = _AfterPartial(progress, self._load_torch)
        elif first_network and not analysis.is_remembered(request, runtime):
            self._load_torch(progress)
        progress.check()
        return analysis.run(request, runtime, progress)

    def _load_torch(self, progress: Progress) -> None:
        before_torch()
        progress.check()
        self.device = self.runtime.device.description

    def rehearse(
        self, analysis: Analysis, inputs: Mapping[str, OpenSeries], progress: Progress
    ) -> None:
        """Run a place tool once and drop the answer, so that the first click is quick."""
        if isinstance(image := inputs[analysis.roles[0]].image, Volume):
            x, y, z = image.geometry.centre_mm.tolist()
            self.run(analysis, inputs, (x, y, z), progress)

    def first_series(
        self, model_ids: Sequence[str], series: Sequence[Series], paths: Sequence[Path]
    ) -> tuple[SeriesInfo | None, dict[str, Cast]]:
        """The series to open for these models, and their casts among files that name nobody."""
        from core.analyses.batch import Batch
        from core.analyses.partners import partners_of

        named = [self.registry[i] for i in model_ids if i in self.registry]
        casts = Batch(named, self.runtime, named=True).anonymous_casts(series, paths)
        if casts:
            first = next(iter(next(iter(casts.values())).values()))
            return first, {
                i: cast for i, cast in casts.items() if next(iter(cast.values())) == first
            }
        infos = [one.info for one in series]
        mains = [(one, info) for info in infos for one in named if one.concerns(info)]
        partnered = (info for one, info in mains if partners_of(one, info, infos))
        return next(partnered, mains[0][1] if mains else None), {}


def _fits(analysis: Analysis, series: OpenSeries) -> bool:
    return analysis.kind is not Kind.VOLUME and not analysis.misfit(analysis.request(series))

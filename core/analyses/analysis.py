"""What every clinical task offers to the window, the command line and evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Overlay
from core.analyses.settings import Amendment, Setting, Value, check_settings
from core.errors import CancelledError, CapsightError
from core.images.geometry import PointMm
from core.progress import Progress
from core.readers.series import Kind, OpenSeries, SeriesInfo
from core.runtime.cards import Evidence
from core.runtime.runtime import Runtime

UNSTATED_MODALITIES = ("", "OT")
MODALITY_ROLES = {"ct": "CT", "pet": "PT"}
"""A partner in any other role is of the main series' modality."""


@dataclass(frozen=True)
class Request:
    inputs: Mapping[str, OpenSeries]
    """The main series, then any partners, by role."""
    places_mm: tuple[PointMm, ...] = ()
    vouched: bool = False
    """The user named the model, which stands in for a modality that the file does not state."""
    microns_per_px: float | None = None
    """The user's pixel size for a slide or photograph, which overrides the file's."""
    region_px: tuple[tuple[float, float], ...] | None = None
    """The polygon of a slide to analyse, if not all of it."""
    view_px: tuple[float, float, float, float] | None = None
    """Left, top, width and height of what is on screen, which is analysed first."""
    threshold: float | None = None
    """In place of the card's."""
    settings: Mapping[str, Value] = field(default_factory=dict)
    """Those of `Analysis.settings` that the user gave."""
    amendments: Mapping[str, Amendment] = field(default_factory=dict)
    """By the finding's id."""

    def modality_misfit(self, role: str, modality: str, name: str) -> str | None:
        """Why the series in `role` cannot be taken for this DICOM modality, if it cannot."""
        stated = self.inputs[role].info.modality
        if stated not in UNSTATED_MODALITIES:
            return None if stated == modality else f"This series is {stated}, not {name}."
        return None if self.vouched else f"The file does not say that it is {name}."


class Analysis(ABC):
    """Importing a subclass is cheap: torch loads when `run` first needs a network."""

    id: ClassVar[str]
    title: ClassVar[str]
    kind: ClassVar[Kind]
    roles: ClassVar[tuple[str, ...]]
    """The first is the series on which findings are drawn."""
    modalities: ClassVar[tuple[str, ...]] = ()
    """The DICOM codes that the first may have, if not any. On others it is not even mentioned."""
    place_prompt: ClassVar[str | None] = None
    """Set if the user points at what to analyse: the hint that its tool shows."""
    search_title: ClassVar[str | None] = None
    """Set if, having a `place_prompt`, it also runs without places: the name of that action."""
    settings: ClassVar[tuple[Setting, ...]] = ()
    fits_by_a_glimpse: ClassVar[bool] = False
    """If a few slices of the first series fit, so does the whole, whatever its partners."""
    measures_first: ClassVar[bool] = False
    """It streams a partial result before it needs a network, so that need not wait for torch."""

    def networks(self, request: Request) -> tuple[str, ...]:
        """The ids of the cards behind its answer to this request; none for a pure measurement.

        It is also asked before any series is open, with empty `inputs`.
        """
        return (self.id,)

    def concerns(self, info: SeriesInfo) -> bool:
        """Whether, by its header, this could be the first series. `misfit` has the last word."""
        meant = not self.modalities or info.modality in (*self.modalities, *UNSTATED_MODALITIES)
        return meant and info.kind is self.kind

    @property
    def needs_places(self) -> bool:
        return bool(self.place_prompt and not self.search_title)

    def partners(self, main: SeriesInfo, others: Sequence[SeriesInfo]) -> dict[str, SeriesInfo]:
        """The series for its other `roles`, by their headers. `others` are the same patient's."""
        return {}

    def may_partner(self, role: str, main: SeriesInfo, other: SeriesInfo) -> bool:
        """Whether the user is offered `other` for this role."""
        wanted = MODALITY_ROLES.get(role, main.modality)
        return other.modality in (wanted, "") and min(main.frames, 4) <= other.frames

    def chosen(self, request: Request, finding_id: str = "") -> dict[str, Value]:
        """The settings that have a value: the finding's own, else the user's, else the default."""
        defaults = {one.name: one.default for one in self.settings if one.default is not None}
        own = request.amendments.get(finding_id, Amendment()).settings
        return {**defaults, **request.settings, **own}

    @abstractmethod
    def misfit(self, request: Request) -> str | None:
        """Why the model does not fit these images, or `None` if it does."""

    @abstractmethod
    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result: ...

    def request(
        self, series: OpenSeries, places_mm: tuple[PointMm, ...] = (), **fields: Any
    ) -> Request:
        """A request on one series; `fields` are those of `Request`."""
        return Request({self.roles[0]: series}, places_mm, **fields)

    def runs_unasked(self, runtime: Runtime) -> bool:
        """Whether, given no places, it runs by itself on a fitting study, or only on request."""
        cards = map(runtime.models.card, self.networks(Request({})))
        return not self.needs_places and all(card.evidence is Evidence.TESTED for card in cards)

    def is_remembered(self, request: Request, runtime: Runtime) -> bool:
        """Whether `run` can answer from a cache, without loading torch."""
        return False

    def run(self, request: Request, runtime: Runtime, progress: Progress | None = None) -> Result:
        """Analyse, streaming partial results to `progress`. Raises only `CancelledError`."""
        sources = tuple(series.info for series in request.inputs.values())
        try:
            for given in (request.settings, *(one.settings for one in request.amendments.values())):
                check_settings(self.settings, given)
            if reason := self.misfit(request):
                return Result(self.id, sources, Status.NOT_ANALYSED, reason=reason)
            return self._analyse(request, runtime, progress or Progress())
        except CancelledError:
            raise
        except CapsightError as error:
            return Result(self.id, sources, Status.FAILED, reason=str(error))

    def _result(
        self,
        request: Request,
        runtime: Runtime,
        findings: tuple[Finding, ...] = (),
        overlays: tuple[Overlay, ...] = (),
        reason: str = "",
        status: Status = Status.OK,
    ) -> Result:
        sources = tuple(series.info for series in request.inputs.values())
        cards = [runtime.models.card(network) for network in self.networks(request)]
        doubtful = any(card.evidence is Evidence.EXPERIMENTAL for card in cards)
        evidence = (Evidence.EXPERIMENTAL if doubtful else Evidence.TESTED) if cards else None
        return Result(
            *(self.id, sources, status, evidence, reason, findings, overlays),
            weights={card.id: card.sha256 for card in cards},
            settings=self.chosen(request),
        )

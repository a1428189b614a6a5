"""What every clinical task offers to the window, the command line and evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Overlay
from core.errors import CancelledError, CapsightError
from core.images.geometry import PointMm
from core.progress import Progress
from core.readers.series import Kind, OpenSeries
from core.runtime.cards import Evidence
from core.runtime.runtime import Runtime

UNSTATED_MODALITIES = ("", "OT")


@dataclass(frozen=True)
class Request:
    inputs: Mapping[str, OpenSeries]
    """A series for each of the analysis's `roles`."""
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
    place_prompt: ClassVar[str | None] = None
    """Set if the user points at what to analyse: the hint that its tool shows."""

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
        """Whether it runs by itself on a fitting study, or only on request."""
        return runtime.models.card(self.id).evidence is Evidence.TESTED

    def is_remembered(self, request: Request, runtime: Runtime) -> bool:
        """Whether `run` can answer from a cache, without loading torch."""
        return False

    def run(self, request: Request, runtime: Runtime, progress: Progress | None = None) -> Result:
        """Analyse, streaming partial results to `progress`. Raises only `CancelledError`."""
        sources = tuple(series.info for series in request.inputs.values())
        try:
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
        evidence = runtime.models.card(self.id).evidence
        return Result(self.id, sources, status, evidence, reason, findings, overlays)

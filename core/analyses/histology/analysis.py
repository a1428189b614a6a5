"""What a slide model checks before it reads anything."""

import math
from abc import abstractmethod
from typing import ClassVar

from core.analyses.analysis import Analysis, Request
from core.analyses.findings import Result, Status
from core.analyses.histology.section import Polygon, Section, as_slide
from core.analyses.histology.windows import FINEST_MICRONS_PER_PX, Scale
from core.images.frames import FrameSequence
from core.images.slide import Slide
from core.progress import Progress
from core.readers.series import Kind
from core.runtime.runtime import Runtime

ASK_PIXEL_SIZE = (
    "The pixel size is missing or implausible, and the model must know the scale. Give it in µm "
    "a pixel (--mpp on the command line): a 20× scan has about 0.5."
)
MICROSCOPY_MODALITIES = ("SM", "GM")


class HistologyAnalysis(Analysis):
    """For a slide, or a single photograph through a microscope."""

    kind = Kind.SLIDE
    roles = ("slide",)
    scale: ClassVar[Scale]

    def misfit(self, request: Request) -> str | None:
        series = request.inputs["slide"]
        if isinstance(series.image, Slide):
            return None
        if not isinstance(series.image, FrameSequence):
            return "This series is not a slide or a microscope photograph."
        if len(series.image) > 1:
            return f"This series has {len(series.image):,} frames: name one photograph at a time."
        if series.info.is_dicom and series.info.modality not in MICROSCOPY_MODALITIES:
            return request.modality_misfit("slide", "SM", "microscopy")
        return None

    def runs_unasked(self, runtime: Runtime) -> bool:
        """A slide does not say which organ it shows."""
        return False

    def _region_px(self, request: Request) -> Polygon | None:
        return request.region_px

    @abstractmethod
    def _analyse_section(
        self, section: Section, request: Request, runtime: Runtime, progress: Progress
    ) -> Result: ...

    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result:
        slide = as_slide(request.inputs["slide"].image)
        given = request.microns_per_px
        microns_per_px = slide.microns_per_px if given is None else given
        if microns_per_px is None or not FINEST_MICRONS_PER_PX <= microns_per_px < math.inf:
            return self._refusal(request, ASK_PIXEL_SIZE, needs_pixel_size=True)
        if reason := self.scale.too_coarse(microns_per_px):
            return self._refusal(request, reason)
        section = Section(slide, microns_per_px, self.scale, self._region_px(request))
        if reason := self.scale.wrong_size(section.columns, section.rows):
            return self._refusal(request, reason)
        return self._analyse_section(section, request, runtime, progress)

    def _refusal(self, request: Request, reason: str, needs_pixel_size: bool = False) -> Result:
        sources = (request.inputs["slide"].info,)
        return Result(
            self.id, sources, Status.NOT_ANALYSED, reason=reason, needs_pixel_size=needs_pixel_size
        )

    def _unreadable_note(self, pixels: int) -> str:
        if not pixels:
            return ""
        area_mm2 = pixels * (self.scale.microns_per_px / 1000) ** 2
        return f"{area_mm2:.3g} mm² of the slide could not be read and was not analysed."

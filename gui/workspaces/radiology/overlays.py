"""Models' markers and masks, as lines on any plane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from core.analyses.findings import Result
from core.analyses.overlays import Marker, Mask, Overlay
from core.images.display import outlines_mm
from core.images.planes import Viewport
from core.images.reslicing import Reslicer
from core.images.sections import Projection, Slab
from core.images.volume import Volume
from core.review.measurements import sphere_strokes_mm
from gui import wording

_LEAST_MARKER_PX = 9


@dataclass(frozen=True, eq=False)
class Drawn:
    finding_id: str | None
    strokes_mm: list[np.ndarray]
    lines: tuple[str, ...] = ()


class Overlays:
    def __init__(self) -> None:
        self._overlays: list[tuple[str | None, Overlay, str]] = []
        self._masks: dict[Mask, Reslicer] = {}
        self.revision = 0

    def show(self, results: Sequence[Result]) -> None:
        self._overlays = [
            (None, overlay, wording.flags(result))
            for result in results
            for overlay in result.overlays
        ]
        self._overlays += [
            (finding.id, overlay, wording.flags(result, finding))
            for result in results
            for finding in result.findings
            for overlay in finding.overlays
        ]
        self._masks = {
            mask: self._masks.get(mask)
            or Reslicer(Volume(mask.inside[None].view("u1"), mask.geometry))
            for _, mask, _ in self._overlays
            if isinstance(mask, Mask)
        }
        self.revision += 1

    @property
    def marker_points_mm(self) -> list[tuple[float, float, float]]:
        return [each.point_mm for _, each, _ in self._overlays if isinstance(each, Marker)]

    def on(self, viewport: Viewport, reach_mm: float, slab: Slab | None) -> Iterator[Drawn]:
        """What shows within `reach_mm` of a plane. Endless reach is a projection: markers only."""
        marked = {name for name, each, _ in self._overlays if name and isinstance(each, Marker)}
        for finding_id, overlay, flags in self._overlays:
            if isinstance(overlay, Marker):
                radius_mm = max(overlay.radius_mm, _LEAST_MARKER_PX * viewport.mm_per_px)
                if viewport.distance_mm(overlay.point_mm) <= overlay.radius_mm + reach_mm:
                    # The ring keeps its full size on every slice: it points, and does not outline.
                    ring = sphere_strokes_mm(overlay.point_mm, radius_mm, viewport, np.inf)
                    yield Drawn(finding_id, ring, tuple(filter(None, [overlay.text, flags])))
            elif isinstance(overlay, Mask) and np.isfinite(reach_mm):
                shadow = Slab(Projection.MAXIMUM, slab.thickness_mm) if slab else None
                reformat = self._masks[overlay].along(viewport.normal)
                section = reformat.section_through(0, viewport.centre_mm, shadow)
                if section and (borders := outlines_mm(section)):
                    strokes_mm = [np.vstack([each, each[:1]]) for each in borders]
                    yield Drawn(
                        finding_id,
                        strokes_mm,
                        (flags,) if flags and finding_id not in marked else (),
                    )

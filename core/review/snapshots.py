"""Findings and their corrections in the form in which they are saved."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Contour, Marker, Mask, Overlay
from core.analyses.settings import Amendment, Setting, Value, allowed_among
from core.images.geometry import PointMm, StackGeometry
from core.images.planes import as_point
from core.readers.series import SeriesInfo
from core.review.choices import mark

type Ring = tuple[tuple[float, float], ...]
PROBABILITY_TOLERANCE = 0.02
MEASUREMENT_TOLERANCE = 0.01
"""A share. Both allow for the arithmetic of another device."""


@dataclass(frozen=True)
class SavedMask:
    bits: str
    """A bit a voxel, deflated, in base 64."""
    origins_mm: tuple[PointMm, ...]
    row_step_mm: PointMm
    column_step_mm: PointMm
    rows: int
    columns: int
    thickness_mm: float
    name: str = ""
    phase: int | None = None
    editable: bool = False
    partner: str = ""
    """The `choices.mark` of the series that it lies in, if that is not the finding's own."""

    @classmethod
    def of(cls, mask: Mask, partner: str = "") -> Self:
        grid = mask.geometry
        return cls(
            base64.b64encode(zlib.compress(np.packbits(mask.inside).tobytes(), 1)).decode(),
            tuple(map(as_point, grid.origins_mm)),
            as_point(grid.row_step_mm),
            as_point(grid.column_step_mm),
            int(grid.rows),
            int(grid.columns),
            float(grid.thickness_mm),
            mask.name,
            mask.phase,
            mask.editable,
            partner,
        )

    def __post_init__(self) -> None:
        try:
            self.mask  # noqa: B018 (a damaged record must fail while it is read)
        except zlib.error as error:
            raise ValueError("damaged mask") from error

    @cached_property
    def mask(self) -> Mask:
        vectors = map(np.array, (self.origins_mm, self.row_step_mm, self.column_step_mm))
        origins_mm, row_step_mm, column_step_mm = vectors
        grid = StackGeometry(
            origins_mm, row_step_mm, column_step_mm, self.rows, self.columns, self.thickness_mm
        )
        packed = np.frombuffer(zlib.decompress(base64.b64decode(self.bits)), np.uint8)
        inside = np.unpackbits(packed)[: math.prod(grid.shape)].view(bool).reshape(grid.shape)
        return Mask(inside, grid, self.name, self.phase, self.editable)


@dataclass(frozen=True)
class SavedAmendment:
    outlines: tuple[SavedMask, ...] = ()
    settings: dict[str, Value] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """Empty if it changes nothing. It is saved, so how it is made never changes."""
        outlines = [(one.name, one.phase, one.origins_mm[0], one.bits) for one in self.outlines]
        text = json.dumps([outlines, self.settings], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:32] if self != UNAMENDED else ""

    def amendment(self, partners: Iterable[SeriesInfo], declared: Iterable[Setting]) -> Amendment:
        """Without outlines that were drawn on another partner than these."""
        keys = {"": ""} | {mark(info): info.key for info in partners}
        outlines = tuple(
            replace(one.mask, series_key=keys[one.partner]) if one.partner else one.mask
            for one in self.outlines
            if one.partner in keys
        )
        return Amendment(outlines, allowed_among(declared, self.settings))

    def drawn_on(self, overlays: tuple[Overlay, ...]) -> tuple[Overlay, ...]:
        own = {(one.name, one.phase): one.mask for one in self.outlines}
        return tuple(
            replace(own[one.name, one.phase], series_key=one.series_key)
            if isinstance(one, Mask) and (one.name, one.phase) in own
            else one
            for one in overlays
        )


UNAMENDED = SavedAmendment()


@dataclass(frozen=True)
class Snapshot:
    """A finding as the reader saw it, with what made it. Pictures are not kept."""

    label: str
    probability: float | None
    measurements: dict[str, float]
    facts: dict[str, str]
    caution: str
    point_mm: PointMm | None
    polygon_px: Ring | None
    frames: tuple[int, int] | None
    key_frame: int | None
    markers: tuple[Marker, ...]
    masks: tuple[SavedMask, ...]
    contours: tuple[tuple[Ring, ...], ...]
    """Each is an outline, then its holes."""
    evidence: str | None
    weights: dict[str, str]
    settings: dict[str, Value]
    basis: str
    """Stands for the dose, weight and pixel size that the reader had supplied."""
    amendment: str
    """The digest of the amendment that it was measured with."""

    @classmethod
    def of(cls, finding: Finding, result: Result, basis: str, amendment: str) -> Self:
        drawn = [one for one in finding.overlays if not getattr(one, "series_key", "")]
        return cls(
            *(finding.label, finding.probability, dict(finding.measurements), dict(finding.facts)),
            *(finding.caution, finding.point_mm, finding.polygon_px),
            *(finding.frames, finding.key_frame),
            markers=tuple(one for one in drawn if isinstance(one, Marker)),
            masks=tuple(SavedMask.of(one) for one in drawn if isinstance(one, Mask)),
            contours=tuple(
                tuple(map(_ring, (one.polygon_px, *one.holes_px)))
                for one in drawn
                if isinstance(one, Contour)
            ),
            evidence=result.evidence,
            weights=dict(result.weights),
            settings=dict(result.settings),
            basis=basis,
            amendment=amendment,
        )

    def finding(self, finding_id: str) -> Finding:
        contours = (
            Contour(np.array(outline), tuple(map(np.array, holes)))
            for outline, *holes in self.contours
        )
        return Finding(
            finding_id,
            self.label,
            self.probability,
            self.measurements,
            self.point_mm,
            self.polygon_px,
            self.frames,
            self.key_frame,
            self.caution,
            overlays=(*self.markers, *(one.mask for one in self.masks), *contours),
            facts=self.facts,
        )

    def agrees_with(self, finding: Finding) -> bool:
        """In every number. One that has come or gone, as with a partner series, is a change."""
        ours, theirs = self.probability or 0, finding.probability or 0
        return abs(ours - theirs) <= PROBABILITY_TOLERANCE and _close(
            self.measurements, finding.measurements
        )


def _close(ours: Mapping[str, float], theirs: Mapping[str, float]) -> bool:
    return ours.keys() == theirs.keys() and all(
        math.isclose(ours[name], theirs[name], rel_tol=MEASUREMENT_TOLERANCE) for name in ours
    )


def _ring(corners_px: np.ndarray) -> Ring:
    return tuple((x, y) for x, y in corners_px.astype(float).round(1).tolist())

"""Models' markers and masks, and masks from files, as lines on any plane."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from cachetools import LRUCache

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Marker, Mask, Overlay
from core.images.masks import MaskCutter
from core.images.planes import Viewport
from core.images.sections import Slab
from core.review.measurements import sphere_strokes_mm
from gui import theme, wording

PART_COLOURS = theme.FINDING, "#ff7ac6", "#5fd7ff", "#c6a0ff", "#f5f06a", "#ff8266", "#7fffe0"
"""For a finding's named masks, in the order in which it gives them."""
REJECTED = "#a9b1bc"
_LEAST_MARKER_PX = 9
_MOST_CUTTERS = 1_000


@dataclass(frozen=True, eq=False)
class Item:
    shape: Marker | Mask
    colour: str
    source_key: str = ""
    """The series that it was found in, if known."""
    finding_id: str | None = None
    lines: tuple[str, ...] = ()
    pointer: bool = False
    """A marker that only points at its finding's mask."""

    @property
    def name(self) -> str:
        return self.shape.name if isinstance(self.shape, Mask) else ""

    def stands_for(self, other: Item) -> bool:
        """Whether both are one finding's mask of one name, perhaps from different runs."""
        masks = isinstance(self.shape, Mask) and isinstance(other.shape, Mask)
        return masks and (self.finding_id, self.name) == (other.finding_id, other.name)


@dataclass(frozen=True, eq=False)
class Drawn:
    item: Item
    strokes_mm: list[np.ndarray]


@dataclass(frozen=True)
class Showing:
    """What a pane shows."""

    phases: Mapping[str, int]
    """By series key: its own scan's, then its partner's."""
    is_main: bool

    def admits(self, item: Item) -> bool:
        shape = item.shape
        if not (shape.series_key in self.phases if shape.series_key else self.is_main):
            return False
        if isinstance(shape, Marker) or shape.phase is None:
            return True
        own = next(iter(self.phases.values()))
        return shape.phase == self.phases.get(shape.series_key or item.source_key, own)


@dataclass
class _Index:
    """Items with the boxes round them, so that those off a plane cost nothing."""

    items: list[Item] = field(default_factory=list)
    centres_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    half_edges_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3, 3)))

    def near(self, viewport: Viewport, reach_mm: float) -> list[Item]:
        depths_mm = np.abs(self.half_edges_mm @ viewport.normal).sum(axis=1)
        near = viewport.distance_mm(self.centres_mm) <= depths_mm + reach_mm
        return [self.items[index] for index in np.flatnonzero(near)]


class Overlays:
    def __init__(self) -> None:
        self.selected_id: str | None = None
        self.rejected_ids: Collection[str] = ()
        self.wet: tuple[Item, Mask] | None = None
        """A mask as the stroke under way has left it."""
        self.editable: list[Item] = []
        self.has_several_findings = False
        self.phases: list[int] = []
        """Those to which some mask keeps."""
        self.revision = 0
        self._found: list[Item] = []
        self._loaded: list[Item] = []
        self._index = _Index()
        self._cutters: LRUCache[Mask, MaskCutter] = LRUCache(_MOST_CUTTERS)

    def show(self, results: Sequence[Result]) -> None:
        self._found = [
            item
            for result in results
            for finding in (None, *result.findings)
            for item in _items(result, finding)
        ]
        self.has_several_findings = sum(len(result.findings) for result in results) > 1
        self.editable = [
            item
            for item in self._found
            if isinstance(item.shape, Mask) and item.shape.editable and item.finding_id
        ]
        self._reindex()

    def show_loaded(self, items: Sequence[Item]) -> None:
        self._loaded = list(items)
        self._reindex()

    def _reindex(self) -> None:
        items = self._loaded + self._found
        masks = (item.shape for item in items if isinstance(item.shape, Mask))
        self.phases = sorted({mask.phase for mask in masks if mask.phase is not None})
        boxes = [_box_mm(item.shape) for item in items]
        self._index = _Index(items, *map(np.array, zip(*boxes, strict=True)))
        for gone in self._cutters.keys() - {item.shape for item in items}:
            del self._cutters[gone]
        self.revision += 1

    @property
    def pen_finding_id(self) -> str | None:
        """Whose masks a pen changes: the selected finding's, or the only one's that has any."""
        ids = {item.finding_id for item in self.editable}
        return ids.pop() if len(ids) == 1 else self.selected_id

    def targets(self, showing: Showing) -> list[Item]:
        chosen = self.pen_finding_id
        return [
            item for item in self.editable if item.finding_id == chosen and showing.admits(item)
        ]

    def marked_mm(self, showing: Showing) -> list[tuple[float, float, float]]:
        """Where the findings that stand are."""
        return [
            item.shape.point_mm
            for item in self._found
            if isinstance(item.shape, Marker)
            and item.finding_id
            and item.finding_id not in self.rejected_ids
            and showing.admits(item)
        ]

    def on(
        self, showing: Showing, viewport: Viewport, reach_mm: float, slab: Slab | None
    ) -> list[Drawn]:
        """What shows within `reach_mm` of a plane. Endless reach is a projection."""
        items = self._index.near(viewport, reach_mm)
        if self.wet:
            dry, mask = self.wet
            items = [item for item in items if not item.stands_for(dry)]
            items.append(replace(dry, shape=mask))
        items = list(filter(showing.admits, items))
        strokes_mm = {item: self._borders_mm(item, viewport, reach_mm, slab) for item in items}
        plain = {item.finding_id for item in items if _is_plain(strokes_mm[item], viewport)}
        for item in items:
            if isinstance(item.shape, Marker) and not (item.pointer and item.finding_id in plain):
                strokes_mm[item] = _ring_mm(item.shape, item.pointer, viewport, reach_mm)
        return [Drawn(item, lines) for item, lines in strokes_mm.items() if lines]

    def _borders_mm(
        self, item: Item, viewport: Viewport, reach_mm: float, slab: Slab | None
    ) -> list[np.ndarray]:
        """A projection shows findings alone: the shadows of whole organs would hide them."""
        mask, projected = item.shape, reach_mm == np.inf
        if not isinstance(mask, Mask) or (projected and not item.finding_id):
            return []
        cutter = self._cutters.get(mask) or MaskCutter(mask.inside, mask.geometry)
        if not (self.wet and mask is self.wet[1]):
            self._cutters[mask] = cutter
        if projected:
            return cutter.shadow_mm(viewport)
        return cutter.borders_mm(viewport, slab.thickness_mm if slab else 0)


def _is_plain(strokes_mm: list[np.ndarray], view: Viewport) -> bool:
    """Whether an outline is big enough to be seen without a ring."""
    extents_mm = (np.ptp(line, axis=0).max() for line in strokes_mm)
    return max(extents_mm, default=0) >= _LEAST_MARKER_PX * view.mm_per_px


def _items(result: Result, finding: Finding | None) -> Iterator[Item]:
    """Each carries its finding's text, and a pane writes it beside the first that it draws."""
    overlays: Sequence[Overlay] = (finding or result).overlays
    key = result.sources[0].key if result.sources else ""
    masks = [each for each in overlays if isinstance(each, Mask)]
    markers = [each for each in overlays if isinstance(each, Marker)]
    names = list(dict.fromkeys(mask.name for mask in masks))
    finding_id, flags = finding.id if finding else None, wording.flags(result, finding)
    texts: dict[str, str] = {}
    for marker in markers:
        outlined = any(mask.series_key == marker.series_key and mask.inside.any() for mask in masks)
        own = bool(marker.series_key) or (finding and marker.point_mm == finding.point_mm)
        if pointer := bool(outlined and own):
            texts[marker.series_key] = marker.text
        lines = tuple(filter(None, [marker.text, flags]))
        yield Item(
            marker, theme.FINDING if finding else theme.ACCENT, key, finding_id, lines, pointer
        )
    for mask in masks:
        colour = PART_COLOURS[names.index(mask.name) % len(PART_COLOURS)]
        lines = tuple(filter(None, [texts.get(mask.series_key), flags]))
        yield Item(mask, colour, key, finding_id, lines)


def _ring_mm(marker: Marker, pointer: bool, view: Viewport, reach_mm: float) -> list[np.ndarray]:
    """It keeps its full size on every slice, and gives way to an outline big enough to be seen."""
    least_mm = _LEAST_MARKER_PX * view.mm_per_px
    if pointer and reach_mm < np.inf and marker.radius_mm > least_mm / 2:
        return []
    if view.distance_mm(marker.point_mm) > marker.radius_mm + reach_mm:
        return []
    return sphere_strokes_mm(marker.point_mm, max(marker.radius_mm, least_mm), view, np.inf)


def _box_mm(shape: Marker | Mask) -> tuple[np.ndarray, np.ndarray]:
    """Its centre, and the three moves from there to its faces."""
    if isinstance(shape, Marker):
        return np.array(shape.point_mm), np.eye(3) * shape.radius_mm
    grid = shape.geometry
    first, last = grid.origins_mm[[0, -1]]
    down, across = grid.row_step_mm * grid.rows / 2, grid.column_step_mm * grid.columns / 2
    centre = (first + last - grid.row_step_mm - grid.column_step_mm) / 2 + down + across
    return centre, np.array([(last - first + grid.normal * grid.thickness_mm) / 2, down, across])

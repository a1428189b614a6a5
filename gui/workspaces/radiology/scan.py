"""One volume on screen, with what every pane that shows it has in common."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from uuid import uuid4

import numpy as np

from core.analyses.overlays import ValueMap
from core.images.display import VALUE_COLOUR_MAPS
from core.images.planes import Plane, screen_axes
from core.images.registration import Rigid
from core.images.reslicing import Reformat, Reslicer
from core.images.rotation import Turntable
from core.images.values import units_of
from core.images.volume import Volume
from core.images.windows import Preset, presets
from core.readers.series import SeriesInfo
from core.review.pairing import LEAST_SLICES

_CINE_INTERVALS_MS = (8, 500)
_USUAL_FRAMES_PER_SECOND = 10.0
_MAP_UNITS = "ms"
"""Those of a scanner's own map of relaxation times."""
_USUAL_COLOURS = next(iter(VALUE_COLOUR_MAPS))


@dataclass
class Framing:
    zoom: float = 1.0
    """1 fits the pane."""
    pan_mm: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Where the middle of the pane is: right and down from the middle of the image."""
    quarter_turns: int = 0
    mirrored: bool = False

    @property
    def is_moved(self) -> bool:
        return self.zoom > 1 or bool(self.pan_mm.any())


@dataclass(frozen=True, eq=False)
class Bookmark:
    """Where the reader left a series."""

    cursor_mm: np.ndarray
    phase: int
    window: Preset | None
    """`None` for the default."""
    units: str


class Scan:
    def __init__(self, info: SeriesInfo, volume: Volume, patient: object, complete: bool) -> None:
        """`patient` is equal for scans that are known to be of one person."""
        self.info, self.volume, self.complete = info, volume, complete
        self._patient = patient
        self.partner: Scan | None = None
        """The PET of a CT or MR, or the reverse."""
        self.link: Rigid | None = None
        """From the main scan's frame of reference to this one's, once that is known."""
        self.link_note = ""
        self.acquired_plane = Plane.nearest(volume.geometry.normal)
        self.turntable: Turntable | None = None
        self.axis = volume.axes[0] if volume.axes else None
        """What stepping and cine run along."""
        self.colour_map = _USUAL_COLOURS if volume.units == _MAP_UNITS else ""
        """Empty for grey."""
        self.maps: dict[str, Scan] = {}
        """By name: what analyses have worked out from it, to be shown in its place."""
        self.value_map: ValueMap | None = None
        """Set if this is one of another scan's `maps`."""
        self._former_maps: dict[str, Scan] = {}
        self._regrid()
        self.phase, self.cursor_mm = self._start()
        self.reset_window()

    def follow_volume(self) -> None:
        """Its pixel size or what its values mean may have been corrected."""
        before, now = self._grid, self.volume.geometry
        if now.pixel_spacing_mm != before.pixel_spacing_mm:
            self._regrid()
            self.cursor_mm = now.index_to_patient(before.patient_to_index(self.cursor_mm))
        if self.units != self._window_units:
            self.reset_window()

    def _regrid(self) -> None:
        self._grid = self.volume.geometry
        self.reslicer = Reslicer(self.volume)
        self._reformats: dict[Plane, Reformat] = {}
        self.screen_axes = {plane: screen_axes(self.volume.geometry, plane) for plane in Plane}
        """Right and down on the screen."""
        self.framings: defaultdict[Plane | None, Framing] = defaultdict(Framing)

    def show_maps(self, value_maps: Sequence[ValueMap]) -> None:
        """A map that is worked out again, or hidden for a while, keeps its window and colours."""
        self.maps = {}
        for each in value_maps:
            scan = former = self._former_maps.get(each.name)
            if scan is None or scan.volume is not each.volume:
                info = replace(self.info, key=uuid4().hex, description=each.label)
                scan = Scan(info, each.volume, self._patient, complete=True)
                scan.colour_map = former.colour_map if former else _USUAL_COLOURS
                if former and former.window != former.presets[0].window:
                    scan.window = former.window
            scan.value_map = each
            self.maps[each.name] = self._former_maps[each.name] = scan

    def _start(self) -> tuple[int, np.ndarray]:
        """The frame nearest the middle of those that have been read; unplaced frames start at 0."""
        stack, frames = self.volume.geometry, np.argwhere(self.volume.readable)
        wanted = stack.shape[0] // 2 if self.volume.oriented else 0
        phase, index = 0, wanted
        if len(frames):
            frames = frames[frames[:, 0] == frames[0, 0]]
            phase, index = frames[np.abs(frames[:, 1] - wanted).argmin()].tolist()
        return phase, stack.index_to_patient((index, stack.rows // 2, stack.columns // 2))

    @property
    def bookmark(self) -> Bookmark:
        chosen = (
            None if self.window == self.presets[0].window else Preset("", self.window, self.curve)
        )
        return Bookmark(self.shown_mm, self.phase, chosen, self.units)

    def resume(self, bookmark: Bookmark) -> None:
        self.cursor_mm, self.phase = bookmark.cursor_mm, min(bookmark.phase, self.phases - 1)
        if bookmark.window and bookmark.units == self.units:
            self.use(bookmark.window)

    def reset_window(self) -> None:
        self.presets, self._window_units = presets(self.volume), self.units
        self.use(self.presets[0])
        self.inverted = self.volume.inverted or self.is_pet

    def use(self, preset: Preset) -> None:
        self.window, self.curve = preset.window, preset.curve

    def finish(self) -> None:
        """All frames are in, so a window that was guessed from the first can be bettered."""
        untouched = self.window == self.presets[0].window
        self.complete, self.presets = True, presets(self.volume)
        if untouched:
            self.use(self.presets[0])

    @property
    def contents(self) -> Hashable:
        """Changes whenever the values that are shown may have."""
        volume = self.volume
        read = np.count_nonzero(volume.readable[self.phase])
        return self.info.key, self.phase, read, volume.pet, volume.geometry

    @property
    def units(self) -> str:
        return units_of(self.volume)

    @property
    def length_units(self) -> str:
        return "mm" if self.volume.calibrated else "px"

    @property
    def phases(self) -> int:
        return len(self.volume.voxels)

    @property
    def phase_run(self) -> list[int]:
        """The phases along `axis`."""
        if self.axis is None:
            return list(range(self.phases))
        return self.volume.phases_along(self.axis, self.phase)

    @property
    def frames_per_second(self) -> float:
        """As acquired, where that is a speed at which one can watch."""
        run, axis = self.phase_run, self.axis
        if axis and axis.name == "Time" and len(run) > 1:
            interval_ms = (axis.values[run[-1]] - axis.values[run[0]]) / (len(run) - 1)
            if _CINE_INTERVALS_MS[0] <= interval_ms <= _CINE_INTERVALS_MS[1]:
                return 1000 / interval_ms
        return _USUAL_FRAMES_PER_SECOND

    @property
    def can_rotate(self) -> bool:
        return self.has_depth and not self.is_colour

    @property
    def is_colour(self) -> bool:
        return self.volume.voxels.ndim == 5

    @property
    def is_pet(self) -> bool:
        return self.volume.modality == "PT" and not self.is_colour

    @property
    def has_depth(self) -> bool:
        volume = self.volume
        return volume.oriented and volume.calibrated and volume.geometry.shape[0] >= LEAST_SLICES

    @property
    def planes(self) -> list[Plane]:
        return list(Plane) if self.has_depth else [self.acquired_plane]

    @property
    def family(self) -> list[Scan]:
        return [self, self.partner] if self.partner else [self]

    @property
    def pair(self) -> tuple[Scan, Scan] | None:
        """The anatomy, then the PET."""
        if self.partner is None:
            return None
        return (self.partner, self) if self.is_pet else (self, self.partner)

    @property
    def anatomy(self) -> Scan:
        return self.pair[0] if self.pair else self

    def reformat(self, plane: Plane) -> Reformat:
        if plane not in self._reformats:
            self._reformats[plane] = self.reslicer.along(np.cross(*self.screen_axes[plane]))
        return self._reformats[plane]

    @property
    def shown_mm(self) -> np.ndarray:
        """The cursor, on the nearest slice: in step with a longer scan it may lie beyond them."""
        slices = self.reformat(self.acquired_plane)
        return slices.onto(slices.index_at(self.cursor_mm), self.cursor_mm)

    def same_patient(self, other: Scan) -> bool:
        return self._patient == other._patient

    def from_main(self, points_mm: np.ndarray) -> np.ndarray:
        assert self.link
        return self.link.apply(points_mm)

    def to_main(self, points_mm: np.ndarray) -> np.ndarray:
        assert self.link
        return self.link.inverse().apply(points_mm)

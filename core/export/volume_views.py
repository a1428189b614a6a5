"""Pictures of a place in a volume, with the outlines and measurements that lie there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from core.analyses.overlays import Marker, Mask, Picture, ValueMap
from core.export.drawing import (
    OUTLINE_COLOURS,
    READER_COLOUR,
    SMALL_PX,
    TILE_PX,
    draw_lines,
    with_scale_bar,
)
from core.export.lettering import lettered
from core.export.prepared import value_maps
from core.images import display
from core.images.masks import MaskCutter, inner_point_mm
from core.images.planes import (
    Plane,
    Viewport,
    as_point,
    edge_letters,
    fitted,
    parallel,
    screen_axes,
)
from core.images.reslicing import Reslicer
from core.images.values import units_of, value_at
from core.images.volume import Volume, Window
from core.images.windows import Preset, between, lung_window, presets
from core.review.case import Case, Entry, KeyImage
from core.review.measurements import Measurement, sphere_strokes_mm

CLOSEST_MM = 70
"""The least that a close view spans."""
THICKEST_REFORMAT_MM = 5.5
FUSED_OPACITY = 0.6
MOST_PHASES = 2


@dataclass(frozen=True)
class _Layer:
    volume: Volume
    preset: Preset
    colour_map: str = ""


@dataclass(frozen=True)
class _Subject:
    """What is drawn over the layers."""

    masks: Sequence[Mask]
    markers: Sequence[Marker]
    measurements: Sequence[Measurement]


class VolumeViews:
    def __init__(self, case: Case, volume: Volume) -> None:
        self._case, self._volume = case, volume
        self._reslicer, self._presets = cache(Reslicer), cache(presets)
        self._measurements = {one.id: one for one in case.measurements}

    def of(self, entry: Entry) -> list[Picture]:
        """The whole slice, a close view and one across it; then the reader's key images."""
        subject = self._subject(entry)
        phases = [one.phase for one in subject.masks] + [one.phase for one in subject.measurements]
        shown = list(dict.fromkeys(p for p in phases if p is not None))[:MOST_PHASES] or [0]
        pictures: list[Picture] = []
        for phase in shown:
            here = _in_phase(subject, phase)
            if (point_mm := _focus_mm(entry, here)) is not None:
                views = self._views(point_mm, here)[len(pictures) > 0 :]
                layers = self._layers(entry, point_mm, phase)
                pictures += [self._draw(view, layers, phase, here) for view in views]
        keys = (key for key in entry.verdict.key_images if key.point_mm)
        return pictures + [self._key_image(entry, key, subject) for key in keys]

    def of_map(self, values: ValueMap) -> Picture:
        """Its middle slice."""
        stack, layer = self._volume.geometry, self._coloured(values.volume)
        view = self._whole(stack.centre_mm, stack.normal)
        picture = self._draw(view, [layer], 0, _Subject((), (), ()))
        return replace(picture, caption=f"{values.label}: {picture.caption}")

    def _coloured(self, volume: Volume) -> _Layer:
        return _Layer(volume, self._presets(volume)[0], "Viridis")

    def _subject(self, entry: Entry) -> _Subject:
        finding = entry.finding
        if drawn := self._measurements.get(finding.id):
            return _Subject((), (), [drawn])
        own = [one for one in finding.overlays if not getattr(one, "series_key", "")]
        masks = [one for one in own if isinstance(one, Mask) and one.inside.any()]
        markers = [] if masks else [one for one in own if isinstance(one, Marker)]
        return _Subject(masks, markers, ())

    def _views(self, point_mm: np.ndarray, subject: _Subject) -> list[Viewport]:
        stack = self._volume.geometry
        normal = subject.measurements[0].normal if subject.measurements else stack.normal
        whole = self._whole(point_mm, np.asarray(normal))
        reach_mm = [np.abs(each - point_mm).max() for each in _extents_mm(subject)]
        span_mm = max([CLOSEST_MM, *(2.4 * each for each in reach_mm)])
        if span_mm > 0.8 * whole.mm_per_px * TILE_PX:
            return [whole]
        centre_mm = whole.to_patient(whole.to_screen(point_mm))
        close = replace(whole, centre_mm=as_point(centre_mm), mm_per_px=span_mm / TILE_PX)
        is_deep = stack.shape[0] > 8 and stack.slice_spacing_mm <= THICKEST_REFORMAT_MM
        is_flat = any(len(one.points_mm) != 2 or not one.is_region for one in subject.measurements)
        if not (self._volume.oriented and is_deep) or is_flat:
            return [whole, close]
        across = Plane.CORONAL if Plane.nearest(normal) is Plane.AXIAL else Plane.AXIAL
        right, down = across.value
        return [whole, close, replace(close, centre_mm=as_point(point_mm), right=right, down=down)]

    def _whole(self, point_mm: np.ndarray, normal: np.ndarray) -> Viewport:
        """All of the layer that faces `normal` nearest to a point."""
        reformat = self._reslicer(self._volume).along(normal)
        right, down = screen_axes(reformat.geometry, Plane.nearest(normal))
        corners_mm = reformat.layer_corners_mm(reformat.index_at(point_mm))
        return fitted(corners_mm, right, down, TILE_PX, TILE_PX)

    def _key_image(self, entry: Entry, key: KeyImage, subject: _Subject) -> Picture:
        point_mm, phase = np.array(key.point_mm), min(key.frame, len(self._volume.voxels) - 1)
        view = self._whole(point_mm, np.array(key.normal or self._volume.geometry.normal))
        layers = self._layers(entry, point_mm, phase, key.map_name)
        if key.window:  # It is the series' own, or that of the map which stands in for it.
            own = next((n for n, one in enumerate(layers) if one.volume is self._volume), 0)
            layers[own] = replace(layers[own], preset=Preset("", Window(*key.window)))
        picture = self._draw(view, layers, phase, _in_phase(subject, phase))
        return replace(picture, caption=f"Key image: {picture.caption}")

    def _layers(
        self, entry: Entry, point_mm: np.ndarray, phase: int, map_name: str | None = None
    ) -> list[_Layer]:
        """The lowest first. The reader's drawings lie on whatever the models had to show."""
        case, is_own = self._case, entry.result.model is None
        maps = value_maps(case.results if is_own or map_name else [entry.result])
        shown = next(iter(maps.values()), None) if map_name is None else maps.get(map_name)
        volume = shown.volume if shown else self._volume
        if shown or volume.units == "ms":
            return [self._coloured(volume)]
        for key in case.partners if is_own else [info.key for info in entry.result.sources]:
            other = case.partners.get(key)
            is_pair = isinstance(other, Volume) and _is_pet(other) != _is_pet(volume)
            if is_pair and isinstance(other, Volume) and _share_space(volume, other):
                anatomy, pet = sorted((volume, other), key=_is_pet)
                under = _Layer(anatomy, self._grey(anatomy, point_mm, 0))
                return [under, _Layer(pet, self._uptake(pet, point_mm), "Hot")]
        if _is_pet(volume):
            return [_Layer(volume, self._uptake(volume, point_mm), "Hot")]
        return [_Layer(volume, self._grey(volume, point_mm, phase))]

    def _grey(self, volume: Volume, point_mm: np.ndarray, phase: int) -> Preset:
        offered = self._presets(volume)
        usual = next((one for one in offered if one.name == "Soft tissue"), offered[0])
        return lung_window(volume, phase, point_mm) or usual

    def _uptake(self, pet: Volume, point_mm: np.ndarray) -> Preset:
        """The usual window, unless the place would be burnt out in it."""
        usual, here = self._presets(pet)[0], value_at(pet, 0, point_mm)
        if here is None or not here > usual.window.width:
            return usual
        return Preset("", between(0, float(f"{here:.2g}")))

    def _draw(
        self, view: Viewport, layers: Sequence[_Layer], phase: int, subject: _Subject
    ) -> Picture:
        pixels = np.zeros((view.height_px, view.width_px, 3), np.uint8)
        for layer in layers:
            self._paint(pixels, view, layer, phase, over=layer is not layers[0])
        reformat = self._reslicer(self._volume).along(view.normal)
        index = reformat.index_at(view.centre_mm)
        _outline(pixels, view, subject, reformat.reach_mm(index))
        sides = [edge_letters(self._volume, -np.array(axis)) for axis in (view.right, view.down)]
        middle = TILE_PX / 2
        words = [(4, middle, "lm", sides[0]), (middle, 2, "ma", sides[1])]
        if layers[-1].colour_map:
            words += _colour_bar(pixels, layers[-1])
        pixels = lettered(pixels, words, SMALL_PX, boxed=True)
        if self._volume.calibrated:
            pixels = with_scale_bar(pixels, view.mm_per_px)
        oriented = self._volume.oriented
        parts = [_position(view) if oriented else f"Image {index + 1} of {len(reformat)}"]
        parts.append(self._volume.phase_label(phase) if layers[0].volume is self._volume else "")
        if not layers[0].colour_map:
            window = layers[0].preset.window
            parts.append(f"W {window.width:.4g} L {window.centre:.4g}".replace("-", "−"))
        return Picture(", ".join(filter(None, parts)), pixels)

    def _paint(
        self, pixels: np.ndarray, view: Viewport, layer: _Layer, phase: int, over: bool
    ) -> None:
        volume = layer.volume
        reformat = self._reslicer(volume).along(view.normal)
        section = reformat.section_through(phase if volume is self._volume else 0, view.centre_mm)
        if not (screen := section and display.to_screen(section, view)):
            return
        preset, rows, columns = layer.preset, *screen.values.shape[:2]
        shown = display.levels(screen, preset.window, inverted=volume.inverted, curve=preset.curve)
        part = pixels[screen.top_px :, screen.left_px :][:rows, :columns]
        if over:
            words = display.coloured(shown, layer.colour_map, FUSED_OPACITY)
            blended = words.view(np.uint8).reshape(rows, columns, 4)
            clear = cv2.cvtColor(~blended[..., 3], cv2.COLOR_GRAY2RGB)
            under = cv2.multiply(part, clear, scale=1 / 255)
            part[:] = cv2.add(under, cv2.cvtColor(blended, cv2.COLOR_BGRA2RGB))
        elif layer.colour_map:
            coloured = cv2.applyColorMap(shown, display.COLOUR_MAPS[layer.colour_map])
            part[:] = cv2.cvtColor(coloured, cv2.COLOR_BGR2RGB)
            if screen.known is not None:
                part[screen.known == 0] = 0
        else:
            part[:] = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.ndim == 2 else shown


def _position(view: Viewport) -> str:
    plane = Plane.nearest(view.normal)
    name, axis = plane.name.lower(), int(np.abs(plane.normal).argmax())
    if not parallel(plane.normal, view.normal):
        return f"Oblique {name}"
    return f"{name.capitalize()} {'xyz'[axis]} {view.centre_mm[axis]:z.1f}".replace("-", "−")


def _is_pet(volume: Volume) -> bool:
    return volume.modality == "PT"


def _share_space(first: Volume, second: Volume) -> bool:
    return first.frame_of_reference == second.frame_of_reference


def _in_phase(subject: _Subject, phase: int) -> _Subject:
    return replace(subject, masks=[one for one in subject.masks if one.phase in (None, phase)])


def _focus_mm(entry: Entry, subject: _Subject) -> np.ndarray | None:
    """The finding's own point, or else one in its outline's largest slice."""
    if entry.finding.point_mm:
        return np.array(entry.finding.point_mm)
    if not subject.masks:
        return None
    mask = subject.masks[0]
    return np.array(inner_point_mm(mask.inside, mask.geometry))


def _extents_mm(subject: _Subject) -> list[np.ndarray]:
    """Points that a close view must hold."""
    extents = [one.points for one in subject.measurements]
    extents += [np.add(one.point_mm, one.radius_mm) for one in subject.markers]
    for mask in subject.masks:
        left, top, width, height = cv2.boundingRect(mask.inside.view(np.uint8).max(axis=0))
        middle = np.flatnonzero(mask.inside.any(axis=(1, 2))).mean()
        corners = [(middle, top, left), (middle, top + height, left + width)]
        extents.append(mask.geometry.index_to_patient(corners))
    return extents


def _outline(pixels: np.ndarray, view: Viewport, subject: _Subject, reach_mm: float) -> None:
    for number, mask in enumerate(subject.masks):
        borders = map(view.to_screen, MaskCutter(mask.inside, mask.geometry).borders_mm(view))
        draw_lines(pixels, borders, OUTLINE_COLOURS[number % len(OUTLINE_COLOURS)])
    for marker in subject.markers:
        rings = sphere_strokes_mm(marker.point_mm, marker.radius_mm, view, reach_mm)
        draw_lines(pixels, map(view.to_screen, rings), OUTLINE_COLOURS[0])
    for drawn in subject.measurements:
        strokes = map(view.to_screen, drawn.strokes_mm(view, reach_mm))
        draw_lines(pixels, strokes, READER_COLOUR, closed=False)


def _colour_bar(pixels: np.ndarray, layer: _Layer) -> list[tuple[float, float, str, str]]:
    """Draws it at the top right, and returns the words for its ends."""
    top, bottom, right = 22, 122, TILE_PX - 6
    ramp = np.linspace(255, 0, bottom - top).astype(np.uint8)[:, None]
    colours = cv2.applyColorMap(ramp, display.COLOUR_MAPS[layer.colour_map])
    pixels[top:bottom, right - 8 : right] = colours[..., ::-1]
    window = layer.preset.window
    low, high = (window.centre + side * window.width / 2 for side in (-1, 1))
    highest = f"{high:.4g} {units_of(layer.volume)}".strip()
    return [(right, top - 2, "rd", highest), (right, bottom + 2, "ra", f"{low:.4g}")]

"""The windows that a volume is first shown in, and those on the digit keys."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from core.images.values import SUV, quoted, units_of
from core.images.volume import Volume, Window

_CURVE_STEPS = 4096
_MOST_SAMPLED_SLICES, _SAMPLES_PER_SIDE = 12, 96
_CT = {
    "Soft tissue": Window(40, 400),
    "Lung": Window(-600, 1500),
    "Bone": Window(400, 1800),
    "Brain": Window(40, 80),
    "Liver": Window(60, 160),
    "Angiography": Window(200, 700),
    "Subdural": Window(75, 215),
    "Stroke": Window(35, 35),
}
_LUNG_HU, _LUNG_SHARE, _NEAR_MM = (-950, -500), 0.2, 35
_SUV_TOPS = (2.5, 5, 10, 15, 20, 30, 50)
_USUAL_SUV_TOP = 8


@dataclass(frozen=True, eq=False)
class Preset:
    name: str
    window: Window
    curve: np.ndarray | None = None
    """uint8 brightness at even steps across the window, if it does not rise in a straight line."""


def between(low: float, high: float) -> Window:
    return Window((low + high) / 2, high - low if high > low else 1.0)


def presets(volume: Volume) -> list[Preset]:
    """At most ten, the default first."""
    if volume.voxels.ndim == 5:
        return [Preset("Default", between(0, 255))]
    units = units_of(volume)
    if units == SUV:
        tops = (_USUAL_SUV_TOP, *_SUV_TOPS)
        return [Preset(f"SUV 0 to {top:g}", between(0, top)) for top in tops]
    least, low, high, brightest, most = _quantiles(volume)
    automatic = Preset("Automatic", between(0, brightest) if volume.pet else between(low, high))
    whole = Preset("Full range", between(least, most))
    stated = _stated(volume)
    if units == "HU":
        named = [Preset(name, window) for name, window in _CT.items()]
        return [stated or Preset("Default", named[0].window), *named, whole]
    # A PET's stated window suits one slice, not the stack.
    return [automatic, whole] if volume.pet or not stated else [stated, automatic, whole]


def lung_window(volume: Volume, phase: int, point_mm: ArrayLike) -> Preset | None:
    """For a place on CT that has much lung about it, where other windows hide what is faint."""
    if units_of(volume) != "HU":
        return None
    stack = volume.geometry
    index, row, column = stack.patient_to_index(point_mm).round().astype(int)
    reach = round(_NEAR_MM / stack.pixel_spacing_mm[0])
    near = volume.voxels[phase, index.clip(0, stack.shape[0] - 1)]
    near = near[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach]
    lung = np.count_nonzero((near > _LUNG_HU[0]) & (near < _LUNG_HU[1]))
    return Preset("Lung", _CT["Lung"]) if lung > _LUNG_SHARE * near.size else None


def _stated(volume: Volume) -> Preset | None:
    if lut := volume.voi_lut:
        low, high = float(lut.values[0]), float(lut.values[-1])
        curve = lut.apply(np.linspace(low, high, _CURVE_STEPS)) * 255
        return Preset("The file's curve", between(low, high), curve.round().astype(np.uint8))
    usable = volume.window and volume.window.width > 0
    return Preset("The file's window", volume.window) if volume.window and usable else None


def _quantiles(volume: Volume) -> list[float]:
    """Of a thin sample of the frames that have been read."""
    frames = np.argwhere(volume.readable).tolist()
    frames = frames[:: max(len(frames) // _MOST_SAMPLED_SLICES, 1)]
    stride = max(min(volume.voxels.shape[2:4]) // _SAMPLES_PER_SIDE, 1)
    parts = [quoted(volume, p, s, volume.voxels[p, s, ::stride, ::stride]) for p, s in frames]
    values = np.array(parts, float).ravel()
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return [0, 0, 1, 1, 1]
    least, low, high, brightest, most = values[
        (np.array([0, 0.005, 0.995, 0.999, 1]) * (len(values) - 1)).astype(int)
    ].tolist()
    # A mask or a dose map is nearly all background.
    return [least, low, high if high > low else most, brightest if brightest > 0 else most, most]

"""Finding the same place in two scans whose frames of reference differ."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from core.errors import CapsightError
from core.images.planes import corners_mm
from core.images.volume import Volume
from core.progress import Progress

_SAMPLES = 250_000
"""Voxels in the coarse copy that is registered."""
_METRIC_POINTS = 12_000
_ITERATIONS = 60
_SHRINKS = (4, 2, 1)
_LEAST_OVERLAP = 0.4
"""Of the shorter scan's length."""
_LARGEST_TURN_DEGREES = 30
_LEAST_SHARED_INFORMATION = 0.4
"""In nats. A head laid on a chest shares about 0.3, and a PET and its own CT about 0.6."""


@dataclass(frozen=True, eq=False)
class Rigid:
    """A turn and then a shift, from one LPS frame to another."""

    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    shift_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def apply(self, points_mm: ArrayLike) -> np.ndarray:
        return np.asarray(points_mm) @ self.rotation.T + self.shift_mm

    def inverse(self) -> "Rigid":
        return Rigid(self.rotation.T, -self.rotation.T @ self.shift_mm)

    def pinned(self, source_mm: ArrayLike, target_mm: ArrayLike) -> "Rigid":
        """The same turn, shifted so that one point lands on the other."""
        return Rigid(self.rotation, np.asarray(target_mm) - np.dot(self.rotation, source_mm))

    @property
    def turn_degrees(self) -> float:
        return float(np.degrees(np.arccos(np.clip((np.trace(self.rotation) - 1) / 2, -1, 1))))


def register(fixed: Volume, moving: Volume, progress: Progress) -> Rigid:
    """Takes points of `fixed` to the same anatomy in `moving`, by mutual information.

    Raises `CapsightError` rather than return a match that is plainly wrong.
    """
    import SimpleITK as sitk

    fixed_image, fixed_known = _coarse(fixed, progress)
    moving_image, moving_known = _coarse(moving, progress)
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # the same answer each time, and a core left for the window
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(fixed_known)
    method.SetMetricMovingMask(moving_known)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(_METRIC_POINTS * shrink**3 / _SAMPLES, 1.0) for shrink in _SHRINKS]
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.02, _ITERATIONS, 0.6, 1e-8)
    method.SetShrinkFactorsPerLevel(_SHRINKS)
    method.SetSmoothingSigmasPerLevel([shrink / 2 for shrink in _SHRINKS])
    method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
    # A step is measured in millimetres, at the rim of the scan for a turn.
    reach_mm = float(np.ptp(corners_mm(fixed.geometry), axis=0).mean() / 2)
    method.SetOptimizerScales([reach_mm**2] * 3 + [1.0] * 3)

    transform = sitk.Euler3DTransform()
    transform.SetCenter(fixed.geometry.centre_mm.tolist())
    transform.SetTranslation(_first_shift_mm(fixed_image, moving_image).tolist())
    method.SetInitialTransform(transform, inPlace=True)
    progress.step(1, 2)
    try:
        method.Execute(fixed_image, moving_image)
    except RuntimeError as error:
        raise CapsightError("the scans have too little in common") from error
    progress.check()
    origin = np.array(transform.TransformPoint((0.0, 0.0, 0.0)))
    rigid = Rigid(np.reshape(transform.GetMatrix(), (3, 3)), origin)
    if (
        rigid.turn_degrees > _LARGEST_TURN_DEGREES
        or -method.GetMetricValue() < _LEAST_SHARED_INFORMATION
    ):
        raise CapsightError("no convincing match was found")
    return rigid


def _coarse(volume: Volume, progress: Progress) -> tuple[Any, Any]:
    """A small, regular, axial SimpleITK copy, and the mask of where it holds real values."""
    import SimpleITK as sitk

    from core.images.sampling import sample

    stack = volume.geometry
    corners = corners_mm(stack)
    low, extent_mm = corners.min(axis=0), np.ptp(corners, axis=0)
    counts = np.round(extent_mm / np.cbrt(extent_mm.prod() / _SAMPLES)).clip(16).astype(int)
    step_mm = extent_mm / (counts - 1)
    x, y, z = (low[axis] + np.arange(counts[axis]) * step_mm[axis] for axis in range(3))
    values = np.empty(counts[::-1], np.float32)
    for layer, height in zip(values, z, strict=True):
        progress.check()
        points = np.stack(np.broadcast_arrays(x, y[:, None], height), axis=-1)
        layer[:] = sample(volume, points, outside=np.nan)
        slices = stack.patient_to_index(points)[..., 0].round().astype(int)
        layer[~volume.readable[0].take(slices, mode="clip")] = np.nan
    known = np.isfinite(values)
    if not known.any():
        raise CapsightError("a scan has no readable slices")
    floor, ceiling = np.percentile(values[known], (1, 99.5))
    if volume.units == "HU":
        floor = max(floor, -1000)  # scanners pad beyond their field of view with any low value
    images = [
        sitk.GetImageFromArray(array)
        for array in (
            np.where(known, values, floor).clip(floor, ceiling).astype(np.float32)
            - np.float32(floor),
            known.view(np.uint8),
        )
    ]
    for image in images:
        image.SetOrigin(low.tolist())
        image.SetSpacing(step_mm.tolist())
    return images[0], images[1]


def _first_shift_mm(fixed: Any, moving: Any) -> np.ndarray:
    """Centres the bodies, then slides them head to foot: scans seldom cover the same length."""
    import SimpleITK as sitk

    moments = sitk.CenteredTransformInitializerFilter.MOMENTS
    try:
        centred = sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), moments)
    except RuntimeError as error:
        raise CapsightError("a scan is blank") from error
    shift_mm = np.array(sitk.Euler3DTransform(centred).GetTranslation())
    small = sitk.BinShrink(fixed, [2, 2, 2])
    here = sitk.GetArrayViewFromImage(small)
    lengths = [image.GetDepth() * image.GetSpacing()[2] for image in (fixed, moving)]
    overlap_mm = _LEAST_OVERLAP * min(lengths)
    start_mm = moving.GetOrigin()[2] - fixed.GetOrigin()[2]

    def likeness(slide_mm: float) -> float:
        slide = sitk.TranslationTransform(3, (*shift_mm[:2], slide_mm))
        there = sitk.GetArrayFromImage(sitk.Resample(moving, small, slide, sitk.sitkLinear, -1))
        shared = there >= 0
        return _shared_information(here[shared], there[shared]) if shared.any() else 0.0

    slides = np.linspace(start_mm - lengths[0] + overlap_mm, start_mm + lengths[1] - overlap_mm, 61)
    return np.array([*shift_mm[:2], max(slides, key=likeness)])


def _shared_information(first: np.ndarray, second: np.ndarray) -> float:
    """Normalised mutual information, which does not favour a small overlap."""
    joint = np.histogram2d(first, second, bins=16)[0] / len(first)
    entropies = [-(p[p > 0] @ np.log(p[p > 0])) for p in (joint.sum(0), joint.sum(1), joint)]
    return float((entropies[0] + entropies[1]) / max(entropies[2], 1e-9))

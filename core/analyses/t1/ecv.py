"""Extracellular volume, from maps before and after contrast agent."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from core.analyses.t1.maps import ENHANCED_WINDOW, T1Maps
from core.images.sampling import sample
from core.images.volume import Volume
from core.readers.series import SeriesInfo

SAME_SLICE_MM = 5.0
MOST_TILT_DEGREES = 10.0
SAME_PLACE_MM = 40.0
"""The field of view may be moved a little between the two."""
_POST = re.compile(r"post|enh|(?<![a-z])(gd|gad|km|ce)(?![a-z])", re.IGNORECASE)
_NATIVE = re.compile(r"nativ|(?<![a-z])pre(?!p)", re.IGNORECASE)


def ecv_percent(
    wall_ms: tuple[ArrayLike, ArrayLike], blood_ms: tuple[float, float], haematocrit_percent: float
) -> np.ndarray:
    """(1 − haematocrit) × ΔR1 of the myocardium ÷ ΔR1 of blood. Pairs are native, then enhanced."""
    wall, blood = (1 / np.asarray(b) - 1 / np.asarray(a) for a, b in (wall_ms, blood_ms))
    return (100 - haematocrit_percent) * wall / blood


def later_twin(main: SeriesInfo, others: Sequence[SeriesInfo]) -> SeriesInfo | None:
    """The series that, by its header, is `main` again after contrast. Its values have the say."""
    if main.centre_mm is None or main.number is None or _POST.search(main.description):
        return None
    twins = [
        (float(np.linalg.norm(np.subtract(other.centre_mm, main.centre_mm))), other)
        for other in others
        if other.centre_mm
        and (other.study.uid, other.mr) == (main.study.uid, main.mr)
        and (other.number or 0) > main.number
        and not _NATIVE.search(other.description)
    ]

    def merit(twin: tuple[float, SeriesInfo]) -> tuple[float, ...]:
        away_mm, other = twin
        ours, theirs = (_NATIVE.sub("", _POST.sub("", one.description)) for one in (main, other))
        likeness = round(SequenceMatcher(None, ours, theirs).ratio(), 1)
        post = bool(_POST.search(other.description))
        return -(away_mm // SAME_SLICE_MM), post, likeness, other.number or 0

    near = [twin for twin in twins if twin[0] <= SAME_PLACE_MM]
    return max(near, key=merit)[1] if near else None


def on_same_slices(native: T1Maps, enhanced: T1Maps) -> Volume:
    """The enhanced map on the native one's grid, with the breath-holds matched.

    NaN on a slice that it lacks.
    """
    from core.analyses.t1.motion import aligned_to

    ours, theirs = native.t1.geometry, enhanced.t1.geometry
    values = np.full(native.t1.voxels.shape, np.nan, np.float32)
    alike = abs(ours.normal @ theirs.normal) > np.cos(np.radians(MOST_TILT_DEGREES))
    for index in range(ours.shape[0]) if alike else ():
        indices = np.moveaxis(np.indices((1, ours.rows, ours.columns)), 0, -1)[0]
        points_mm = ours.index_to_patient(indices + np.array([index, 0, 0]))
        away_mm = theirs.depths_mm - points_mm.mean((0, 1)) @ theirs.normal
        nearest = int(np.abs(away_mm).argmin())
        if abs(away_mm[nearest]) > SAME_SLICE_MM:
            continue
        points_mm += (
            theirs.normal * (theirs.depths_mm[nearest] - points_mm @ theirs.normal)[..., None]
        )
        lone = replace(theirs, origins_mm=theirs.origins_mm[nearest : nearest + 1])
        fitted = bool(native.fits and enhanced.fits)
        anatomy, t1_ms = (
            sample(Volume(np.nan_to_num(one)[None, None], lone), points_mm, 0)
            for one in (_anatomy(enhanced, nearest, fitted), enhanced.t1.voxels[0, nearest])
        )
        t1_ms[t1_ms <= 0] = np.nan
        fixed = _anatomy(native, index, fitted)
        values[0, index] = aligned_to(fixed, anatomy, t1_ms, ours.pixel_spacing_mm)
    return replace(native.t1, voxels=values, window=ENHANCED_WINDOW)


def _anatomy(maps: T1Maps, index: int, fitted: bool) -> np.ndarray:
    """The image to match by: one that has recovered is free of a map's speckle."""
    if fitted and (fit := maps.fits[index]):
        return fit.images[-1]
    return np.sqrt(ndimage.median_filter(np.nan_to_num(maps.t1.voxels[0, index]), 3))

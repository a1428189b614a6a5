"""The capsule network's input: 128 mm about the heart, with its outline, at two phases."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from core.analyses.cardiac.outline import (
    FIELD_PIXEL_MM,
    LEFT_VENTRICLE,
    MYOCARDIUM,
    RIGHT_VENTRICLE,
    cut_fields,
    outline_fields,
)
from core.errors import CapsightError
from core.images.volume import Volume

if TYPE_CHECKING:
    from core.runtime.engine import Engine

CROP_PX = 128
"""At 1 mm a pixel."""
SLICES = 3
LAYERS = 4
"""Of each phase: the image, then the share of each pixel in labels 1 to 3."""
BLOOD_LEVEL = 0.75
MIN_CAVITY_MM2 = 150.0
MIN_WALL_MM2 = 300.0


def cut_crops(
    outliner: "Engine",
    diastole: tuple[Volume, int],
    systole: tuple[Volume, int],
    size_px: int = CROP_PX,
) -> np.ndarray:
    """(SLICES, 2 × LAYERS, size_px, size_px) of 0 to 1, from a volume and its phase, twice.

    The slices are the middle ones that show the left ventricle; with too few, some repeat.
    """
    count = diastole[0].geometry.shape[0]
    if systole[0].geometry.shape[0] != count:
        raise CapsightError("End-diastole and end-systole do not have the same slices.")
    fields = np.stack([cut_fields(one, range(count), phase) for one, phase in (diastole, systole)])
    labels = np.stack([outline_fields(outliner, phase) for phase in fields])
    cavity_mm2, wall_mm2 = (
        (labels == label).sum((2, 3)) * FIELD_PIXEL_MM**2 for label in (LEFT_VENTRICLE, MYOCARDIUM)
    )
    # A thick heart's cavity can close altogether in systole.
    found = np.flatnonzero((cavity_mm2[0] > MIN_CAVITY_MM2) & (wall_mm2 > MIN_WALL_MM2).all(0))
    if not len(found):
        raise CapsightError("No left ventricle was found in short axis.")
    middle = found[max(0, (len(found) - SLICES) // 2) :][:SLICES]
    return np.stack(
        [_crop(fields[:, index], labels[:, index], size_px) for index in np.resize(middle, SLICES)]
    )


def _crop(fields: np.ndarray, labels: np.ndarray, size_px: int) -> np.ndarray:
    blood = max(float(np.median(fields[0][labels[0] == LEFT_VENTRICLE])), 1e-6)
    offsets = (np.indices((size_px, size_px)) - (size_px - 1) / 2) / FIELD_PIXEL_MM
    # One centre for both phases, so that the wall's motion shows.
    points = offsets + np.reshape(ndimage.center_of_mass(labels[0] > 0), (2, 1, 1))
    layers = []
    for field, outline in zip(fields, labels, strict=True):
        layers.append((field * (BLOOD_LEVEL / blood)).clip(0, 1))
        layers += [outline == label for label in (RIGHT_VENTRICLE, MYOCARDIUM, LEFT_VENTRICLE)]
    return np.stack(
        [ndimage.map_coordinates(one.astype(np.float32), points, order=1) for one in layers]
    )

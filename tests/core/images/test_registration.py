from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.registration import Rigid, register
from core.images.volume import Volume
from core.progress import Progress
from core.readers.catalogue import scan

MOVE = Rigid(
    Rotation.from_euler("xyz", (4, -3, 6), degrees=True).as_matrix(), np.array([25, -40, 700])
)


def moved(volume, slices):
    """Part of a volume, in a frame of reference that `MOVE` leads to."""
    stack = volume.geometry
    geometry = replace(
        stack,
        origins_mm=MOVE.apply(stack.origins_mm[slices]),
        row_step_mm=MOVE.rotation @ stack.row_step_mm,
        column_step_mm=MOVE.rotation @ stack.column_step_mm,
    )
    return Volume(volume.voxels[:, slices], geometry, units=volume.units)


def body(seed):
    geometry = StackGeometry.axial((50, 48, 64), (4, 4, 4))
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=geometry.shape), 3)
    return Volume((texture[None] * 1e4).astype(np.float32), geometry)


def test_a_shorter_scan_in_another_frame_is_found():
    fixed = body(0)
    found = register(fixed, moved(fixed, slice(20, 50)), Progress())
    points = np.array([(60, 60, 100), (200, 140, 170)])
    assert np.abs(found.apply(points) - MOVE.apply(points)).max() < 1
    assert found.inverse().apply(found.apply(points)) == pytest.approx(points)


def test_unrelated_or_blank_scans_are_refused():
    for other in (body(1), replace(body(1), voxels=np.zeros((1, 50, 48, 64), np.int16))):
        with pytest.raises(CapsightError):
            register(body(0), other, Progress())


def test_the_real_nodule_is_found_again_in_a_partial_moved_scan(data):
    chest = scan([data / "samples/chest-ct"], Progress()).series[0].open()
    found = register(chest, moved(chest, slice(60, 133, 2)), Progress())
    nodule_mm = (57.2, 84.9, -115.6)
    assert np.linalg.norm(found.apply(nodule_mm) - MOVE.apply(nodule_mm)) < 1.5

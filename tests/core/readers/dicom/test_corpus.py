import json

import numpy as np
import pytest

from core.images.volume import Volume
from core.readers.catalogue import scan


def test_every_frame_of_the_corpus_has_its_values_and_its_place(data):
    checked = 0
    for path in sorted((data / "dicom-corpus").glob("*/expected.json")):
        expected, case = json.loads(path.read_bytes()), path.parent.name
        if expected["kind"] != "image":
            continue
        images = [series.open() for series in scan([path.parent]).series]
        if not isinstance(images[0], Volume):
            continue
        checked += 1
        frames = [frame for one in images for phase in one.voxels for frame in phase]
        means = np.array([frame.mean(dtype=float) for frame in frames])
        if expected["photometric"] == "PALETTE COLOR":
            means *= 256  # Shown in 8 bits.
        tolerance = max(0.01, expected["pixel_tolerance"] / 4)
        assert sorted(means) == pytest.approx(sorted(expected["frame_means"]), abs=tolerance), case
        geometry = images[0].geometry
        if spacing := expected["pixel_spacing_row_col"]:
            assert geometry.pixel_spacing_mm == pytest.approx(spacing), case
        if "frame_positions" in expected:
            origins = np.concatenate(
                [np.tile(i.geometry.origins_mm, (len(i.voxels), 1)) for i in images]
            )
            for position, mean in zip(
                expected["frame_positions"], expected["frame_means"], strict=True
            ):
                there = np.abs(origins - position).max(axis=1) < 0.001
                assert np.any(there & (np.abs(means - mean) <= tolerance)), case
            across = geometry.column_step_mm / geometry.pixel_spacing_mm[1]
            assert across == pytest.approx(expected["orientation"][:3], abs=1e-4), case
        else:
            assert not images[0].oriented, case
    assert checked == 44

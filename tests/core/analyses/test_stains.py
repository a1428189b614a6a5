import numpy as np
import pytest

from core.analyses.histology.stains import (
    REFERENCE_STAINS,
    fit_stains,
    haematoxylin_density,
    white_balanced,
)
from core.analyses.histology.tissue import stained
from core.analyses.histology.windows import ORIENTATIONS, cover, oriented, upright

OTHER_LAB = np.array([[0.55, 0.76, 0.35], [0.08, 0.95, 0.3]])
OTHER_LAB /= np.linalg.norm(OTHER_LAB, axis=1, keepdims=True)


def section(colours, strength=1.0, nuclei=0.3):
    random = np.random.default_rng(0)
    kind = random.random((16, 16)).repeat(5, 0).repeat(5, 1)
    amounts = np.stack([1.4 * (kind < nuclei), 0.8 * ((kind >= nuclei) & (kind < 0.9))], 2)
    amounts *= random.uniform(0.6, 1, amounts.shape) * strength
    return (256 * np.exp(-amounts @ colours) - 1).round().astype(np.uint8)


def test_each_slide_of_a_batch_gets_its_own_stains():
    first, second = fit_stains([section(OTHER_LAB), section(REFERENCE_STAINS)])
    np.testing.assert_allclose(first.colours, OTHER_LAB, atol=0.04)
    np.testing.assert_allclose(second.colours, REFERENCE_STAINS, atol=0.04)
    np.testing.assert_allclose(fit_stains([section(OTHER_LAB)])[0].colours, first.colours, 1e-5)


def test_one_section_stained_two_ways_normalises_alike():
    pictures = [section(OTHER_LAB, 0.6), section(REFERENCE_STAINS, 1.3)]
    pale, dark = (
        fit.normalise(one) for fit, one in zip(fit_stains(pictures), pictures, strict=True)
    )
    assert np.abs(pictures[0].astype(int) - pictures[1]).mean() > 30
    assert np.abs(pale.astype(int) - dark).mean() < 4


def test_glass_stays_white():
    glass = np.full((20, 20, 3), 255, np.uint8)
    assert (fit_stains([glass])[0].normalise(glass) == 255).all()


def test_density_follows_the_nuclei_and_not_the_lamp():
    sparse, crowded = (section(REFERENCE_STAINS, nuclei=share) for share in (0.1, 0.6))
    dim = (sparse * [0.75, 0.85, 0.8]).astype(np.uint8)
    densities = [haematoxylin_density(white_balanced(one)) for one in (sparse, dim, crowded)]
    assert densities[1] == pytest.approx(densities[0], abs=0.02)
    assert densities[2] > 3 * densities[0]


@pytest.mark.parametrize(
    ("colour", "is_tissue"),
    [
        ((224, 140, 184), True),
        ((90, 60, 140), True),
        ((238, 222, 232), True),
        ((243, 241, 244), False),
        ((10, 10, 12), False),
        ((40, 90, 200), False),
        ((40, 140, 90), False),
    ],
)
def test_tissue_is_not_glass_or_ink(colour, is_tissue):
    assert stained(np.array([[colour]], np.uint8))[0, 0] == is_tissue


def test_windows_cover_any_picture_and_turn_back():
    windows, corners = cover(np.arange(7 * 12, dtype=np.uint8).reshape(7, 12), 5)
    assert corners == [(0, 0), (0, 4), (0, 7), (2, 0), (2, 4), (2, 7)]
    assert len(np.unique(windows)) == 7 * 12
    assert cover(np.ones((2, 3), np.uint8), 5)[0].tolist() == [[[1] * 5] * 5]
    turned = [oriented(windows, one) for one in range(ORIENTATIONS)]
    assert len({one.tobytes() for one in turned}) == ORIENTATIONS
    assert all(np.array_equal(upright(one, n), windows) for n, one in enumerate(turned))

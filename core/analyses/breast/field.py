"""One field of view through the network."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from core.analyses.breast.scale import SCALE
from core.analyses.histology.scoring import expects_normalised, score_windows
from core.analyses.histology.stains import fit_stains, haematoxylin_density, white_balanced
from core.analyses.histology.tissue import LEAST_TISSUE, stained
from core.analyses.histology.windows import cover
from core.progress import Progress

if TYPE_CHECKING:
    from core.runtime.engine import Engine

SUBTYPES = {
    "A": "adenosis",
    "F": "fibroadenoma",
    "PT": "phyllodes tumour",
    "TA": "tubular adenoma",
    "DC": "ductal carcinoma",
    "LC": "lobular carcinoma",
    "MC": "mucinous carcinoma",
    "PC": "papillary carcinoma",
}
"""By BreaKHis's codes, in the order of the network's eight classes: the benign half first."""
ORIENTATIONS = (0, 3)
WINDOWS_A_STEP = 8


@dataclass(frozen=True, eq=False)
class FieldScores:
    scores: np.ndarray
    """The network's log-odds of malignancy, then the haematoxylin density."""
    logits: np.ndarray
    activation: np.ndarray
    """Those log-odds at each pixel; NaN where nothing was scored."""
    has_tissue: bool
    """If not, the scores are of the whole picture and mean little."""


def stain_normalised(picture: np.ndarray) -> np.ndarray:
    balanced = white_balanced(picture)
    return fit_stains([balanced])[0].normalise(balanced)


def score_field(
    engine: "Engine", picture: np.ndarray, wanted: np.ndarray, progress: Progress
) -> FieldScores:
    """The mean over windows of tissue, each counted by how much of it is `wanted`."""
    size, balanced = SCALE.window_px, white_balanced(picture)
    # A tinted lamp hides pale tissue; balancing hides dense tissue that has no gaps.
    tissue = (stained(picture) | stained(balanced)) & wanted
    shares, wanted_shares = (
        cover(mask.astype(np.uint8), size)[0].mean((1, 2)) for mask in (tissue, wanted)
    )
    has_tissue = shares > LEAST_TISSUE * wanted_shares
    chosen = np.flatnonzero(has_tissue) if has_tissue.any() else np.arange(len(shares))
    weights = wanted_shares[chosen] + 1e-9
    normalise = expects_normalised(engine)
    windows, corners = cover(stain_normalised(picture) if normalise else picture, size)
    parts = []
    for start in range(0, len(chosen), WINDOWS_A_STEP):
        progress.step(start, len(chosen))
        some = windows[chosen[start : start + WINDOWS_A_STEP]]
        parts.append(score_windows(engine, some, ORIENTATIONS))
    outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    densities = list(map(haematoxylin_density, cover(balanced, size)[0][chosen]))
    return FieldScores(
        np.average(np.column_stack([outputs["scores"], densities]), 0, weights),
        np.average(outputs["logits"], 0, weights),
        _stitched(outputs["activation"], [corners[index] for index in chosen], wanted.shape),
        bool(has_tissue.any()),
    )


def _stitched(
    maps: np.ndarray, corners: list[tuple[int, int]], shape: tuple[int, ...]
) -> np.ndarray:
    size = SCALE.window_px
    total, weight = np.zeros((2, max(shape[0], size), max(shape[1], size)), np.float32)
    fading = np.outer(*[np.bartlett(size + 2)[1:-1]] * 2)  # Where windows overlap, no seam shows.
    for cells, (top, left) in zip(maps, corners, strict=True):
        area = np.s_[top : top + size, left : left + size]
        total[area] += cv2.resize(cells, (size, size)) * fading
        weight[area] += fading
    mean = np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0)
    return mean[: shape[0], : shape[1]]

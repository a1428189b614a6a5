"""Undoing breathing, within a slice, between images whose contrasts have nothing in common.

Edges are matched first, whichever side of them is brighter. An inversion series is then refined
against what its own fit predicts for each image. Moves are smooth, so the wall keeps its shape.
"""

import cv2
import numpy as np
from scipy import ndimage

from core.analyses.t1.recovery import fit_recovery

_WORKING_MM = 2.0
_SEARCH_MM = 24.0
_REGION_MM = 30.0
"""The spread of the neighbourhood that moves as one."""
_FINE_REGION_MM = 16.0
_ROUNDS = 2
type Spacing = tuple[float, float]


def aligned_series(images: np.ndarray, times_ms: np.ndarray, spacing_mm: Spacing) -> np.ndarray:
    """(times, rows, columns), by rising time, each moved to where the last one lies."""
    small = np.stack([_shrunk(image, spacing_mm) for image in images])
    edges = [_edges(image) for image in small]
    moves = [_edge_moves(edges[-1], one) for one in edges[:-1]] + [np.zeros_like(edges[-1])]
    for _ in range(_ROUNDS):
        moved = np.stack([_warped(*pair) for pair in zip(small, moves, strict=True)])
        fit = fit_recovery(moved.reshape(len(moved), -1), times_ms)
        with np.errstate(all="ignore"):
            predicted = np.abs(fit.signal(times_ms)).reshape(moved.shape).astype(np.float32)
        predicted = np.where(fit.valid.reshape(moved.shape[1:]), predicted, moved)
        for index, image in enumerate(small):
            pair = predicted[index, ..., None], image[..., None]
            moves[index] = _refined(*pair, moves[index])
    return np.stack([_warped(*pair) for pair in zip(images, moves, strict=True)])


def aligned_to(
    fixed: np.ndarray, moving: np.ndarray, values: np.ndarray, spacing_mm: Spacing
) -> np.ndarray:
    """`values`, which lie as `moving` does, moved to lie as `fixed` does."""
    edges = (_edges(_shrunk(np.nan_to_num(image), spacing_mm)) for image in (fixed, moving))
    return _warped(values, _edge_moves(*edges), cv2.INTER_LINEAR)


def _shrunk(image: np.ndarray, spacing_mm: Spacing) -> np.ndarray:
    size = np.maximum(np.multiply(image.shape, spacing_mm) / _WORKING_MM, 8).round().astype(int)
    return cv2.resize(image, size[::-1].tolist(), interpolation=cv2.INTER_AREA)


def _edges(image: np.ndarray) -> np.ndarray:
    """(rows, columns, 2): each gradient's direction, doubled so that its sign is lost."""
    down, across = np.gradient(cv2.GaussianBlur(image, (0, 0), 0.8))
    strength = down**2 + across**2
    doubled = np.stack([across**2 - down**2, 2 * across * down], -1)
    return doubled / (strength + np.percentile(strength, 75) + 1e-12)[..., None]


def _edge_moves(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """(rows, columns, 2): how far across and down in `moving` each pixel of `fixed` is found."""
    rows, columns = fixed.shape[:2]
    coarse = [cv2.pyrDown(one) for one in (fixed, moving)]
    reach, (height, width) = round(_SEARCH_MM / _WORKING_MM / 2), coarse[0].shape[:2]
    padded = np.pad(coarse[1], ((reach, reach), (reach, reach), (0, 0)))
    shifts = np.argwhere(np.ones((2 * reach + 1,) * 2))
    cells = (max(width // 4, 1), max(height // 4, 1))
    likeness = np.stack(
        [
            cv2.resize(
                coarse[0] * padded[y : y + height, x : x + width], cells, None, 0, 0, cv2.INTER_AREA
            ).sum(-1)
            for y, x in shifts
        ]
    )
    spread = _REGION_MM / _WORKING_MM / 8
    likeness = ndimage.gaussian_filter(likeness, (0, spread, spread))
    # Where nothing matches, as in air, staying put wins.
    likeness -= 0.01 * likeness.max() * np.hypot(*(shifts - reach).T)[:, None, None]
    best = (shifts[likeness.argmax(0)][..., ::-1] - reach).astype(np.float32) * 2
    best = ndimage.gaussian_filter(ndimage.median_filter(best, (3, 3, 1)), (0.7, 0.7, 0))
    moves = cv2.resize(best, (columns, rows))
    for blur_px in (1.5, 0.7):
        pair = (cv2.GaussianBlur(one, (0, 0), blur_px) for one in (fixed, moving))
        moves = _refined(next(pair), next(pair), moves)
    return moves


def _refined(fixed: np.ndarray, moving: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Three Lucas-Kanade steps between (rows, columns, channels) images."""

    def pooled(values: np.ndarray) -> np.ndarray:
        side = 2 * round(_FINE_REGION_MM / _WORKING_MM) + 1
        for _ in range(3):
            values = cv2.blur(values, (side, side))
        return values

    for _ in range(3):
        moved = _warped(moving, moves, cv2.INTER_LINEAR).reshape(fixed.shape)
        down, across = np.gradient((moved + fixed) / 2, axis=(0, 1))
        # Solving for the whole move, not for a change to it, is what keeps it smooth.
        aim = fixed - moved + across * moves[..., :1] + down * moves[..., 1:]
        pairs = (across, across), (across, down), (down, down), (across, aim), (down, aim)
        xx, xy, yy, x, y = (pooled(np.einsum("ijk,ijk->ij", *pair)) for pair in pairs)
        inertia = 0.01 * float((xx + yy).mean()) + 1e-12
        xx, yy = xx + inertia, yy + inertia
        x, y = x + inertia * moves[..., 0], y + inertia * moves[..., 1]
        moves = np.stack([yy * x - xy * y, xx * y - xy * x], -1) / (xx * yy - xy**2)[..., None]
    return moves


def _warped(image: np.ndarray, moves: np.ndarray, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    """`moves` may be on a coarser grid than the image, and count its pixels."""
    size = np.array(image.shape[1::-1])
    places = cv2.resize(moves, size.tolist()) * (size / moves.shape[1::-1]).astype(np.float32)
    places[..., 0] += np.arange(size[0])
    places[..., 1] += np.arange(size[1])[:, None]
    return cv2.remap(image, places[..., 0], places[..., 1], method, None, cv2.BORDER_REPLICATE)

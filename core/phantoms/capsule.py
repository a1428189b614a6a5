"""A capsule's passage through mucosa-like folds, with one bleed."""

from pathlib import Path

import cv2
import numpy as np

from core.errors import CapsightError
from core.phantoms.texture import blend, smooth_noise

FRAMES = 120
BLEEDING_FRAMES = range(60, 80)
SIZE_PX = 320
FRAMES_PER_SECOND = 4.0

_MUCOSA, _PALE_MUCOSA, _LUMEN = (186, 118, 72), (208, 156, 104), (46, 24, 12)
_FRESH_BLOOD, _CLOT = (168, 30, 18), (104, 14, 10)
_DRIFT_PX = 9


def write_capsule(path: Path) -> None:
    random = np.random.default_rng(3)
    wall = _wall(random, SIZE_PX + _DRIFT_PX * FRAMES)
    ragged = smooth_noise(random, len(wall), SIZE_PX, 30)
    ragged += 0.4 * smooth_noise(random, len(wall), SIZE_PX, 9)
    y, x = (np.mgrid[:SIZE_PX, :SIZE_PX] / (SIZE_PX / 2) - 1).astype(np.float32)
    radius = np.hypot(x, y)
    light = ((1.08 - 0.32 * radius**2) * np.clip((1.06 - radius) * 80, 0, 1))[..., None]
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), codec, FRAMES_PER_SECOND, (SIZE_PX, SIZE_PX))
    if not writer.isOpened():
        raise CapsightError(f"{path}: the demo video cannot be written")
    for number in range(FRAMES):
        view = slice(_DRIFT_PX * number, _DRIFT_PX * number + SIZE_PX)
        frame, edge = wall[view], ragged[view]
        lumen = np.hypot(x - 0.4 * float(np.sin(number / 9)), y - 0.35 * float(np.cos(number / 13)))
        folds = 1 + 0.09 * np.sin(17 * np.sqrt(lumen + 0.05) + 0.7 * edge + number / 3)
        frame = blend(frame * folds[..., None], _LUMEN, 1.15 - 2.8 * lumen + 0.1 * edge)
        if number in BLEEDING_FRAMES:
            passed = (number - BLEEDING_FRAMES.start) / len(BLEEDING_FRAMES)
            pool = 0.46 - np.hypot(x + 0.3, y - 0.3 + 0.6 * passed) + 0.08 * edge
            frame = blend(frame, _FRESH_BLOOD, np.minimum(9 * pool, 0.92))
            frame = blend(frame, _CLOT, 3 * pool - 0.6)
        writer.write(np.clip(frame * light, 0, 255).astype(np.uint8)[..., ::-1])
    writer.release()


def _wall(random: np.random.Generator, length_px: int) -> np.ndarray:
    def noise(grain_px: float) -> np.ndarray:
        return smooth_noise(random, length_px, SIZE_PX, grain_px)

    wall = np.full((length_px, SIZE_PX, 3), _MUCOSA, np.float32)
    wall = blend(wall, _PALE_MUCOSA, 0.5 + 0.3 * noise(110))
    villi = 0.035 * noise(4) + 0.025 * noise(12) + 0.05 * noise(55)
    return wall * (1 + villi)[..., None]

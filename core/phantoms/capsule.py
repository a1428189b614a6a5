"""A capsule's passage through mucosa-like folds, with one bleed."""

from pathlib import Path

import cv2
import numpy as np

from core.errors import CapsightError
from core.phantoms.texture import blend, smooth_noise

FRAMES = 120
BLEEDING_FRAMES = range(60, 80)
SIZE_PX = 320
LONG_SIZE_PX = 480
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
    writer = _writer(path, SIZE_PX)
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


def write_long_capsule(path: Path, frames: int) -> None:
    """No two frames are alike: each is another view of one wall, which has a few bleeds on it."""
    random, size = np.random.default_rng(5), LONG_SIZE_PX
    wall = _wall(random, 16 * size, 3 * size)
    wall = blend(wall, _FRESH_BLOOD, 6 * (smooth_noise(random, 16 * size, 3 * size, 120) - 2.7))
    wall = np.clip(wall[..., ::-1], 0, 255).astype(np.uint8)
    radius = np.hypot(*(np.mgrid[:size, :size] / (size / 2) - 1))
    light = (255 - 80 * radius**2) * np.clip((1.06 - radius) * 80, 0, 1)
    lamp = np.repeat(light.astype(np.uint8)[..., None], 3, axis=2)
    # Down and up the wall, moving over at each turn.
    travel = (len(wall) - size) // _DRIFT_PX
    writer = _writer(path, size)
    for number in range(frames):
        lap, along = divmod(number, travel)
        top = _DRIFT_PX * (travel - along if lap % 2 else along)
        left = lap * 11 % (2 * size)
        writer.write(cv2.multiply(wall[top : top + size, left : left + size], lamp, scale=1 / 255))
    writer.release()


def _writer(path: Path, size_px: int) -> cv2.VideoWriter:
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), codec, FRAMES_PER_SECOND, (size_px, size_px))
    if not writer.isOpened():
        raise CapsightError(f"{path}: the demo video cannot be written")
    return writer


def _wall(random: np.random.Generator, length_px: int, width_px: int = SIZE_PX) -> np.ndarray:
    def noise(grain_px: float) -> np.ndarray:
        return smooth_noise(random, length_px, width_px, grain_px)

    wall = np.full((length_px, width_px, 3), _MUCOSA, np.float32)
    wall = blend(wall, _PALE_MUCOSA, 0.5 + 0.3 * noise(110))
    villi = 0.035 * noise(4) + 0.025 * noise(12) + 0.05 * noise(55)
    return wall * (1 + villi)[..., None]

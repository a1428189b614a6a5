"""The font of pictures and reports. It comes with the program, so no system font is needed."""

import io
import lzma
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from core import RESOURCES

type Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)


@cache
def font_file() -> bytes:
    return lzma.decompress((RESOURCES / "report" / "wqy-microhei.ttc.xz").read_bytes())


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(font_file()), size_px)


def width_px(text: str, size_px: int) -> float:
    return _font(size_px).getlength(text)


def lettered(
    pixels: np.ndarray,
    words: list[tuple[float, float, str, str]],
    size_px: int,
    boxed: bool = False,
) -> np.ndarray:
    """With white text, on black if `boxed`. `words` are x, y, Pillow's anchor, one line."""
    pixels = pixels.copy()
    for x, y, anchor, text in words:
        cover, left, top = _rendered(text, size_px, anchor)
        left, top, (rows, columns) = left + round(x), top + round(y), cover.shape[:2]
        if boxed and text:
            _window(pixels, left - 2, top - 2, rows + 4, columns + 4)[:] = 0
        if (part := _window(pixels, left, top, rows, columns)).size:
            cover = _window(cover, max(-left, 0), max(-top, 0), *part.shape[:2])
            part[:] = 255 - ((255 - part) * (255 - cover) + 127) // 255
    return pixels


@lru_cache(256)
def _rendered(text: str, size_px: int, anchor: str) -> tuple[np.ndarray, int, int]:
    """How much of each pixel it covers, and its corner. Most words recur in every picture."""
    left, top, right, bottom = map(int, _font(size_px).getbbox(text, anchor=anchor))
    canvas = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(canvas).text((-left, -top), text, 255, _font(size_px), anchor)
    return np.asarray(canvas, np.uint16)[..., None].repeat(3, axis=2), left, top


def _window(pixels: np.ndarray, left: int, top: int, rows: int, columns: int) -> np.ndarray:
    return pixels[max(top, 0) : max(top + rows, 0), max(left, 0) : max(left + columns, 0)]

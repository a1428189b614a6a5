"""A finding as pictures, and those as one captioned sheet. None of them names the patient."""

import struct
import textwrap
import zlib

import numpy as np
from PIL import Image as Canvas

from core.analyses.findings import Result
from core.analyses.overlays import Heatmap, Picture, PicturePanel
from core.export.drawing import SMALL_PX, TILE_PX, fitted_in
from core.export.lettering import lettered, width_px
from core.export.phrases import standing, title, weights_text
from core.images.frames import FrameSequence
from core.images.slide import Slide
from core.images.volume import Volume
from core.review.case import Case, Entry

LINE_PX = 20
MOST_ACROSS = 3
MOST_LINES = 3
HEAT_COLOUR = (0, 230, 255)
HEAT_OPACITY = 0.6
_PNG_RGB = _PNG_FILTER_UP = 2


class Illustrator:
    """Draws the findings of one case. For use on one thread."""

    def __init__(self, case: Case) -> None:
        from core.export.slide_views import SlideViews
        from core.export.volume_views import VolumeViews

        self._image = image = case.image
        self.volume = VolumeViews(case, image) if isinstance(image, Volume) else None
        self.slide = SlideViews(case, image) if isinstance(image, Slide) else None

    def views(self, entry: Entry) -> list[Picture]:
        """Where it lies in the image, and the reader's key images."""
        if drawn := self.volume or self.slide:
            return drawn.of(entry)
        if not isinstance(self._image, FrameSequence):
            return []
        finding, keys = entry.finding, entry.verdict.key_images
        first = [] if finding.key_frame is None else [finding.key_frame]
        pictures = [one for n in first for one in _frame(self._image, n, entry.result)]
        others = dict.fromkeys(key.frame for key in keys if key.frame not in first)
        return pictures + [one for n in others for one in _frame(self._image, n, None)]

    def sheet(self, entry: Entry) -> np.ndarray | None:
        pictures = self.views(entry) + panels(entry)
        heading = f"{title(entry)}. {standing(entry)}. Research use only."
        if entry.result.weights:
            heading += f" Weights: {weights_text(entry.result.weights)}."
        return _sheet(pictures, heading) if pictures else None


def panels(entry: Entry) -> list[Picture]:
    """Those that its model made."""
    found = (one for one in entry.finding.overlays if isinstance(one, PicturePanel))
    return [picture for panel in found for picture in panel.pictures]


def png(pixels: np.ndarray) -> bytes:
    """Of uint8 RGB. libdeflate takes half the time of libpng's zlib, for a smaller file."""
    from imagecodecs import deflate_encode

    rows, columns = pixels.shape[:2]
    lines = pixels.reshape(rows, -1)
    filtered = np.full((rows, 1 + 3 * columns), _PNG_FILTER_UP, np.uint8)
    filtered[0, 1:] = lines[0]
    np.subtract(lines[1:], lines[:-1], out=filtered[1:, 1:])
    header = struct.pack(">2I5B", columns, rows, 8, _PNG_RGB, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + deflate_encode(filtered.tobytes(), 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks
    )


def _frame(frames: FrameSequence, number: int, result: Result | None) -> list[Picture]:
    frame = frames.frame(number)
    if frame is None:
        return []
    pictures = [Picture(f"Frame {number:,}", frame)]
    for heatmap in (one for one in (result.overlays if result else ()) if isinstance(one, Heatmap)):
        tinted, heat = Canvas.fromarray(frame), heatmap.at(number)
        if heat is not None:
            left, top, width, height = map(round, heatmap.bounds_px)
            opacity = Canvas.fromarray((heat * HEAT_OPACITY).astype(np.uint8))
            tinted.paste(HEAT_COLOUR, (left, top), opacity.resize((width, height)))
        pictures.append(Picture(heatmap.legend, np.asarray(tinted)))
    return pictures


def _sheet(pictures: list[Picture], heading: str) -> np.ndarray:
    across = 2 if len(pictures) == 4 else min(len(pictures), MOST_ACROSS)
    headings = _lines(heading, across * TILE_PX)
    captions = [_lines(picture.caption, TILE_PX)[:MOST_LINES] for picture in pictures]
    top_px, row_px = len(headings) * LINE_PX + 4, TILE_PX + max(map(len, captions)) * LINE_PX + 4
    sheet = np.zeros((top_px + -(-len(pictures) // across) * row_px, across * TILE_PX, 3), np.uint8)
    words = [(6.0, 3.0 + n * LINE_PX, "la", line) for n, line in enumerate(headings)]
    for index, (picture, lines) in enumerate(zip(pictures, captions, strict=True)):
        tile = fitted_in(picture.pixels, TILE_PX)
        left, top = index % across * TILE_PX, top_px + index // across * row_px
        x, y = left + (TILE_PX - tile.shape[1]) // 2, top + (TILE_PX - len(tile)) // 2
        sheet[y : y + len(tile), x : x + tile.shape[1]] = tile
        words += [(left + 6, top + TILE_PX + 2 + n * LINE_PX, "la", t) for n, t in enumerate(lines)]
    return lettered(sheet, words, SMALL_PX)


def _lines(text: str, room_px: int) -> list[str]:
    text = " ".join(text.split())
    share = (room_px - 12) / max(width_px(text, SMALL_PX), 1)
    return [text] if share >= 1 else textwrap.wrap(text, max(int(len(text) * share * 0.92), 1))

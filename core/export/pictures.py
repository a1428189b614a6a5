"""A finding as one captioned picture."""

import io
from pathlib import Path

import numpy as np
from PIL import Image as Canvas
from PIL import ImageDraw

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Heatmap, Picture, PicturePanel
from core.analyses.wording import percent
from core.files import write_atomically
from core.images.frames import FrameSequence
from core.readers.series import Image

TILE_PX = 320
LINE_PX = 22
HEAT_COLOUR = (0, 230, 255)
HEAT_OPACITY = 0.6


def finding_picture(finding: Finding, result: Result, image: Image | None) -> Canvas.Image | None:
    panels = [one for one in finding.overlays if isinstance(one, PicturePanel)]
    pictures = [picture for panel in panels for picture in panel.pictures]
    if isinstance(image, FrameSequence) and finding.key_frame is not None:
        pictures += _key_frame(image, finding.key_frame, result)
    if not pictures:
        return None
    score = "" if finding.probability is None else f" {percent(finding.probability)}"
    title = f"{finding.label}{score} ({result.model}, {result.evidence}). Research use only."
    return _side_by_side(pictures, title)


def write_png(path: Path, picture: Canvas.Image) -> None:
    content = io.BytesIO()
    picture.save(content, "PNG", compress_level=1)
    write_atomically(path, content.getvalue())


def _key_frame(frames: FrameSequence, number: int, result: Result) -> list[Picture]:
    frame = frames.frame(number)
    if frame is None:
        return []
    pictures = [Picture(f"Frame {number}", frame)]
    for heatmap in (one for one in result.overlays if isinstance(one, Heatmap)):
        tinted, heat = Canvas.fromarray(frame), heatmap.at(number)
        if heat is not None:
            left, top, width, height = map(round, heatmap.bounds_px)
            opacity = Canvas.fromarray((heat * HEAT_OPACITY).astype(np.uint8))
            tinted.paste(HEAT_COLOUR, (left, top), opacity.resize((width, height)))
        pictures.append(Picture(heatmap.legend, np.asarray(tinted)))
    return pictures


def _side_by_side(pictures: list[Picture], title: str) -> Canvas.Image:
    rows, columns = pictures[0].pixels.shape[:2]
    size = (TILE_PX, round(TILE_PX * rows / columns))
    sheet = Canvas.new("RGB", (TILE_PX * len(pictures), size[1] + 2 * LINE_PX))
    draw = ImageDraw.Draw(sheet)
    draw.text((6, 3), title, font_size=14)
    for index, picture in enumerate(pictures):
        sheet.paste(Canvas.fromarray(picture.pixels).resize(size), (index * TILE_PX, LINE_PX))
        draw.text((index * TILE_PX + 6, LINE_PX + size[1] + 3), picture.caption, font_size=14)
    return sheet

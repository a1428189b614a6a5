"""A slide's JPEG tiles, decoded straight from its TIFF: several times as fast as OpenSlide."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import simplejpeg
import tifffile

VENDORS = ("aperio", "generic-tiff")
"""Those whose levels are plain grids of tiles, with no overlap."""

_START = b"\xff\xd8"
_STORED_AS_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
"""Only the TIFF says that the tiles are not YCbCr. This marker tells the decoder."""


@dataclass(frozen=True, eq=False)
class JpegLevel:
    path: Path
    width_px: int
    height_px: int
    tile_width_px: int
    tile_height_px: int
    offsets: np.ndarray
    sizes: np.ndarray
    header: bytes
    """What stands in the place of each tile's start marker."""
    is_rgb: bool

    def read(self, x: int, y: int, width: int, height: int) -> np.ndarray | None:
        """In this level's pixels. `None` if a tile is missing or odd: OpenSlide is the judge."""
        across, down = self.tile_width_px, self.tile_height_px
        left, right = max(x, 0), min(x + width, self.width_px)
        top, bottom = max(y, 0), min(y + height, self.height_px)
        pixels = np.full((height, width, 3), 255, np.uint8)
        if left >= right or top >= bottom:
            return pixels
        columns = -(-self.width_px // across)
        corners = product(
            range(top // down * down, bottom, down), range(left // across * across, right, across)
        )
        try:
            with self.path.open("rb", buffering=0) as file:
                for tile_y, tile_x in corners:
                    number = tile_y // down * columns + tile_x // across
                    file.seek(self.offsets[number])
                    tile = self._decode(file.read(min(self.sizes[number], 8 * across * down)))
                    x0, x1 = max(left, tile_x), min(right, tile_x + across)
                    y0, y1 = max(top, tile_y), min(bottom, tile_y + down)
                    part = tile[y0 - tile_y : y1 - tile_y, x0 - tile_x : x1 - tile_x]
                    pixels[y0 - y : y1 - y, x0 - x : x1 - x] = part
        except (OSError, ValueError, IndexError):
            return None
        return pixels

    def _decode(self, stored: bytes) -> np.ndarray:
        # A JFIF marker would overrule ours.
        if not stored.startswith(_START) or (self.is_rgb and stored[6:10] == b"JFIF"):
            raise ValueError
        room = np.empty((self.tile_height_px, self.tile_width_px, 3), np.uint8)
        # Strict, because libjpeg otherwise paints over damage and only warns.
        tile = simplejpeg.decode_jpeg(self.header + stored[2:], buffer=room, strict=True)
        if tile.shape != room.shape:
            raise ValueError
        return tile


def jpeg_levels(path: Path) -> dict[tuple[int, int], JpegLevel]:
    """By width and height, the levels that can be read this way."""
    levels: dict[tuple[int, int], JpegLevel] = {}
    try:
        with tifffile.TiffFile(path) as tiff:
            for page in tiff.pages:
                if isinstance(page, tifffile.TiffPage) and (level := _level(path, page)):
                    levels.setdefault((level.width_px, level.height_px), level)
    except (OSError, ValueError):
        return {}
    return levels


def _level(path: Path, page: tifffile.TiffPage) -> JpegLevel | None:
    is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
    if not (
        page.is_tiled
        and page.compression == tifffile.COMPRESSION.JPEG
        and (is_rgb or page.photometric == tifffile.PHOTOMETRIC.YCBCR)
        and page.axes == "YXS"
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
    ):
        return None
    tables = (page.jpegtables or b"")[2:-2]
    return JpegLevel(
        path,
        page.imagewidth,
        page.imagelength,
        page.tilewidth,
        page.tilelength,
        np.array(page.dataoffsets),
        np.array(page.databytecounts),
        _START + _STORED_AS_RGB * is_rgb + tables,
        is_rgb,
    )

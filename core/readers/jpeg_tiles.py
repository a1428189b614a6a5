"""A slide's JPEG tiles, decoded straight from its TIFF: several times as fast as OpenSlide."""

import math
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

    def read(self, x: int, y: int, width: int, height: int, shrink: int) -> np.ndarray | None:
        """In this level's pixels. `None` if a tile is missing or odd: OpenSlide is the judge.

        The decoder itself shrinks by 2, 4 or 8, which saves it most of its work.
        """
        across, down = self.tile_width_px, self.tile_height_px
        if math.gcd(8, x, y, across, down) % shrink:
            return None
        most_bytes = 8 * across * down
        x, y, width, height, across, down, level_width, level_height = (
            -(-value // shrink)
            for value in (x, y, width, height, across, down, self.width_px, self.height_px)
        )
        left, right = max(x, 0), min(x + width, level_width)
        top, bottom = max(y, 0), min(y + height, level_height)
        pixels = np.full((height, width, 3), 255, np.uint8)
        if left >= right or top >= bottom:
            return pixels
        columns = -(-level_width // across)
        corners = product(
            range(top // down * down, bottom, down), range(left // across * across, right, across)
        )
        try:
            with self.path.open("rb", buffering=0) as file:
                for tile_y, tile_x in corners:
                    number = tile_y // down * columns + tile_x // across
                    file.seek(self.offsets[number])
                    tile = self._decode(
                        file.read(min(self.sizes[number], most_bytes)), down, across
                    )
                    x0, x1 = max(left, tile_x), min(right, tile_x + across)
                    y0, y1 = max(top, tile_y), min(bottom, tile_y + down)
                    part = tile[y0 - tile_y : y1 - tile_y, x0 - tile_x : x1 - tile_x]
                    pixels[y0 - y : y1 - y, x0 - x : x1 - x] = part
        except (OSError, ValueError, IndexError):
            return None
        return pixels

    def _decode(self, stored: bytes, rows: int, columns: int) -> np.ndarray:
        # A JFIF marker would overrule ours.
        if not stored.startswith(_START) or (self.is_rgb and stored[6:10] == b"JFIF"):
            raise ValueError
        jpeg = self.header + stored[2:]
        if simplejpeg.decode_jpeg_header(jpeg)[:2] != (self.tile_height_px, self.tile_width_px):
            raise ValueError
        # Strict, because libjpeg otherwise paints over damage and only warns.
        tile = simplejpeg.decode_jpeg(jpeg, min_height=rows, min_width=columns, strict=True)
        if tile.shape != (rows, columns, 3):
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

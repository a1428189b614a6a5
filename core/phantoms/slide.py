"""A tiled pyramid that looks like a section stained with haematoxylin and eosin."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from core.phantoms.texture import blend, smooth_noise

WIDTH_PX, HEIGHT_PX = 4096, 3072
MICRONS_PER_PX = 1.0
NEST_CENTRE_PX, NEST_RADIUS_PX = (2600, 1250), 480
"""Where nuclei crowd together, as in a tumour."""

_GLASS, _EOSIN, _PALE_EOSIN, _NEST = (
    (244, 243, 245),
    (224, 140, 184),
    (243, 206, 224),
    (205, 165, 205),
)
_COARSE = 4
"""Tissue is laid out at this reduction; cells are drawn at full size."""


def write_slide(path: Path) -> None:
    write_pyramid(path, _section(), MICRONS_PER_PX, description="Generated phantom slide")


def write_pyramid(
    path: Path,
    picture: np.ndarray,
    microns_per_px: float,
    description: str = "",
    compression: str = "jpeg",
    icc_profile: bytes | None = None,
) -> None:
    with tifffile.TiffWriter(path) as tiff:
        for level in range(3):
            tiff.write(
                picture,
                photometric="rgb",
                tile=(256, 256),
                compression=compression,
                subfiletype=int(level > 0),
                resolution=(1e4 / (microns_per_px * 4**level),) * 2,
                resolutionunit="CENTIMETER",
                description=description,
                iccprofile=icc_profile,
                metadata=None,
            )
            picture = cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def _section() -> np.ndarray:
    random = np.random.default_rng(4)
    rows, columns = HEIGHT_PX // _COARSE, WIDTH_PX // _COARSE

    def noise(grain_px: float) -> np.ndarray:
        return smooth_noise(random, rows, columns, grain_px)

    y, x = np.mgrid[:rows, :columns].astype(np.float32) * _COARSE
    tissue = 0.8 - np.hypot(2 * x / WIDTH_PX - 1, 2 * y / HEIGHT_PX - 1) + 0.06 * noise(110)
    from_nest = np.hypot(x - NEST_CENTRE_PX[0], y - NEST_CENTRE_PX[1]) / NEST_RADIUS_PX
    nest = np.minimum(1 - from_nest + 0.12 * noise(30), 0.2 + 0.25 * noise(9))
    fat = (noise(90) > 0.7) & (from_nest > 1.4) & (tissue > 0.03)
    fibres = 0.5 + 0.3 * np.sin(7 * noise(45) + noise(6)) + 0.15 * noise(2)
    coarse = blend(np.full((rows, columns, 3), _PALE_EOSIN, np.float32), _EOSIN, fibres)
    coarse = blend(blend(coarse, _NEST, 8 * nest), _GLASS, 1 - 150 * tissue)
    picture = cv2.resize(coarse.astype(np.uint8), (WIDTH_PX, HEIGHT_PX))

    def scatter(share: np.ndarray) -> list[list[int]]:
        places = np.argwhere(random.random(share.shape) < share)[:, ::-1] * _COARSE
        return (places + random.integers(0, _COARSE, places.shape)).tolist()

    for centre in scatter(0.008 * fat):
        radius = int(random.integers(22, 38))
        cv2.circle(picture, centre, radius, _GLASS, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(picture, centre, radius, _EOSIN, 2, cv2.LINE_AA)
    for share, size in ((0.012 * ((tissue > 0.01) & ~fat), (5, 2)), (0.04 * (nest > 0.03), (6, 5))):
        centres = scatter(share)
        for centre, chance in zip(centres, random.random(len(centres)).tolist(), strict=True):
            colour = 70 + 50 * chance, 40 + 35 * chance, 125 + 35 * chance
            cv2.ellipse(
                picture, centre, size, 3600 * chance, 0, 360, colour, cv2.FILLED, cv2.LINE_AA
            )
    return picture

"""Places as a user types them."""

import math

from core.images.geometry import PointMm


def parse_point(text: str) -> PointMm:
    """`X,Y,Z` in LPS millimetres. Raises `ValueError` with a message for the user."""
    try:
        x, y, z = map(float, text.replace("−", "-").split(","))
    except ValueError:
        x = y = z = math.nan
    if not math.isfinite(x + y + z):
        raise ValueError(f"'{text}' is not three numbers X,Y,Z in millimetres")
    return x, y, z

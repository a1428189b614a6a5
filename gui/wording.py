"""Numbers and findings as the window words them."""

import re

from core.analyses.findings import Finding, Result
from core.readers.series import Kind, SeriesInfo

_UNITS = {"mm": "mm", "mm2": "mm²", "mm3": "mm³", "ms": "ms", "hu": "HU", "ml": "ml"}
_INITIALS = {word.lower(): word for word in ("SUV", "LV", "RV", "T1")}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def date(text: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)


def measurement(name: str, value: float) -> str:
    """`long_axis_mm` and 33.2 read "Long axis 33.2 mm"."""
    *words, last = name.split("_")
    amount = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    parts = [*words, amount, _UNITS[last]] if last in _UNITS else [*words, last, amount]
    return sentence(" ".join(_INITIALS.get(part, part) for part in parts))


def flags(result: Result, finding: Finding | None = None) -> str:
    """What goes with a result wherever it is shown."""
    experimental = result.evidence == "experimental"
    return " · ".join(
        ["caution"] * bool(finding and finding.caution) + ["experimental"] * experimental
    )


def location(finding: Finding) -> str:
    """Frames count from 0, as they do in every export."""
    if finding.frames:
        first, last = finding.frames
        return f"Frame {first:,}" if first == last else f"Frames {first:,}–{last:,}"
    if finding.point_mm:
        return "LPS {:.1f}, {:.1f}, {:.1f} mm".format(*finding.point_mm).replace("-", "−")
    if finding.polygon_px:
        x_px, y_px = finding.polygon_px[0]
        return f"Near pixel {x_px:,.0f}, {y_px:,.0f}"
    return ""


def series_title(info: SeriesInfo) -> str:
    return info.description or info.source.name


def series_extent(info: SeriesInfo) -> str:
    if info.kind is Kind.OTHER:
        return "No image to show"
    if info.kind is Kind.SLIDE:
        return f"{info.columns:,} × {info.rows:,}"
    return count(info.frames, "frame" if info.kind is Kind.FRAMES else "image")

"""Numbers and findings as a reader should see them."""

import re

from core.analyses.findings import Finding, Result

_UNITS = {
    "bq_ml": " Bq/ml",
    "mm": " mm",
    "mm2": " mm²",
    "mm3": " mm³",
    "ml": " ml",
    "g": " g",
    "ms": " ms",
    "days": " days",
    "hu": " HU",
    "percent": "%",
    "degrees": "°",
    "px": " px",
    "px2": " px²",
}
"""By the ending of a measurement's name."""
_INITIALS = {
    word.lower(): word for word in ("SUV", "LV", "RV", "T1", "ECV", "MTV", "TLG", "SD", "CT", "PET")
}


def percent(probability: float) -> str:
    """Never 0% or 100%: no model knows that much."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def date(text: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)


def quantity(name: str, value: float) -> tuple[str, str]:
    """`long_axis_mm` and 33.2 read "Long axis" and "33.2 mm"."""
    ending = _ending(name)
    name = name.removesuffix(f"_{ending}") if ending else name
    words = re.sub(r"(?<![a-z])suv_(max|mean|peak)", r"SUV\1", name).split("_")
    label = sentence(" ".join(_INITIALS.get(word, word) for word in words))
    small = abs(value) < 0.001
    amount = f"{value:z,.0f}" if abs(value) >= 100 or small else f"{value:.3g}"
    return label, amount.replace("-", "−") + (_UNITS[ending] if ending else "")


def unit(name: str) -> str:
    """That of a measurement or a setting; empty if its name ends in none."""
    return _UNITS.get(_ending(name), "").strip()


def _ending(name: str) -> str:
    return next((one for one in _UNITS if name.endswith(f"_{one}")), "")


def measurement(name: str, value: float) -> str:
    return " ".join(quantity(name, value))


def flags(result: Result, finding: Finding | None = None) -> str:
    """What goes with a result wherever it is shown."""
    experimental = result.evidence == "experimental"
    return " · ".join(
        ["caution"] * bool(finding and finding.caution) + ["experimental"] * experimental
    )


def frame_range(first: int, last: int) -> str:
    return f"Frame {first:,}" if first == last else f"Frames {first:,}–{last:,}"


def location(finding: Finding) -> str:
    """Frames count from 0, as they do in every export."""
    if finding.frames:
        return frame_range(*finding.frames)
    if finding.point_mm:
        return "LPS {:.1f}, {:.1f}, {:.1f} mm".format(*finding.point_mm).replace("-", "−")
    if finding.polygon_px:
        x_px, y_px = finding.polygon_px[0]
        return f"Near pixel {x_px:,.0f}, {y_px:,.0f}"
    return ""

"""Series as the window words them, and the core's wording under the same name."""

from core.analyses.wording import count, flags, frame_range, location, sentence
from core.analyses.wording import date as iso_date
from core.readers.series import Kind, SeriesInfo
from gui import privacy

__all__ = ["count", "flags", "frame_range", "location", "sentence"]


def date(text: str) -> str:
    return privacy.date(iso_date(text))


def series_title(info: SeriesInfo) -> str:
    info = privacy.info(info)
    return info.description or info.source.name


def series_extent(info: SeriesInfo) -> str:
    if info.kind is Kind.OTHER:
        return "No image to show"
    if info.kind is Kind.SLIDE:
        return f"{info.columns:,} × {info.rows:,}"
    return count(info.frames, "frame" if info.kind is Kind.FRAMES else "image")

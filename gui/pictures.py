"""Arrays as Qt images, and the marks that every view draws alike."""

from bisect import bisect_right

import numpy as np
from PySide6.QtCore import QMarginsF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetrics, QImage, QPainter, QPen

from gui import theme


def rgb_image(pixels: np.ndarray) -> QImage:
    """A copy of (rows, columns, 3) uint8 in the format that Qt draws fastest. Any thread."""
    pixels = np.ascontiguousarray(pixels)
    rows, columns, _ = pixels.shape
    view = QImage(pixels.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)


def hatch(colour: str) -> QBrush:
    """Marks what was not read or not analysed, so that it cannot pass for normal."""
    return QBrush(QColor(colour), Qt.BrushStyle.BDiagPattern)


def draw_tag(painter: QPainter, corner: QPointF, text: str, colour: str = theme.TEXT) -> QRectF:
    """Text on a dark plate, legible on any image. Returns the plate."""
    metrics = painter.fontMetrics()
    plate = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(text), metrics.height())
    plate = plate.marginsAdded(QMarginsF(0, 0, 14, 8))
    painter.fillRect(plate, QColor(0, 0, 0, 190))
    painter.setPen(QColor(colour))
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
    return plate


def draw_cursor(painter: QPainter, rect: QRect) -> None:
    """Round the row of a list that Return would choose."""
    painter.setPen(QPen(QColor(theme.ACCENT), 2))
    painter.drawRect(rect.adjusted(3, 3, -3, -3))


def two_lines(painter: QPainter, text: str, width_px: int) -> list[str]:
    """One line if it fits. Else two, broken after a separator if one is near, and keeping the end.

    Series' names often differ only at their ends, and have underscores for spaces.
    """
    metrics, width_px = row_metrics(painter), width_px - 1  # Advances are rounded.
    if metrics.horizontalAdvance(text) <= width_px:
        return [text]
    ends = range(min(len(text), width_px))
    fits = bisect_right(ends, width_px, key=lambda end: metrics.horizontalAdvance(text[:end])) - 1
    for end in (max(text.rfind(mark, 0, fits) for mark in " _-^") + 1, fits):
        if end and metrics.horizontalAdvance(text[end:]) <= width_px:
            return [text[:end], text[end:]]
    return [text[:fits], metrics.elidedText(text[fits:], Qt.TextElideMode.ElideLeft, width_px)]


def row_metrics(painter: QPainter, *, small: bool = False) -> QFontMetrics:
    return QFontMetrics(_font(painter, small=small, bold=False))


def _font(painter: QPainter, *, small: bool, bold: bool) -> QFont:
    font = QFont(painter.font())
    font.setPixelSize(11 if small else 13)
    font.setBold(bold)
    return font


def draw_line(
    painter: QPainter,
    rect: QRect,
    text: str,
    colour: str = theme.TEXT,
    *,
    small: bool = False,
    bold: bool = False,
    right: bool = False,
) -> QRect:
    """One elided line of a list's row. Returns the room left of a line set on the `right`."""
    painter.setFont(_font(painter, small=small, bold=bold))
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    drawn = painter.drawText(
        rect, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text
    )
    return rect.adjusted(0, 0, -drawn.width() - 6, 0)

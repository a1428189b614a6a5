"""Arrays as Qt images, and the marks that every view draws alike."""

import numpy as np
from PySide6.QtCore import QMarginsF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter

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
    font = painter.font()
    font.setPixelSize(11 if small else 13)
    font.setBold(bold)
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    drawn = painter.drawText(
        rect, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text
    )
    return rect.adjusted(0, 0, -drawn.width() - 6, 0)

"""A card's ROC, calibration and confusion plots, as pictures for a sheet."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, QUrl
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTextDocument
from PySide6.QtWidgets import QTextBrowser

from core.runtime.cards import Curves
from gui import theme

SIDE_PX = 212
_AREA = QRectF(42, 24, 156, 150)
_CENTRED = Qt.AlignmentFlag.AlignCenter


class Plotted(NamedTuple):
    name: str
    colour: str
    curves: Curves


def plots_html(page: QTextBrowser, models: Sequence[Plotted]) -> str:
    """Gives the pictures to `page`. Empty if there are no curves."""
    painters: list[Callable[[QPainter], None]] = []
    if any(one.curves.roc for one in models):
        painters.append(partial(_roc, models))
    if any(one.curves.calibration for one in models):
        painters.append(partial(_calibration, models))
    painters += [partial(_confusion, one) for one in models if one.curves.confusion]
    tags = []
    for number, paint in enumerate(painters):
        scale = page.devicePixelRatioF()
        picture = QImage(
            round(SIDE_PX * scale), round(SIDE_PX * scale), QImage.Format.Format_ARGB32
        )
        picture.setDevicePixelRatio(scale)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = page.font()
            font.setPixelSize(11)
            painter.setFont(font)
            paint(painter)
        kind = QTextDocument.ResourceType.ImageResource
        page.document().addResource(kind, QUrl(f"plot:{number}"), picture)
        tags.append(f"<img src='plot:{number}' width='{SIDE_PX}' height='{SIDE_PX}'>")
    return f"<p>{' '.join(tags)}</p>" if tags else ""


def _at(x: float, y: float) -> QPointF:
    return QPointF(_AREA.left() + x * _AREA.width(), _AREA.bottom() - y * _AREA.height())


def _frame(
    painter: QPainter, title: str, across: str, up: str, ticks: Sequence[tuple[float, str, str]]
) -> None:
    """Each tick has its place, and its words across and up."""
    painter.setPen(QColor(theme.TEXT))
    painter.drawText(QRectF(_AREA.left() - 14, 0, _AREA.width() + 28, 22), _CENTRED, title)
    painter.setPen(QColor(theme.BORDER))
    painter.drawRect(_AREA)
    painter.setPen(QColor(theme.MUTED))
    painter.drawText(QRectF(_AREA.left(), SIDE_PX - 20, _AREA.width(), 18), _CENTRED, across)
    for place, words, _ in ticks:
        painter.drawText(QRectF(_at(place, 0).x() - 40, _AREA.bottom(), 80, 18), _CENTRED, words)
    painter.save()
    painter.rotate(-90)
    painter.drawText(QRectF(-_AREA.bottom(), 4, _AREA.height(), 18), _CENTRED, up)
    for place, _, words in ticks:
        painter.drawText(QRectF(-_at(0, place).y() - 40, 23, 80, 18), _CENTRED, words)
    painter.restore()


def _square(painter: QPainter, title: str, across: str, up: str) -> None:
    _frame(painter, title, across, up, [(one, f"{one:g}", f"{one:g}") for one in (0, 0.5, 1)])
    painter.setPen(QPen(QColor(theme.MUTED), 1, Qt.PenStyle.DotLine))
    painter.drawLine(_at(0, 0), _at(1, 1))


def _line(painter: QPainter, colour: str, points: Sequence[tuple[float, float]]) -> None:
    painter.setPen(QPen(QColor(colour), 1.6))
    painter.setBrush(QColor(colour))
    painter.drawPolyline([_at(*point) for point in points])


def _roc(models: Sequence[Plotted], painter: QPainter) -> None:
    _square(painter, "ROC", "1 − specificity", "Sensitivity")
    for one in models:
        _line(painter, one.colour, one.curves.roc)


def _calibration(models: Sequence[Plotted], painter: QPainter) -> None:
    _square(painter, "Calibration", "Probability given", "Share that is abnormal")
    for one in models:
        bands = one.curves.calibration
        _line(painter, one.colour, [(band.probability, band.abnormal_share) for band in bands])
        for band in bands:
            radius = 1 + 4 * (band.images / max(1, *(each.images for each in bands))) ** 0.5
            painter.drawEllipse(_at(band.probability, band.abnormal_share), radius, radius)


def _confusion(model: Plotted, painter: QPainter) -> None:
    first, last = "negative", "positive"  # A card's own word, such as "benign", may claim too much.
    _frame(painter, model.name, "Predicted", "Label", [(0.25, first, last), (0.75, last, first)])
    for row, counts in enumerate(model.curves.confusion or ()):
        for column, count in enumerate(counts):
            cell = QRectF(_at(column / 2, 1 - row / 2), _AREA.size() / 2)
            share, colour = count / max(sum(counts), 1), QColor(model.colour)
            colour.setAlphaF(0.55 * share)
            painter.fillRect(cell, colour)
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(cell, _CENTRED, f"{count:,}\n{share:.0%}")

"""The whole study in one strip: scores, threshold, gaps and the current frame."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRect, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from core.analyses.overlays import ScoreTrack
from core.analyses.wording import percent
from gui import theme, wording
from gui.pictures import rgb_image

HEIGHT_PX = 64
UNREADABLE_BAND_PX = 6
BELOW_THRESHOLD = "#4f7594"
NOT_ANALYSED = "#4a5462"
UNREADABLE = "#c58af9"


@dataclass(frozen=True)
class Columns:
    """A value for each pixel column. Each takes its worst frame, so one frame is never lost."""

    peak: np.ndarray
    unscored: np.ndarray
    unreadable: np.ndarray

    @classmethod
    def of(cls, track: ScoreTrack, width: int) -> "Columns":
        starts = np.arange(width) * len(track.scores) // width
        return cls(
            np.fmax.reduceat(track.scores, starts),
            np.logical_or.reduceat(np.isnan(track.scores), starts),
            np.logical_or.reduceat(track.unreadable, starts),
        )


def _rgb(colour: str) -> tuple[int, int, int]:
    parsed = QColor(colour)
    return parsed.red(), parsed.green(), parsed.blue()


def _strip(track: ScoreTrack | None, width: int, height: int) -> QImage:
    heights = np.arange(height)[::-1, None]
    paint = ((np.arange(width) - heights) % 8 == 0).view(np.uint8)
    if track:
        columns = Columns.of(track, width)
        paint &= columns.unscored
        # A scored frame always has a bar, however low, to tell it from an unscored one.
        bars = heights < np.maximum(columns.peak * height, 2)
        paint = np.where(bars, np.where(columns.peak >= track.threshold, 3, 2), paint)
        paint[:UNREADABLE_BAND_PX, columns.unreadable] = 4
    colours = (theme.BACKGROUND, NOT_ANALYSED, BELOW_THRESHOLD, theme.FINDING, UNREADABLE)
    return rgb_image(np.array([_rgb(colour) for colour in colours], np.uint8).take(paint, axis=0))


class Timeline(QWidget):
    sought = Signal(int)

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.setFixedHeight(HEIGHT_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Timeline")
        self.frames = frames
        self._track: ScoreTrack | None = None
        self._number = 0
        self._strip: QImage | None = None

    def set_track(self, track: ScoreTrack | None) -> None:
        self._track, self._strip = track, None
        self.update()

    def set_position(self, number: int) -> None:
        moved = self._x_of(number) != self._x_of(self._number)
        self._number = number
        if moved:
            self.update()

    def _x_of(self, number: int) -> int:
        return int((number + 0.5) * self.width() / self.frames)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._strip = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.sought.emit(int(event.position().x() * self.frames / self.width()))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._strip is None:
            self._strip = _strip(self._track, self.width(), self.height())
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._strip)
            if self._track:
                y = round((1 - self._track.threshold) * (self.height() - 1))
                painter.setPen(QPen(QColor(theme.MUTED), 1, Qt.PenStyle.DashLine))
                painter.drawLine(0, y, self.width(), y)
            painter.fillRect(QRect(self._x_of(self._number) - 1, 0, 2, self.height()), theme.TEXT)


class TimelineKey(QWidget):
    """Says what the timeline's marks mean."""

    def __init__(self) -> None:
        super().__init__()
        font = self.font()
        font.setPixelSize(11)
        self.setFont(font)
        self.setFixedHeight(16)
        self.entries: list[tuple[str, str]] = []
        self.set_track(None)

    def set_track(self, track: ScoreTrack | None) -> None:
        self.entries = [(NOT_ANALYSED, "Not analysed")]
        if track:
            threshold = percent(track.threshold)
            self.entries = [
                (theme.FINDING, f"{wording.sentence(track.label)} from {threshold} (dashed)"),
                (BELOW_THRESHOLD, "Lower"),
            ]
            if unscored := int(np.isnan(track.scores).sum()):
                self.entries.append((NOT_ANALYSED, f"{unscored:,} not analysed"))
            if unreadable := int(track.unreadable.sum()):
                self.entries.append((UNREADABLE, f"{unreadable:,} unreadable"))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        x = 0
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.MUTED))
            for colour, text in self.entries:
                if colour == NOT_ANALYSED:
                    painter.drawImage(x, 3, _strip(None, 10, 10))
                    painter.drawRect(x, 3, 9, 9)
                else:
                    painter.fillRect(x, 3, 10, 10, QColor(colour))
                painter.drawText(QPointF(x + 15, 12), text)
                x += 30 + painter.fontMetrics().horizontalAdvance(text)

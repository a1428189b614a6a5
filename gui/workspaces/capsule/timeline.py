"""The whole study in one strip: landmarks, findings, scores, colour and what has been reviewed."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from core.analyses.overlays import ScoreTrack
from core.analyses.wording import percent
from gui import theme
from gui.pictures import rgb_image
from gui.workspaces.capsule.study import Study

SCORES_TOP_PX, SCORES_PX = 15, 40
COLOUR_TOP_PX, COLOUR_PX = 56, 13
SEEN_TOP_PX, SEEN_PX = 71, 5
BAND_PX = 5
SNAP_PX = 3
BELOW_THRESHOLD = "#4f7594"
NOT_ANALYSED = "#4a5462"
UNREADABLE = "#c58af9"
POOR_VIEW = "#a9b04a"
SEEN = "#b9c4d2"


def _starts(frames: int, width: int) -> np.ndarray:
    return np.arange(width) * frames // width


def _means(values: np.ndarray, counted: np.ndarray, width: int) -> np.ndarray:
    """For each pixel column, the mean of (frames, channels) over its `counted` frames."""
    starts = _starts(len(values), width)
    counts = np.add.reduceat(counted, starts, dtype=np.uint32)
    return np.add.reduceat(values, starts, dtype=np.uint32) / np.maximum(counts, 1)[:, None]


@dataclass(frozen=True)
class Columns:
    """A value for each pixel column. Each takes its worst frame, so one frame is never lost."""

    peak: np.ndarray
    unscored: np.ndarray
    unreadable: np.ndarray

    @classmethod
    def of(cls, track: ScoreTrack, width: int) -> Columns:
        starts = _starts(len(track.scores), width)
        return cls(
            np.fmax.reduceat(track.scores, starts),
            np.logical_or.reduceat(np.isnan(track.scores), starts),
            np.logical_or.reduceat(track.unreadable, starts),
        )


def _rgb(*colours: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


def _score_strip(track: ScoreTrack | None, width: int, height: int) -> QImage:
    heights = np.arange(height)[::-1, None]
    paint = ((np.arange(width) - heights) % 8 == 0).view(np.uint8)
    if track:
        columns = Columns.of(track, width)
        paint &= columns.unscored
        # A scored frame always has a bar, however low, to tell it from an unscored one.
        bars = heights < np.maximum(columns.peak * height, 2)
        paint = np.where(bars, np.where(columns.peak >= track.threshold, 3, 2), paint)
        paint[:BAND_PX, columns.unreadable] = 4
    colours = _rgb(theme.BACKGROUND, NOT_ANALYSED, BELOW_THRESHOLD, theme.FINDING, UNREADABLE)
    return rgb_image(colours.take(paint, axis=0))


def _colour_strip(track: ScoreTrack | None, width: int) -> QImage:
    if not (track and track.looks):
        return QImage()
    means = _means(track.looks.colours, ~np.isnan(track.scores), width)
    return rgb_image(means.astype(np.uint8)[None])


def _seen_strip(seen: np.ndarray, width: int) -> QImage:
    """Full brightness only where every frame was seen."""
    share = _means(seen[:, None], np.ones_like(seen), width)
    share = np.where((share > 0) & (share < 1), 0.15 + 0.35 * share, share)
    unseen, whole = _rgb(theme.BORDER, SEEN).astype(float)
    return rgb_image((unseen + share * (whole - unseen)).astype(np.uint8)[None])


class Timeline(QWidget):
    def __init__(self, study: Study) -> None:
        super().__init__()
        self.setFixedHeight(SEEN_TOP_PX + SEEN_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Timeline")
        self._study, self._frames = study, len(study.player.frames)
        self._x = 0
        self._backdrop: QImage | None = None
        study.changed.connect(self.refresh)
        study.player.moved.connect(self._follow_player)

    def refresh(self) -> None:
        self._backdrop = None
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._backdrop = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A column holds many frames, so a click on a flagged one means its best."""
        x, track = event.position().x(), self._study.track
        frame = self._frame_at(x)
        if track and self._frames > self.width():
            start = self._frame_at(x - SNAP_PX)
            near = np.nan_to_num(track.scores[start : self._frame_at(x + SNAP_PX) + 1])
            frame = start + int(near.argmax()) if near.max() >= track.threshold else frame
        self._study.player.scrubbing = True
        self._study.visit(frame)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._study.visit(self._frame_at(event.position().x()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._study.player.scrubbing = False
        self._study.player.moved.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._backdrop is None:
            self._backdrop = self._drawn_backdrop()
        self._x = self._x_of(self._study.player.number or 0)
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._backdrop)
            painter.fillRect(QRect(self._x - 1, SCORES_TOP_PX, 2, self.height()), theme.TEXT)

    def _follow_player(self) -> None:
        if self._x != self._x_of(self._study.player.number or 0):
            self.update()

    def _x_of(self, number: float) -> int:
        return int((number + 0.5) * self.width() / self._frames)

    def _frame_at(self, x: float) -> int:
        return max(0, min(int(x * self._frames / self.width()), self._frames - 1))

    def _band(self, first: int, last: int, top: int) -> QRect:
        left, right = self._x_of(first - 0.5), self._x_of(last + 0.5)
        return QRect(left - (right - left < 3), top, max(right - left, 3), BAND_PX)

    def _drawn_backdrop(self) -> QImage:
        study, width, ratio = self._study, self.width(), self.devicePixelRatioF()
        image = QImage(self.size() * ratio, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(ratio)
        image.fill(theme.PANEL)
        with QPainter(image) as painter:
            for top, height, strip in (
                (SCORES_TOP_PX, SCORES_PX, _score_strip(study.track, width, SCORES_PX)),
                (COLOUR_TOP_PX, COLOUR_PX, _colour_strip(study.track, width)),
                (SEEN_TOP_PX, SEEN_PX, _seen_strip(study.review.seen, width)),
            ):
                painter.drawImage(QRect(0, top, width, height), strip)
            if study.track:
                y = SCORES_TOP_PX + round((1 - study.track.threshold) * (SCORES_PX - 1))
                painter.setPen(QPen(QColor(theme.MUTED), 1, Qt.PenStyle.DashLine))
                painter.drawLine(0, y, width, y)
            for stretch in study.stretches:
                band = self._band(stretch.first, stretch.last, SCORES_TOP_PX + BAND_PX)
                painter.fillRect(band, POOR_VIEW)
            for mark in study.findings.values():
                if mark.decision.is_confirmed:
                    band = self._band(mark.first, mark.last, SCORES_TOP_PX - BAND_PX + 1)
                    painter.fillRect(band, theme.ACCEPTED)
            self._draw_landmarks(painter)
        return image

    def _draw_landmarks(self, painter: QPainter) -> None:
        font = self.font()
        font.setPixelSize(10)
        painter.setFont(font)
        painter.setPen(QColor(theme.ACCENT))
        free_x = 0
        for organ, frame in self._study.transit.landmarks.items():
            x, text = self._x_of(frame), organ.capitalize()
            painter.drawLine(x, 0, x, COLOUR_TOP_PX + COLOUR_PX)
            text_px = painter.fontMetrics().horizontalAdvance(text)
            left = min(max(x + 3, free_x), self.width() - text_px)
            painter.drawText(left, 9, text)
            free_x = left + text_px + 6


class TimelineKey(QWidget):
    """Says what the timeline's marks mean, and how many frames each covers."""

    def __init__(self, study: Study) -> None:
        super().__init__()
        font = self.font()
        font.setPixelSize(11)
        self.setFont(font)
        self.setFixedHeight(16)
        self._study = study
        study.changed.connect(self.update)

    def entries(self) -> list[tuple[str, str]]:
        track, seen = self._study.track, self._study.review.seen
        entries = [(SEEN, f"{np.count_nonzero(seen):,} reviewed")]
        if not track:
            return [*entries, (NOT_ANALYSED, "Not analysed")]
        flagged = np.count_nonzero(track.scores >= track.threshold)
        entries.append((theme.FINDING, f"{flagged:,} flagged, from {percent(track.threshold)}"))
        counts = (
            (NOT_ANALYSED, np.count_nonzero(np.isnan(track.scores)), "not analysed"),
            (UNREADABLE, np.count_nonzero(track.unreadable), "unreadable"),
            (POOR_VIEW, sum(one.frames for one in self._study.stretches), "in poor view"),
        )
        return entries + [(colour, f"{count:,} {text}") for colour, count, text in counts if count]

    def paintEvent(self, event: QPaintEvent) -> None:
        x = 0
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.MUTED))
            for colour, text in self.entries():
                if colour == NOT_ANALYSED:
                    painter.drawImage(x, 3, _score_strip(None, 10, 10))
                    painter.drawRect(x, 3, 9, 9)
                else:
                    painter.fillRect(x, 3, 10, 10, QColor(colour))
                painter.drawText(QPointF(x + 15, 12), text)
                x += 27 + painter.fontMetrics().horizontalAdvance(text)

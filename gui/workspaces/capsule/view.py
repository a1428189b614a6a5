"""One frame with its heatmap and its score."""

import math

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.analyses.findings import Result
from core.analyses.overlays import Heatmap, ScoreTrack
from core.analyses.wording import percent
from gui import theme, wording
from gui.pictures import draw_tag, hatch
from gui.workspaces.capsule.player import Player
from gui.workspaces.heat import HeatControl, heat_image


class FrameView(QWidget):
    def __init__(self, player: Player, heat_control: HeatControl) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 200)
        self._player = player
        self._heat_control = heat_control
        self.heatmaps: list[Heatmap] = []
        self.tracks: list[tuple[Result, ScoreTrack]] = []

    def frame_rect(self) -> QRectF:
        image, frames = self._player.image, self._player.frames
        size = QSizeF(frames.columns, frames.rows) if image.isNull() else QSizeF(image.size())
        rect = QRectF(QPointF(), size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        rect.moveCenter(QRectF(self.rect()).center())
        return rect

    def captions(self) -> list[tuple[str, str]]:
        """What is said of the frame on screen, with each line's colour."""
        lines = []
        for result, track in self.tracks:
            score = float(track.scores[self._player.number])
            if math.isnan(score):
                lines.append(("Not analysed", theme.MUTED))
            else:
                text = f"{wording.sentence(track.label)} {percent(score)}"
                if result.evidence == "experimental":
                    text += " · experimental"
                lines.append((text, theme.FINDING if score >= track.threshold else theme.TEXT))
        return lines

    def paintEvent(self, event: QPaintEvent) -> None:
        number, image = self._player.number, self._player.image
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if number is None:
                return
            rect = self.frame_rect()
            if image.isNull():
                painter.fillRect(rect, hatch(theme.BORDER))
                painter.setPen(QColor(theme.WARNING))
                text = f"Frame {number:,} could not be read"
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
            else:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(rect, image)
                self._draw_heat(painter, rect, number)
            corner = QPointF(8, 8)
            for text, colour in self.captions():
                corner = draw_tag(painter, corner, text, colour).bottomLeft()

    def _draw_heat(self, painter: QPainter, rect: QRectF, number: int) -> None:
        frames = self._player.frames
        painter.save()
        painter.setOpacity(self._heat_control.opacity)
        painter.translate(rect.topLeft())
        painter.scale(rect.width() / frames.columns, rect.height() / frames.rows)
        for heatmap in self.heatmaps:
            if (heat := heatmap.at(number)) is not None:
                painter.drawImage(QRectF(*heatmap.bounds_px), heat_image(heat))
        painter.restore()

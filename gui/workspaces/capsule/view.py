"""A page of frames with their heatmaps and scores, and the magnifier."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from core.analyses.overlays import Heatmap
from core.analyses.wording import percent
from core.images.outlines import outlines
from gui import theme, wording
from gui.pictures import draw_tag, hatch
from gui.workspaces.capsule.study import Study
from gui.workspaces.heat import HeatControl, heat_image

GAP_PX = 4
LENS_RADIUS_PX = 130
LENS_ZOOM = 3
OUTLINE_LEVEL = 128
OUTLINE = "#7ffcff"
ROOMY_PX = 330
"""A narrower frame has a short caption."""


class FrameView(QWidget):
    opened = Signal(int)
    """The reader wants this frame on its own."""

    def __init__(self, study: Study, heat_control: HeatControl) -> None:
        super().__init__(mouseTracking=True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 160)
        self.setAccessibleName("Frames")
        self.heatmaps: list[Heatmap] = []
        self.magnifying = False
        self._study, self._player = study, study.player
        self._heat_control = heat_control
        self._pointer: QPointF | None = None
        self._held = False

    def frame_rects(self) -> dict[int, QRectF]:
        """Where each frame of the page is drawn, in the grid that makes them largest."""
        frames, count = self._player.frames, self._player.page_size

        def size_in(columns: int) -> QSizeF:
            room = QSizeF(self.width() / columns, self.height() / (count // columns))
            return QSizeF(frames.columns, frames.rows).scaled(
                room, Qt.AspectRatioMode.KeepAspectRatio
            )

        grids = (columns for columns in range(count, 0, -1) if count % columns == 0)
        columns = max(grids, key=lambda columns: size_in(columns).width())
        size, gap = size_in(columns), GAP_PX / 2 * (count > 1)
        left = (self.width() - columns * size.width()) / 2
        top = (self.height() - count // columns * size.height()) / 2
        return {
            number: QRectF(QPointF(left, top), size)
            .translated(index % columns * size.width(), index // columns * size.height())
            .adjusted(gap, gap, -gap, -gap)
            for index, number in enumerate(self._player.page)
        }

    def captions(self, number: int, roomy: bool = True) -> list[tuple[str, str]]:
        """What is said of a frame, with each line's colour."""
        track, origin = self._study.track, self._study.origin
        name = f"{number:,}" if self._player.page_size > 1 else ""
        if not (track and origin):
            return [(name, theme.MUTED)] if name else []
        score = float(track.scores[number])
        if math.isnan(score):
            said, colour = ["Not analysed"], theme.MUTED
        else:
            said = [
                f"{wording.sentence(track.label)} {percent(score)}" if roomy else percent(score)
            ]
            said += ["experimental"] * (roomy and origin.evidence == "experimental")
            colour = theme.FINDING if score >= track.threshold else theme.TEXT
        lines = [(" · ".join(filter(None, [name, *said])), colour)]
        if track.looks and (track.looks.dark[number] or track.looks.obscured[number]):
            lines.append(("Dark" if track.looks.dark[number] else "Obscured", theme.WARNING))
        return lines

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if self.magnifying or self._held:
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer, self._held = event.position(), True
        if focused := self.window().focusWidget():
            focused.clearFocus()  # A comment gives the keys back.
        if (number := self._frame_under_pointer()) is not None:
            self._study.pick(number)
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._held = False
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (number := self._frame_under_pointer()) is not None:
            self.opened.emit(number)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        rects = self.frame_rects()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for number, rect in rects.items():
                self._draw_frame(painter, rect, number)
                self._draw_notes(painter, rect, number)
            if (self.magnifying or self._held) and self._pointer:
                self._draw_lens(painter, self._pointer, rects)
        if rects:
            self._player.note_painted()

    def _frame_under_pointer(self) -> int | None:
        rects, pointer = self.frame_rects(), self._pointer
        return next((n for n, rect in rects.items() if pointer and rect.contains(pointer)), None)

    def _draw_frame(self, painter: QPainter, rect: QRectF, number: int) -> None:
        image = self._player.page[number]
        if image.isNull():
            painter.fillRect(rect, hatch(theme.BORDER))
            painter.setPen(QColor(theme.WARNING))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(rect, flags, f"Frame {number:,} could not be read")
            return
        painter.drawImage(rect, image)
        painter.save()
        painter.translate(rect.topLeft())
        painter.scale(rect.width() / image.width(), rect.height() / image.height())
        pen = QPen(QColor(OUTLINE), self.devicePixelRatioF())
        pen.setCosmetic(True)
        for heatmap in self.heatmaps:
            if (heat := heatmap.at(number)) is None:
                continue
            left, top, width, height = heatmap.bounds_px
            painter.setOpacity(self._heat_control.opacity)
            painter.drawImage(QRectF(left, top, width, height), heat_image(heat))
            # The outline stays when the fill is turned down, to leave the lesion itself bare.
            painter.setOpacity(1)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen)
            for outline in outlines(heat, OUTLINE_LEVEL):
                corners = (outline * (width, height) + (left, top)).tolist()
                painter.drawPolygon(QPolygonF([QPointF(x, y) for x, y in corners]))
        painter.restore()

    def _draw_notes(self, painter: QPainter, rect: QRectF, number: int) -> None:
        several, track = self._player.page_size > 1, self._study.track
        if several and track and track.scores[number] >= track.threshold:
            painter.setPen(QPen(QColor(theme.FINDING), 2))
            painter.drawRect(rect)
        if several and number == self._study.frame and not self._player.playing:
            painter.setPen(QPen(QColor(theme.ACCENT), 2))
            painter.drawRect(rect.adjusted(2, 2, -2, -2))
        painter.save()
        roomy = not several or rect.width() > ROOMY_PX
        if several:
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
        corner = rect.topLeft() + QPointF(3, 3) if several else QPointF(8, 8)
        for text, colour in self.captions(number, roomy):
            corner = draw_tag(painter, corner, text, colour).bottomLeft()
        painter.restore()

    def _draw_lens(self, painter: QPainter, centre: QPointF, rects: dict[int, QRectF]) -> None:
        """The bare picture, so the lens is also a way to look under the heatmap."""
        if (number := self._frame_under_pointer()) is None:
            return
        lens, rect = QPainterPath(), rects[number]
        lens.addEllipse(centre, LENS_RADIUS_PX, LENS_RADIUS_PX)
        painter.setClipPath(lens)
        painter.fillPath(lens, QColor(theme.CANVAS))
        enlarged = QRectF(centre + (rect.topLeft() - centre) * LENS_ZOOM, rect.size() * LENS_ZOOM)
        painter.drawImage(enlarged, self._player.page[number])
        painter.setClipping(False)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(lens, QPen(QColor(theme.TEXT), 2))

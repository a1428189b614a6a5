"""Everything that is drawn over a pane's pixels."""

from collections.abc import Iterable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPainterPath, QPen, QPolygonF

from core.images import display
from core.images.planes import Plane, Viewport, edge_letters
from core.images.sections import Section
from core.images.volume import Volume
from gui import theme
from gui.pictures import hatch

MEASUREMENT = "#7ee0a3"
PLANE_COLOURS = {Plane.AXIAL: "#f08a80", Plane.CORONAL: "#8fd67f", Plane.SAGITTAL: "#f0dc6e"}
_MARGIN_PX = 6
_STRIP_PX = 10
_CROSSHAIR_GAP_PX = 14
_HANDLE_PX = 2.5
_PLATE = QColor(0, 0, 0, 175)
_SHADOW = QPen(QColor(0, 0, 0, 200), 1)
_TINT_ALPHA = 48
_LEGEND_PX = (8, 150)


class Marks:
    """Draws on one pane during one repaint. Text is always plain."""

    def __init__(self, painter: QPainter, viewport: Viewport) -> None:
        self._painter, self._viewport = painter, viewport
        self._width, self._height = viewport.width_px, viewport.height_px
        self._metrics = painter.fontMetrics()
        self._line_px = self._metrics.height()
        self._plates: list[QRectF] = []
        self._labelled: list[tuple[np.ndarray, Sequence[str], str]] = []
        self.written: list[str] = []

    def missing(self, section: Section) -> None:
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(hatch(theme.WARNING))
        for band in section.missing_bands_mm():
            self._painter.drawPolygon(self._polygon(band))
        self._painter.setBrush(Qt.BrushStyle.NoBrush)

    def crosshair(self, point_mm: np.ndarray, normal: np.ndarray, plane: Plane) -> None:
        """Where another pane cuts this one. It parts at the cursor, so as not to hide a lesion."""
        direction = self._viewport.crossing_px(normal)
        if direction is None:
            return
        colour = QColor(PLANE_COLOURS[plane])
        colour.setAlpha(170)
        self._painter.setPen(QPen(colour, 1))
        centre = self._viewport.to_screen(point_mm)
        far_px = self._width + self._height + np.abs(centre).sum()
        for way in (direction, -direction):
            ends = *(centre + way * _CROSSHAIR_GAP_PX), *(centre + way * far_px)
            self._painter.drawLine(QLineF(*ends))

    def strokes(
        self,
        strokes_mm: Iterable[np.ndarray],
        colour: str,
        width_px: float = 1.6,
        *,
        dashed: bool = False,
        faint: bool = False,
    ) -> None:
        pen = QPen(QColor(colour), width_px)
        if dashed:
            pen.setDashPattern([3, 3])
        self._painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for line in map(self._polygon, strokes_mm):
            if not faint:  # A dark twin keeps the line visible on bone.
                self._painter.setPen(_SHADOW)
                self._painter.drawPolyline(line.translated(1, 1))
            self._painter.setPen(pen)
            self._painter.drawPolyline(line)
        self._painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def tint(self, borders_mm: Iterable[np.ndarray], colour: str) -> None:
        """Fill what the borders enclose, holes aside, so faintly that the anatomy shows."""
        path, fill = QPainterPath(), QColor(colour)
        for border in borders_mm:
            path.addPolygon(self._polygon(border))
        fill.setAlpha(_TINT_ALPHA)
        self._painter.fillPath(path, fill)

    def key(self, entries: Sequence[tuple[str, str]], below_lines: int) -> None:
        """Names in their colours, down the left side."""
        room = max(self._height // 2 // self._line_px - below_lines - 2, 2)
        if len(entries) > room:
            entries = [*entries[: room - 1], (f"and {len(entries) - room + 1} more", theme.MUTED)]
        for row, (name, colour) in enumerate(entries, below_lines):
            text = self._metrics.elidedText(name, Qt.TextElideMode.ElideRight, self._width // 3)
            self._text(_MARGIN_PX, _MARGIN_PX + row * self._line_px, text, colour)

    def handles(self, points_mm: np.ndarray, colour: str) -> None:
        for x, y in self._viewport.to_screen(points_mm):
            square = QRectF(x - _HANDLE_PX, y - _HANDLE_PX, 2 * _HANDLE_PX, 2 * _HANDLE_PX)
            self._painter.fillRect(square, QColor(colour))

    def label(self, points_mm: np.ndarray, lines: Sequence[str], colour: str) -> None:
        """Ask for a plate beside a drawing's points. `labels` draws them all."""
        self._labelled.append((self._viewport.to_screen(points_mm), lines, colour))

    def labels(self) -> None:
        """Each keeps clear of every drawing and earlier plate, and of the middle of the image."""
        boxes = [QRectF(*each.min(0), *np.ptp(each, axis=0)) for each, _, _ in self._labelled]
        self._plates += [box.adjusted(-5, -5, 5, 5) for box in boxes]
        pane = QRectF(0, 0, self._width - _STRIP_PX, self._height)
        for box, (points_px, lines, colour) in zip(boxes, self._labelled, strict=True):
            shape = box.adjusted(-8, -8, 8, 8)
            if not lines or not shape.intersects(pane):
                continue
            plate = self._room(shape, pane, lines)
            self._plates.append(plate)
            # A dotted line ties it to its own drawing, since it may lie as near to another.
            ends = points_px.clip(plate.topLeft().toTuple(), plate.bottomRight().toTuple())
            nearest = np.linalg.norm(ends - points_px, axis=1).argmin()
            for pen in (QPen(_PLATE, 3), QPen(QColor(colour), 1, Qt.PenStyle.DotLine)):
                self._painter.setPen(pen)
                self._painter.drawLine(QLineF(*points_px[nearest], *ends[nearest]))
            self._painter.fillRect(plate, _PLATE)
            for row, line in enumerate(lines):
                top = plate.top() + 2 + row * self._line_px
                self._text(plate.left() + 4, top, line, colour, plate=False)

    def _room(self, shape: QRectF, pane: QRectF, lines: Sequence[str]) -> QRectF:
        width = max(map(self._metrics.horizontalAdvance, lines)) + 8
        height = self._line_px * len(lines) + 4
        lefts = shape.right(), shape.left() - width, shape.center().x() - width / 2
        tops = shape.top(), shape.bottom(), shape.top() - height, shape.bottom() - height
        plates = [
            QRectF(
                max(min(left, pane.width() - width), 0),
                max(min(top, pane.height() - height), 0),
                width,
                height,
            )
            for top in tops
            for left in lefts
        ]
        plates.sort(key=lambda each: -QLineF(each.center(), pane.center()).length())
        reach = shape.adjusted(-width, -height, width, height)
        taken = [each for each in self._plates if each.intersects(reach)]
        clear = (each for each in plates if not any(map(each.intersects, taken)))
        return next(clear, None) or min(plates, key=lambda each: _overlap(each, taken))

    def corner(self, lines: Sequence[str], *, right: bool, bottom: bool) -> None:
        """Names, at the top, are cut short to fit. Numbers, at the bottom, never are."""
        room, fitted = self._width // 2 - 26, []
        for line in lines:
            if not bottom:
                fitted.append(self._metrics.elidedText(line, Qt.TextElideMode.ElideRight, room))
            else:
                wide = self._metrics.horizontalAdvance(line) > room
                fitted += line.split("  " if right else ", ") if wide else [line]
        top = self._height - _MARGIN_PX - len(fitted) * self._line_px if bottom else _MARGIN_PX
        x = self._width - _MARGIN_PX - _STRIP_PX if right else _MARGIN_PX
        for row, line in enumerate(fitted):
            self._text(x, top + row * self._line_px, line, theme.TEXT, align=float(right))

    def warnings(self, lines: Sequence[tuple[str, str]]) -> None:
        """Each line, with its colour, on a plate near the top."""
        top = 3 * self._line_px
        flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
        for line, colour in lines:
            box = self._painter.boundingRect(QRectF(20, top, self._width - 40, 0), flags, line)
            self._plates.append(box.adjusted(-6, -2, 6, 2))
            self._painter.fillRect(self._plates[-1], QColor(0, 0, 0, 210))
            self._painter.setPen(QColor(colour))
            self._painter.drawText(box, flags, line)
            self.written.append(line)
            top += round(box.height()) + 6

    def orientation(self, volume: Volume) -> None:
        right, down = np.array(self._viewport.right), np.array(self._viewport.down)
        middle = (self._height - self._line_px) / 2
        for direction, x, y, align in (
            (-right, _MARGIN_PX, middle, 0),
            (right, self._width - _MARGIN_PX - _STRIP_PX, middle, 1),
            (-down, self._width / 2, _MARGIN_PX, 0.5),
            (down, self._width / 2, self._height - _MARGIN_PX - self._line_px, 0.5),
        ):
            if text := edge_letters(volume, direction):
                self._text(x, y, text, theme.ACCENT, align)

    def scale_bar(self, units: str) -> None:
        length = self._viewport.scale_bar_mm(self._height / 5)
        top = self._height / 2 + self._line_px
        bottom, x = top + length / self._viewport.mm_per_px, _MARGIN_PX + 1
        for shift, colour in ((1, "black"), (0, theme.TEXT)):
            self._painter.setPen(QColor(colour))
            bar = [(x + 4, top), (x, top), (x, bottom), (x + 4, bottom)]
            self._painter.drawPolyline([QPointF(a + shift, b + shift) for a, b in bar])
        self._text(x + 6, (top + bottom - self._line_px) / 2, f"{length:g} {units}", theme.TEXT)

    def legend(self, colour_map: str, labels: Sequence[str]) -> None:
        """A colour bar, with labels at even steps from its bottom to its top."""
        width, height = _LEGEND_PX[0], min(_LEGEND_PX[1], self._height / 5)
        left, top = self._width - _MARGIN_PX - _STRIP_PX - width, self._height / 2 + self._line_px
        gradient = QLinearGradient(0, top + height, 0, top)
        stops = display.legend(colour_map)
        for index, colour in enumerate(stops):
            gradient.setColorAt(index / (len(stops) - 1), QColor(*colour))
        self._painter.fillRect(QRectF(left, top, width, height), gradient)
        for share, text in zip(np.linspace(1, 0, len(labels)), labels, strict=True):
            y = top - 3 + share * (height - self._line_px + 6)
            self._text(left - 4, y, text, theme.TEXT, align=1)

    def position(self, share: float, ticks: Iterable[tuple[float, str]]) -> None:
        """The strip at the right edge: where this slice is, and where there is something to see."""
        left, travel = self._width - _STRIP_PX, self._height - 16
        self._painter.fillRect(QRectF(left + 3, 0, 3, self._height), QColor(255, 255, 255, 30))
        self._painter.fillRect(QRectF(left + 2, share * travel, 5, 16), QColor(theme.MUTED))
        for at, colour in ticks:
            self._painter.fillRect(QRectF(left, at * travel + 7, 9, 2), QColor(colour))

    def _polygon(self, points_mm: np.ndarray) -> QPolygonF:
        return QPolygonF([QPointF(x, y) for x, y in self._viewport.to_screen(points_mm).tolist()])

    def _text(
        self, x: float, top: float, text: str, colour: str, align: float = 0, plate: bool = True
    ) -> None:
        """`align` runs from 0, for text that starts at `x`, to 1, for text that ends there."""
        self.written.append(text)
        width = self._metrics.horizontalAdvance(text)
        left, top = round(x - align * width), round(top)
        if plate:  # unseen on black, and keeps the text legible on white
            self._plates.append(QRectF(left - 3, top, width + 6, self._line_px))
            self._painter.fillRect(self._plates[-1], _PLATE)
        self._painter.setPen(QColor(colour))
        self._painter.drawText(left, top + self._metrics.ascent(), text)


def _overlap(plate: QRectF, others: Iterable[QRectF]) -> float:
    return sum(shared.width() * shared.height() for shared in map(plate.intersected, others))

"""One slide with everything on it: annotations, a model's results, the scale bar and the map."""

from collections.abc import Iterable
from dataclasses import replace

from PySide6.QtCore import QEvent, QMarginsF, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QPolygonF,
    QWheelEvent,
)

from core.analyses.histology.photograph import DeferredPhotograph
from core.images.frames import FrameSequence
from core.images.slide import MICRONS_PER_PX_AT_1X, Slide
from core.readers.series import OpenSeries
from core.review import outlining
from core.review.annotations import Annotation, Colour, Point, Shape
from core.review.slide_notes import Changes, SlideNotes
from gui import privacy, theme
from gui.pictures import draw_tag
from gui.widgets import STRETCH, column, row
from gui.workspaces.base import Host
from gui.workspaces.slide import captions
from gui.workspaces.slide.marks import Marks, draw_dots
from gui.workspaces.slide.overview import Overview
from gui.workspaces.slide.tools import BRUSH_RADIUS_PX, DRAG_PX, REACH_PX, TOOLS, Pen, Tool, Toolbox
from gui.workspaces.slide.view import SlideView

MOST_CAPTIONS = 30
MOST_ZOOM_TO_SHOW = 2.0
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Pane(SlideView):
    touched = Signal()
    """The user pressed a button or turned the wheel here."""
    pointed = Signal(QPointF)
    """The level-0 pixel under the cursor."""
    edited = Signal()
    """The annotations, the selection or the pixel size have changed."""
    drawn = Signal()
    """A shape has been finished."""
    finding_clicked = Signal(str)
    menu_asked = Signal(QPoint)

    def __init__(self, host: Host, series: OpenSeries, toolbox: Toolbox) -> None:
        image = series.image
        slide = DeferredPhotograph(image) if isinstance(image, FrameSequence) else image
        assert isinstance(slide, Slide)
        super().__init__(slide, host.jobs)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAccessibleName("Slide")
        self.info, self.slide, self.toolbox = series.info, slide, toolbox
        self.notes = SlideNotes(slide, host.work(series.info.key))
        self.pen = Pen(self, toolbox)
        self.marks, self.outlines = Marks(self.pyramid.bounds_px), Marks(self.pyramid.bounds_px)
        """The reader's, and a model's by finding id."""
        self.heat: list[tuple[QRectF, QImage]] = []
        self.heat_opacity = 0.0
        self.preview: tuple[QRectF, QImage] | None = None
        """Stands for the model's outlines while their threshold is being dragged."""
        self.selected_id = self.heading = ""
        self.is_active = False
        self.colours: dict[str, Colour] = {}
        self._captions: dict[str, str] = {}
        self._counters: list[Annotation] = []
        self._grabbed_px: QPointF | None = None
        self._pressed_at = self._cursor = QPointF()
        self._space_held = self._panned = False
        self.overview = Overview(self, self.notes)
        self.setLayout(column(row(STRETCH, self.overview), STRETCH, margin=8))
        self.take_notes()

    @property
    def selected(self) -> Annotation | None:
        return self.notes.annotations.get(self.selected_id)

    @property
    def is_normalised(self) -> bool:
        return self.pyramid.slide is not self.slide

    def zoom_for(self, magnification: float) -> float | None:
        microns = self.notes.microns_per_px
        return magnification * microns / MICRONS_PER_PX_AT_1X if microns else None

    def change(self, changes: Changes, select: str | None = None) -> None:
        self.notes.change(changes)
        self.take_notes(select)

    def add(self, annotations: Iterable[Annotation]) -> None:
        added = self.notes.add(annotations)
        self.toolbox.annotations_shown = True
        self.take_notes(added[0] if added else None)

    def classified(self, annotation: Annotation, name: str) -> Annotation:
        return replace(annotation, classification=name, colour=self.colours.get(name))

    def classify_selected(self, name: str) -> None:
        if self.selected:
            self.change({self.selected_id: self.classified(self.selected, name)})

    def show_colours_of(self, slide: Slide) -> None:
        self.tiles.read_from(slide)
        self.update()

    def release(self) -> None:
        """A shape that is half drawn is kept."""
        self.blockSignals(True)
        self.pen.finish()
        self.tiles.release()
        self.heat = []

    def select(self, key: str) -> None:
        self.selected_id = key
        self.update()
        self.edited.emit()

    def take_notes(self, select: str | None = None) -> None:
        """Show the notes as they now are."""
        annotations = dict(self.notes.annotations)
        self.marks.show(annotations)
        self.colours = self.notes.classes()
        self._counters = [one for one in annotations.values() if one.shape is Shape.POINTS]
        self._captions.clear()
        self.overview.show_viewed()
        self.select(self.selected_id if select is None else select)

    def show_draft(self, key: str, draft: Annotation | None) -> None:
        self.marks.put(key, draft or self.notes.annotations.get(key))
        self._captions.pop(key, None)
        self.update()

    def show_region(self, bounds_px: QRectF) -> None:
        margin = max(bounds_px.width(), bounds_px.height()) / 4
        around_px = bounds_px + QMarginsF(margin, margin, margin, margin)
        if around_px.contains(self.pyramid.bounds_px):
            around_px = self.pyramid.bounds_px
        self.frame(around_px, MOST_ZOOM_TO_SHOW)

    def caption_of(self, key: str) -> str:
        if key not in self._captions:
            one = self.marks.figures[key].annotation
            size = captions.in_full(one, self._counters, self.notes.microns_per_px)
            name = privacy.text(one.name or one.classification)
            self._captions[key] = " · ".join(filter(None, (name, size)))
        return self._captions[key]

    def annotation_at(self, at: Point) -> str:
        return self._hit(self.marks, at) if self.toolbox.annotations_shown else ""

    def show_tool(self) -> None:
        shape = Qt.CursorShape.CrossCursor
        if self._grabbed_px is not None:
            shape = Qt.CursorShape.ClosedHandCursor
        elif self._space_held or self.toolbox.tool is Tool.MOVE:
            shape = Qt.CursorShape.OpenHandCursor
        self.setCursor(shape)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._hold_space(event, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._hold_space(event, False)

    def focusOutEvent(self, event: QEvent) -> None:
        self._space_held = False

    def leaveEvent(self, event: QEvent) -> None:
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.touched.emit()
        super().wheelEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.touched.emit()
        self._pressed_at, self._panned = event.position(), False
        may_draw = event.button() == _LEFT and not self._space_held
        if not (may_draw and self.pen.press(self._at(event), event.modifiers())):
            self._grabbed_px = self.screen_to_slide(event.position())
        self.show_tool()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() != _LEFT:
            self.mousePressEvent(event)
        elif not self.pen.double_click(self._at(event), event.modifiers()):
            self.zoom_by(2, event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._cursor = event.position()
        if self._grabbed_px is not None:
            self._panned |= (self._cursor - self._pressed_at).manhattanLength() > DRAG_PX
            self.look_at(self.centre_px + self._grabbed_px - self.screen_to_slide(self._cursor))
        else:
            self.pen.move(self._at(event), event.modifiers())
            if self.toolbox.tool is Tool.BRUSH:
                self.update()
        self.pointed.emit(self.screen_to_slide(self._cursor))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        at, clicked = self._at(event), self._grabbed_px is not None and not self._panned
        self._grabbed_px = None
        if event.button() == _LEFT:
            self.pen.release(at)
        self.show_tool()
        if not clicked or self.pen.stroke or self._space_held:
            return
        if event.button() in (_LEFT, _RIGHT):
            self.select(self.annotation_at(at))
        if event.button() == _RIGHT:
            self.menu_asked.emit(event.globalPosition().toPoint())
        elif not self.selected and (finding_id := self._hit(self.outlines, at)):
            self.finding_clicked.emit(finding_id)

    def draw_over(self, painter: QPainter) -> None:
        to_screen, margin = self.slide_to_screen, REACH_PX / self.zoom
        seen_px = self.visible_px + QMarginsF(margin, margin, margin, margin)
        painter.setTransform(to_screen)
        painter.setOpacity(self.heat_opacity)
        for bounds, image in self.heat if self.heat_opacity else ():
            painter.drawImage(bounds, image)
        painter.setOpacity(1)
        if self.preview:
            painter.drawImage(*self.preview)
        painter.resetTransform()
        if not self.preview:
            self.outlines.draw(painter, to_screen, self.zoom, seen_px, filled=False)
        if self.toolbox.annotations_shown:
            self.marks.draw(painter, to_screen, self.zoom, seen_px, self.toolbox.filled)
            self._draw_handles(painter)
            self._draw_captions(painter, seen_px)
        if self.toolbox.tool is Tool.BRUSH:
            self._draw_brush(painter)
        self._draw_scale_bar(painter)
        self._draw_tags(painter)

    def _at(self, event: QMouseEvent) -> Point:
        point = self.screen_to_slide(event.position())
        return point.x(), point.y()

    def _hold_space(self, event: QKeyEvent, held: bool) -> None:
        if event.key() != Qt.Key.Key_Space:
            event.ignore()
        elif not event.isAutoRepeat():
            self._space_held = held
            self.show_tool()

    def _hit(self, marks: Marks, at: Point) -> str:
        """The one whose edge is at hand, or else the smallest that lies round the point."""
        reach = REACH_PX / self.zoom
        ranks = {}
        for key, figure in marks.near(QRectF(at[0] - reach, at[1] - reach, 2 * reach, 2 * reach)):
            bounds, distance = (
                figure.bounds_px,
                outlining.distance_to_edge_px(figure.annotation, at),
            )
            if distance <= reach or outlining.encloses(figure.annotation, at):
                ranks[key] = min(distance, reach), bounds.width() * bounds.height()
        return min(ranks, key=ranks.__getitem__, default="")

    def _draw_handles(self, painter: QPainter) -> None:
        if not (figure := self.marks.figures.get(self.pen.draft_id or self.selected_id)):
            return
        annotation, to_screen = figure.annotation, self.slide_to_screen
        rings = figure.rings
        if annotation.shape is Shape.ELLIPSE:
            rings = [QPolygonF([QPointF(*corner) for corner in annotation.points_px])]
        small = annotation.shape is Shape.POINTS or rings[0].size() > 24
        painter.save()
        for ring in rings:
            draw_dots(painter, to_screen.map(ring), QColor("white"), 4 if small else 6)
        painter.restore()

    def _draw_captions(self, painter: QPainter, seen_px: QRectF) -> None:
        """Of the selected shape, and of rulers and frames while there are few."""
        chosen = self.pen.draft_id or self.selected_id
        figures = self.marks.figures
        near = self.marks.near(seen_px) if len(figures) <= 20 * MOST_CAPTIONS else ()
        keys = [key for key, f in near if f.annotation.shape in (Shape.RULER, Shape.FRAME)]
        for key in dict.fromkeys([*keys[:MOST_CAPTIONS], chosen]):
            if not (figure := figures.get(key)) or not figure.bounds_px.intersects(seen_px):
                continue
            box = self.slide_to_screen.map(figure.rings[0]).boundingRect()
            if key != chosen and max(box.width(), box.height()) < 4 * REACH_PX:
                continue
            metrics = painter.fontMetrics()
            text = metrics.elidedText(
                self.caption_of(key), Qt.TextElideMode.ElideMiddle, self.width() - 24
            )
            x = min(box.left(), self.width() - metrics.horizontalAdvance(text) - 18)
            draw_tag(painter, QPointF(max(x, 4), min(box.bottom() + 8, self.height() - 72)), text)

    def _draw_brush(self, painter: QPainter) -> None:
        stroke = self.slide_to_screen.map(QPolygonF([QPointF(*xy) for xy in self.pen.stroke]))
        ink = QColor(0, 0, 0, 110) if self.pen.erasing else QColor(255, 255, 255, 130)
        cap, join = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
        painter.setPen(QPen(ink, 2 * BRUSH_RADIUS_PX, c=cap, j=join))
        painter.drawPolyline(stroke)
        if self.underMouse():
            for colour, radius in (("black", BRUSH_RADIUS_PX), ("white", BRUSH_RADIUS_PX - 1)):
                painter.setPen(QColor(colour))
                painter.drawEllipse(self._cursor, radius, radius)

    def _draw_scale_bar(self, painter: QPainter) -> None:
        if (microns_per_px := self.notes.microns_per_px) is None:
            return
        length, caption = captions.scale_bar(microns_per_px / self.zoom)
        plate = QRectF(8, self.height() - 42, length + 16, 34)
        painter.fillRect(plate, QColor(0, 0, 0, 190))
        painter.fillRect(QRectF(16, plate.bottom() - 9, length, 3), QColor(theme.TEXT))
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(plate.adjusted(0, 0, 0, -10), Qt.AlignmentFlag.AlignCenter, caption)

    def _draw_tags(self, painter: QPainter) -> None:
        tags = (
            (self.heading, theme.ACCENT if self.is_active else theme.TEXT),
            ("Hatched areas could not be read" * self.shows_damage(), theme.DANGER),
            ("Stains normalised" * self.is_normalised, theme.WARNING),
            ("Annotations are hidden" * (not self.toolbox.annotations_shown), theme.WARNING),
            (TOOLS[self.toolbox.tool][2] * self.is_active, theme.TEXT),
        )
        top, room = 8.0, self.width() - self.overview.width() * self.overview.isVisible() - 36
        for text, colour in tags:
            if text:
                text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
                top = draw_tag(painter, QPointF(8, top), text, colour).bottom() + 4
        if self.heading and self.is_active:
            painter.setPen(QColor(theme.ACCENT))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

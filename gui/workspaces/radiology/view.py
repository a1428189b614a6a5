"""The widget that shows one pane and takes its mouse."""

from collections.abc import Callable

import cv2
import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDropEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from core.images.planes import Viewport, as_point
from core.review.measurements import Shape
from gui import theme
from gui.workspaces.base import dragged_series_key
from gui.workspaces.radiology.figures import Figures
from gui.workspaces.radiology.gestures import GRAB_PX, Drag, Pointer, Sketch
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.pens import Stroke
from gui.workspaces.radiology.scene import Scene
from gui.workspaces.radiology.state import Lightbox
from gui.workspaces.radiology.tools import Pen, Tool

Button = Qt.MouseButton
Modifier = Qt.KeyboardModifier
Cursor = Qt.CursorShape
_CLICK_SLOP_PX = 3
_NOTCH = 120
_ZOOM_PER_NOTCH = 1.15
_CURSORS = {
    Tool.WINDOW: Cursor.ArrowCursor,
    Tool.PAN: Cursor.OpenHandCursor,
    Tool.ZOOM: Cursor.SizeVerCursor,
    Tool.SCROLL: Cursor.SplitVCursor,
}


class PaneView(QWidget):
    changed = Signal()
    """The lightbox was changed here."""
    pointer_moved = Signal()
    placed = Signal(object)
    finding_clicked = Signal(str)
    mask_corrected = Signal(str, object)
    """A finding's id, and its `Mask` as a stroke has left it."""
    menu_wanted = Signal(QPoint)
    series_dropped = Signal(str)

    def __init__(self, lightbox: Lightbox, pane: Pane, figures: Figures) -> None:
        super().__init__(
            mouseTracking=True, acceptDrops=True, focusPolicy=Qt.FocusPolicy.ClickFocus
        )
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(80, 80)
        self.setAccessibleName("Image")
        font = self.font()
        font.setPixelSize(12)
        self.setFont(font)
        self.lightbox, self.pane = lightbox, pane
        self.scene = Scene(lightbox, pane, figures)
        self._hover_px: QPointF | None = None
        self._pressed: Pointer | None = None
        self._button = Button.NoButton
        self._drag: Drag | None = None
        self._end_drag: Callable[[], None] | None = None
        self._moved = False
        self._sketch: Sketch | None = None
        self._wheel = 0

    def release(self) -> None:
        self._pressed = self._drag = self._end_drag = self._sketch = None
        self.hide()
        del self.lightbox, self.pane, self.scene

    @property
    def viewport(self) -> Viewport | None:
        return self.lightbox.viewport(self.pane)

    @property
    def hovered(self) -> Pointer | None:
        return None if self._hover_px is None else self._pointer(self._hover_px)

    def take_back_a_point(self) -> bool:
        """Whether a measurement was being drawn here."""
        if sketch := self._sketching:
            sketch.take_back()
        return sketch is not None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.pane.size_px = self.width(), self.height()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if viewport := self.viewport:
                at = self._hover_px
                self.scene.paint(painter, viewport, None if at is None else _array(at))
            else:
                painter.setPen(QColor(theme.MUTED))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Projecting…")
            if len(self.lightbox.visible_panes) > 1:
                active = self.pane is self.lightbox.active
                foreign = not self.pane.scan.same_patient(self.lightbox.main)
                colour = theme.DANGER if foreign else theme.ACCENT if active else theme.BORDER
                painter.setPen(QColor(colour))
                for inset in range(3 if foreign else 1):
                    painter.drawRect(self.rect().adjusted(inset, inset, -1 - inset, -1 - inset))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._pressed:
            return
        self.lightbox.active = self.pane
        if pointer := self._pointer(event.position()):
            self._pressed, self._button, self._moved = pointer, event.button(), False
            self._drag = self._begin(pointer, event.button(), event.modifiers())
        self.changed.emit()

    def _begin(self, pointer: Pointer, button: Button, modifiers: Modifier) -> Drag | None:
        lightbox, shift = self.lightbox, Modifier.ShiftModifier in modifiers
        speed = 3.0 if Modifier.ControlModifier in modifiers else 1.0
        if button is not Button.LeftButton:
            return pointer.navigate(Tool.ZOOM if button is Button.RightButton else Tool.PAN, speed)
        if self._sketching:
            return None
        if pointer.on_scrub_strip:
            return self._at_once(pointer.scrub(), pointer)
        if lightbox.place_prompt:
            return pointer.navigate(Tool.WINDOW, speed)
        pen, target = lightbox.tool, lightbox.pen_target(self.pane)
        if isinstance(pen, Pen) and target and not shift:
            lightbox.annotated = True
            reverse = Modifier.ControlModifier in modifiers
            return self._paint(Stroke(pointer, pen, target, reverse=reverse))
        if not shift and (hit := pointer.hit()):
            self._end_drag = self._keep_dragged
            return pointer.edit(hit)
        lightbox.selected = None
        drawable = self.pane.base.has_depth or lightbox.tool is not Shape.SPHERE
        if isinstance(lightbox.tool, Shape) and self.pane.plane and drawable:
            lightbox.annotated = True
            self._sketch = Sketch(pointer, lightbox.tool)
            return None
        if shift or lightbox.tool is Tool.CROSSHAIR:
            return self._at_once(pointer.navigate(Tool.CROSSHAIR), pointer)
        if pointer.on_crosshair:
            return pointer.navigate(Tool.CROSSHAIR)
        return pointer.navigate(
            lightbox.tool if isinstance(lightbox.tool, Tool) else Tool.SCROLL, speed
        )

    def _paint(self, stroke: Stroke) -> Drag:
        def drag(at_px: np.ndarray) -> None:
            if pointer := self._pointer(QPointF(*at_px)):
                stroke.follow(pointer)

        def end() -> None:
            if mask := stroke.finish():
                self.mask_corrected.emit(stroke.target.finding_id, mask)

        self._moved, self._end_drag = True, end
        return drag

    def _keep_dragged(self) -> None:
        if dragged := self.lightbox.draft:
            self.lightbox.notebook.keep(dragged)
            self.lightbox.draft = None

    def _at_once(self, drag: Drag, pointer: Pointer) -> Drag:
        self._moved = True
        drag(pointer.at_px)
        return drag

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover_px, at_px = event.position(), _array(event.position())
        if self._pressed and self._drag:
            self._moved |= bool(np.abs(at_px - self._pressed.at_px).max() > _CLICK_SLOP_PX)
            if self._moved:
                self._drag(at_px)
                self.changed.emit()
        elif pointer := self.hovered:
            if sketch := self._sketching:
                sketch.follow(pointer)
                self.changed.emit()
            self.setCursor(self._cursor(pointer))
        self.pointer_moved.emit()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._pressed or event.button() is not self._button:
            return
        pressed, self._pressed, self._drag = self._pressed, None, None
        end_drag, self._end_drag = self._end_drag, None
        left = event.button() is Button.LeftButton
        if end_drag and self._moved:
            end_drag()
        elif left and (sketch := self._sketching) and (pointer := self._pointer(event.position())):
            sketch.fix(pointer)
        elif left and not self._moved:
            self._click(pressed)
        elif event.button() is Button.RightButton and not self._moved:
            if hit := pressed.hit():
                self.lightbox.selected = hit.measurement.id
            self.menu_wanted.emit(event.globalPosition().toPoint())
        self.changed.emit()

    def _click(self, pointer: Pointer) -> None:
        lightbox, point_mm = self.lightbox, pointer.anatomy_mm()
        if lightbox.place_prompt:
            if point_mm is not None and self.pane.scan in lightbox.main.family:
                lightbox.move_cursor(self.pane.base, point_mm)
                self.placed.emit(as_point(point_mm))
            return
        if self.pane.plane is None and point_mm is not None:
            lightbox.move_cursor(self.pane.base, point_mm)
        if finding_id := self._finding_at(pointer):
            self.finding_clicked.emit(finding_id)

    def _finding_at(self, pointer: Pointer) -> str | None:
        """Of those whose outline is round the pointer or next to it, the smallest."""
        found = []
        for drawn in self.scene.findings(pointer.viewport):
            for line_px in map(pointer.viewport.to_screen, drawn.strokes_mm):
                line_px = line_px.astype(np.float32)
                within_px = cv2.pointPolygonTest(line_px, pointer.at_px.tolist(), True)
                if drawn.item.finding_id and within_px >= -GRAB_PX:
                    found.append((within_px < 0, cv2.contourArea(line_px), drawn.item.finding_id))
        return min(found)[-1] if found else None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        lightbox = self.lightbox
        if sketch := self._sketching:
            sketch.close()
        elif event.button() is not Button.LeftButton or lightbox.tool in (Tool.CROSSHAIR, *Pen):
            self.mousePressEvent(event)
        elif isinstance(lightbox.tool, Tool) and not lightbox.place_prompt:
            lightbox.toggle_maximised()
        self.changed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        # Some systems turn the wheel sideways while Shift or Alt is held.
        turn = event.angleDelta().y() or event.angleDelta().x()
        self.lightbox.active = self.pane
        if Modifier.ControlModifier not in event.modifiers():
            self._wheel += turn  # touchpads send fractions of a notch
            notches = int(self._wheel / _NOTCH)
            self._wheel -= notches * _NOTCH
            stride = 10 if Modifier.ShiftModifier in event.modifiers() else 1
            if stride > 1 and self.lightbox.tool in (Pen.BRUSH, Pen.ERASER):
                self.lightbox.resize_pen(notches)
            else:
                self.lightbox.scroll(self.pane, -notches * stride)
        elif pointer := self._pointer(event.position()):
            self.lightbox.zoom(self.pane, _ZOOM_PER_NOTCH ** (turn / _NOTCH), pointer.offset_mm)
        self.changed.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover_px = None
        self.pointer_moved.emit()
        self.update()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        # With one pane, a drop means "show this instead", which is the window's business.
        event.setAccepted(
            len(self.lightbox.panes) > 1 and bool(dragged_series_key(event.mimeData()))
        )

    def dropEvent(self, event: QDropEvent) -> None:
        self.lightbox.active = self.pane
        event.acceptProposedAction()
        self.series_dropped.emit(dragged_series_key(event.mimeData()))

    @property
    def _sketching(self) -> Sketch | None:
        return self._sketch if self._sketch and self._sketch.alive else None

    def _pointer(self, position: QPointF) -> Pointer | None:
        viewport = self.viewport
        return Pointer(self.lightbox, self.pane, viewport, _array(position)) if viewport else None

    def _cursor(self, pointer: Pointer) -> Cursor:
        if self.lightbox.place_prompt or self._sketching:
            return Cursor.CrossCursor
        if pointer.on_scrub_strip:
            return Cursor.ArrowCursor
        if isinstance(self.lightbox.tool, Pen):
            return Cursor.CrossCursor
        if hit := pointer.hit():
            return Cursor.SizeAllCursor if hit.handle is None else Cursor.PointingHandCursor
        tool = Tool.CROSSHAIR if pointer.on_crosshair else self.lightbox.tool
        return (
            _CURSORS.get(tool, Cursor.CrossCursor) if isinstance(tool, Tool) else Cursor.CrossCursor
        )


def _array(position: QPointF) -> np.ndarray:
    return np.array([position.x(), position.y()])

"""A pointer that keys move and click, so that every tool works without a mouse."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QWidget

from gui import theme
from gui.keys import Binding

STRIDE_PX = 10
ARM_PX = 12
GAP_PX = 4
_WAYS = {"Left": QPoint(-1, 0), "Right": QPoint(1, 0), "Up": QPoint(0, -1), "Down": QPoint(0, 1)}
_LEFT, _NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class Cross(QWidget):
    """Starts in the middle of its view, and goes when the mouse moves there."""

    def __init__(self, view: QWidget) -> None:
        super().__init__(view)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFixedSize(2 * ARM_PX + 1, 2 * ARM_PX + 1)
        self._view, self._at, self._held = view, view.rect().center(), False
        view.installEventFilter(self)

    def shift(self, by: QPoint) -> None:
        at, view = (self._at + by), self._view
        self._at = QPoint(
            min(max(at.x(), 0), view.width() - 1), min(max(at.y(), 0), view.height() - 1)
        )
        self.move(self._at - QPoint(ARM_PX, ARM_PX))
        self.show()
        self._send(QEvent.Type.MouseMove, _NO_BUTTON)

    def click(self) -> None:
        """Or let go, if the button is held."""
        if not self._held:
            self.toggle_button()
        self.toggle_button()

    def toggle_button(self) -> None:
        self.shift(QPoint())
        self._held ^= True
        self._send(
            QEvent.Type.MouseButtonPress if self._held else QEvent.Type.MouseButtonRelease, _LEFT
        )
        self.update()

    def eventFilter(self, view: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseMove and event.spontaneous():
            if self._held:
                self.toggle_button()
            self.hide()
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.translate(ARM_PX, ARM_PX)
            colour = QColor(theme.ACCENT if self._held else theme.FOCUS)
            for pen in (QPen(QColor("black"), 3), QPen(colour, 1)):
                painter.setPen(pen)
                for way in _WAYS.values():
                    painter.drawLine(way * GAP_PX, way * ARM_PX)

    def _send(self, kind: QEvent.Type, button: Qt.MouseButton) -> None:
        at, held = QPointF(self._at), _LEFT if self._held else _NO_BUTTON
        plain = Qt.KeyboardModifier.NoModifier
        event = QMouseEvent(kind, at, self._view.mapToGlobal(at), button, held, plain)
        QApplication.sendEvent(self._view, event)


def bindings(view: Callable[[], QWidget]) -> list[Binding]:
    """`view` gives the one that keys now act on."""

    def cross() -> Cross:
        return view().findChild(Cross) or Cross(view())

    def shift(by: QPoint) -> None:
        cross().shift(by)

    return [
        Binding(("Ctrl+arrows",), "Move a pointer; with Shift, by one pixel"),
        *(
            Binding((f"{held}+{name}",), "", partial(shift, way * stride_px))
            for held, stride_px in (("Ctrl", STRIDE_PX), ("Ctrl+Shift", 1))
            for name, way in _WAYS.items()
        ),
        Binding(("Shift+Return",), "Click at that pointer", lambda: cross().click()),
        Binding(("Ctrl+Shift+Return",), "Start or end a drag", lambda: cross().toggle_button()),
    ]

"""Who has the keyboard: the image, unless the user has tabbed to a control."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QLayout,
    QScrollArea,
    QStackedWidget,
    QWidget,
)

from gui import theme

Key = Qt.Key
_CONFIRMING = {Key.Key_Return, Key.Key_Enter}
_BUTTON_KEYS = {*_CONFIRMING, Key.Key_Space, Key.Key_Escape}
_ARROWS = {Key.Key_Up, Key.Key_Down, Key.Key_Left, Key.Key_Right}
_CONTROL_KEYS = {
    *_BUTTON_KEYS,
    *_ARROWS,
    Key.Key_Home,
    Key.Key_End,
    Key.Key_PageUp,
    Key.Key_PageDown,
}
_PLAIN = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.KeypadModifier
_RING_PX = 2


class Ring(QWidget):
    """Lies on the control that was tabbed to, and gives it the keys that the image would take."""

    def __init__(self, control: QWidget) -> None:
        super().__init__(control)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(control.size())
        control.installEventFilter(self)
        self.show()

    def eventFilter(self, control: QObject, event: QEvent) -> bool:
        assert isinstance(control, QWidget)
        if event.type() == QEvent.Type.Resize:
            self.resize(control.size())
        elif event.type() == QEvent.Type.FocusOut and control.window().focusWidget() is not control:
            control.removeEventFilter(self)
            self.hide()
            self.deleteLater()
        elif isinstance(event, QKeyEvent) and event.modifiers() in _PLAIN:
            return self._take_key(control, event)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.FOCUS), _RING_PX))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 4, 4)

    def _take_key(self, control: QWidget, event: QKeyEvent) -> bool:
        is_button = isinstance(control, QAbstractButton)
        if event.key() not in (_BUTTON_KEYS if is_button else _CONTROL_KEYS):
            return False
        if event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
        elif event.type() != QEvent.Type.KeyPress:
            return False
        elif event.key() == Key.Key_Escape:
            control.clearFocus()
        elif isinstance(control, QAbstractButton) and event.key() in _CONFIRMING:
            if not event.isAutoRepeat():
                control.animateClick()
        else:
            return False
        return True


class Keyboard(QObject):
    """Tab follows the layouts, since Qt's own order is that in which controls were made."""

    def __init__(self, window: QWidget, parts: Sequence[QWidget], pages: QStackedWidget) -> None:
        """The page on show is home: it has the keyboard when no control does."""
        super().__init__(window)
        self._window, self._parts, self._pages = window, parts, pages
        pages.currentChanged.connect(self._page_turned)
        self._due = QTimer(self, singleShot=True, interval=0)
        self._due.timeout.connect(self.settle)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._focus_changed)

    def settle(self) -> None:
        """Give the keyboard home, if nothing usable has it."""
        held = self._window.focusWidget()
        if not (held and _is_usable(held)):
            self._home().setFocus()

    def step(self, forwards: bool) -> None:
        """To the next control. Qt also asks for this when the focused one is hidden."""
        held = self._window.focusWidget()
        if held and not _is_usable(held):
            held.clearFocus()
            self._due.start()
            return
        order = list(_in_order(self._window))[:: 1 if forwards else -1]
        at = order.index(held) + 1 if held in order else 0
        self._visit(next(filter(_is_stop, order[at:] + order[:at]), None))

    def leap(self, forwards: bool) -> None:
        """To the next part of the window."""
        held, home = self._window.focusWidget(), self._home()
        parts = [part for part in self._parts if part.isVisible()][:: 1 if forwards else -1]
        at = next((n for n, part in enumerate(parts, 1) if held and part.isAncestorOf(held)), 0)
        for part in parts[at:] + parts[:at]:
            if part.isAncestorOf(home):
                home.setFocus()
                return
            if control := next(filter(_is_stop, _in_order(part)), None):
                self._visit(control)
                return

    def _home(self) -> QWidget:
        return self._pages.currentWidget() or self._pages

    def _page_turned(self) -> None:
        """Qt hands the keyboard to the new page's first control, unseen."""
        held, home = self._window.focusWidget(), self._home()
        if held and home.isAncestorOf(held):
            home.setFocus()

    def _focus_changed(self, old: QWidget | None, new: QWidget | None) -> None:
        if new is None:
            self._due.start()

    def _visit(self, control: QWidget | None) -> None:
        if not control:
            return
        control.setFocus(Qt.FocusReason.TabFocusReason)
        if all(ring.isHidden() for ring in control.findChildren(Ring)):
            Ring(control)
        for area in self._window.findChildren(QScrollArea):
            if area.isAncestorOf(control):
                area.ensureWidgetVisible(control, 0, 20)


def _is_usable(widget: QWidget) -> bool:
    return widget.isVisible() and widget.isEnabled()


def _is_stop(widget: QWidget) -> bool:
    return bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus)


def _in_order(widget: QWidget) -> Iterator[QWidget]:
    """It and all that is usable in it, as they are read."""
    if not _is_usable(widget):
        return
    yield widget
    if _is_stop(widget):
        return
    if layout := widget.layout():
        children = list(_laid_out(layout))
    else:
        children = [one for one in widget.children() if isinstance(one, QWidget)]
        children.sort(key=QWidget.x)
    for child in children:
        if not child.isWindow():
            yield from _in_order(child)


def _laid_out(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if widget := item.widget():
            yield widget
        elif inner := item.layout():
            yield from _laid_out(inner)

"""Small widgets in the house style. Text from files and users always stays plain text."""

import html
from collections.abc import Callable

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from gui import privacy, theme

FRAME_PX = QSize(20, 50)
"""Room for a dialog's title bar and borders."""
STRETCH = None
"""Stands for flexible space in a `row` or a `column`."""


class _Label(QLabel):
    """Plain text that follows the privacy switch."""

    def __init__(self, text: str, role: str, quoting: bool) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self._veiled = privacy.text if quoting else privacy.wording
        self.setText(text)
        privacy.switch.changed.connect(self._show_text)

    def setText(self, text: str) -> None:
        self._text = text
        self._show_text()

    def _show_text(self) -> None:
        super().setText(self._veiled(self._text))


def label(text: str = "", role: str = "", *, wrap: bool = False, quoting: bool = False) -> QLabel:
    """Roles: heading, title, strong, muted, warning, danger, badge, alarm.

    One that is `quoting` may repeat what a file or a person wrote.
    """
    widget = _Label(text, role, quoting)
    widget.setWordWrap(wrap)
    if wrap:
        widget.setMinimumWidth(1)  # or one long path would widen its panel
    return widget


def set_role(widget: QWidget, role: str) -> None:
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        QApplication.sendEvent(widget, QEvent(QEvent.Type.StyleChange))  # or its padding stays


def plain_tip(text: str) -> str:
    """A tooltip that shows `text` literally, since Qt takes tooltips for HTML."""
    shown = html.escape(privacy.wording(text))
    return f"<p style='white-space:pre-wrap'>{shown}</p>" if text else ""


class ElidedLabel(_Label):
    """One line of plain text that gives way, with an ellipsis, when space is short."""

    def __init__(self, text: str = "", role: str = "", *, quoting: bool = False) -> None:
        super().__init__(text, role, quoting)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class PrivateEdit(QLineEdit):
    """Shows dots while identity is hidden and its text would give some away."""

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self.textChanged.connect(self._mask_identity)
        privacy.switch.changed.connect(self._mask_identity)
        self.setText(text)

    def _mask_identity(self) -> None:
        identifies = privacy.text(self.text()) != self.text()
        self.setEchoMode(self.EchoMode.Password if identifies else self.EchoMode.Normal)


class CommentEdit(PrivateEdit):
    """While it has the keyboard, no shortcut fires. Return or Esc gives the keyboard back.

    Save on `textEdited`, so that nothing typed is ever unsaved.
    """

    def __init__(self, placeholder: str = "Comment") -> None:
        super().__init__(placeholder=placeholder)
        self.setAccessibleName(placeholder)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        event.accept()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
            self.clearFocus()


def tool_button(
    text: str, action: Callable[[], object] | None, *, icon: str = "", tip: str = "", role: str = ""
) -> QToolButton:
    """A flat button that leaves the keyboard with the image. With an icon, `text` is its name."""
    button = QToolButton()
    button.setText(text.replace("&", "&&"))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setProperty("role", role)
    if icon:
        button.setIcon(theme.icon(icon))
    button.setToolTip(plain_tip(tip or (text if icon else "")))
    if action:
        button.clicked.connect(lambda: action())
    return button


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling its panel must not change it.


def slider(name: str, low: int, high: int, value: int) -> QSlider:
    """`name` is for screen readers."""
    widget = _Slider(Qt.Orientation.Horizontal)
    widget.setRange(low, high)
    widget.setValue(value)
    tab_stop(widget, name)
    return widget


def tab_stop(control: QWidget, name: str) -> None:
    """Tab reaches it, and a click leaves the keyboard with the image."""
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    control.setAccessibleName(name)
    if isinstance(control, QAbstractItemView):
        control.setTabKeyNavigation(False)


def resize_within_screen(dialog: QWidget, width_px: int, height_px: int) -> None:
    room = dialog.screen().availableSize() - FRAME_PX
    dialog.resize(QSize(width_px, height_px).boundedTo(room))


def row(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, margin, spacing)


def column(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, margin, spacing)


def frame(layout: QLayout, role: str = "") -> QFrame:
    """Roles: panel, bar, card, notice."""
    widget = QFrame()
    widget.setProperty("role", role)
    widget.setLayout(layout)
    return widget


def _fill(
    layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout

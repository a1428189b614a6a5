"""Toolbar buttons: one that drops a menu, and one that stays down."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMenu, QToolButton

from gui.widgets import tool_button

_ICON_BUTTON_PX = 26


def menu_button(text: str, fill: Callable[[QMenu], None], tip: str = "") -> QToolButton:
    button = QToolButton()
    button.setText(f"{text} ▾")
    button.setToolTip(tip)
    button.setAccessibleName(text or tip)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(button)

    def refill() -> None:
        for submenu in menu.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            submenu.deleteLater()
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)
    button.setMenu(menu)
    return button


def toggle_button(
    text: str, action: Callable[[], object] | None, tip: str = "", icon: str = ""
) -> QToolButton:
    button = tool_button(text, action, tip=tip, icon=icon)
    button.setCheckable(True)
    if icon:
        button.setFixedSize(QSize(_ICON_BUTTON_PX, _ICON_BUTTON_PX))
        button.setIconSize(QSize(18, 18))
        button.setStyleSheet("padding: 0")
    return button

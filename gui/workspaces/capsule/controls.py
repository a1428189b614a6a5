"""Small parts that the workspace's bars and pages share."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from gui.widgets import tool_button


def switch(text: str, action: Callable[[], object], tip: str = "") -> QToolButton:
    """A button that stays down, and never takes the space bar from the player."""
    button = tool_button(text, action, tip=tip)
    button.setCheckable(True)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def frame_range(first: int, last: int) -> str:
    return f"Frame {first:,}" if first == last else f"{first:,}–{last:,}"

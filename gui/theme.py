"""The reading-room colours. Widgets take a look by their `role` property; see theme.qss."""

from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from core import RESOURCES

CANVAS = "#000000"
BACKGROUND = "#101317"
PANEL = "#171b21"
RAISED = "#222831"
BORDER = "#2e3641"
TEXT = "#dce2ea"
MUTED = "#929dac"
ACCENT = "#5aaef0"
FOCUS = "#ffffff"
SELECTION = "#1f3a52"
FINDING = "#ffb44d"
"""Whatever a model draws on an image."""
ACCEPTED = "#6fd394"
WARNING = "#f2c55c"
DANGER = "#f27d72"


def icon(name: str) -> QIcon:
    return QIcon(str(RESOURCES / "icons" / f"{name}.svg"))


def apply(application: QApplication) -> None:
    application.setStyle("Fusion")
    application.styleHints().setColorScheme(Qt.ColorScheme.Dark)
    palette = QPalette(QColor(RAISED), QColor(BACKGROUND))
    role = QPalette.ColorRole
    for colour, roles in {
        TEXT: (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText),
        PANEL: (role.Base,),
        RAISED: (role.AlternateBase, role.ToolTipBase),
        SELECTION: (role.Highlight,),
        ACCENT: (role.Link, role.Accent),
        MUTED: (role.PlaceholderText,),
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(MUTED).darker(140))
    application.setPalette(palette)
    font = application.font()
    font.setPixelSize(13)
    application.setFont(font)
    colours = {name: value for name, value in globals().items() if name.isupper()}
    sheet = Template((RESOURCES / "theme.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(sheet.substitute(colours, ICONS=(RESOURCES / "icons").as_posix()))

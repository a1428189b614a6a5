"""A scrolling page of text in a dialog of its own."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QWidget

from gui import theme
from gui.widgets import column, resize_within_screen

_STYLE = f"""
h1 {{ font-size: 20px; }}
h3 {{ color: {theme.ACCENT}; margin-top: 16px; margin-bottom: 4px; }}
th {{ color: {theme.MUTED}; font-weight: normal; text-align: left; }}
td, th {{ padding: 3px 16px 3px 0; border-bottom: 1px solid {theme.BORDER}; }}
"""


def element(tag: str, text: str) -> str:
    """All text reaches a sheet through here, so none of it is taken for markup."""
    return f"<{tag}>{escape(text)}</{tag}>"


def table(rows: list[tuple[str, ...]], header: tuple[str, ...] = ()) -> str:
    lines = ["".join(element("th", cell) for cell in header)] if header else []
    lines += ["".join(element("td", cell) for cell in row) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table width='100%' style='border-collapse: collapse; margin-top: 6px'>{body}</table>"


class Sheet(QDialog):
    def __init__(self, title: str, html: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.page = QTextBrowser(openLinks=False)
        self.page.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.page.document().setDefaultStyleSheet(_STYLE)
        self.page.document().setDocumentMargin(18)
        self.page.setHtml(html)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(self.page, buttons, margin=8))
        self.page.setAccessibleName(title)
        resize_within_screen(self, 760, 660)

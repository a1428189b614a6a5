"""Asking before something is lost."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from gui.widgets import column, label


class Question(QDialog):
    """Return and Esc both decline."""

    def __init__(
        self, parent: QWidget, title: str, text: str, verb: str, act: Callable[[], object]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setFixedWidth(460)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        buttons = QDialogButtonBox()
        self.agree = buttons.addButton(verb, QDialogButtonBox.ButtonRole.DestructiveRole)
        self.agree.setAutoDefault(False)
        self.agree.clicked.connect(self.accept)
        buttons.addButton(QDialogButtonBox.StandardButton.Cancel).setDefault(True)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(act)
        lines = label(title, "strong"), label(text, wrap=True)
        self.setLayout(column(*lines, buttons, margin=16, spacing=12))
        self.open()

"""A small dialog of text fields, and the reading of a number that was typed."""

import math
import re
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QWidget

from core.errors import CapsightError
from gui.widgets import PrivateEdit, column, label

_LARGEST_VALUE = 1e12
Buttons = QDialogButtonBox.StandardButton


class Form(QDialog):
    """Stays open, saying why, for as long as `apply` raises `CapsightError`."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        note: str,
        fields: dict[str, str],
        apply: Callable[..., None],
        defaults: tuple[str, ...] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(380)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._apply = apply
        self.edits = [PrivateEdit(text) for text in fields.values()]
        self.problem = label(role="danger", wrap=True)
        form = QFormLayout()
        for name, edit in zip(fields, self.edits, strict=True):
            edit.setAccessibleName(name)
            form.addRow(label(name), edit)
        buttons = QDialogButtonBox(Buttons.Ok | Buttons.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._defaults = defaults
        if defaults:
            restore = buttons.addButton("As in the files", QDialogButtonBox.ButtonRole.ResetRole)
            restore.clicked.connect(self._restore)
        self.setLayout(
            column(label(note, "muted", wrap=True), form, self.problem, buttons, margin=12)
        )
        self.open()

    def accept(self) -> None:
        try:
            self._apply(*(edit.text().strip() for edit in self.edits))
        except CapsightError as error:
            self.problem.setText(f"{error}.")
        else:
            super().accept()

    def _restore(self) -> None:
        for edit, text in zip(self.edits, self._defaults, strict=True):
            edit.setText(text)


def number(text: str, name: str) -> float:
    if re.fullmatch(r"[-−]?[1-9]\d{0,2},\d{3}", text):  # thousands, or a decimal comma?
        raise CapsightError(f"{name} could be read in two ways: write it without the comma")
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < _LARGEST_VALUE:
        raise CapsightError(f"{name} must be a number")
    return value

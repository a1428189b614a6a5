"""The sheet of keys and gestures."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QWidget

from gui.keys import Binding
from gui.panels.sheet import Sheet, element, table
from gui.widgets import resize_within_screen


class ShortcutSheet(Sheet):
    def __init__(self, groups: Mapping[str, Sequence[Binding]], parent: QWidget) -> None:
        groups = {
            title: [each for each in bindings if each.keys and each.label]
            for title, bindings in groups.items()
        }
        columns = (
            element("h3", title) + table([(each.keys_text, each.label) for each in listed])
            for title, listed in groups.items()
            if listed
        )
        cells = "".join(f"<td style='border: none'>{column}</td>" for column in columns)
        super().__init__("Shortcuts", f"<table width='100%'><tr>{cells}</tr></table>", parent)
        resize_within_screen(self, 900, self.height())

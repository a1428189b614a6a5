"""The sheet of keys and gestures."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QWidget

from gui.keys import Binding
from gui.panels.sheet import Sheet, element, table


class ShortcutSheet(Sheet):
    def __init__(self, groups: Mapping[str, Sequence[Binding]], parent: QWidget) -> None:
        columns = (
            element("h3", title) + table([(each.keys_text, each.label) for each in bindings])
            for title, bindings in groups.items()
            if bindings
        )
        cells = "".join(f"<td style='border: none'>{column}</td>" for column in columns)
        super().__init__("Shortcuts", f"<table width='100%'><tr>{cells}</tr></table>", parent)
        self.resize(900, self.height())

"""Tables from keys to actions. The same rows make the shortcuts and the shortcut sheet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget


@dataclass(frozen=True)
class Binding:
    keys: tuple[str, ...]
    """As `QKeySequence` spells them; without an `action`, a gesture such as "Right drag".

    Empty for an action that is only in a menu.
    """
    label: str
    """Empty keeps it off the shortcut sheet."""
    action: Callable[[], object] | None = None

    @property
    def keys_text(self) -> str:
        native = QKeySequence.SequenceFormat.NativeText
        spelt = [QKeySequence(key).toString(native) if self.action else key for key in self.keys]
        return "  or  ".join(spelt)


def install(bindings: Iterable[Binding], widget: QWidget) -> dict[str, QAction]:
    """Make the keys work anywhere in the window while `widget` shows. Returns actions by label."""
    actions = {}
    for binding in bindings:
        if binding.action:
            action = actions[binding.label] = QAction(binding.label, widget)
            action.setShortcuts([QKeySequence(key) for key in binding.keys])
            action.triggered.connect(lambda _=False, act=binding.action: act())
            widget.addAction(action)
    return actions

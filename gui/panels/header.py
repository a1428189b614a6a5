"""The bar across the top of the window."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QFrame, QMenu, QToolButton, QWidget

from gui.panels.identity import IdentityBanner
from gui.stage import Stage
from gui.widgets import label, row, tool_button


class Header(QFrame):
    def __init__(
        self,
        stage: Stage,
        open_menu: QMenu,
        buttons: Sequence[QWidget],
        show_shortcuts: Callable[[], object],
    ) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._stage = stage
        self.identity = IdentityBanner()
        self.opener = tool_button("Open ▾", None)
        self.opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.opener.setMenu(open_menu)
        self._overlays = tool_button(
            "Results", stage.toggle_overlays, tip="Show the models' results on the image (V)"
        )
        self._overlays.setCheckable(True)
        self._undo = tool_button("Undo (Ctrl+Z)", stage.undo, icon="undo")
        self._redo = tool_button("Redo (Ctrl+Shift+Z)", stage.redo, icon="redo")
        keys = tool_button("Keys", show_shortcuts, tip="Keys and gestures (F1)")
        layout = row(
            self.opener,
            self.identity,
            row(self._undo, self._redo, self._overlays, *buttons, keys, spacing=0),
            label("RESEARCH USE ONLY", "badge"),
            margin=5,
            spacing=10,
        )
        layout.setStretchFactor(self.identity, 1)
        self.setLayout(layout)

    def follow(self) -> None:
        stage, history = self._stage, self._stage.desk.history
        self.identity.show_series(stage.shown())
        for button, possible in ((self._undo, history.can_undo), (self._redo, history.can_redo)):
            button.setEnabled(possible)
            button.setVisible(stage.workspace is not None)
        self._overlays.setChecked(stage.overlays_shown)
        self._overlays.setText("Results shown" if stage.overlays_shown else "Results hidden")
        self._overlays.setVisible(bool(stage.results()))

"""The bar across the top of the window."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QMenu, QToolButton, QWidget

from gui import wording
from gui.library import Library
from gui.panels.identity import IdentityBanner
from gui.panels.sides import Sides
from gui.stage import Stage
from gui.widgets import row, set_role, tool_button


class Header(QFrame):
    def __init__(
        self,
        stage: Stage,
        sides: Sides,
        library: Library,
        open_menu: QMenu,
        buttons: Sequence[QWidget],
        show_shortcuts: Callable[[], object],
    ) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._stage, self._sides, self._library = stage, sides, library
        self.identity = IdentityBanner()
        self.opener = tool_button("Open ▾", None)
        self.opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.opener.setMenu(open_menu)
        self.opener.setAccessibleName("Open")
        self.series = tool_button("", sides.toggle_browser, icon="sidebar", tip="Series (F9)")
        self.series.setAccessibleName("Show or hide the series")
        sides.changed.connect(self._follow_sides)
        self._overlays = tool_button(
            "Results", stage.toggle_overlays, tip="Show the models' results on the image (V)"
        )
        self._overlays.setCheckable(True)
        self._undo = tool_button("Undo (Ctrl+Z)", stage.undo, icon="undo")
        self._redo = tool_button("Redo (Ctrl+Shift+Z)", stage.redo, icon="redo")
        keys = tool_button("Keys", show_shortcuts, tip="Keys and gestures (F1)")
        layout = row(
            row(self.opener, self.series, spacing=0),
            self.identity,
            row(self._undo, self._redo, self._overlays, *buttons, keys, spacing=0),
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

    def _follow_sides(self) -> None:
        """While the browser is hidden, its button says what must not be overlooked there."""
        series, unread = len(self._library.series), len(self._library.failures)
        text = f"{wording.count(unread, 'file')} not read" if unread else f"{series:,} series"
        told = not self._sides.shows_browser and (unread or series > 1)
        style = Qt.ToolButtonStyle
        self.series.setText(f" {text}")
        self.series.setToolButtonStyle(
            style.ToolButtonTextBesideIcon if told else style.ToolButtonIconOnly
        )
        set_role(self.series, "danger" if unread else "")
        self.series.setVisible(self._sides.shown)

"""The panels to either side of the stage. A narrow window has room for one at a time."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

BROWSER_PX = 220
INSPECTOR_PX = 320
NARROW_PX = 1200


class Sides(QSplitter):
    changed = Signal()
    """A panel has been shown or hidden."""

    def __init__(self, browser: QWidget, middle: QWidget, inspector: QWidget) -> None:
        super().__init__(handleWidth=1, childrenCollapsible=False)
        self._browser, self._inspector = browser, inspector
        self.shown = self._is_narrow = self._has_image = False
        self._wants_browser = {False: True, True: False}
        """By whether the window is narrow."""
        for panel in (browser, middle, inspector):
            self.addWidget(panel)
        self.setStretchFactor(1, 1)
        self.setSizes([BROWSER_PX, 1, INSPECTOR_PX])

    @property
    def shows_browser(self) -> bool:
        """Always while there is no image, since the next step is then to choose one."""
        return self.shown and (self._wants_browser[self._is_narrow] or not self._has_image)

    def follow(self, shown: bool, has_image: bool) -> None:
        self.shown, self._has_image = shown, has_image
        self._arrange()

    def toggle_browser(self) -> None:
        self._wants_browser[self._is_narrow] = not self.shows_browser
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._is_narrow = self.width() < NARROW_PX
        self._arrange()
        super().resizeEvent(event)

    def _arrange(self) -> None:
        self._browser.setVisible(self.shows_browser)
        self._inspector.setVisible(self.shown and not (self._is_narrow and self.shows_browser))
        self.changed.emit()

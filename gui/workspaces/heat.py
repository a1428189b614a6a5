"""A heatmap's colours, and its legend with the opacity control."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.analyses.findings import Result
from core.analyses.overlays import Heatmap
from gui import theme
from gui.widgets import ElidedLabel, label, plain_tip, row, slider

SMOOTH_SIZE_PX = 256
# Blue to cyan: mixed with mucosa, yellow or green would pass for bile.
_STOPS = {
    0: (60, 50, 230, 0),
    40: (60, 50, 230, 0),
    100: (40, 80, 255, 190),
    170: (0, 170, 255, 240),
    255: (70, 255, 255, 255),
}
_RGBA = np.stack(
    [np.interp(range(256), list(_STOPS), channel) for channel in zip(*_STOPS.values(), strict=True)]
)
_COLOUR_TABLE = [QColor(*map(int, rgba)).rgba() for rgba in _RGBA.T]


def overlays_of[T](results: Sequence[Result], kind: type[T]) -> list[tuple[Result, T]]:
    """The whole-series overlays of one type, each with its result."""
    return [(r, overlay) for r in results for overlay in r.overlays if isinstance(overlay, kind)]


def heat_image(heat: np.ndarray) -> QImage:
    """Coarse maps are enlarged before they are coloured, so every colour is on the legend."""
    heat = np.ascontiguousarray(heat)
    rows, columns = heat.shape
    grey = QImage(heat.data, columns, rows, columns, QImage.Format.Format_Grayscale8)
    factor = max(1, SMOOTH_SIZE_PX // max(rows, columns))
    grey = grey.scaled(
        columns * factor, rows * factor, mode=Qt.TransformationMode.SmoothTransformation
    )
    image = grey.convertToFormat(QImage.Format.Format_Grayscale8).copy()
    image.reinterpretAsFormat(QImage.Format.Format_Indexed8)
    image.setColorTable(_COLOUR_TABLE)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


class _Ramp(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(72, 10)
        self._image = heat_image(np.arange(256, dtype=np.uint8)[None])

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BORDER))
            painter.drawImage(self.rect(), self._image)


class HeatControl(QWidget):
    """Shows only while there is a heatmap."""

    def __init__(self) -> None:
        super().__init__()
        self.legend = ElidedLabel(role="muted")
        self.slider = slider("Heatmap opacity", 0, 100, 50)
        self.slider.setFixedWidth(90)
        layout = row(self.legend, label("low", "muted"), _Ramp(), label("high", "muted"))
        layout.addSpacing(10)
        layout.addLayout(row(label("Opacity", "muted"), self.slider))
        self.setLayout(layout)
        self.hide()

    @property
    def opacity(self) -> float:
        return self.slider.value() / 100

    def describe(self, heatmaps: Sequence[Heatmap]) -> None:
        text = "; ".join(heatmap.legend for heatmap in heatmaps)
        self.legend.setText(f"{text}:")
        self.legend.setToolTip(plain_tip(text))
        self.setVisible(bool(heatmaps))

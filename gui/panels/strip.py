"""A finding's pictures with their captions. A click shows them large."""

from collections.abc import Iterator

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QDialog, QDialogButtonBox, QSizePolicy, QWidget

from core.analyses.overlays import PicturePanel
from gui import theme
from gui.pictures import rgb_image
from gui.widgets import column, resize_within_screen, tab_stop

PICTURES_ACROSS = 3
DETAILED_PX = 400
"""A picture this wide, as a chart is, gets a row to itself."""
GAP_PX = 4
ENLARGED_PX = 560
_CAPTION = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap

type Pictures = list[tuple[str, QImage]]


class PictureStrip(QAbstractButton):
    def __init__(self, panel: PicturePanel, *, small: bool = False) -> None:
        """They are `small` if they repeat what the workspace shows large."""
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to enlarge")
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        font = self.font()
        font.setPixelSize(11)
        self.setFont(font)
        self._small = small
        self.pictures: Pictures = []
        self.set_panel(panel)
        tab_stop(self, f"Enlarge: {', '.join(caption for caption, _ in self.pictures)}")
        self.clicked.connect(self._enlarge)

    def set_panel(self, panel: PicturePanel) -> None:
        self.pictures = [(each.caption, rgb_image(each.pixels)) for each in panel.pictures]
        self.update()

    def heightForWidth(self, width: int) -> int:
        return max((below.bottom() + 1 for _, below in self._cells(width)), default=0)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for picture, cell in zip(self.pictures, self._cells(self.width()), strict=True):
                _draw(painter, *picture, *cell)

    def _cells(self, width: int) -> Iterator[tuple[QRect, QRect]]:
        """Each picture's place, and its caption's."""
        detailed = any(image.width() >= DETAILED_PX for _, image in self.pictures)
        across = (
            1 if detailed and not self._small else max(1, min(len(self.pictures), PICTURES_ACROSS))
        )
        side = (width + GAP_PX) // across - GAP_PX
        measure, room = self.fontMetrics().boundingRect, QRect(0, 0, side, 0)
        heights = (measure(room, _CAPTION, caption).height() for caption, _ in self.pictures)
        tall = (side * image.height() // image.width() for _, image in self.pictures)
        height = min(max(tall, default=0), side)
        caption_px = max(heights, default=0) + GAP_PX
        for number in range(len(self.pictures)):
            down, along = divmod(number, across)
            cell = QRect(along * (side + GAP_PX), down * (height + caption_px), side, height)
            yield cell, QRect(cell.x(), cell.bottom() + 2, side, caption_px - 1)

    def _enlarge(self) -> None:
        Enlargement(self.pictures, self).open()


class _Row(QWidget):
    def __init__(self, pictures: Pictures) -> None:
        super().__init__()
        self._pictures = pictures

    def paintEvent(self, event: QPaintEvent) -> None:
        side, line_px = self.width() // len(self._pictures), self.fontMetrics().height() + GAP_PX
        with QPainter(self) as painter:
            for number, picture in enumerate(self._pictures):
                cell = QRect(number * side, 0, side - GAP_PX, self.height() - line_px)
                below = QRect(cell.x(), cell.bottom() + GAP_PX, cell.width(), line_px)
                _draw(painter, *picture, cell, below)


class Enlargement(QDialog):
    """It goes with its strip, so it cannot outlast its patient."""

    def __init__(self, pictures: Pictures, strip: QWidget) -> None:
        super().__init__(strip)
        self.setWindowTitle("Pictures")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        layout = column(_Row(pictures), buttons, margin=10)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        side_px = min(ENLARGED_PX, strip.window().width() * 9 // 10 // len(pictures))
        resize_within_screen(self, side_px * len(pictures), side_px + 60)


def _draw(painter: QPainter, caption: str, image: QImage, cell: QRect, below: QRect) -> None:
    size = image.size().scaled(cell.size(), Qt.AspectRatioMode.KeepAspectRatio)
    target = QRect(cell.topLeft(), size)
    target.moveCenter(cell.center())
    shown = size * painter.device().devicePixelRatioF()
    if image.width() > shown.width():  # The painter would skip pixels, and thin lines.
        image = image.scaled(shown, mode=Qt.TransformationMode.SmoothTransformation)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(target, image)
    painter.setPen(QColor(theme.MUTED))
    painter.drawText(below, _CAPTION, caption)

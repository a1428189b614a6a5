"""Small pictures of frames, decoded as they scroll into sight."""

from functools import partial

from cachetools import LRUCache
from PySide6.QtCore import QObject, QRect, Qt, Signal
from PySide6.QtGui import QImage, QPainter

from core.images.frames import FrameSequence
from core.progress import Progress
from gui import theme
from gui.jobs import JobRunner, Lane
from gui.pictures import hatch
from gui.workspaces.capsule.player import decoded_image

SIZE_PX = 192
KEPT = 256


class Thumbnails(QObject):
    arrived = Signal()

    def __init__(self, frames: FrameSequence, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self._frames, self._jobs = frames, jobs
        self._images: LRUCache[int, QImage] = LRUCache(KEPT)
        self._busy = False

    def draw(self, painter: QPainter, rect: QRect, number: int) -> None:
        """Or ask for it, and leave its place blank until `arrived`."""
        image = self._images.get(number)
        painter.fillRect(rect, theme.CANVAS)
        if image is None:
            self._decode(number)
        elif image.isNull():
            painter.fillRect(rect, hatch(theme.BORDER))
        else:
            fitted = QRect(rect)
            fitted.setSize(image.size().scaled(rect.size(), Qt.AspectRatioMode.KeepAspectRatio))
            fitted.moveCenter(rect.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(fitted, image)

    def _decode(self, number: int) -> None:
        if not self._busy:
            self._busy = True
            self._jobs.start(
                partial(_thumbnail, self._frames, number),
                self,
                Lane.BACKGROUND,
                on_done=partial(self._decoded, number),
                on_failed=lambda _: self._decoded(number, QImage()),
            )

    def _decoded(self, number: int, image: QImage) -> None:
        # Whatever is still in sight asks again as it is repainted.
        self._images[number], self._busy = image, False
        self.arrived.emit()


def _thumbnail(frames: FrameSequence, number: int, _: Progress) -> QImage:
    image = decoded_image(frames, number)
    smooth = Qt.TransformationMode.SmoothTransformation
    fit = Qt.AspectRatioMode.KeepAspectRatio
    return image if image.isNull() else image.scaled(SIZE_PX, SIZE_PX, fit, smooth)

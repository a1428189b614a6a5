"""The hundred frames most worth a look."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QShowEvent

from core.analyses.wording import percent
from core.review.triage import top_frames
from gui import theme
from gui.pictures import draw_line
from gui.workspaces.capsule.cells import Cells
from gui.workspaces.capsule.study import Study
from gui.workspaces.capsule.thumbnails import Thumbnails

CAPTION_PX = 18


class Gallery(Cells):
    cell_height_px = 150
    least_cell_width_px = 132
    background = theme.CANVAS

    def __init__(self, study: Study, thumbnails: Thumbnails) -> None:
        super().__init__("Highest-scoring frames")
        self.frames: list[int] = []
        self.when_empty = "No frame has been scored."
        self._study, self._thumbnails = study, thumbnails
        study.scored.connect(self._fill)
        thumbnails.arrived.connect(self.redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self._fill()

    def choose(self, index: int) -> None:
        self._study.visit(self.frames[index])

    def draw_cell(self, painter: QPainter, rect: QRect, index: int) -> None:
        track, number = self._study.track, self.frames[index]
        assert track
        if number == self._study.frame:
            painter.fillRect(rect, theme.SELECTION)
        self._thumbnails.draw(painter, rect.adjusted(3, 3, -3, -CAPTION_PX), number)
        line = rect.adjusted(8, rect.height() - CAPTION_PX, -8, 0)
        score = float(track.scores[number])
        colour = theme.FINDING if score >= track.threshold else theme.MUTED
        line = draw_line(painter, line, percent(score), colour, small=True, bold=True, right=True)
        draw_line(painter, line, f"Frame {number:,}", theme.MUTED, small=True)

    def _fill(self) -> None:
        track = self._study.track
        self.frames = top_frames(track) if track and self.isVisible() else []
        self.set_count(len(self.frames))

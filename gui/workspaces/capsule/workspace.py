"""The capsule workspace: a player above a timeline."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Heatmap, ScoreTrack
from core.images.frames import FrameSequence
from core.readers.series import OpenSeries
from gui import theme
from gui.keys import Binding
from gui.widgets import STRETCH, column, frame, label, row, tool_button
from gui.workspaces.base import Host, Workspace
from gui.workspaces.capsule.player import DEFAULT_RATE_PER_S, RATES_PER_S, Player
from gui.workspaces.capsule.timeline import Timeline, TimelineKey
from gui.workspaces.capsule.view import FrameView
from gui.workspaces.heat import HeatControl, overlays_of

WHEEL_NOTCH = 120
LEAP_FRAMES = 100


class CapsuleWorkspace(Workspace):
    def __init__(self, host: Host, series: OpenSeries) -> None:
        super().__init__(host, series)
        assert isinstance(series.image, FrameSequence)
        self.player = player = Player(series.image, host.jobs, self)
        self.heat_control = HeatControl()
        self.view = FrameView(player, self.heat_control)
        self.timeline = Timeline(len(series.image))
        self.key = TimelineKey()
        self.counter = label()
        self.counter.setFixedWidth(self.fontMetrics().horizontalAdvance(self._count(player.last)))
        self._wheel_rest = 0
        self._play = tool_button("Play or pause (Space)", player.toggle, icon="play")
        self._rate = QComboBox()
        self._rate.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._rate.addItems([f"{rate} frames/s" for rate in RATES_PER_S])
        self._rate.setCurrentIndex(RATES_PER_S.index(DEFAULT_RATE_PER_S))
        transport = row(
            tool_button("Previous frame (Left)", partial(player.step, -1), icon="step-back"),
            self._play,
            tool_button("Next frame (Right)", partial(player.step, 1), icon="step-forward"),
            self._rate,
            STRETCH,
            self.counter,
        )
        legend = row(STRETCH, self.heat_control)
        legend.addStrut(18)  # so the picture does not jump when the first heatmap arrives
        controls = column(legend, self.timeline, self.key, transport, margin=8, spacing=4)
        layout = column(self.view, frame(controls, "bar"), spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

        player.moved.connect(self._moved)
        player.playing_changed.connect(self._playing_changed)
        self.timeline.sought.connect(player.stop_at)
        self._rate.currentIndexChanged.connect(self._rate_chosen)
        self.heat_control.slider.valueChanged.connect(self._redraw)
        player.play()

    def show_results(self, results: Sequence[Result]) -> None:
        self.view.heatmaps = [heatmap for _, heatmap in overlays_of(results, Heatmap)]
        self.view.tracks = overlays_of(results, ScoreTrack)
        track = self.view.tracks[0][1] if self.view.tracks else None
        self.timeline.set_track(track)
        self.key.set_track(track)
        self.heat_control.describe(self.view.heatmaps)
        self.view.update()

    def go_to(self, finding: Finding) -> None:
        if finding.key_frame is not None:
            self.player.stop_at(finding.key_frame)
        elif finding.frames:
            self.player.stop_at(finding.frames[0])

    def is_idle(self) -> bool:
        player = self.player
        return player.number is not None and (player.playing or player.number == player.target)

    def bindings(self) -> Sequence[Binding]:
        player = self.player
        return (
            Binding(("Space",), "Play or pause", player.toggle),
            Binding(("Right", "Down"), "Next frame", partial(player.step, 1)),
            Binding(("Left", "Up"), "Previous frame", partial(player.step, -1)),
            Binding(("PgDown",), f"{LEAP_FRAMES} frames on", partial(player.step, LEAP_FRAMES)),
            Binding(("PgUp",), f"{LEAP_FRAMES} frames back", partial(player.step, -LEAP_FRAMES)),
            Binding(("Home",), "First frame", partial(player.stop_at, 0)),
            Binding(("End",), "Last frame", partial(player.stop_at, player.last)),
            Binding(("+", "="), "Faster", partial(self._shift_rate, 1)),
            Binding(("-",), "Slower", partial(self._shift_rate, -1)),
            Binding(("Wheel",), "Step through frames"),
            Binding(("Drag the timeline",), "Seek"),
        )

    def release(self) -> None:
        self.player.release()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel_rest -= event.angleDelta().y()
        if notches := int(self._wheel_rest / WHEEL_NOTCH):
            self._wheel_rest -= notches * WHEEL_NOTCH
            self.player.step(notches)

    def _count(self, number: int) -> str:
        return f"Frame {number:,} of 0–{self.player.last:,} "

    def _moved(self) -> None:
        number = self.player.number or 0
        self.counter.setText(self._count(number))
        self.timeline.set_position(number)
        self.view.update()

    def _playing_changed(self, playing: bool) -> None:
        self._play.setIcon(theme.icon("pause" if playing else "play"))

    def _rate_chosen(self, index: int) -> None:
        self.player.set_rate(RATES_PER_S[index])

    def _shift_rate(self, steps: int) -> None:
        index = self._rate.currentIndex() + steps
        self._rate.setCurrentIndex(max(0, min(index, len(RATES_PER_S) - 1)))

    def _redraw(self) -> None:
        self.view.update()

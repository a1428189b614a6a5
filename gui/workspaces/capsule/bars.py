"""The bar above the player, which chooses what it plays, and the one below, which runs it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QWidget

from core.review.triage import GALLERY_FRAMES, distinct_frames, flagged_frames
from gui import theme, wording
from gui.buttons import toggle_button
from gui.widgets import STRETCH, ElidedLabel, row, tab_stop, tool_button
from gui.workspaces.capsule.player import DEFAULT_RATE_PER_S, RATES_PER_S
from gui.workspaces.capsule.study import Study

LAYOUTS = {1: "Single", 2: "Dual", 4: "Quad", 12: "Mosaic"}


class ToolBar(QFrame):
    page_size_chosen = Signal(int)

    def __init__(self, study: Study, view_as_slide: Callable[[], object]) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._study, self._player = study, study.player
        self._layout = _choice("View (L)", [*LAYOUTS.values()], 0, self._layout_chosen)
        self.magnifier = toggle_button("Magnifier", None, "Or hold the mouse on a frame (Z)")
        self.top = toggle_button(f"Top {GALLERY_FRAMES}", None, "The highest-scoring frames (G)")
        self.flagged_only = toggle_button(
            "Flagged only", self._filter, "Play only flagged frames (S)"
        )
        self.skip_similar = toggle_button(
            "Skip similar", self._reorder, "Skip near-identical frames, never a flagged one (K)"
        )
        self.omitted = ElidedLabel(role="warning")
        """Says what is not played. It belongs beside the timeline, so the workspace places it."""
        triage = self.top, self.flagged_only, self.skip_similar
        layout = row(self._layout, self.magnifier, STRETCH, *triage, margin=4, spacing=4)
        if len(self._player.frames) == 1:
            layout.insertWidget(2, tool_button("View as a slide", view_as_slide, role="link"))
        self.setLayout(layout)
        study.scored.connect(self._scored)
        study.changed.connect(self._changed)
        self._scored()

    def set_layout(self, page_size: int) -> None:
        self._layout.setCurrentIndex(list(LAYOUTS).index(page_size))

    def next_layout(self) -> None:
        self._layout.setCurrentIndex((self._layout.currentIndex() + 1) % len(LAYOUTS))

    def _layout_chosen(self, index: int) -> None:
        self.page_size_chosen.emit(list(LAYOUTS)[index])

    def _changed(self) -> None:
        if self.skip_similar.isChecked():
            self._reorder()

    def _scored(self) -> None:
        track = self._study.track
        for button in (self.top, self.flagged_only):
            button.setEnabled(bool(track) or button.isChecked())
        self.skip_similar.setEnabled(bool(track and track.looks) or self.skip_similar.isChecked())
        if track:
            self.flagged_only.setText(f"{wording.sentence(track.label)} only")
        self._reorder()

    def _filter(self) -> None:
        self._reorder()
        player, order = self._player, self._player.order
        if self.flagged_only.isChecked() and len(order) and player.target not in order:
            player.seek(int(order[np.searchsorted(order, player.target) % len(order)]))

    def _reorder(self) -> None:
        study, total = self._study, len(self._player.frames)
        order, omitted = np.arange(total), ""
        if study.track and self.flagged_only.isChecked():
            order = flagged_frames(study.track)
            omitted = f"Playing only {wording.count(len(order), 'flagged frame')}"
        elif study.track and self.skip_similar.isChecked():
            kept = [mark.key_frame for mark in study.findings.values()]
            order = distinct_frames(study.track, [*kept, *study.transit.landmarks.values()])
            omitted = f"Skipping {wording.count(total - len(order), 'near-identical frame')}"
        self.omitted.setText(omitted)
        self._player.set_order(order)


class TransportBar(QWidget):
    def __init__(self, study: Study, step: Callable[[int], object]) -> None:
        super().__init__()
        self._study, self._player = study, (player := study.player)
        self._back = tool_button("Play backwards (B)", partial(player.toggle, -1), icon="reverse")
        self._play = tool_button("Play or pause (Space)", player.toggle, icon="play")
        rates = [f"{rate} frames/s" for rate in RATES_PER_S]
        start = RATES_PER_S.index(DEFAULT_RATE_PER_S)
        self._rate = _choice("Speed (+, −)", rates, start, self._rate_chosen)
        self.counter = ElidedLabel()
        self.counter.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout = row(
            tool_button("Previous frame (Left)", partial(step, -1), icon="step-back"),
            self._back,
            self._play,
            tool_button("Next frame (Right)", partial(step, 1), icon="step-forward"),
            self._rate,
            self.counter,
            spacing=4,
        )
        layout.setStretchFactor(self.counter, 1)
        self.setLayout(layout)
        player.moved.connect(self._count)
        player.playing_changed.connect(self._playing_changed)
        study.changed.connect(self._count)

    def shift_rate(self, steps: int) -> None:
        index = self._rate.currentIndex() + steps
        self._rate.setCurrentIndex(max(0, min(index, len(RATES_PER_S) - 1)))

    def _rate_chosen(self, index: int) -> None:
        self._player.set_rate(RATES_PER_S[index])

    def _playing_changed(self) -> None:
        direction = self._player.direction if self._player.playing else 0
        self._play.setIcon(theme.icon("pause" if direction else "play"))
        self._back.setIcon(theme.icon("pause" if direction < 0 else "reverse"))

    def _count(self) -> None:
        if numbers := list(self._player.page):
            shown = f"{wording.frame_range(numbers[0], numbers[-1])} of 0–{self._player.last:,}"
            self.counter.setText(" · ".join([shown, *self._study.when_and_where(numbers[0])]))


def _choice(name: str, items: list[str], start: int, chosen: Callable[[int], object]) -> QComboBox:
    box = QComboBox(maxVisibleItems=len(items))
    box.setToolTip(name)
    tab_stop(box, name)
    box.addItems(items)
    box.setCurrentIndex(start)
    box.currentIndexChanged.connect(chosen)
    return box

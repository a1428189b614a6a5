"""Two slides that move as one."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QTransform

from gui.workspaces.slide.pane import Pane


class Link(QObject):
    """While on, the places that were side by side when it was switched on stay so."""

    def __init__(self, first: Pane, second: Pane) -> None:
        super().__init__(second)
        self._first, self._second = first, second
        self._is_following = False
        self.match_scales()
        first.steered.connect(self._follow_first)
        second.steered.connect(self._follow_second)

    def match_scales(self) -> None:
        """The same magnification, about the middles; without pixel sizes, the same share."""
        first, second = self._first, self._second
        ours, theirs = first.pyramid.bounds_px, second.pyramid.bounds_px
        microns, their_microns = first.notes.microns_per_px, second.notes.microns_per_px
        scale = ours.width() / theirs.width()
        if microns and their_microns:
            scale = their_microns / microns
        self.is_on = True
        self._anchors = {first: (ours.center(), 1.0, 0.0), second: (theirs.center(), scale, 0.0)}
        self._follow_first()

    def toggle(self) -> None:
        self.is_on ^= True
        self._anchors = {p: (p.centre_px, p.zoom, p.rotation_deg) for p in self._anchors}

    def _follow_first(self) -> None:
        self._follow(self._first, self._second)

    def _follow_second(self) -> None:
        self._follow(self._second, self._first)

    def _follow(self, leader: Pane, follower: Pane) -> None:
        if not self.is_on or self._is_following:
            return
        (start, zoom, angle), (their_start, their_zoom, their_angle) = (
            self._anchors[pane] for pane in (leader, follower)
        )
        move = QTransform().rotate(angle - their_angle).map(leader.centre_px - start)
        self._is_following = True
        follower.look_at(
            their_start + move * zoom / their_zoom,
            leader.zoom * their_zoom / zoom,
            leader.rotation_deg + their_angle - angle,
        )
        self._is_following = False

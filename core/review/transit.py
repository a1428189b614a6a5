"""Landmarks, transit times, and where in the gut a frame lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Organ(StrEnum):
    """In the order in which a capsule reaches them."""

    STOMACH = "stomach"
    DUODENUM = "duodenum"
    CAECUM = "caecum"

    @property
    def landmark(self) -> str:
        adjective = {"stomach": "gastric", "duodenum": "duodenal", "caecum": "caecal"}[self]
        return f"first {adjective} frame"


@dataclass(frozen=True, eq=False)
class Transit:
    landmarks: Mapping[Organ, int]
    """The first frame in each organ."""
    captured_s: np.ndarray | None = None
    frames_per_s: float | None = None
    """Confirmed by the reader, and used before `captured_s`. Without either there are no times."""

    def time_s(self, frame: int) -> float | None:
        """Since the first frame."""
        if self.frames_per_s:
            return frame / self.frames_per_s
        return None if self.captured_s is None else float(self.captured_s[frame])

    @property
    def gastric_s(self) -> float | None:
        return self._between(self.landmarks.get(Organ.STOMACH), self.landmarks.get(Organ.DUODENUM))

    @property
    def small_bowel_s(self) -> float | None:
        return self._between(self.landmarks.get(Organ.DUODENUM), self.landmarks.get(Organ.CAECUM))

    def small_bowel_share(self, frame: int) -> float | None:
        """From 0 to 1, by time; `None` outside the small bowel or if it is not known."""
        whole_s = self.small_bowel_s
        if not whole_s or self.region(frame) != "small bowel":
            return None
        return (self._between(self.landmarks[Organ.DUODENUM], frame) or 0) / whole_s

    def region(self, frame: int) -> str:
        """No more than the landmarks on both sides of the frame prove; empty without any."""
        passed = [organ for organ in Organ if self.landmarks.get(organ, frame + 1) <= frame]
        ahead = [organ for organ in Organ if self.landmarks.get(organ, frame) > frame]
        if Organ.CAECUM in passed:
            return "colon"
        if Organ.DUODENUM in passed:
            return "small bowel" if ahead else "past the pylorus"
        if passed:
            return "stomach" if Organ.DUODENUM in ahead else "stomach or beyond"
        return f"before the {ahead[0]}" if ahead else ""

    def place(self, frame: int) -> str:
        share = self.small_bowel_share(frame)
        return self.region(frame) if share is None else f"{share:.0%} of small-bowel time"

    def objection(self, organ: Organ, frame: int) -> str:
        """Why this frame cannot be that landmark, if it cannot."""
        order = list(Organ)
        for other, at in self.landmarks.items():
            later = order.index(organ) - order.index(other)
            if later and later * (frame - at) <= 0:
                side = "after" if later > 0 else "before"
                return f"The {organ.landmark} must come {side} the {other.landmark}, {at:,}."
        return ""

    def _between(self, first: int | None, last: int | None) -> float | None:
        if first is None or last is None:
            return None
        start_s, end_s = self.time_s(first), self.time_s(last)
        return None if start_s is None or end_s is None else end_s - start_s


def clock(seconds: float) -> str:
    """As hours, minutes and seconds: 3:07:45."""
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"

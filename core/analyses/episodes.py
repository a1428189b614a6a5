"""Runs of frames in a score track: episodes of flagged frames, and stretches of poor view."""

from typing import NamedTuple

import numpy as np

from core.analyses.overlays import Looks

MAX_GAP_FRAMES = 4
"""The capsule tumbles, so one bleed leaves the view and comes back."""
SHORTEST_STRETCH_FRAMES = 5


class Episode(NamedTuple):
    first: int
    last: int
    best: int
    flagged: int


class Stretch(NamedTuple):
    first: int
    last: int
    cause: str
    """`dark` or `obscured`, whichever most of its frames are."""

    @property
    def frames(self) -> int:
        return self.last - self.first + 1


def find_episodes(scores: np.ndarray, threshold: float) -> list[Episode]:
    """Highest score first. One flagged frame is enough; NaN is never flagged."""
    flagged, starts, counts = _runs(scores >= threshold)
    by_run_then_score = np.lexsort((-scores[flagged], np.repeat(starts, counts)))
    best = flagged[by_run_then_score[starts]]
    table = np.column_stack([flagged[starts], flagged[starts + counts - 1], best, counts])
    return list(map(Episode._make, table[np.argsort(-scores[best], kind="stable")].tolist()))


def poor_stretches(looks: Looks) -> list[Stretch]:
    """In the order of the study. A few poor frames on their own are not a stretch."""
    poor, starts, counts = _runs(looks.dark | looks.obscured)
    long = counts >= SHORTEST_STRETCH_FRAMES
    dark_before = np.append(0, np.cumsum(looks.dark[poor]))
    starts, stops = starts[long], (starts + counts)[long]
    mostly_dark = 2 * (dark_before[stops] - dark_before[starts]) > stops - starts
    causes = np.where(mostly_dark, "dark", "obscured")
    return list(map(Stretch, poor[starts].tolist(), poor[stops - 1].tolist(), causes.tolist()))


def _runs(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The marked frames, and each run's first index among them and its count."""
    frames = np.flatnonzero(marked)
    starts = np.flatnonzero(np.diff(frames, prepend=-np.inf) > MAX_GAP_FRAMES + 1)
    return frames, starts, np.diff(starts, append=len(frames))

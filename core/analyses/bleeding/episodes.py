"""Flagged frames grouped into episodes."""

from dataclasses import dataclass

import numpy as np

MAX_GAP_FRAMES = 4
"""The capsule tumbles, so one bleed leaves the view and comes back."""


@dataclass(frozen=True)
class Episode:
    first: int
    last: int
    best: int
    flagged: int


def find_episodes(scores: np.ndarray, threshold: float) -> list[Episode]:
    """Highest score first. One flagged frame is enough; NaN is never flagged."""
    flagged = np.flatnonzero(scores >= threshold)
    if not len(flagged):
        return []
    runs = np.split(flagged, np.flatnonzero(np.diff(flagged) > MAX_GAP_FRAMES + 1) + 1)
    episodes = [
        Episode(int(run[0]), int(run[-1]), int(run[scores[run].argmax()]), len(run)) for run in runs
    ]
    return sorted(episodes, key=lambda episode: -scores[episode.best])

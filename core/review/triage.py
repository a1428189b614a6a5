"""Which frames of a long study to put before the reader."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.analyses.episodes import MAX_GAP_FRAMES, find_episodes
from core.analyses.overlays import ScoreTrack

if TYPE_CHECKING:
    from core.runtime.cards import Card

GALLERY_FRAMES = 100


class Setting(NamedTuple):
    """A threshold, with the card's figures at exactly that threshold if it has any."""

    threshold: float
    sensitivity: float | None = None
    specificity: float | None = None


def settings_of(card: "Card") -> list[Setting]:
    """From the least sensitive to the most. The card's own threshold is always one."""
    measured = card.evaluation
    points = measured.operating_points if measured else ()
    settings = [Setting(one.threshold, one.sensitivity, one.specificity) for one in points]
    settings = settings or [Setting(step / 20) for step in range(1, 20)]
    by_threshold = {setting.threshold: setting for setting in settings}
    if not points or card.threshold not in by_threshold:
        figures = [measured and measured.figures.get(name) for name in Setting._fields[1:]]
        values = [figure.value if figure else None for figure in figures]
        by_threshold[card.threshold] = Setting(card.threshold, *values)
    return [by_threshold[threshold] for threshold in sorted(by_threshold, reverse=True)]


def flagged_frames(track: ScoreTrack) -> np.ndarray:
    return np.flatnonzero(track.scores >= track.threshold)


def distinct_frames(track: ScoreTrack, kept: Iterable[int] = ()) -> np.ndarray:
    """All but near-identical frames. Flagged and unscored ones stay, as do those in `kept`."""
    if track.looks is None:
        return np.arange(len(track.scores))
    skipped = track.looks.repeats & (track.scores < track.threshold)
    skipped[list(kept)] = False
    return np.flatnonzero(~skipped)


def top_frames(track: ScoreTrack) -> list[int]:
    """Highest score first. Each episode has a place before any has two, and neighbours have none.

    Otherwise one long bleed would fill the gallery and hide a one-frame bleed elsewhere.
    """
    scores = track.scores
    bests = [episode.best for episode in find_episodes(scores, track.threshold)[:GALLERY_FRAMES]]
    # Each choice rules out a few neighbours, so the gallery is filled from this many at most.
    reach = min(len(scores), GALLERY_FRAMES * (2 * MAX_GAP_FRAMES + 2))
    highest = np.argpartition(-scores, reach - 1)[:reach]
    ruled_out, chosen = np.isnan(scores), list[int]()
    for frame in bests + highest[np.argsort(-scores[highest])].tolist():
        if not ruled_out[frame] and len(chosen) < GALLERY_FRAMES:
            chosen.append(frame)
            ruled_out[max(0, frame - MAX_GAP_FRAMES) : frame + MAX_GAP_FRAMES + 1] = True
    return sorted(chosen, key=lambda frame: -scores[frame])

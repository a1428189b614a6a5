"""Specimens from a reviewed capsule study: single frames, as the network is shown them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from core.analyses.episodes import MAX_GAP_FRAMES
from core.analyses.wording import count, frame_range
from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.review.capsule import CapsuleReview
from core.review.case import State
from core.training.cases.specimen import Cut, Source, Specimen, png

if TYPE_CHECKING:
    from core.analyses.bleeding.field import Field

MODEL = "bleeding"
BLOOD = {"normal": "No blood", "bleeding": "Blood shows in this frame"}
NO_BLOOD = {"normal": BLOOD["normal"]}
MOST_FRAMES = 5
"""Of one rejected episode, whose frames are much alike."""
_fields: "WeakKeyDictionary[FrameSequence, Field]" = WeakKeyDictionary()


def specimens(review: CapsuleReview) -> Iterator[Specimen]:
    """Rejecting an episode clears the frames that were seen. Accepting one names no frame."""
    marks = sorted(review.findings(None, None).values(), key=lambda mark: mark.first)
    clear, asked = review.seen.copy(), set[int]()
    clear[[mark.key_frame for mark in marks]] = True  # It is on screen while one decides.
    for mark in marks:
        if mark.decision is not State.REJECTED:
            clear[max(0, mark.first - MAX_GAP_FRAMES) : mark.last + MAX_GAP_FRAMES + 1] = False
    for mark in marks:
        frames = frame_range(mark.first, mark.last).lower()
        if mark.decision.is_confirmed:
            # The reader's own finding may be anything, such as an ulcer.
            implied = "bleeding" if mark.origin and mark.first == mark.last else ""
            for frame in sorted({mark.key_frame, *(one.frame for one in mark.key_images)} - asked):
                asked.add(frame)
                whose = f"of the accepted {frames}" if mark.origin else "of your own finding"
                yield Specimen(
                    *(MODEL, f"frame {frame}", f"Frame {frame:,}, {whose}", BLOOD),
                    cut=partial(_frames, [frame]),
                    implied=implied if frame == mark.first else "",
                    accepted=bool(mark.origin),
                    frame=frame,
                )
        elif mark.decision is State.REJECTED and mark.origin:
            seen = mark.first + np.flatnonzero(clear[mark.first : mark.last + 1])
            clear[seen] = False
            if len(seen):
                spread = seen[np.linspace(0, len(seen) - 1, MOST_FRAMES).round().astype(int)]
                key = [mark.key_frame] if mark.key_frame in seen else []
                some = list(dict.fromkeys([*key, *spread.tolist()]))[:MOST_FRAMES]
                yield Specimen(
                    *(MODEL, f"rejected {mark.first} {mark.last}"),
                    *(f"{count(len(some), 'frame')} of the rejected {frames}", NO_BLOOD),
                    cut=partial(_frames, sorted(some)),
                    implied="normal",
                    accepted=False,
                    frame=some[0],
                )


def _frames(numbers: Sequence[int], source: Source, label: str) -> Iterator[Cut]:
    """The field of view is the study's, which one frame alone might not give."""
    from core.analyses.bleeding.analysis import study_field

    frames = source.image
    assert isinstance(frames, FrameSequence)
    if frames not in _fields:
        _fields[frames] = study_field(frames)
    for number in numbers:
        if (frame := frames.frame(number)) is None:
            raise CapsightError(f"Frame {number:,} could not be read.")
        image = png(_fields[frames].network_input(frame))
        yield {"image": image, "label": label, "field": "whole", "frame": str(number)}

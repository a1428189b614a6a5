"""The places that a reader has marked for a model. Their results are worked out afresh."""

import uuid
from dataclasses import dataclass

from core.images.geometry import PointMm
from core.review.work import RecordKind, Work


@dataclass(frozen=True)
class Place:
    model: str
    point_mm: PointMm


PLACES = RecordKind("volume.place", Place)


def marked(work: Work) -> list[Place]:
    return list(work.records(PLACES).values())


def mark(work: Work, place: Place) -> None:
    with work.together():
        unmark(work, place)
        work.records(PLACES).put(uuid.uuid4().hex, place)


def unmark(work: Work, place: Place) -> None:
    places = work.records(PLACES)
    for name in [name for name, each in places.items() if each == place]:
        places.delete(name)

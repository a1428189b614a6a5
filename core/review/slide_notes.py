"""What a reader has drawn on, said about and seen of one slide. It is saved as it changes."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from core.images.slide import Slide
from core.review.annotations import CLASS_COLOURS, Annotation, Colour, Points, Shape
from core.review.outlining import refitted_frame
from core.review.viewed import ViewedAreas
from core.review.work import RecordKind, Work

type Changes = Mapping[str, Annotation | None]
"""By id; `None` deletes."""


@dataclass(frozen=True)
class PixelSize:
    microns: float


@dataclass(frozen=True)
class Asked:
    """How a model was last run, so that it can be run again with one thing changed."""

    region_px: Points | None = None
    view_px: tuple[float, float, float, float] | None = None
    threshold: float | None = None
    microns_per_px: float | None = None


ANNOTATIONS = RecordKind("slide.annotation", Annotation)
PIXEL_SIZE = RecordKind("slide.pixel_size", PixelSize)
ASKED = RecordKind("slide.request", Asked, undoable=False)


class SlideNotes:
    def __init__(self, slide: Slide, work: Work) -> None:
        self.stated_microns_per_px = slide.microns_per_px
        self.annotations = work.records(ANNOTATIONS)
        self.asked = work.records(ASKED)
        self.viewed = ViewedAreas(slide, work)
        self._work, self._pixel_sizes = work, work.records(PIXEL_SIZE)

    @property
    def supplied_microns_per_px(self) -> float | None:
        return next((size.microns for size in self._pixel_sizes.values()), None)

    @property
    def microns_per_px(self) -> float | None:
        return self.supplied_microns_per_px or self.stated_microns_per_px

    def supply_pixel_size(self, microns: float | None) -> None:
        """`None` goes back to what the file says."""
        with self._work.together():
            if microns is None:
                self._pixel_sizes.delete("supplied")
            else:
                self._pixel_sizes.put("supplied", PixelSize(microns))
            self._refit_frames()

    def classes(self) -> dict[str, Colour]:
        """The standard ones, then any others in use."""
        used = (one for one in self.annotations.values() if one.classification)
        return CLASS_COLOURS | {one.classification: one.shown_colour for one in used}

    def add(self, annotations: Iterable[Annotation]) -> list[str]:
        """Those that are here already are not doubled. Returns the ids of all."""
        ids = {_likeness(one): key for key, one in self.annotations.items()}
        new, answer = {}, []
        for one in annotations:
            key = ids.get(_likeness(one)) or new_id()
            if key not in self.annotations:
                new[key] = one
            answer.append(key)
        self.change(new)
        return answer

    def change(self, changes: Changes) -> None:
        """One step to undo."""
        with self._work.together():
            for key, annotation in changes.items():
                if annotation is None:
                    self.annotations.delete(key)
                else:
                    self.annotations.put(key, annotation)

    def _refit_frames(self) -> None:
        for key, one in list(self.annotations.items()):
            if one.shape is Shape.FRAME and self.microns_per_px:
                self.annotations.put(key, refitted_frame(one, self.microns_per_px))


def new_id() -> str:
    return uuid.uuid4().hex


def _likeness(annotation: Annotation) -> object:
    return annotation.shape, annotation.points_px, annotation.holes_px, annotation.classification

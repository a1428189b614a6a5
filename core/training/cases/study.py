"""One series' specimens, and what the reader has stated about them. All from its saved work."""

from collections.abc import Iterator
from dataclasses import dataclass

from core.images.frames import FrameSequence
from core.images.volume import Volume
from core.readers.series import Image, SeriesInfo
from core.review import choices
from core.review.capsule import MARKS, CapsuleReview
from core.review.decisions import VERDICTS, Present, Review
from core.review.work import RecordKind, Work
from core.training.cases.pseudonyms import Identity
from core.training.cases.specimen import Labelled, Specimen


@dataclass(frozen=True)
class Statement:
    label: str
    """Blank to leave the specimen out."""


STATEMENTS = RecordKind("training.label", Statement, undoable=False)
IDENTITIES = RecordKind("training.identity", Identity, undoable=False)
_ONLY = "exported"
_VOLUME_MODELS = ("nodule", "petct", "t1", "cardiac", "cardiac-t1")


class Study:
    """Reads no pixels, and is used on the thread that has the `work`."""

    def __init__(self, info: SeriesInfo, image: Image, work: Work) -> None:
        self.info, self._work = info, work
        self._statements = work.records(STATEMENTS)
        self.specimens = list({one.key: one for one in _specimens(info, image, work)}.values())

    @property
    def identity(self) -> Identity | None:
        """That under which it was last exported."""
        return self._work.records(IDENTITIES).get(_ONLY)

    def keep_identity(self, identity: Identity) -> None:
        self._work.records(IDENTITIES).put(_ONLY, identity)

    def label(self, specimen: Specimen) -> str:
        stated = self._statements.get(specimen.key)
        label = stated.label if stated else specimen.implied
        return label if label in specimen.choices else ""

    def is_open(self, specimen: Specimen) -> bool:
        """It has no label, and the reader has not said to leave it out."""
        return not specimen.implied and specimen.key not in self._statements

    def state(self, specimen: Specimen, label: str) -> None:
        self._statements.put(specimen.key, Statement(label))

    def labelled(self) -> list[Labelled]:
        return [(one, self.label(one)) for one in self.specimens]


def has_cases(work: Work) -> bool:
    """Whether a series is worth opening: it may have specimens, or rows to take back."""
    from core.review.slide_notes import ANNOTATIONS

    return any(map(work.records, (VERDICTS, MARKS, ANNOTATIONS, IDENTITIES)))  # type: ignore[arg-type]


def _specimens(info: SeriesInfo, image: Image, work: Work) -> Iterator[Specimen]:
    review = Review(work, info)
    if isinstance(image, Volume):
        from core.training.cases import volumes

        review.merge([], dict.fromkeys(_VOLUME_MODELS, Present(choices.basis([work], info.kind))))
        yield from volumes.specimens(review)
        return
    from core.review.redrawing import microns_per_px, redrawn
    from core.training.cases import frames, slides

    if isinstance(image, FrameSequence):
        yield from frames.specimens(CapsuleReview(work, image))
    if microns := microns_per_px(work, image):
        review.merge([], {}, redrawn(review, image))
        yield from slides.specimens(review, microns)

"""One request to one model, and what it was made with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from core.analyses.findings import Result, Status
from core.analyses.settings import Value
from core.images.geometry import PointMm
from core.review.decisions import Answer
from core.review.places import Place
from core.review.snapshots import SavedAmendment
from gui.jobs import Job
from gui.models import Terms

if TYPE_CHECKING:
    from core.runtime.cards import Card

EARLIER_ANSWERS = 8


class Recipe(NamedTuple):
    terms: Terms
    cards: tuple[Card, ...]
    settings: Mapping[str, Value]
    amendments: Mapping[str, SavedAmendment]

    def gives(self, result: Result | None, other: Recipe) -> bool:
        """Whether it would give the result that `other` did."""
        if result is None or self[:3] != other[:3]:
            return self == other
        ours, theirs = self.amendments, other.amendments
        return ours == theirs or all(ours.get(f.id) == theirs.get(f.id) for f in result.findings)


@dataclass(eq=False)
class Run:
    model: str
    place_mm: PointMm | None
    saved: bool = False
    """The place is in the saved work. One from the command line is not."""
    restored: bool = False
    """The place was marked earlier, so it stays marked whatever becomes of this run."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Those of `Request` that the workspace or the user gave."""
    recipe: Recipe | None = None
    """What it was last started with."""
    answered: Recipe | None = None
    """What `result` was made with."""
    result: Result | None = None
    finished: bool = False
    earlier: list[tuple[Recipe, Result]] = field(default_factory=list)
    """The first answer and the latest few, so that undo needs no model."""
    job: Job | None = field(default=None, repr=False)

    @property
    def place(self) -> Place:
        assert self.place_mm
        return Place(self.model, self.place_mm)

    @property
    def answer(self) -> Answer | None:
        if not (self.result and self.answered):
            return None
        return Answer(
            self.result,
            self.answered.terms.basis,
            self.answered.amendments,
            outdated=self.answered is not self.recipe,
            whole=self.finished and not self.place_mm and self.result.status is Status.OK,
        )

    def owed(self) -> Run:
        """The same request, to be answered afresh."""
        return Run(self.model, self.place_mm, self.saved, restored=True, fields=self.fields)

    def stop(self) -> None:
        if self.job:
            self.job.on_cancelled = None
            self.job.cancel()
        self.job = None

    def remember(self) -> None:
        if self.finished and self.answered and self.result:
            self.earlier.append((self.answered, self.result))
            del self.earlier[1:-EARLIER_ANSWERS]

    def recall(self, recipe: Recipe) -> Result | None:
        return next((result for made, result in self.earlier if recipe.gives(result, made)), None)

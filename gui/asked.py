"""The models and places that the window was started with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from core.analyses.settings import Value
from core.images.geometry import PointMm
from core.readers.series import Kind, SeriesInfo
from gui.models import Models, Offer


@dataclass(frozen=True)
class Given:
    """How a run that is being read through analysed a study."""

    settings: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """By model. The reader's own choices for a series come first."""
    models: Models | None = None
    """With its weights, if those are not the window's."""


@dataclass(frozen=True)
class Asked:
    """What the command line wants run."""

    models: tuple[str, ...] = ()
    places_mm: tuple[PointMm, ...] = ()
    kinds: frozenset[Kind] = frozenset()
    """The kinds of series that those are for."""
    casts: Mapping[str, Mapping[str, SeriesInfo]] = field(default_factory=dict)
    """By model: the roles of files that name nobody."""
    fields: Mapping[str, object] = field(default_factory=dict)
    """Those of `Request`, for these models."""

    def places_for(self, offer: Offer) -> tuple[PointMm, ...]:
        meant = offer.analysis.id in self.models or not self.models
        return self.places_mm if meant and offer.analysis.place_prompt and not offer.refusal else ()

    def unmet(self, offers: Mapping[str, Offer]) -> Iterator[str]:
        for model_id in self.models:
            offer = offers.get(model_id)
            if reason := offer.refusal if offer else "It is for another kind of image.":
                yield f"The model “{model_id}” was not run. {reason}"
        if self.places_mm and not any(map(self.places_for, offers.values())):
            yield "The given places were not analysed: no model here can score them."

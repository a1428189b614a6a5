"""What is asked of every study in a run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from core import BUNDLED_WEIGHTS, __version__
from core.analyses.analysis import Analysis
from core.analyses.registry import ANALYSES
from core.analyses.settings import Value
from core.errors import CapsightError
from core.export.formats import Format
from core.images.geometry import PointMm
from core.runtime.runtime import DeviceName
from core.runtime.store import ModelStore

TIMEOUT_S = 600


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Weights:
    """A `ModelStore` as another process or machine can make it again."""

    folder: str | None = None
    """`None` for the bundled ones, which lie elsewhere on another machine."""
    homes: Mapping[str, str] = field(default_factory=dict)
    cards: str = ""
    """A digest of all the cards, and so of the weights that they describe."""

    @classmethod
    def of(cls, models: ModelStore) -> "Weights":
        folder = None if models.folder == BUNDLED_WEIGHTS else str(models.folder.absolute())
        homes = {model_id: str(home.absolute()) for model_id, home in models.homes.items()}
        return cls(folder, homes, _cards(models))

    def store(self) -> ModelStore:
        """Raises `CapsightError` unless it has the same cards."""
        homes = {model_id: Path(home) for model_id, home in self.homes.items()}
        folder = Path(self.folder or BUNDLED_WEIGHTS)
        models = ModelStore(folder, lambda model_id: model_id not in ANALYSES, homes)
        if _cards(models) != self.cards:
            raise CapsightError("The weights are not those that the run began with.")
        return models


@dataclass(frozen=True)
class Job:
    weights: Weights
    models: tuple[str, ...] = ()
    """Those that the user named."""
    places_mm: tuple[PointMm, ...] = ()
    settings: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """By model."""
    microns_per_px: float | None = None
    formats: frozenset[Format] = frozenset()
    hide_identity: bool = False
    device: DeviceName = "auto"
    timeout_s: float = TIMEOUT_S
    """How long a worker may go without progress."""
    working_folder: Path = field(default_factory=Path.cwd)

    @property
    def analyses(self) -> list[Analysis]:
        return [ANALYSES[model_id] for model_id in self.models or ANALYSES]

    @property
    def key(self) -> str:
        """Stands for all that a study's results depend on, except its files."""
        settings = sorted((model, sorted(some.items())) for model, some in self.settings.items())
        formats = sorted(self.formats - {Format.CSV})  # That table is made from the records.
        asked = self.models, self.places_mm, settings, self.microns_per_px, self.device
        return digest(__version__, self.weights.cards, asked, formats, self.hide_identity)


def _cards(models: ModelStore) -> str:
    def text(model_id: str) -> str:
        try:
            return models.card(model_id).model_dump_json()
        except CapsightError:  # The analysis that needs it says so.
            return ""

    ids = {*ANALYSES, *(path.stem for path in BUNDLED_WEIGHTS.glob("*.json"))}
    return digest(*map(text, sorted(ids)))

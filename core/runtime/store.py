"""A folder of weights files and their cards."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from core import BUNDLED_WEIGHTS
from core.errors import CapsightError
from core.files import write_atomically
from core.runtime.cards import Card


class ModelError(CapsightError):
    """A model's weights or card are missing or damaged."""


class ModelStore:
    def __init__(self, folder: Path = BUNDLED_WEIGHTS) -> None:
        self.folder = folder
        self._cards: dict[str, Card] = {}

    def card(self, model_id: str) -> Card:
        if model_id not in self._cards:
            name = f"{model_id}.json"
            try:
                self._cards[model_id] = Card.model_validate_json(self._read(name))
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join(map(str, first["loc"]))
                raise ModelError(
                    f"{self.folder / name} is not a model card: {where} {first['msg']}"
                ) from error
        return self._cards[model_id]

    def weights(self, model_id: str) -> bytes:
        """The safetensors file, checked against its card."""
        name = f"{model_id}.safetensors"
        weights = self._read(name)
        if hashlib.sha256(weights).hexdigest() != self.card(model_id).sha256:
            raise ModelError(f"{self.folder / name} is not the file that its card describes.")
        return weights

    def save(self, card: Card, weights: bytes | None = None) -> None:
        if weights is not None:
            write_atomically(self.folder / f"{card.id}.safetensors", weights)
        text = card.model_dump_json(indent=1) + "\n"
        write_atomically(self.folder / f"{card.id}.json", text.encode())
        self._cards[card.id] = card

    def _read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise ModelError(f"No model at {self.folder / name}: {error.strerror}.") from error

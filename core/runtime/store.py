"""A folder of weights files and their cards."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import ValidationError

from core import BUNDLED_WEIGHTS
from core.errors import CapsightError
from core.files import write_atomically
from core.runtime.cards import Card

MOST_BYTES = {".json": 16 * 2**20, ".safetensors": 512 * 2**20}


class ModelError(CapsightError):
    """A model's weights or card are missing or damaged."""


class ModelStore:
    def __init__(
        self,
        folder: Path = BUNDLED_WEIGHTS,
        borrows: Callable[[str], bool] = lambda _: False,
        homes: Mapping[str, Path] | None = None,
    ) -> None:
        """`borrows` says by id which models may be the bundled ones, if the folder lacks them.

        `homes` gives, by id, the folders of those that lie elsewhere.
        """
        self.folder = folder
        self.homes = dict(homes or {})
        self._borrows = borrows
        self._cards: dict[str, Card] = {}

    def card(self, model_id: str) -> Card:
        if model_id not in self._cards:
            path = self._home(model_id) / f"{model_id}.json"
            try:
                self._cards[model_id] = Card.model_validate_json(_read(path))
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join(map(str, first["loc"]))
                raise ModelError(f"{path} is not a model card: {where} {first['msg']}") from error
        return self._cards[model_id]

    def weights(self, model_id: str) -> bytes:
        """The safetensors file, checked against its card."""
        path = self._home(model_id) / f"{model_id}.safetensors"
        weights = _read(path)
        if hashlib.sha256(weights).hexdigest() != self.card(model_id).sha256:
            raise ModelError(f"{path} is not the file that its card describes.")
        return weights

    def save(self, card: Card, weights: bytes | None = None) -> None:
        folder = self.homes.get(card.id, self.folder)
        if weights is not None:
            write_atomically(folder / f"{card.id}.safetensors", weights)
        text = card.model_dump_json(indent=1) + "\n"
        write_atomically(folder / f"{card.id}.json", text.encode())
        self._cards[card.id] = card

    def _home(self, model_id: str) -> Path:
        if model_id in self.homes:
            return self.homes[model_id]
        lacking = self._borrows(model_id) and not (self.folder / f"{model_id}.json").exists()
        return BUNDLED_WEIGHTS if lacking else self.folder


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > (most := MOST_BYTES[path.suffix]):
            raise ModelError(f"{path} is over the limit of {most // 2**20:,} MB.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"No model at {path}: {error.strerror}.") from error

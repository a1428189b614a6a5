"""The models that the user has installed, and which of them stand in for the bundled ones.

Each lies in `ID/DIGEST/`, as `train` wrote it, and the file `ID/chosen` names the one in use.
"""

import shutil
import uuid
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from core import BUNDLED_WEIGHTS
from core.files import user_folder, write_atomically
from core.runtime.cards import Card
from core.runtime.store import ModelError, ModelStore

CHOSEN = "chosen"


@dataclass(frozen=True)
class Installed:
    model_id: str
    folder: Path
    card: Card | None
    """`None` if it can no longer be read."""

    @property
    def day(self) -> str:
        """When it was installed; empty if it has gone."""
        return str(date.fromtimestamp(self.folder.stat().st_mtime)) if self.folder.exists() else ""


class Shelf:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_folder() / "models"

    def store(self) -> ModelStore:
        """The models in use now. A later choice does not change it."""
        return ModelStore(homes=self.chosen())

    def chosen(self) -> dict[str, Path]:
        """By id. A folder that has gone is still named, so that no other weights pass for it."""
        return {
            file.parent.name: file.parent / file.read_text("ascii", "replace").strip()
            for file in sorted(self.folder.glob(f"*/{CHOSEN}"))
        }

    def installed(self, model_id: str) -> list[Installed]:
        folders = set((self.folder / model_id).glob("[!.]*/"))
        folders |= set(filter(None, [self.chosen().get(model_id)]))
        return [Installed(model_id, one, _card_in(one, model_id)) for one in sorted(folders)]

    def install(self, card_file: Path) -> Installed:
        """Copy a card and the weights beside it, if they run. They are not chosen yet."""
        from core.runtime.vetting import vetted

        card, weights = vetted(card_file)
        final = self.folder / card.id / card.short_sha256
        draft = final.with_name(f".{uuid.uuid4().hex}.part")
        try:
            if final.is_dir():  # The same weights, perhaps with new figures.
                ModelStore(final).save(card, weights)
            else:
                ModelStore(draft).save(card, weights)
                draft.rename(final)
        except OSError as error:
            raise ModelError(f"Not installed in {self.folder}: {error.strerror}.") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return Installed(card.id, final, card)

    def choose(self, model_id: str, folder: Path | None) -> None:
        """`None` goes back to the bundled weights."""
        file = self.folder / model_id / CHOSEN
        try:
            if folder:
                ModelStore(folder).weights(model_id)
                write_atomically(file, folder.name.encode())
            else:
                file.unlink(missing_ok=True)
        except OSError as error:
            raise ModelError(f"The choice was not saved in {file}: {error.strerror}.") from error

    def remove(self, one: Installed) -> None:
        if self.chosen().get(one.model_id) == one.folder:
            self.choose(one.model_id, None)
        try:
            if one.folder in (self.folder / one.model_id).glob("*/"):
                shutil.rmtree(one.folder)
        except OSError as error:
            raise ModelError(f"{one.folder} was not removed: {error.strerror}.") from error


def bundled_ids() -> list[str]:
    return sorted(file.stem for file in BUNDLED_WEIGHTS.glob("*.json"))


def _card_in(folder: Path, model_id: str) -> Card | None:
    try:
        return ModelStore(folder).card(model_id)
    except ModelError:
        return None

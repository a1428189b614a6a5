"""Which weights a command uses. Unless told otherwise, the same as the window."""

from pathlib import Path
from typing import Annotated

import typer

from core import BUNDLED_WEIGHTS
from core.analyses.registry import ANALYSES
from core.cli.common import tell
from core.runtime.shelf import Shelf
from core.runtime.store import ModelStore

BUNDLED = "bundled"
WeightsChoice = Annotated[
    str | None,
    typer.Option(
        "--weights",
        metavar="DIR",
        help=f"A folder of weights and cards, or '{BUNDLED}'. Default: those chosen in the window.",
        show_default=False,
    ),
]


def weights_folder(text: str, option: str) -> Path:
    if text == BUNDLED:
        return BUNDLED_WEIGHTS
    if not Path(text).is_dir():
        raise typer.BadParameter(f"{text} is neither a folder nor '{BUNDLED}'", param_hint=option)
    return Path(text)


def models_for(weights: str | None) -> ModelStore:
    """Says which of them are the site's own, when no option on the command line does."""
    if weights is not None:
        return ModelStore(weights_folder(weights, "--weights"), borrows=_is_helper)
    models = Shelf().store()
    for model_id, folder in models.homes.items():
        tell(
            f"{model_id}: the site's weights {folder.name} are chosen in the window, and are used "
            f"here too. --weights {BUNDLED} sets them aside."
        )
    return models


def _is_helper(model_id: str) -> bool:
    return model_id not in ANALYSES

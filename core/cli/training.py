"""`capsight-cli train` and `capsight-cli evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core import BUNDLED_WEIGHTS
from core.cli.common import DeviceOption, WeightsOption, progress_bar, tell
from core.errors import CapsightError
from core.runtime.cards import Card
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore
from core.training.examples import gather, load_examples, save_examples

if TYPE_CHECKING:
    from core.training.recipe import Recipe

ModelId = Annotated[str, typer.Argument(metavar="ID", help="The model, such as nodule.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder with manifest.csv.")]


def train(
    model_id: ModelId,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")],
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, such as steps=500."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the weights and the augmentation.")] = 0,
    device: DeviceOption = "auto",
    prepare: Annotated[
        bool,
        typer.Option(
            "--prepare", help="Only write DIR/ID.npz, to give as DATA on another machine."
        ),
    ] = False,
) -> None:
    """Train a model, cross-validated by patient, and write its weights and card."""
    recipe = _recipe(model_id)
    try:
        recipe = recipe.changed(dict(map(_parse_change, changes or ())))
    except CapsightError as error:
        raise typer.BadParameter(str(error), param_hint="--set") from error
    out.mkdir(parents=True, exist_ok=True)  # Fail now, not after the training.
    failures: list[CapsightError] = []
    if data.suffix == ".npz":
        examples = load_examples(data, model_id)
    else:
        with progress_bar("Reading") as progress:
            examples, failures = gather(recipe.rows(data), recipe.example, progress)
    for failure in failures:
        tell(failure)
    if prepare:
        save_examples(out / f"{model_id}.npz", model_id, examples)
    else:
        from core.training.train import train as train_model

        chosen = Runtime(device=device).device
        tell(f"Training {model_id} on {len(examples['patient'])} images ({chosen.name}).")
        with progress_bar("Training") as progress:
            card, weights = train_model(recipe, examples, seed, chosen, progress)
        ModelStore(out).save(card, weights)
        _print_figures(card)
    raise typer.Exit(1 if failures else 0)


def evaluate(
    model_id: ModelId,
    data: Data,
    weights: WeightsOption = BUNDLED_WEIGHTS,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", dir_okay=False, help="Write each row's prediction."),
    ] = None,
    update_card: Annotated[
        bool, typer.Option("--update-card", help="Put these figures on the model's card.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Score a model on a manifest, and print the figures as JSON."""
    recipe = _recipe(model_id)
    from core.training.evaluate import evaluate as evaluate_model

    runtime = Runtime(ModelStore(weights), device, tell)
    with progress_bar("Reading") as progress:
        report = evaluate_model(recipe, recipe.rows(data), runtime, progress)
    for failure in report.failures:
        tell(failure)
    if predictions:
        report.write_predictions(predictions)
    card = runtime.models.card(model_id).model_copy(update={"evaluation": report.evaluation})
    _print_figures(card)
    if update_card:
        if report.failures or not report.evaluation.unseen:
            raise CapsightError("The card is unchanged: it takes only a whole, unseen test set.")
        runtime.models.save(card)
    raise typer.Exit(1 if report.failures else 0)


def _recipe(model_id: str) -> "Recipe":
    try:
        from core.training.recipes.registry import RECIPES
    except ModuleNotFoundError as error:
        raise CapsightError(f"{error}: install Capsight with its 'training' extra.") from error
    if model_id not in RECIPES:
        message = f"there is no model '{model_id}'; choose from {', '.join(RECIPES)}"
        raise typer.BadParameter(message, param_hint="ID")
    return RECIPES[model_id]


def _parse_change(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value


def _print_figures(card: Card) -> None:
    assert card.evaluation is not None
    about = {"model": card.id, "evidence": card.evidence, "threshold": card.threshold}
    typer.echo(json.dumps(about | card.evaluation.model_dump(), indent=2))

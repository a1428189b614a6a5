"""`capsight-cli train` and `capsight-cli evaluate`."""

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.cli.common import DeviceOption, progress_bar, tell
from core.cli.weights import BUNDLED, WeightsChoice, models_for, weights_folder
from core.errors import CancelledError, CapsightError
from core.files import write_atomically
from core.progress import Progress
from core.runtime.cards import Card
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore

if TYPE_CHECKING:
    from core.training.examples import Examples
    from core.training.recipe import Recipe
    from core.training.tuning import Start

ModelId = Annotated[str, typer.Argument(metavar="ID", help="The model, such as nodule.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder with manifest.csv.")]
LOG_EVERY_S = 10.0
INTERRUPTED = 130


def train(
    model_id: ModelId,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")],
    origin: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="WEIGHTS",
            help=f"Fine-tune '{BUNDLED}' weights, or those of a folder, a card or a weights file.",
        ),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Score on these patients, instead of cross-validating."),
    ] = None,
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
    """Train or fine-tune a model, split by patient, and write its weights and card.

    If it is interrupted, the same command resumes it.
    """
    recipe = _recipe(model_id)
    from core.runtime.shelf import Shelf
    from core.training.checkpoints import Checkpoints
    from core.training.examples import save_examples
    from core.training.train import train as train_model
    from core.training.tuning import tuning_recipe

    start = None if origin is None else _start(model_id, origin, out)
    try:
        wanted = dict(map(_parse_change, changes or ()))
        recipe = tuning_recipe(recipe, start.card, wanted) if start else recipe.changed(wanted)
    except CapsightError as error:
        raise typer.BadParameter(str(error), param_hint="--set") from error
    out.mkdir(parents=True, exist_ok=True)  # Fail now, not after the training.
    examples, failures = _examples(recipe.among(Shelf().store()), data, validation)
    for failure in failures:
        tell(failure)
    if prepare:
        save_examples(out / f"{model_id}.npz", model_id, examples)
    else:
        chosen = Runtime(device=device).device
        verb = "Fine-tuning" if start else "Training"
        tell(f"{verb} {model_id} on {len(examples['patient'])} images ({chosen.name}).")
        checkpoints = Checkpoints(out / f"{model_id}.checkpoints", tell)
        with _interruptible(verb) as progress:
            card, weights = train_model(
                recipe, examples, seed, chosen, progress, start, checkpoints, tell
            )
        ModelStore(out).save(card, weights)
        checkpoints.discard()
        typer.echo(_figures(card))
        _tell_change(card)
    raise typer.Exit(1 if failures else 0)


def evaluate(
    model_id: ModelId,
    data: Data,
    weights: WeightsChoice = None,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", dir_okay=False, help="Write each row's prediction."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Also write the figures there, with ROC, calibration and confusion plots.",
        ),
    ] = None,
    update_card: Annotated[
        bool, typer.Option("--update-card", help="Put these figures on the model's card.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Score a model on a manifest, and print the figures as JSON."""
    recipe = _recipe(model_id)
    from core.training.evaluate import evaluate as evaluate_model
    from core.training.evaluate import write_figures
    from core.training.manifest import folder_for

    if out:
        with _training_extra():
            from core.training.plots import write_plots
        out.mkdir(parents=True, exist_ok=True)
    runtime = Runtime(models_for(weights), device, tell)
    ModelStore(runtime.models.folder).card(model_id)  # Others may be borrowed, but not this one.
    with progress_bar("Reading") as progress:
        report = evaluate_model(recipe, recipe.rows(folder_for(model_id, data)), runtime, progress)
    for failure in report.failures:
        tell(failure)
    if predictions:
        report.write_predictions(predictions)
    card = runtime.models.card(model_id).model_copy(update={"evaluation": report.evaluation})
    typer.echo(figures := _figures(card.model_copy(update={"parent": None})))
    if out:
        write_atomically(out / f"{model_id}-figures.json", f"{figures}\n".encode())
        write_figures(report.evaluation, out / f"{model_id}-figures.csv")
        if len(write_plots(card, out)) < 3:
            tell("Only a classifier has plots, and only rows of both classes give a ROC curve.")
    if update_card:
        if report.failures or not report.evaluation.unseen:
            raise CapsightError("The card is unchanged: it takes only a whole, unseen test set.")
        runtime.models.save(card)
    raise typer.Exit(1 if report.failures else 0)


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CapsightError(f"{error}: install Capsight with its 'training' extra.") from error


def _recipe(model_id: str) -> "Recipe":
    with _training_extra():
        from core.training.recipes.registry import RECIPES
    if model_id not in RECIPES:
        message = f"there is no model '{model_id}'; choose from {', '.join(RECIPES)}"
        raise typer.BadParameter(message, param_hint="ID")
    return RECIPES[model_id]


def _start(model_id: str, origin: str, out: Path) -> "Start":
    from core.runtime.vetting import vetted
    from core.training.tuning import Start

    if (file := Path(origin)).is_file():
        if file.name not in (names := (f"{model_id}.json", f"{model_id}.safetensors")):
            raise typer.BadParameter(f"{file} is not {' or '.join(names)}", param_hint="--from")
        origin = str(file.absolute().parent)
    elif origin == model_id and not (file / f"{model_id}.json").exists():
        origin = BUNDLED
    folder = weights_folder(origin, "--from")
    if folder.resolve() == out.resolve():
        raise typer.BadParameter("that would replace the starting weights", param_hint="--out")
    return Start(*vetted(folder / f"{model_id}.json"))


def _examples(
    recipe: "Recipe", data: Path, validation: Path | None
) -> tuple["Examples", list[CapsightError]]:
    from core.training.examples import gather, load_examples
    from core.training.manifest import folder_for, with_sides

    if data.suffix == ".npz":
        if validation:
            raise typer.BadParameter("give it with --prepare instead", param_hint="--validation")
        return load_examples(data, recipe.id), []
    rows = with_sides(
        *(recipe.rows(folder_for(recipe.id, one)) for one in (data, validation) if one)
    )
    with progress_bar("Reading") as progress:
        examples, failures = gather(rows, recipe.example, progress)
    if lost := {row.side.value for row in rows}.difference(examples["side"]):
        raise CapsightError(f"No {min(lost)} row could be read. {failures[-1]}")
    return examples, failures


@contextmanager
def _interruptible(task: str) -> Iterator[Progress]:
    """Ctrl+C lets the step finish, so that it can be saved. A second one stops at once."""
    logged_s = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal logged_s
        bar.step(done, total)
        if not sys.stderr.isatty() and time.monotonic() - logged_s > LOG_EVERY_S:
            logged_s = time.monotonic()
            tell(f"Step {done:,} of {total:,}.")

    def stop(number: int, _: object) -> None:
        signal.signal(number, handlers[number])
        progress.cancel()

    progress = Progress(report)
    handlers = {int(one): signal.signal(one, stop) for one in (signal.SIGINT, signal.SIGTERM)}
    try:
        with progress_bar(task) as bar:
            yield progress
    except CancelledError:
        tell("Stopped. The same command resumes from here.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _parse_change(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value


def _figures(card: Card) -> str:
    assert card.evaluation is not None
    about = {"model": card.id, "evidence": card.evidence, "threshold": card.threshold}
    told = about | card.evaluation.model_dump(exclude={"curves", "cohort"})
    told["weights"] = card.sha256
    if card.parent:
        before = card.parent.evaluation.model_dump()["figures"]
        told["parent"] = {"weights": card.parent.sha256, "figures": before}
    return json.dumps(told, indent=2)


def _tell_change(card: Card) -> None:
    if card.parent and card.evaluation:
        before, after = card.parent.evaluation.figures, card.evaluation.figures
        if key := next((key for key in after if key in before), None):
            old, new = (
                f"{f.value:.3f} ({f.low:.3f}–{f.high:.3f})" for f in (before[key], after[key])
            )
            tell(f"{after[key].label}: {old} before, {new} after. {card.evaluation.method}.")

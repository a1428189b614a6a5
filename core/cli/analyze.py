"""`capsight-cli analyze`."""

import math
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from core.analyses.analysis import Analysis
from core.analyses.places import parse_point
from core.analyses.registry import ANALYSES
from core.analyses.settings import Value
from core.cli.common import DeviceOption, tell
from core.cli.watcher import TerminalWatcher
from core.cli.weights import WeightsChoice, models_for
from core.cohort.job import TIMEOUT_S, Job, Weights
from core.errors import CapsightError
from core.export.formats import Format
from core.images.geometry import PointMm

INTERRUPTED = 130
LONGEST_TIMEOUT_S = 1_000_000
NO_DASK = (
    "it needs Dask, which the installer leaves out. Install Capsight with pip and its extra "
    "'cluster'"
)


def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help=f"Run just this model: {', '.join(ANALYSES)}."),
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z", help="A place to score, in LPS mm.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of a model."),
    ] = None,
    mpp: Annotated[
        float | None,
        typer.Option(metavar="F", help="A slide's or photograph's µm per pixel, over the file's."),
    ] = None,
    formats: Annotated[
        list[Format] | None, typer.Option("--format", help="Also write the findings as this.")
    ] = None,
    hide_identity: Annotated[
        bool, typer.Option("--hide-identity", help="Leave names, ids, dates and paths out.")
    ] = False,
    weights: WeightsChoice = None,
    device: DeviceOption = "auto",
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Studies at a time. Default: one a core, up to 4."),
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=LONGEST_TIMEOUT_S,
            help="Give up on a study of a cohort after this long without progress.",
        ),
    ] = TIMEOUT_S,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
) -> None:
    """Run the models that fit each series, and write DIR/findings.json and DIR/results.csv.

    The same command goes on where an interrupted run stopped.
    """
    from core.cohort.run import analyse_cohort

    if unknown := set(model or ()) - set(ANALYSES):
        message = f"there is no model '{min(unknown)}'; choose from {', '.join(ANALYSES)}"
        raise typer.BadParameter(message, param_hint="--model")
    if mpp is not None and not 0 < mpp < math.inf:
        raise typer.BadParameter("a pixel size is a number above 0", param_hint="--mpp")
    named = [ANALYSES[model_id] for model_id in dict.fromkeys(model or ())]
    places_mm = tuple(map(_parse_place, at or ()))
    chosen = _parse_settings(settings or (), named or ANALYSES.values())
    if scheduler and workers:
        raise typer.BadParameter("a cluster has its own workers", param_hint="--workers")
    job = Job(
        Weights.of(models_for(weights)),
        tuple(one.id for one in named),
        places_mm,
        chosen,
        mpp,
        frozenset(formats or ()),
        hide_identity,
        device,
        timeout,
    )
    watcher, cluster = TerminalWatcher(), None
    if scheduler:
        try:
            from core.cohort.cluster import Cluster
        except ImportError as error:
            raise typer.BadParameter(NO_DASK, param_hint="--scheduler") from error
        cluster = partial(Cluster, job, scheduler, paths, watcher.say)
    try:
        with closing(watcher):
            written, has_failed = analyse_cohort(
                job, paths, out, watcher, workers=workers, cluster=cluster
            )
    except KeyboardInterrupt:
        tell("Stopped. The same command goes on from here.")
        raise typer.Exit(INTERRUPTED) from None
    typer.echo(written)
    raise typer.Exit(int(has_failed))


def worker(scratch: Path) -> None:
    """Started by `analyze` in an installed build."""
    from core.cohort.worker import serve

    serve(scratch)


def _parse_place(text: str) -> PointMm:
    try:
        return parse_point(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--at") from error


def _parse_settings(
    texts: Sequence[str], analyses: Collection[Analysis]
) -> dict[str, dict[str, Value]]:
    """By the id of each analysis that declares the name."""
    chosen: dict[str, dict[str, Value]] = {}
    declared = [(one.id, setting) for one in analyses for setting in one.settings]
    for text in texts:
        name, _, value = text.partition("=")
        meant = [(model_id, setting) for model_id, setting in declared if setting.name == name]
        if not meant:
            names = ", ".join(dict.fromkeys(setting.name for _, setting in declared))
            hint = f"choose from {names}" if names else "this model has none"
            raise typer.BadParameter(f"there is no setting '{name}'; {hint}", param_hint="--set")
        for model_id, setting in meant:
            try:
                chosen.setdefault(model_id, {})[name] = setting.parse(value)
            except CapsightError as error:
                raise typer.BadParameter(str(error), param_hint=f"--set {name}") from error
    return chosen

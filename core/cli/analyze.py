"""`capsight-cli analyze`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from core import BUNDLED_WEIGHTS
from core.analyses.analysis import Analysis
from core.analyses.findings import Result, Status
from core.analyses.places import parse_point
from core.analyses.registry import ANALYSES
from core.analyses.wording import percent
from core.cli.common import DeviceOption, WeightsOption, progress_bar, tell
from core.errors import UnreadableError
from core.export.results import Format, ResultFolder
from core.images.geometry import PointMm
from core.readers.catalogue import scan
from core.readers.series import Image, Kind, OpenSeries, Series
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore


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
    mpp: Annotated[
        float | None,
        typer.Option(metavar="F", help="A slide's or photograph's µm per pixel, over the file's."),
    ] = None,
    formats: Annotated[
        list[Format] | None, typer.Option("--format", help="Also write the findings as this.")
    ] = None,
    weights: WeightsOption = BUNDLED_WEIGHTS,
    device: DeviceOption = "auto",
) -> None:
    """Run the models that fit each series, and write DIR/findings.json."""
    if unknown := set(model or ()) - set(ANALYSES):
        message = f"there is no model '{min(unknown)}'; choose from {', '.join(ANALYSES)}"
        raise typer.BadParameter(message, param_hint="--model")
    if mpp is not None and not 0 < mpp < math.inf:
        raise typer.BadParameter("a pixel size is a number above 0", param_hint="--mpp")
    named = [ANALYSES[model_id] for model_id in dict.fromkeys(model or ())]
    places_mm = tuple(map(_parse_place, at or ()))
    runtime = Runtime(ModelStore(weights), device, tell)
    folder, catalogue = ResultFolder(out, formats or ()), scan(paths)
    failures = list(catalogue.failures)
    for series in catalogue.series:
        try:
            for result, image in _analyse(series, named, places_mm, mpp, runtime):
                folder.add(result, image)
                tell(_summary(result))
        except UnreadableError as error:
            failures.append(error)
    for failure in failures:
        folder.add_failure(failure)
        tell(failure)
    typer.echo(folder.finish())
    raise typer.Exit(1 if folder.any_failed else 0)


def _parse_place(text: str) -> PointMm:
    try:
        return parse_point(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--at") from error


def _analyse(
    series: Series,
    named: Sequence[Analysis],
    places_mm: tuple[PointMm, ...],
    mpp: float | None,
    runtime: Runtime,
) -> Iterator[tuple[Result, Image | None]]:
    info = series.info
    if info.kind is Kind.OTHER:
        yield Result(None, (info,), Status.NOT_ANALYSED, reason="This is not an image."), None
        return
    analyses = named or [
        analysis
        for analysis in ANALYSES.values()
        if analysis.kind is info.kind
        and ((places_mm and analysis.place_prompt) or analysis.runs_unasked(runtime))
    ]
    if not analyses:
        reason = "No model runs by itself on this kind of image."
        yield Result(None, (info,), Status.NOT_ANALYSED, reason=reason), None
        return
    with closing(series.open()) as image:
        for analysis in analyses:
            request = analysis.request(
                OpenSeries(info, image), places_mm, vouched=bool(named), microns_per_px=mpp
            )
            with progress_bar(f"{analysis.title}: {info.source.name}") as progress:
                result = analysis.run(request, runtime, progress)
            yield result, image


def _summary(result: Result) -> str:
    evidence = f" ({result.evidence})" if result.evidence else ""
    words = [f"{result.sources[0].source}: {result.model or 'no model'}{evidence}:"]
    if result.status is Status.OK:
        count = len(result.findings)
        scores = [one.probability for one in result.findings if one.probability is not None]
        highest = f", highest {percent(max(scores))}" if scores else ""
        words.append(f"{count} finding{'s' * (count != 1)}{highest}.")
    else:
        words.append(f"{result.status.replace('_', ' ')}.")
    cautions = dict.fromkeys(finding.caution for finding in result.findings)
    return " ".join(filter(None, [*words, result.reason, *cautions]))

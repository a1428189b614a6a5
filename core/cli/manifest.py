"""`capsight-cli manifest`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.common import progress_bar, tell
from core.errors import CapsightError
from core.progress import Progress
from core.readers.catalogue import scan
from core.readers.series import Image, Kind, Series
from core.runtime.shelf import Shelf, bundled_ids

if TYPE_CHECKING:
    from core.review.work import Work
    from core.training.cases.study import Study


def manifest(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Reviewed studies.")],
    out: Annotated[Path, typer.Option(metavar="DATA", file_okay=False, help="Where cases gather.")],
    model: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only the cases for this model.")
    ] = None,
    label: Annotated[
        str,
        typer.Option(help="State this of the model's accepted findings that have no label yet."),
    ] = "",
    patient: Annotated[
        str, typer.Option(metavar="ID", help="Whose the files are that name nobody yet.")
    ] = "",
) -> None:
    """Add the findings that were reviewed in the window to a folder of training cases."""
    if unknown := set(model or ()) - set(bundled_ids()):
        message = f"there is no model '{min(unknown)}'; choose from {', '.join(bundled_ids())}"
        raise typer.BadParameter(message, param_hint="--model")
    if label and len(model or ()) != 1:
        raise typer.BadParameter("a label is for one --model", param_hint="--label")
    catalogue = scan(paths)
    failures: list[object] = list(catalogue.failures)
    run, exported = _Run(out, model or (), label.casefold(), patient, catalogue.series), 0
    with progress_bar("Exporting") as progress:
        for done, series in enumerate(catalogue.series):
            progress.step(done, len(catalogue.series))
            try:
                exported += series.info.kind is not Kind.OTHER and run.export(series)
            except CapsightError as error:
                failures.append(f"{series.info.source}: not exported. {error}")
    for failure in failures:
        tell(failure)
    if exported:
        typer.echo(out)
    elif not failures:
        tell("Nothing was exported: these studies have no reviewed finding with a training label.")
    raise typer.Exit(1 if failures or not exported else 0)


@dataclass
class _Run:
    out: Path
    model_ids: Sequence[str]
    label: str
    patient: str
    catalogue: Sequence[Series]

    def __post_init__(self) -> None:
        self._models = Shelf().store()

    def export(self, series: Series) -> bool:
        """False if it has nothing to give or to take back."""
        from core.training.cases.folder import export
        from core.training.cases.pseudonyms import Pseudonyms
        from core.training.cases.specimen import Source
        from core.training.cases.study import Study, has_cases

        if not has_cases(work := _saved_work(series)):
            return False
        with closing(_corrected(series, work)) as image:
            study = Study(series.info, image, work)
            if not (study.specimens or study.identity):
                return False
            pseudonyms = Pseudonyms()
            # In a folder of many patients, the one who is named must not take over the others.
            is_known = study.identity and study.identity.key_id == pseudonyms.key_id
            patient = "" if is_known and len(self.catalogue) > 1 else self.patient
            identity = pseudonyms.identity(series, study.identity, patient, self._models)
            waiting = self._state_label(study)
            voted = any(one.model == "petct" for one in study.specimens)
            source = Source(image, self._ct(series, work) if voted else None, study.labelled())
            outcome = export(self.out, source, identity, pseudonyms, Progress(), self.model_ids)
        study.keep_identity(identity)
        note = f" Awaiting a label, in the window or by --label: {waiting}." if waiting else ""
        tell(f"{series.info.source}: {outcome}{note}")
        return bool(outcome.rows)

    def _state_label(self, study: "Study") -> str:
        """Returns, in words, how many specimens of each model are still without one."""
        waiting: dict[str, int] = {}
        for one in filter(study.is_open, study.specimens):
            if self.model_ids and one.model not in self.model_ids:
                continue
            if not (self.label and one.accepted):
                waiting[one.model] = waiting.get(one.model, 0) + 1
            elif self.label in one.choices:
                study.state(one, self.label)
            else:
                message = f"{one.model} takes {' or '.join(one.choices)}"
                raise typer.BadParameter(message, param_hint="--label")
        return ", ".join(f"{model_id} {number:,}" for model_id, number in waiting.items())

    def _ct(self, pet: Series, work: "Work") -> Image:
        from core.analyses.registry import ANALYSES
        from core.review.choices import cast

        by_info = {one.info: one for one in self.catalogue}
        if not (info := cast(work, ANALYSES["petct"], pet.info, list(by_info)).get("ct")):
            raise CapsightError("Name the PET's CT too.")
        return _corrected(by_info[info], _saved_work(by_info[info]))


def _saved_work(series: Series) -> "Work":
    """Work that cannot be read is an error: taken for none, it would empty the series' rows."""
    from core.review.database import Database
    from core.review.saved import store_file
    from core.review.work import Work

    database, known = Database(store_file()), series.fingerprint()
    return Work(database.read(known), lambda changes: database.write([(known, changes)]), tell)


def _corrected(series: Series, work: "Work") -> Image:
    from core.images.volume import Volume
    from core.review.notebook import Notebook

    if isinstance(image := series.open(), Volume):
        Notebook(lambda _: work).restore(series.info.key, image)
    return image

"""The folder in which exported cases gather: `ID/manifest.csv` and its images, for each model."""

import csv
import hashlib
import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from core.errors import CapsightError
from core.files import write_atomically
from core.progress import Progress
from core.runtime.shelf import bundled_ids
from core.training.cases.pseudonyms import Identity, Pseudonyms
from core.training.cases.specimen import Cut, File, Source
from core.training.manifest import NAME, REQUIRED_COLUMNS, read_table

KEY_ID_FILE = "pseudonyms.id"
WAIT_S = 60.0
Cells = Mapping[str, str]


@dataclass
class Outcome:
    rows: dict[str, int] = field(default_factory=dict)
    """By model: how many the series now has, where it has or had any."""
    faults: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        told = ", ".join(f"{model_id} {rows:,}" for model_id, rows in self.rows.items())
        return " ".join([f"Rows: {told}." if told else "No rows.", *self.faults])


def export(
    folder: Path,
    source: Source,
    identity: Identity,
    pseudonyms: Pseudonyms,
    progress: Progress,
    model_ids: Collection[str] = (),
) -> Outcome:
    """Replace a series' rows for these models, or for all."""
    if (folder / NAME).exists():
        raise CapsightError(
            f"{folder} holds a manifest of its own. Name an empty folder, or the one that has a "
            "folder for each model."
        )
    outcome = Outcome()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", WAIT_S):
            _claim(folder, pseudonyms)
            for model_id in model_ids or bundled_ids():
                _replace(folder / model_id, source, identity, outcome, progress)
    except Timeout as error:
        raise CapsightError(f"Another export is writing to {folder}.") from error
    except OSError as error:
        raise CapsightError(f"{folder}: not written: {error.strerror}.") from error
    return outcome


def _claim(folder: Path, pseudonyms: Pseudonyms) -> None:
    file = folder / KEY_ID_FILE
    if not file.exists():
        write_atomically(file, pseudonyms.key_id.encode())
    if file.read_bytes().strip() != pseudonyms.key_id.encode():
        raise CapsightError(
            f"The pseudonyms in {folder} were made with another key, so one patient would get two. "
            f"Copy {pseudonyms.file.name} from the computer that began it to {pseudonyms.file}."
        )


def _replace(
    folder: Path, source: Source, identity: Identity, outcome: Outcome, progress: Progress
) -> None:
    manifest, images, model_id = folder / NAME, folder / identity.export_id, folder.name
    old = [row.cells for row in read_table(manifest, REQUIRED_COLUMNS)] if manifest.exists() else []
    whose = {"patient": identity.patient, "export_id": identity.export_id, "alias": identity.alias}
    new: list[Cells] = []
    for done, (specimen, label) in enumerate(source.labelled):
        if specimen.model == model_id and label:
            progress.step(done, len(source.labelled))
            try:
                cuts = list(specimen.cut(source, label))
            except CapsightError as error:
                outcome.faults.append(f"Left out of {model_id}: {specimen.title}. {error}")
            else:
                new += [{**_written(cut, images), **whose} for cut in cuts]
    others = [row for row in old if row.get("export_id", "").lower() != identity.export_id]
    if new or len(others) < len(old):
        outcome.rows[model_id] = len(new)
        _write(manifest, [*others, *_with_users_cells(new, old)])
        named = {cell for row in new for cell in row.values()}
        for file in list(images.glob("*")):
            if f"{images.name}/{file.name}" not in named:
                file.unlink()
        if not new and images.exists():
            images.rmdir()


def _written(cut: Cut, images: Path) -> Cells:
    """A file is named after its content, so the old manifest stays true until it is replaced."""
    cells = {}
    for column, cell in cut.items():
        if isinstance(cell, File):
            path = images / f"{hashlib.sha256(cell.content).hexdigest()[:16]}{cell.ending}"
            write_atomically(path, cell.content)
            cell = f"{images.name}/{path.name}"
        cells[column] = cell
    return cells


def _with_users_cells(new: Sequence[Cells], old: Sequence[Cells]) -> list[Cells]:
    """A patient stays on their side of a split, and an image keeps any column that was added."""
    splits = {row["patient"].lower(): row["split"] for row in old if "split" in row}
    by_image = {row["image"].replace("\\", "/"): row for row in old}
    return [
        {**row, "split": splits.get(row["patient"], ""), **by_image.get(row["image"], {}), **row}
        for row in new
    ]


def _write(manifest: Path, rows: Sequence[Cells]) -> None:
    filled = (column for row in rows for column, cell in row.items() if cell)
    columns = list(dict.fromkeys([*REQUIRED_COLUMNS, *filled]))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(manifest, text.getvalue().encode("utf-8-sig"))

"""Reports and result folders on the real chest CT."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import SAMPLES, Cost, Row, measure, private_folders, report, timed
from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Mask
from core.analyses.wording import location, percent, quantity
from core.export.formats import Format
from core.export.saving import Saver
from core.images.planes import as_point
from core.images.regrid import crop
from core.images.volume import Volume
from core.progress import Progress
from core.readers.catalogue import scan
from core.readers.series import Series
from core.review.case import Case, State, Verdict
from core.runtime.store import ModelStore

MEASURED = ("long_axis_mm", "short_axis_mm", "volume_mm3", "mean_hu")


def review(series: Series, volume: Volume, count: int) -> Case:
    """Generated findings, each outlined, accepted and commented on."""
    random, grid, findings = np.random.default_rng(0), volume.geometry, []
    for number in range(count):
        z, y, x = random.integers((10, 150, 100), (120, 350, 400))
        mask = Mask(np.ones((3, 9, 9), bool), crop(grid, np.s_[z : z + 3, y : y + 9, x : x + 9]))
        findings.append(
            Finding(
                str(number),
                "Suspicion of malignancy",
                random.random(),
                dict(zip(MEASURED, random.random(4) * 40, strict=True)),
                as_point(grid.index_to_patient([z + 1, y + 4, x + 4])),
                overlays=(mask,),
            )
        )
    result = Result("nodule", (series.info,), Status.OK, "tested", findings=tuple(findings))
    verdicts = {("nodule", one.id): Verdict(State.ACCEPTED, f"結節 {one.id}") for one in findings}
    return Case(series, volume, (result,), verdicts)  # type: ignore[arg-type]


def flowables(case: Case) -> None:
    """The same rows in the same font, without any picture, as ReportLab's guide lays them out."""
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.platypus import LongTable, Paragraph, SimpleDocTemplate

    from core.export.report.lines import FONT

    style = ParagraphStyle("cell", fontName=FONT, fontSize=7.8)
    rows = []
    for entry in case.standing():
        one = entry.finding
        cells = [str(entry.number), percent(one.probability or 0), location(one)]
        cells += [quantity(*pair)[1] for pair in one.measurements.items()]
        rows.append([Paragraph(text, style) for text in (*cells, entry.verdict.comment)])
    SimpleDocTemplate(io.BytesIO()).build([LongTable(rows, [56] * 8, repeatRows=1)])


def saved(folder: Path) -> Iterator[Row]:
    series = scan([SAMPLES / "chest-ct"]).series[0]
    volume = series.open()
    assert isinstance(volume, Volume)

    def cost(case: Case, kind: Format, repeats: int = 1) -> Cost:
        def save() -> None:
            saver = Saver(case, [], ModelStore(), False)
            (saver.file if kind.suffix else saver.folder)(kind, folder / kind, Progress())

        return measure(save, repeats, 0)

    few = review(series, volume, 5)
    yield timed("PDF of 5 findings: the first, with its font", cost(few, Format.PDF), target=3000)
    yield timed("… a later one", cost(few, Format.PDF, 3), target=3000)
    yield timed("PNG pictures of 5 findings", cost(few, Format.PNG, 3))
    for count in (500, 5000):
        many = review(series, volume, count)
        for kind in (Format.CSV, Format.JSON):
            yield timed(f"{kind.name} of {count:,} findings", cost(many, kind, 3))
        ours, peer = cost(many, Format.PDF), measure(partial(flowables, many), 1, 0)
        name = "ReportLab's `LongTable`, no pictures"
        yield timed(f"PDF of {count:,} findings", ours, name, peer, target=3000)


def rows() -> Iterator[Row]:
    with private_folders() as scratch:
        yield from saved(scratch)


if __name__ == "__main__":
    report(rows)

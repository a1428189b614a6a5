"""Large reviews in the window, and the cost of saving work."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import studies
from benchmarks.harness import SAMPLES, Row, apart, measure, private_folders, report, timed
from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Contour
from core.readers.catalogue import scan
from core.review.case import State
from core.review.decisions import Answer, Review
from core.review.measurements import Shape
from core.review.notebook import DRAWINGS, Drawing
from core.review.store import Store

FINDINGS = 5_000
CORNERS = 24


def save_review(slide: Path, file: Path, total: int) -> None:
    series, ring = scan([slide]).series[0], 100 * np.exp(2j * np.pi * np.arange(CORNERS) / CORNERS)
    findings = []
    for number in range(total):
        corners = (
            (ring + 300 * complex(*divmod(number, 250)) + 200 + 200j).view(float).reshape(-1, 2)
        )
        polygon = tuple((x, y) for x, y in corners.round(1).tolist())
        sizes = {"area_mm2": 0.1, "long_axis_mm": 0.4}
        overlays = (Contour(corners),)
        findings.append(
            Finding(str(number), "Region", 0.9, sizes, None, polygon, overlays=overlays)
        )
    result = Result("invasive", (series.info,), Status.OK, "tested", findings=tuple(findings))
    with closing(Store(file)) as store:
        review = Review(store.load(series.fingerprint()), series.info)
        review.merge([Answer(result)], {})
        with review.work.together():
            for finding in findings:
                review.decide(("invasive", finding.id), State.ACCEPTED)


def in_the_window(slide: Path, file: Path, total: int) -> list[Row]:
    from PySide6.QtWidgets import QApplication

    from gui import theme
    from gui.preferences import Preferences
    from gui.responsiveness import share_interpreter
    from gui.window import MainWindow

    application = QApplication([])
    theme.apply(application)
    share_interpreter(application)
    window = MainWindow(Preferences(file.with_name("window.ini")), None, file)
    window.resize(1366, 768)
    window.show()
    inspector = window.inspector

    def wait(until: Callable[[], bool]) -> None:
        while not until():
            application.processEvents()
            time.sleep(0.001)

    def open_review() -> None:
        window.close_studies()
        window.open_paths([slide])
        wait(lambda: len(inspector.findings.entries) == total)

    def comment() -> None:
        inspector.verdict.comment.insert("a")
        application.processEvents()

    is_usual = total == FINDINGS
    task, cost = (
        f"Open a slide with {total:,} reviewed findings",
        measure(open_review, 1 + 2 * is_usual, is_usual),
    )
    wait(lambda: window.is_idle)
    inspector.step(1)
    typed = timed(
        "… type and save a letter of a comment", measure(comment), target=50 if is_usual else None
    )
    window.close()
    return [timed(task, cost, target=1000 if is_usual else None), typed]


def saved_work(file: Path) -> Iterator[Row]:
    series, store = scan([SAMPLES / "chest-ct"]).series[0], Store(file)
    drawings = store.load(series.fingerprint()).records(DRAWINGS)
    drawing, numbers = Drawing(Shape.LENGTH, ((0, 0, 0), (1, 2, 3)), (0, 0, 1), 0), count()

    def change() -> None:
        drawings.put(str(next(numbers)), drawing)

    def save() -> None:
        change()
        store.flush()

    def reopen() -> None:
        store.load(series.fingerprint()).records(DRAWINGS)

    yield timed("The window's wait for a change", measure(change, FINDINGS), target=1)
    yield timed("From a change to the disk", measure(save, 20))
    yield timed(f"Restore {FINDINGS:,} measurements of a CT", measure(reopen), target=1000)
    store.close()


def rows() -> Iterator[Row]:
    with private_folders() as scratch:
        for total in (FINDINGS, 10 * FINDINGS):
            review = studies.slide(), scratch / f"{total}.sqlite", total
            apart(save_review, *review)
            yield from apart(in_the_window, *review)
        yield from saved_work(scratch / "work.sqlite")


if __name__ == "__main__":
    report(rows, needs_display=True)

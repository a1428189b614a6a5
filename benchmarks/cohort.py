"""Cohorts against starting the command once a study, their memory, and the worklist."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import (
    CLI,
    SAMPLES,
    Cost,
    Row,
    apart,
    generated,
    measure,
    measure_command,
    private_folders,
    report,
    timed,
)

ALONE = "one command a study"
SAMPLE_S = 0.1
WORKLIST_ROWS = 10_000


def rows() -> Iterator[Row]:
    phantoms = generated("cohort-phantoms", _write_phantoms, 1000)
    with private_folders() as scratch:
        few = _run(sorted(phantoms.iterdir())[:100], scratch / "few")
        many, again = _run([phantoms], scratch / "many"), _run([phantoms], scratch / "many")
        yield _throughput("1,000 very small PET/CTs", phantoms, many)
        task = "Memory of all processes, 1,000 studies"
        yield Row(task, many.peak_mb or 0, "MB", "100 studies", few.peak_mb, target_ratio=0.9)
        yield timed("Going on with nothing left to do, 1,000 studies", again)
        yield from apart(_worklist_rows, scratch)
    for task, sample, copies, options in (
        ("24 cines, `cardiac`", "cardiac-cine", 24, ()),
        ("32 PET/CTs of 55 slices, `hotspots`", "lung-petct", 32, ()),
        ("24 chest CTs, on which no model runs unasked", "chest-ct", 24, ()),
        ("24 chest CTs of 133 slices, `nodule`", "chest-ct", 24, ("--model", "nodule")),
    ):
        tree = generated(f"cohort-{sample}-{copies}", _write_copies, SAMPLES / sample, copies)
        with private_folders() as scratch:
            yield _throughput(task, tree, _run([tree], scratch / "out", *options), *options)


def _throughput(task: str, tree: Path, whole: Cost, *options: str) -> Row:
    studies = sorted(tree.iterdir())
    alone_s = min(
        measure_command(CLI, "analyze", one, "--out", "out", *options).seconds
        for one in studies[:2]
    )
    ours = len(studies) / whole.seconds
    return Row(task, ours, "studies/s", ALONE, 1 / alone_s, whole.peak_mb, target_ratio=3)


def _run(paths: list[Path], out: Path, *options: str) -> Cost:
    """With the most that the command and its workers held together."""
    start, most_bytes = time.perf_counter(), 0
    command = [CLI, "analyze", *paths, "--out", out, *options]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = process, *process.children()
                most_bytes = max(most_bytes, sum(one.memory_info().rss for one in family))
            time.sleep(SAMPLE_S)
    if process.returncode:
        raise RuntimeError(f"analyze failed on {paths[0]}")
    return Cost(time.perf_counter() - start, most_bytes / 1e6)


def _worklist_rows(scratch: Path) -> list[Row]:
    from PySide6.QtCore import Qt
    from PySide6.QtWidgets import QApplication

    from gui import theme
    from gui.preferences import Preferences
    from gui.responsiveness import share_interpreter
    from gui.window import MainWindow

    results = json.loads((scratch / "many" / "findings.json").read_bytes())["results"]
    file = scratch / "findings.json"
    results *= WORKLIST_ROWS // len(results)
    file.write_text(json.dumps({"schema": 1, "results": results}, indent=2))
    application = QApplication(["capsight", "-platform", "offscreen"])
    theme.apply(application)
    share_interpreter(application)
    window = MainWindow(Preferences(scratch / "window.ini"))
    window.resize(1366, 768)
    window.show()

    def wait(until: Callable[[], bool]) -> None:
        while not until():
            application.processEvents()
            time.sleep(0.002)

    def load() -> None:
        window.open_paths([file], remember=False)
        wait(lambda: window.worklist.is_listing)
        window.grab()

    def sort() -> None:
        header = page.table.horizontalHeader()
        header.setSortIndicator(
            header.count() - 1, Qt.SortOrder(1 - header.sortIndicatorOrder().value)
        )
        window.grab()

    def search() -> None:
        page.search.setText("" if page.search.text() else "suv")
        window.grab()

    opening, page = measure(load, repeats=1, warm_ups=0), window.worklist.page
    assert page and len(page.rows.shown) == WORKLIST_ROWS
    wait(lambda: window.is_idle)
    found = [
        timed(f"Open a worklist of {WORKLIST_ROWS:,} results", opening, target=1000),
        timed("Search it", measure(search), target=100),
        timed("Sort it by source", measure(sort), target=100),
    ]
    window.close_anyway()
    return found


def _write_phantoms(folder: Path, patients: int) -> None:
    from core.phantoms.cohort import write_patient

    for number in range(patients):
        write_patient(folder / f"{number:04}", number, suv=3 + number * 7 % 20)


def _write_copies(folder: Path, study: Path, copies: int) -> None:
    """Each under another patient's ID and other UIDs."""
    import pydicom

    from core.phantoms.dicom import named_uid, save

    for path in study.rglob("*.dcm"):
        image = pydicom.dcmread(path)
        uids = {
            f"{one}InstanceUID": image[f"{one}InstanceUID"].value for one in ("Study", "Series")
        }
        for number in range(copies):
            image.PatientID = f"COPY-{number}"
            image.update({keyword: named_uid(uid, number) for keyword, uid in uids.items()})
            save(image, folder / f"{number:02}" / path.relative_to(study))


if __name__ == "__main__":
    report(rows)

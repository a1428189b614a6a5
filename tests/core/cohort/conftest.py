import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from core.cli.main import main
from core.cohort import run, work
from core.cohort.pools import ThisProcess
from core.phantoms.cohort import write_patient
from core.progress import Progress

# Every Python process that a test starts loads this. A file beside a series' images then says
# what reading the series does, as a faulty decoder would.
SABOTAGE = """
import ctypes, os, sys, time
if "core.cohort.worker" in sys.orig_argv:
    import resource
    from core.readers.dicom.series import StackSeries
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    def read(series, progress=None, read=StackSeries.open):
        folder = series.info.source
        if (folder / "crash").exists():
            os.abort()
        if (folder / "hang").exists():
            ctypes.PyDLL(None).sleep(600)  # With Python's lock held.
        if (folder / "kill-parent").exists():
            os.kill(os.getppid(), 9)
            time.sleep(600)
        if (folder / "wait").exists():
            (folder / "waiting").write_text(f"{os.getpid()} {os.getppid()}")
            while (folder / "wait").exists():
                time.sleep(0.02)
        return read(series, progress)
    StackSeries.open = read
    def opening(event, about):
        if event == "open" and "crash.mp4" in str(about):
            os.abort()
    sys.addaudithook(opening)
"""


@pytest.fixture(autouse=True)
def private_home(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))


@pytest.fixture
def tree(tmp_path):
    """Three patients, whose hot spots have SUV 4, 5 and 6."""
    for number in range(3):
        write_patient(tmp_path / "tree" / f"p{number}", number, suv=4 + number)
    return tmp_path / "tree"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def sabotage(monkeypatch, tmp_path):
    if sys.platform == "win32":
        pytest.skip("the faults are made with POSIX signals")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


@pytest.fixture
def analysed(monkeypatch):
    """Spares a test the start of workers, and lists the first file's folder of each unit."""
    folders, analyse = [], work.Analyst.analyse

    def noting(analyst, unit):
        folders.append(Path(unit.entries[0].name).parent.parent.name)
        return analyse(analyst, unit)

    def pool(job, *_):
        return ThisProcess(job, lambda _: nullcontext(Progress()))

    monkeypatch.setattr(work.Analyst, "analyse", noting)
    monkeypatch.setattr(run, "Processes", pool)
    return folders


@pytest.fixture
def analyze(monkeypatch, capsys, out):
    """Runs the command in this process, into `out` unless another folder is given."""

    def analyze(*arguments, out=out):
        words = ["capsight-cli", "analyze", *map(str, arguments), "--out", str(out)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stopped:
            main()
        written = out / "findings.json"
        results = json.loads(written.read_bytes())["results"] if written.exists() else None
        err = capsys.readouterr().err
        return SimpleNamespace(status=stopped.value.code, err=err, results=results)

    return analyze


@pytest.fixture
def start():
    """Starts a Python process, which does not outlive the test."""
    processes = []

    def start(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 90
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return until


@pytest.fixture
def waiting(until):
    """The ids of the worker that has reached a folder with a `wait` file, and of its parent."""

    def waiting(folder):
        file = folder / "waiting"
        return [*map(int, until(lambda: file.exists() and file.read_text()).split())]

    return waiting


@pytest.fixture
def contents():
    """What a user sees in a folder: each file's bytes, and `None` for each folder."""
    return lambda folder: {
        os.path.relpath(path, folder): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if ".capsight" not in path.parts
    }

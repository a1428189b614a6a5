import hashlib
import json
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from PySide6.QtCore import Qt

from core import BUNDLED_WEIGHTS
from core.analyses.registry import ANALYSES
from core.cohort import run
from core.cohort.job import Job, Weights
from core.cohort.pools import ThisProcess
from core.phantoms.cohort import write_patient
from core.progress import Progress
from core.review.case import State
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore
from gui import privacy
from gui.models import Models
from gui.preferences import Preferences
from gui.window import MainWindow

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def tree(tmp_path):
    for number, suv in enumerate((4, 9, 1, 6)):
        write_patient(tmp_path / "Zebedee" / f"p{number}", number, suv)
    (tmp_path / "Zebedee" / "Quux.mp4").touch()
    return tmp_path / "Zebedee"


@pytest.fixture
def analyse(monkeypatch, tmp_path):
    def following(_):
        return nullcontext(Progress())

    monkeypatch.setattr(run, "Processes", lambda job, *_: ThisProcess(job, following))
    watcher = SimpleNamespace(say=str, looking=str, counting=str, following=following)

    def analyse(*paths, weights=BUNDLED_WEIGHTS, **fields):
        job = Job(Weights.of(ModelStore(weights, lambda name: name not in ANALYSES)), **fields)
        return run.analyse_cohort(job, paths, tmp_path / "out", watcher)[0].parent

    return analyse


@pytest.fixture
def opened(qtbot, tmp_path):
    """A window with the real models, on this path."""

    def opened(path):
        models = Models(ANALYSES, Runtime())
        window = MainWindow(Preferences(tmp_path / "window.ini"), models, tmp_path / "work.sqlite")
        qtbot.addWidget(window, before_close_func=MainWindow.close_anyway)
        window.resize(1366, 768)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()

        def press(key=None, modifier=Qt.KeyboardModifier.NoModifier):
            if key:
                qtbot.keyClick(window.focusWidget(), key, modifier)
            qtbot.waitUntil(lambda: window.is_idle, timeout=60_000)

        window.press = press
        window.open_paths([path])
        press()
        return window

    yield opened
    privacy.turn(False)


def cells(window, *columns):
    rows = window.worklist.page.rows
    columns = columns or range(rows.columnCount())
    return [[rows.data(rows.index(n, c)) for c in columns] for n in range(rows.rowCount())]


def found(window):
    return [one for result in window.stage.results() for one in result.findings]


def listed(out):
    return json.loads((out / "findings.json").read_bytes())["results"]


def test_reading_through_a_run_by_keyboard(opened, analyse, tree, texts):
    out = analyse(tree, settings={"hotspots": {"threshold_percent": 10.0}})
    window = opened(out)
    assert cells(window, 0, 2, 3) == [
        ["Hot spot: SUVmax 9", "Analysed", "0 of 1"],
        ["Hot spot: SUVmax 6", "Analysed", "0 of 1"],
        ["Hot spot: SUVmax 4", "Analysed", "0 of 1"],
        ["The file is empty", "FAILED", ""],
        ["Nothing proposed · see the note", "Analysed", ""],
    ]
    assert "1 failed" in texts(window) and not window.inspector.isVisible()

    window.press(Key.Key_Return)
    (result,), (written,) = window.stage.results(), listed(out)[1]["findings"]
    assert [info.modality for info in result.sources] == ["PT", "CT"]
    assert result.settings["threshold_percent"] == 10
    assert (found(window)[0].id, found(window)[0].measurements) == (
        written["id"],
        pytest.approx(written["measurements"]),
    )
    assert "1 of 5" in texts(window.worklist) and not window.notices.notices
    assert window.inspector.selected_id == written["id"]
    window.inspector.decide(State.ACCEPTED)

    window.press(Key.Key_PageDown, CONTROL)
    assert {one.info.patient.id for one in window.library.series.values()} == {"PHANTOM-3"}
    window.press(Key.Key_PageDown, CONTROL), window.press(Key.Key_PageDown, CONTROL)
    assert window.stage.workspace is None and "the file is empty" in texts(window.stage)
    window.press(Key.Key_PageUp, CONTROL)
    assert window.stage.series.info.patient.id == "PHANTOM-0"
    window.press(Key.Key_L, CONTROL)
    assert cells(window, 3)[:2] == [["1 of 1"], ["0 of 1"]]
    assert window.worklist.page.table.currentIndex().row() == 2

    window.close()
    assert "1 of 3 reviewed" in texts(opened(out / "findings.json"))


def test_sorting_filtering_and_hiding_identity(opened, analyse, tree, texts, qtbot):
    window = opened(analyse(tree))
    page = window.worklist.page
    page.table.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
    assert cells(window, 1) == [["Quux.mp4"], *([f"PHANTOM-{n}"] for n in (3, 2, 1, 0))]
    assert page.selected.details.patient == "PHANTOM-1"
    page.kind.setCurrentText("Failed or not analysed")
    assert cells(window, 8) == [["Zebedee/Quux.mp4"]]
    page.kind.setCurrentText("To review")
    window.press(Key.Key_F, CONTROL)
    qtbot.keyClicks(window.focusWidget(), "hot phantom-3")
    assert cells(window, 1) == [["PHANTOM-3"]] and "1 of 5 results" in texts(window)

    page.kind.setCurrentIndex(0)
    window.identity_switch.toggle()
    page.select(page.rows.shown[-1])
    shown = f"{cells(window)} {texts(window)} {page.search.text()}"
    assert len(cells(window)) == 5
    assert not any(word in shown for word in ("Zebedee", "Quux", "PHANTOM", "2025", "p1"))
    page.search.setText("zebedee")
    assert cells(window) == []


def test_a_changed_replaced_or_moved_study_is_said(opened, analyse, tree, texts):
    window = opened(analyse(tree))
    (tree / "p1" / "pet" / "0005.dcm").unlink()
    write_patient(tree / "p3", 77)
    (tree / "p0").rename(tree / "elsewhere")
    window.press(Key.Key_Return)
    assert window.stage.workspace and "changed since the run" in texts(window.notices)
    window.press(Key.Key_PageDown, CONTROL)
    assert not window.stage.workspace and "no longer holds the series" in texts(window.stage)
    assert not window.notices.notices
    window.press(Key.Key_PageDown, CONTROL)
    assert "has been moved or deleted" in texts(window.stage)


def test_a_model_on_request_runs_with_the_places_and_weights_of_the_run(
    opened, analyse, tree, tmp_path
):
    weights = tmp_path / "weights"
    weights.mkdir()
    store, other = ModelStore(), ModelStore(weights)
    content = store.weights("petct")
    content = content[:-1] + bytes([content[-1] ^ 1])
    sha256 = hashlib.sha256(content).hexdigest()
    other.save(store.card("petct").model_copy(update={"sha256": sha256}), content)
    out = analyse(tree / "p1", weights=weights, models=("petct",), places_mm=((54, 46, 10),))
    window = opened(out)
    window.press(Key.Key_Return)
    (result,) = (one for one in window.stage.results() if one.model == "petct")
    (written,) = listed(out)[0]["findings"]
    assert result.weights == {"petct": sha256} and not window.notices.notices
    assert [(one.id, one.probability) for one in result.findings] == [
        (written["id"], pytest.approx(written["probability"], abs=0.01))
    ]

    shutil.rmtree(weights)
    window.open_paths([out])
    window.press(), window.press(Key.Key_Return)
    assert "weights that the run used are not at hand" in window.notices.notices[0]


def test_results_with_nothing_beside_them_open_from_another_folder(
    opened, analyse, tree, monkeypatch, texts
):
    with monkeypatch.context() as patch:
        patch.chdir(tree.parent)
        out = analyse(tree.relative_to(tree.parent))
    shutil.rmtree(out / ".capsight")
    results = listed(out)
    results[3]["findings"].append(results[3]["findings"][0] | {"id": "another"})
    (out / "findings.json").write_text(json.dumps({"schema": 1, "results": results}))
    window = opened(out)
    assert cells(window, 3)[0] == ["? of 1"]
    window.press(Key.Key_Return)
    assert found(window)[0].id == results[1]["findings"][0]["id"]
    window.inspector.step(1)
    window.inspector.decide(State.REJECTED)
    window.press(Key.Key_PageDown, CONTROL)
    assert "not those in the worklist" in texts(window.notices)
    window.press(Key.Key_L, CONTROL)
    assert cells(window, 3)[:3] == [["1 of 1"], ["0 of 2"], ["? of 1"]]


def test_what_cannot_be_listed_or_opened_is_said(opened, analyse, tree, texts):
    out = analyse(tree, hide_identity=True)
    window = opened(out)
    window.press(Key.Key_Return)
    assert "The run hid identity" in texts(window.stage)
    for content, message in (
        ('{"schema": 1, "results": [{"status": "ok"}]}', "it is damaged"),
        ('{"schema": 2}', "another version"),
        (None, "under way or was interrupted"),
    ):
        (out / "findings.json").unlink()
        if content:
            (out / "findings.json").write_text(content)
        window.open_paths([out])
        window.press()
        assert message in texts(window.stage) and not window.worklist.isVisible()
    (tree / "p0" / "findings.json").write_text("[]")
    window.open_paths([tree / "p0"])
    window.press()
    assert window.stage.workspace


def test_a_series_that_needed_no_analysis_raises_no_alarm(opened, tmp_path, texts):
    reasons = "PET hot spots: Its study was analysed on PET AC.", "This is not an image.", "Thick."
    results = [{"sources": ["a"], "status": "not_analysed", "reason": one} for one in reasons]
    (tmp_path / "findings.json").write_text(json.dumps({"schema": 1, "results": results}))
    window = opened(tmp_path / "findings.json")
    assert cells(window, 2) == [["NOT ANALYSED"], ["Not needed"], ["Not needed"]]
    assert "1 not analysed" in texts(window)

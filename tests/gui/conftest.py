import gc
import threading
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel

from core.analyses.analysis import Analysis
from core.analyses.findings import Finding
from core.readers.series import Kind, OpenSeries
from core.review.history import History
from core.review.work import Work
from core.runtime.cards import Card, Description, Evaluation, Figure
from gui import theme
from gui.jobs import JobRunner, Lane
from gui.models import Models
from gui.preferences import Preferences
from gui.window import MainWindow
from gui.workspaces.base import Workspace


@pytest.fixture(scope="session", autouse=True)
def themed(qapp):
    theme.apply(qapp)


@pytest.fixture(autouse=True)
def no_leaked_widgets(qapp):
    """Also keeps the collector off worker threads, where it must not delete Qt's objects."""
    before = set(QApplication.topLevelWidgets())
    gc.disable()
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect(0)
    gc.enable()
    leaked = [widget for widget in QApplication.topLevelWidgets() if widget not in before]
    assert not leaked


class FakeHost(QObject):
    """Stands in for the window. Put `Series` in `series` to offer them as companions."""

    def __init__(self):
        super().__init__()
        self.jobs = JobRunner()
        self.series = []
        self.notices = []
        self.works = {}
        self.history = History()
        self.amended = []
        self.whole_results = []
        self.cards = {}
        self.runs = []
        self.jobs.failed.connect(self.notices.append)

    def work(self, key):
        work = self.works.setdefault(key, Work())
        work.history = self.history
        return work

    def amend(self, finding_id, outline):
        self.amended.append((finding_id, outline))

    def undo(self):
        if not any(one.undo_draft() for one in self._workspaces()):
            self._replay(self.history.undo)

    def redo(self):
        self._replay(self.history.redo)

    def _replay(self, step):
        step()
        for workspace in self._workspaces():
            workspace.work_changed()

    def _workspaces(self):
        widgets = QApplication.allWidgets()
        return [one for one in widgets if isinstance(one, Workspace) and one.host is self]

    def results(self):
        return self.whole_results

    def offered(self):
        return {model_id: model_id.capitalize() for model_id in self.cards}

    def view_as_slide(self, as_slide):
        self.as_slide = as_slide

    def card(self, model_id):
        return self.cards.get(model_id)

    def run(self, model_id, **fields):
        self.runs.append((model_id, fields))

    def catalogue(self):
        return [series.info for series in self.series]

    def series_of(self, key):
        return next(series for series in self.series if series.info.key == key)

    def open_companion(self, key, owner, on_open):
        series = next(series for series in self.series if series.info.key == key)
        return self.jobs.start(
            lambda progress: OpenSeries(series.info, series.open(progress)),
            owner,
            Lane.READ,
            on_done=on_open,
        )

    def tags(self, key, phase, index):
        return next(s for s in self.series if s.info.key == key).tags(phase, index)

    def notify(self, text):
        self.notices.append(text)


@pytest.fixture
def host(qapp):
    host = FakeHost()
    yield host
    host.jobs.shut_down()


@pytest.fixture
def card():
    def figures(value):
        return {"auc": Figure(label="AUC", value=value, low=value - 0.2, high=value + 0.05)}

    words = dict.fromkeys(Description.model_fields, "<b>text</b>") | {"limits": ("One limit",)}
    return Card(
        id="stub",
        about=Description(**words),
        network="net",
        options={},
        settings={},
        seed=1,
        labels=("normal", "abnormal"),
        calibration=None,
        threshold=0.5,
        evaluation=Evaluation(
            method="Five folds",
            images=100,
            patients=20,
            unseen=True,
            figures=figures(0.9),
            baseline="Mean colour",
            baseline_figures=figures(0.6),
        ),
        trained_on=(),
        sha256="0" * 64,
    )


class Stub(Analysis):
    """Streams one finding, waits at `gate`, then gives `findings`. Tests set its attributes."""

    id = "stub"
    title = "Stub"
    kind = Kind.FRAMES
    roles = ("image",)
    unasked = True
    error = None

    def __init__(self):
        self.gate = threading.Event()
        self.gate.set()
        self.requests = []
        self.findings = (
            Finding("a", "Thing", 1.0, frames=(60, 70), key_frame=65),
            Finding("b", "Thing", 0.6, frames=(5, 9), key_frame=7, caution="Dark frames."),
        )

    def misfit(self, request):
        return None if request.inputs["image"].info.kind is self.kind else "Another kind."

    def runs_unasked(self, runtime):
        return self.unasked

    def _analyse(self, request, runtime, progress):
        self.requests.append(request)
        if self.error:
            raise self.error
        findings = tuple(Finding(str(p), "Spot", 0.0, point_mm=p) for p in request.places_mm)
        findings = findings or self.findings
        progress.partial(self._result(request, runtime, findings[:1]))
        while not self.gate.wait(0.005):
            progress.step(1, 2)
        return self._result(request, runtime, findings)


@pytest.fixture
def stub():
    return Stub()


@pytest.fixture
def launch(qtbot, tmp_path, stub, card):
    """Opens a main window, with `stub` as its only model. `settle` waits until it is idle."""
    runtime = SimpleNamespace(
        models=SimpleNamespace(card=lambda _: card, homes={}),
        device=SimpleNamespace(description="Test GPU"),
    )

    def launch():
        models, store_file = Models({"stub": stub}, runtime), tmp_path / "data" / "work.sqlite"
        window = MainWindow(Preferences(tmp_path / "window.ini"), models, store_file)
        qtbot.addWidget(window, before_close_func=MainWindow.close_anyway)
        window.resize(1366, 768)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        window.settle = lambda: qtbot.waitUntil(lambda: window.is_idle, timeout=30_000)
        return window

    return launch


@pytest.fixture
def window(launch):
    return launch()


@pytest.fixture
def texts():
    """Everything that a widget's visible labels say."""
    return lambda widget: "\n".join(
        label.text() for label in widget.findChildren(QLabel) if label.isVisible()
    )


@pytest.fixture
def turn_wheel():
    def turn(widget, notches, at=(10, 10)):
        none = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
        turned = QPoint(0, round(120 * notches))
        event = QWheelEvent(QPointF(*at), QPointF(*at), QPoint(), turned, *none, False)
        QApplication.sendEvent(widget, event)

    return turn

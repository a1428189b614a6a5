import gc

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from core.readers.series import OpenSeries
from gui import theme
from gui.jobs import JobRunner, Lane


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
        self.jobs.failed.connect(self.notices.append)

    def catalogue(self):
        return [series.info for series in self.series]

    def open_companion(self, key, owner, on_open, on_failed=None):
        series = next(series for series in self.series if series.info.key == key)
        return self.jobs.start(
            lambda progress: OpenSeries(series.info, series.open(progress)),
            owner,
            Lane.READ,
            on_done=on_open,
            on_failed=on_failed,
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

import shutil

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QSplitter

from core.errors import UnreadableError
from core.readers.series import Kind
from gui.crashes import CrashReporter
from gui.panels.shortcuts import ShortcutSheet
from gui.preferences import Preferences

LEFT = Qt.MouseButton.LeftButton


def drop(window, mime):
    how = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction, mime, LEFT
    shift = Qt.KeyboardModifier.ShiftModifier
    QApplication.sendEvent(window, QDragEnterEvent(QPointF(5, 5), *how, shift))
    event = QDropEvent(QPointF(5, 5), *how, shift)
    QApplication.sendEvent(window, event)
    window.settle()
    return event


def test_the_empty_window_says_what_to_do(window, texts):
    assert "Drop a study here" in texts(window)
    assert "RESEARCH USE ONLY" in texts(window)
    assert window.welcome.buttons["Try the demo studies"].isVisible()


@pytest.mark.parametrize("study", ["chest", "capsule", "slide"])
def test_each_kind_opens_fits_a_laptop_and_has_no_key_twice(window, demo, study, texts):
    window.open_paths([getattr(demo, study).path])
    window.settle()
    assert window.stage.workspace.isVisible()
    assert "RESEARCH USE ONLY" in texts(window)
    assert (window.width(), window.height()) == (1366, 768)
    assert window.minimumSizeHint().height() < 680
    bindings = [*window.bindings(), *window.stage.workspace.bindings()]
    keys = [QKeySequence(key).toString() for b in bindings if b.action for key in b.keys]
    keys.remove("Esc")  # The window's is enabled only while the workspace's is not.
    assert "" not in keys
    assert len(keys) == len(set(keys))


def test_the_browser_has_thumbnails_and_opens_what_is_clicked(window, demo, qtbot):
    window.open_paths([demo.capsule.path, demo.slide.path])
    window.settle()
    series = window.browser.series
    qtbot.waitUntil(lambda: sum(not t.isNull() for t in series.thumbnails.values()) == 2)
    qtbot.mouseClick(series.viewport(), LEFT, pos=series.visualItemRect(series.item(3)).center())
    assert window.stage.workspace is None, "the old image goes at once"
    window.settle()
    assert window.stage.workspace.series.info.kind is Kind.SLIDE
    drop(window, series.drag_data(1))
    assert window.stage.workspace.series.info.kind is Kind.FRAMES


def test_a_dropped_file_is_opened_never_moved_and_remembered(window, demo, tmp_path):
    path = shutil.copy(demo.capsule.path, tmp_path / "étude, 胃 & <b>.mp4")
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(path)])
    assert drop(window, mime).dropAction() == Qt.DropAction.CopyAction
    assert window.stage.workspace.series.info.source == path
    assert Preferences(tmp_path / "window.ini").recent == [path]
    window.close_studies()
    window.open_menu.aboutToShow.emit()
    next(a for a in window.open_menu.actions() if "胃 && <b>" in a.text()).trigger()
    window.settle()
    assert window.stage.workspace.series.info.source == path


def test_the_open_key_opens_what_the_dialog_gives(window, demo, monkeypatch, qtbot):
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(demo.slide.path)], ""))
    qtbot.keyClick(window, Qt.Key.Key_O, Qt.KeyboardModifier.ControlModifier)
    window.settle()
    assert window.stage.workspace.series.info.source == demo.slide.path


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.dcm", b"", "empty"), ("b.mp4", b"text", "not"), ("c.svs", None, "no such file")],
)
def test_a_bad_file_is_named_and_the_rest_stays_usable(
    window, demo, tmp_path, texts, name, content, cause
):
    window.open_paths([demo.capsule.path])
    window.settle()
    key = window.stage.series.info.key
    if content is not None:
        (tmp_path / name).write_bytes(content)
    window.open_paths([tmp_path / name])
    window.settle()
    assert window.stage.workspace is None
    assert not window.inspector.findings.entries
    assert name in texts(window.stage)
    assert cause in texts(window.stage)
    assert name in window.browser.failures.item(0).text()
    assert window.has_failed
    window.open_series(key)
    window.settle()
    assert window.stage.workspace.isVisible()


def test_a_series_that_fails_halfway_leaves_no_image(window, demo, texts, qtbot, monkeypatch):
    window.open_paths([demo.slide.path, demo.capsule.path])
    window.settle()
    series = list(window.library.series.values())[1]
    image = series.open()

    def open_halfway(self, progress):
        progress.partial(image)
        raise UnreadableError(series.info.source, "the disc was ejected")

    monkeypatch.setattr(type(series), "open", open_halfway)
    window.open_series(series.info.key)
    window.settle()
    assert window.stage.workspace is None
    assert "the disc was ejected" in texts(window.stage)
    assert window.library.failures == {series.info.source: "the disc was ejected"}


def test_a_cancelled_scan_adds_nothing(window, demo, texts):
    window.open_paths([demo.chest.path])
    window.job_bar.chips[0].cancel_button.click()
    window.settle()
    assert "Cancelled" in texts(window.stage)
    assert not window.library.series


def test_the_last_study_asked_for_is_the_one_that_opens(window, demo):
    window.open_paths([demo.chest.path])
    window.open_paths([demo.slide.path])
    window.settle()
    assert window.stage.series.info.kind is Kind.SLIDE
    assert len(window.library.series) > 2


def test_the_sheet_lists_the_keys_of_the_window_and_the_workspace(window, demo, qtbot):
    window.open_paths([demo.capsule.path])
    window.settle()
    qtbot.keyClick(window, Qt.Key.Key_F1)
    text = window.findChild(ShortcutSheet).page.toPlainText()
    assert "Space\nPlay or pause" in text
    assert "]\nNext finding" in text


def test_an_unexpected_error_shows_one_dialog_and_logs_no_details(window, capsys):
    reporter = CrashReporter(window)
    for _ in range(2):
        reporter(ValueError, ValueError("DOE^JANE"), None)
    (dialog,) = window.findChildren(QMessageBox)
    assert "ValueError: DOE^JANE" in dialog.text()
    assert capsys.readouterr().err == "ValueError\nValueError\n"


def test_the_next_window_has_the_same_size_and_panels(launch, demo):
    def opened():
        window = launch()
        window.resume_layout()
        window.resize(1366, window.height())  # The offscreen display is too narrow to restore it.
        window.open_paths([demo.chest.ct_path])
        window.settle()
        return window

    first = opened()
    first.resize(first.width(), 600)
    first.findChild(QSplitter).moveSplitter(260, 1)
    width = first.browser.width()
    first.close()
    second = opened()
    assert (second.height(), second.browser.width()) == (600, width)

"""The window without a mouse."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAccessible, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QSlider

from core.readers.series import Kind
from gui.focus import Ring


@pytest.fixture
def press(window):
    def press(*keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or window, QKeySequence(key))
            QApplication.processEvents()
        return window.focusWidget()

    return press


@pytest.fixture
def show(window, demo, stub):
    def show(*studies):
        stub.kind = Kind.SLIDE if studies[0] == "slide" else Kind.VOLUME
        window.open_paths([getattr(demo, study).path for study in studies])
        window.settle()
        return window.stage.workspace

    return show


@pytest.fixture
def tab_to(press):
    def tab_to(control):
        assert any(press("Tab") is control for _ in range(100))

    return tab_to


def ringed(window):
    return [ring.parent() for ring in window.findChildren(Ring) if ring.isVisible()]


@pytest.mark.parametrize("study", ["chest", "capsule", "slide"])
def test_tab_visits_every_control_in_reading_order_and_each_has_a_name(
    window, show, press, tab_to, study
):
    show(study)
    press("]")
    tab_to(window.header.opener)
    visited = [window.header.opener]
    while (control := press("Tab")) is not visited[0]:
        assert ringed(window) == [control]
        assert control not in visited
        visited.append(control)
    kinds = QAbstractButton, QSlider, QComboBox
    usable = [one for kind in kinds for one in window.findChildren(kind) if one.isEnabled()]
    assert {one for one in usable if one.isVisible()} <= set(visited)
    for control in visited:
        name = QAccessible.queryAccessibleInterface(control).text(QAccessible.Text.Name)
        assert any(map(str.isalnum, name or control.accessibleName())), control
    parts = window.header, window.browser, window.stage, window.inspector
    order = [next(n for n, part in enumerate(parts) if part.isAncestorOf(one)) for one in visited]
    assert order == sorted(order)
    across = [one.mapTo(window, QPoint()).x() for one in visited if window.header.isAncestorOf(one)]
    assert across == sorted(across)
    assert press("Shift+Tab") is visited[-1]


def test_a_control_takes_space_and_arrows_only_until_escape(window, show, press, tab_to, qtbot):
    workspace = show("capsule")
    player, magnifier = workspace.player, workspace.tools.magnifier
    press("Space")
    assert not player.playing
    tab_to(magnifier)
    press("Space")
    assert magnifier.isChecked() and not player.playing
    press("Return")
    qtbot.waitUntil(lambda: not magnifier.isChecked())
    tab_to(workspace.findChildren(QComboBox)[0])
    before = player.target
    press("Down")
    assert player.target == before
    press("Esc")
    qtbot.waitUntil(workspace.hasFocus)
    press("Space")
    assert player.playing and not ringed(window)


def test_the_keys_go_back_to_the_image_when_a_control_goes(
    window, show, press, tab_to, stub, qtbot
):
    stub.unasked = False
    workspace = show("slide")
    tab_to(window.inspector.models.rows["stub"].always)
    window.focusWidget().hide()
    qtbot.waitUntil(workspace.view.hasFocus)
    assert not ringed(window)


def test_f6_goes_round_the_parts_and_lists_answer_to_arrows(window, show, press):
    workspace = show("chest", "slide")
    assert window.inspector.isAncestorOf(press("F6"))
    assert press("F6") is window.header.opener
    assert press("F6") is window.browser.series
    assert press("F6") is workspace
    press("Shift+F6", "End", "Return")
    window.settle()
    assert window.stage.series.info.kind is Kind.SLIDE


def test_findings_are_chosen_and_commented_on_from_the_list(window, show, press, tab_to):
    show("slide")
    findings = window.inspector.findings
    tab_to(findings)
    press("Down", "Down")
    assert findings.selected_id == "b"
    comment = press("Tab", "Tab", "Tab", "Tab")
    assert isinstance(comment, QLineEdit)
    press("V", "Space", "N", "Tab")
    assert findings.selected.verdict.comment == "v n"
    assert not comment.hasFocus()


def test_keys_alone_measure_a_scan_and_draw_on_a_slide(window, show, press):
    workspace = show("chest", "slide")
    press("Ctrl+3", "Ctrl+Tab", "Return")
    [view] = workspace.views
    assert view.pane is workspace.lightbox.panes[1]
    press("D", "Shift+Return", *["Ctrl+Right"] * 3, "Ctrl+Shift+Right", "Shift+Return")
    [length] = workspace.lightbox.every_measurement()
    start, end = view.viewport.to_screen(length.points_mm)
    assert end - start == pytest.approx((31, 0), abs=0.01)
    window.open_series(window.browser.series.rows[-1][0].key)
    window.settle()
    press("R", "Ctrl+Shift+Return", *["Ctrl+Right", "Ctrl+Down"] * 4, "Ctrl+Shift+Return")
    pane = window.stage.workspace.view
    [figure] = pane.marks.figures.values()
    assert figure.rings[0].boundingRect().width() * pane.zoom == pytest.approx(40, abs=1)


def test_return_on_the_welcome_page_presses_its_first_button(window):
    first = window.welcome.buttons["Open a folder…"]
    first.clicked.disconnect()
    first.clicked.connect(lambda: first.setText("Pressed"))
    QTest.keyClick(window.focusWidget(), Qt.Key.Key_Return)
    assert first.text() == "Pressed"

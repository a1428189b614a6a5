import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QComboBox,
    QLabel,
    QLineEdit,
    QMenu,
    QWidget,
)

from core.review.annotations import Annotation, Shape
from gui import privacy
from gui.workspaces.radiology.tags import TagBrowser
from gui.workspaces.slide import dialogs

IDENTITY = re.compile(r"quux|zebedee|774411|1957-?04|2024-?02|2023-?02", re.IGNORECASE)


@pytest.fixture
def leaks(window, monkeypatch):
    """Whatever any widget, tooltip, menu or painter says that names the planted patient."""
    painted, draw = [], QPainter.drawText

    def spy(painter, *arguments):
        painted.extend(one for one in arguments if isinstance(one, str))
        return draw(painter, *arguments)

    monkeypatch.setattr(QPainter, "drawText", spy)

    def said(widget):
        yield from (widget.toolTip(), widget.windowTitle(), widget.accessibleName())
        if isinstance(widget, QLabel | QAbstractButton):
            yield widget.text()
        if isinstance(widget, QLineEdit):
            yield widget.displayText()
        if isinstance(widget, QAbstractItemView | QComboBox) and (model := widget.model()):
            for row in range(model.rowCount()):
                cells = (model.index(row, column) for column in range(4))
                roles = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
                yield from (cell.data(role) for cell in cells for role in roles)

    def search():
        window.settle()
        for menu in window.findChildren(QMenu):
            if not isinstance(menu.parent(), QMenu):
                menu.aboutToShow.emit()
        window.settle()
        painted.clear()
        window.grab()
        live = [w for w in window.findChildren(QWidget) if w.isVisible() or w.isEnabled()]
        texts = [*painted, *(text for widget in (window, *live) for text in said(widget))]
        texts += [action.text() for action in window.findChildren(QAction)]
        return {text for text in texts if IDENTITY.search(str(text))}

    return search


def toggle(window, qtbot):
    modifiers = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    qtbot.keyClick(window, Qt.Key.Key_H, modifiers)
    qtbot.wait(1)


@pytest.mark.parametrize("kind", ["volume", "frames", "slide"])
def test_the_switch_hides_identity_everywhere_and_brings_it_back(window, show, leaks, kind, qtbot):
    workspace = show(kind)
    others = [key for key, one in window.library.series.items() if one is not window.stage.series]
    if kind == "volume":
        workspace.show_beside(next(k for k in others if window.library.series[k].info.is_dicom))
        window.settle()
        tags = TagBrowser(window.stage.host, workspace)
        tags.follow(workspace.lightbox.active)
    elif kind == "slide":
        corners = ((100, 100), (900, 100), (900, 900))
        workspace.pane.add([Annotation(Shape.POLYGON, corners, name="Zebedee's lesion")])
    else:
        workspace.study.mark_own()
        workspace.study.comment("Ring Mr Quux")
    window.notices.add(f"{window.stage.series.info.source}: Zebedee's file is damaged")
    before = leaks()
    assert len(before) > 8
    toggle(window, qtbot)
    assert leaks() == set()
    assert "burned into the pixels" in window.notices.notices[-1]
    assert window.stage.workspace is workspace
    toggle(window, qtbot)
    assert leaks() >= before


def test_it_is_remembered_and_covers_what_opens_later(window, launch, planted, leaks, qtbot):
    toggle(window, qtbot)
    window.open_paths([planted])
    assert leaks() == set()
    window.open_paths([planted / "Zebedee Quux.svs"])
    assert leaks() == set()
    window.close_studies()
    assert window.preferences.recent and leaks() == set()
    privacy.turn(False)
    assert launch().identity_switch.button.isChecked() and privacy.is_on()


def test_a_slides_label_is_not_shown(window, show, qtbot):
    workspace = show("slide")
    toggle(window, qtbot)
    dialogs.show_attachments(window.stage, workspace.pane)
    assert "not shown while identity is hidden" in window.notices.notices[-1]

"""The window on small screens, and the panels beside the image."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QAbstractButton, QDialog

from core.analyses.findings import Finding
from core.analyses.overlays import Picture, PicturePanel
from core.readers.series import Kind
from gui.panels.strip import PictureStrip
from gui.pictures import row_metrics, two_lines

FULL_HD_AT_200_PERCENT = 960, 500
SQUARE = (10.0, 10.0), (90.0, 10.0), (90.0, 90.0), (10.0, 90.0)


@pytest.mark.parametrize("study", ["chest", "capsule", "slide"])
def test_full_hd_at_200_percent_has_room_for_everything(window, demo, study, qtbot):
    window.resize(*FULL_HD_AT_200_PERCENT)
    assert window.welcome.minimumSizeHint().width() <= window.width()
    window.open_paths([getattr(demo, study).path])
    window.settle()
    for shown in (window.inspector, window.browser):
        qtbot.wait(1)
        assert [one for one in (window.browser, window.inspector) if one.isVisible()] == [shown]
        assert window.size().toTuple() == FULL_HD_AT_200_PERCENT
        assert (
            window.layout().minimumSize().boundedTo(window.size()) == window.layout().minimumSize()
        )
        for button in window.stage.findChildren(QAbstractButton):
            if button.isVisible() and button.text().endswith("▾"):
                assert button.width() >= button.fontMetrics().horizontalAdvance(button.text())
        qtbot.keySequence(window, "F9")
    window.resize(1366, 768)
    qtbot.waitUntil(lambda: window.browser.isVisible() and window.inspector.isVisible())


def test_a_hidden_browser_still_tells_of_files_that_were_not_read(window, demo, tmp_path, qtbot):
    window.open_paths([demo.slide.path, tmp_path / "gone.dcm"])
    window.settle()
    qtbot.keySequence(window, "F9")
    button = window.header.series
    assert not window.browser.isVisible()
    assert button.text().strip() == "1 file not read"
    assert button.toolButtonStyle() is Qt.ToolButtonStyle.ToolButtonTextBesideIcon


def test_sheets_fit_the_screen(window, qtbot):
    qtbot.keySequence(window, "F1")
    sheet = window.findChild(QDialog)
    assert sheet.width() < window.screen().availableSize().width() < 900
    qtbot.keyClick(sheet, Qt.Key.Key_Escape)
    assert not sheet.isVisible()


@pytest.fixture
def findings(window, demo, stub):
    """Twelve on a slide: the first has a long card, and the others a short one with a picture."""
    picture = PicturePanel((Picture("Field", np.full((500, 500, 3), 200, np.uint8)),))
    sizes = {f"side_{n}_mm": 1.0 for n in range(12)}
    stub.kind = Kind.SLIDE
    stub.findings = (
        Finding("0", "Long", 0.9, sizes, polygon_px=SQUARE),
        *(
            Finding(str(n), "Short", 0.5, polygon_px=SQUARE, overlays=(picture,))
            for n in range(1, 12)
        ),
    )
    window.open_paths([demo.slide.path])
    window.settle()
    return window.inspector.findings


def test_accept_stays_under_the_mouse_from_one_finding_to_the_next(window, findings, qtbot):
    window.resize(1366, 560)
    qtbot.keySequence(window, "]")
    qtbot.waitUntil(lambda: window.inspector.verticalScrollBar().value() > 0)
    accept = window.inspector.verdict.accept
    before = accept.mapTo(window, QPoint())
    for _ in range(2):
        qtbot.mouseClick(accept, Qt.MouseButton.LeftButton)
        qtbot.wait(20)
        assert accept.mapTo(window, QPoint()) == before
    assert findings.selected_id == "2"


def test_a_slide_findings_picture_shows_whole_and_enlarges(window, findings, qtbot):
    findings.choose("1")
    qtbot.wait(20)
    strip = window.inspector.detail.findChild(PictureStrip)
    assert strip.visibleRegion().boundingRect() == strip.rect()
    strip.click()
    dialog = strip.findChild(QDialog)
    middle = dialog.grab().toImage().pixelColor(dialog.rect().center())
    assert dialog.height() > 3 * strip.height() and middle.red() == 200
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("PET AC", ["PET AC"]),
        ("ShMOLLI_192i_e11_T1MAP", ["ShMOLLI_192i_e11_", "T1MAP"]),
        ("W" * 500 + "_end", None),
    ],
)
def test_long_series_names_wrap_and_keep_their_ends(name, lines):
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        advance = row_metrics(painter).horizontalAdvance
        room_px = advance("ShMOLLI_192i_e11_T1")
        wrapped = two_lines(painter, name, room_px)
    assert wrapped == (lines or wrapped)
    assert wrapped[-1].endswith(name[-4:]) and max(map(advance, wrapped)) <= room_px

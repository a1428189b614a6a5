import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QLabel, QWidget

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import LatentSliders, Picture, PicturePanel
from core.readers.series import Kind, Patient, SeriesInfo
from core.runtime.cards import Calibration
from gui.panels.detail import FindingDetail, SliderBank
from gui.panels.findings import Entry, FindingsList
from gui.panels.identity import IdentityBanner
from gui.panels.model_card import ModelCardDialog, threshold_note
from gui.panels.strip import PictureStrip

INFO = SeriesInfo("k", Kind.VOLUME, Path("a.nii"), "", 1, 1, 1)
RESULT = Result("stub", (INFO,), Status.OK)
JANE = replace(INFO, patient=Patient("DOE^JANE", "1", "19700102"))
JOHN = replace(INFO, patient=Patient("<b>ROE</b>^JOHN", "2"))


@pytest.mark.parametrize(
    ("shown", "alarm"),
    [
        ([JANE], None),
        ([JANE, replace(JANE, source=Path("prior"))], None),
        ([JANE, JOHN], "DIFFERENT PATIENTS"),
        ([JANE, INFO], "MAY BE DIFFERENT PATIENTS"),
        ([INFO, replace(INFO, source=Path("b.nii"))], "MAY BE DIFFERENT PATIENTS"),
    ],
)
def test_several_patients_on_screen_are_flagged(qtbot, shown, alarm):
    qtbot.addWidget(banner := IdentityBanner())
    banner.show_series(shown)
    assert (None if banner.alarm.isHidden() else banner.alarm.text()) == alarm


def test_identity_is_shown_as_plain_text(qtbot):
    qtbot.addWidget(banner := IdentityBanner())
    banner.show_series([JANE, JOHN])
    assert banner.name.text() == "DOE JANE  |  <b>ROE</b> JOHN"
    assert "born 1970-01-02" in banner.particulars.text()
    assert {each.textFormat() for each in banner.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    assert "<b>ROE</b>" in QTextDocumentFragment.fromHtml(banner.toolTip()).toPlainText()


def test_the_card_sets_figures_and_intervals_beside_the_baseline(qtbot, card):
    qtbot.addWidget(parent := QWidget())
    text = ModelCardDialog(card, parent).page.toPlainText()
    assert "AUC\n0.900 (0.700–0.950)\n0.600 (0.400–0.650)" in text
    for part in (
        "Evidence: experimental",
        "Mean colour",
        "One limit",
        "<b>text</b>",
        "20 patients",
    ):
        assert part in text


def test_sliders_redraw_off_the_window_thread_and_reset(qtbot, host):
    calls = []

    def render(values):
        calls.append((threading.get_ident(), values))
        grey = np.full((4, 4, 3), round(200 * values[15]), np.uint8)
        return PicturePanel((Picture("Drawn", grey),))

    overlays = render((0.5,) * 16), LatentSliders("Capsule", (0.5,) * 16, 0.25, render)
    detail = FindingDetail(Entry(RESULT, Finding("f", "F", 0.5, overlays=overlays)), host.jobs)
    qtbot.addWidget(detail)
    bank, strip = detail.findChild(SliderBank), detail.findChild(PictureStrip)
    calls.clear()
    for value in range(1, bank.sliders[15].maximum() + 1):
        bank.sliders[15].setValue(value)
    qtbot.waitUntil(lambda: host.jobs.is_idle)
    assert len(calls) == 2
    assert calls[-1][0] != threading.get_ident()
    assert calls[-1][1] == (0.5,) * 15 + (0.75,)
    assert strip.pictures[0][1].pixelColor(0, 0).red() == 150
    bank.reset_button.click()
    qtbot.waitUntil(lambda: host.jobs.is_idle)
    assert strip.pictures[0][1].pixelColor(0, 0).red() == 100


def test_a_long_list_keeps_its_place_and_selection_as_it_grows(qtbot):
    findings = tuple(Finding(str(n), "F", 0.7, frames=(n, n)) for n in range(5000))
    qtbot.addWidget(view := FindingsList())
    view.show()
    view.show_entries([Entry(RESULT, one) for one in findings[1:]])
    view.choose("3000")
    scrolled = view.verticalScrollBar().value()
    view.show_entries([Entry(RESULT, one) for one in findings])
    qtbot.wait(1)
    assert view.verticalScrollBar().value() == scrolled > 2900
    view.step(1)
    assert view.selected.finding.id == "3001"


def test_an_unusual_threshold_is_explained_without_naming_a_diagnosis(card):
    fitted = Calibration(method="", slopes=(1,), intercept=0)
    assert not threshold_note(card.model_copy(update={"calibration": fitted}))
    note = threshold_note(card.model_copy(update={"calibration": fitted, "threshold": 0.806}))
    assert "81%, not 50%" in note
    assert card.labels[-1] not in note

from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt

from core.archive.credentials import replace_archive
from core.archive.saved import archives_file, saved_archives
from core.readers.series import Kind
from core.review.case import State
from gui import privacy
from gui.archive.activity import SignInDialog
from gui.archive.editor import EditorDialog
from gui.archive.kept import KeptDialog
from gui.archive.sending import SendDialog
from gui.panels.question import Question
from tests.core.archive.fixtures import PASSWORD, archive_at, results_in, review, study, written

CTRL_SHIFT = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


def shown(window, kind):
    (dialog,) = [one for one in window.findChildren(kind) if one.isVisible()]
    return dialog


def cells(table):
    rows = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [[row.text(number) for number in range(table.columnCount())] for row in rows]


@pytest.fixture
def search(window, qtbot):
    def search(patient_id):
        qtbot.keyClick(window, Qt.Key.Key_F, CTRL_SHIFT)
        dialog = window.archive.dialog
        dialog.fields["patient_id"].setFocus()
        dialog.fields["patient_id"].setText(patient_id)
        qtbot.keyClick(dialog.fields["patient_id"], Qt.Key.Key_Return)
        window.settle()
        return dialog

    return search


def test_search_retrieve_open_and_delete(window, search, hospital, relayed, qtbot, private_home):
    hospital.put(objects := study(PatientName="<b>Quux</b>^山田"))
    replace_archive(None, relayed[0])
    window.welcome.buttons["Search an archive…"].click()
    window.archive.dialog.reject()
    window.settle()
    assert not relayed[1].connections
    with qtbot.waitActive(window):
        window.activateWindow()

    dialog = search(objects[0].PatientID)
    assert [row[:2] for row in cells(dialog.studies)] == [
        ["<b>Quux</b> 山田", objects[0].PatientID]
    ]
    assert [row[:3] for row in cells(dialog.series)] == [["1", "CT", "3"], ["2", "CT", "2"]]
    for first in ("1", "2"):
        qtbot.mouseClick(
            dialog.series.header().viewport(), Qt.MouseButton.LeftButton, pos=QPoint(9, 9)
        )
        assert cells(dialog.series)[0][0] == first
    privacy.turn(True)
    hidden = str(cells(dialog.studies))
    privacy.turn(False)
    assert not any(one in hidden for one in ("Quux", "ZQ", "2025"))
    qtbot.keyClick(dialog.studies, Qt.Key.Key_Return)
    window.settle()
    assert not dialog.isVisible() and len(window.library.series) == 2
    assert window.stage.series.info.patient.id == objects[0].PatientID

    window.archive.search()
    dialog.kept_button.click()
    window.settle()
    kept = shown(window, KeptDialog)
    assert cells(kept.table)[0][3] == "Whole study"
    kept.table.selectAll()
    kept.delete_button.click()
    shown(window, Question).agree.click()
    window.settle()
    assert not window.library.series and not list((private_home.folder / "retrieved").iterdir())


def test_cancel_and_a_retrieval_that_ends_unwatched(window, search, hospital, relayed, qtbot):
    hospital.put(objects := study([12], side=256))
    archive, relay = relayed
    replace_archive(None, archive)
    dialog = search(objects[0].PatientID)
    relay.budget, relay.stalls = 1_000_000, True
    dialog.retrieve_button.click()
    qtbot.waitUntil(lambda: relay.spent.is_set() and " of 12" in dialog.activity.message.text())
    assert not dialog.search_button.isEnabled() and window.jobs.titled
    dialog.reject()
    replace_archive(None, replace(archive, name="Other"))
    window.archive.preferences.set_archive("Other")  # As the dialog for sending does.
    window.archive.search()
    assert window.jobs.titled and dialog.chooser.chosen == archive
    dialog.activity.cancel_button.click()
    window.settle()
    assert "Cancelled" in dialog.activity.message.text() and not window.library.series

    relay.mend()
    dialog.retrieve_button.click()
    dialog.reject()
    window.settle()
    assert not window.library.series and "has been retrieved" in window.notices.notices[0]


def test_adding_an_archive_and_signing_in(window, guarded, private_home):
    archive = guarded("web")
    window.archive.search()
    dialog = window.archive.dialog
    assert not dialog.search_button.isEnabled()
    dialog.chooser.add_button.click()
    editor = shown(window, EditorDialog)
    editor.sign_in.setCurrentIndex(1)

    def tested(**texts):
        for name, text in texts.items():
            editor.fields[name].setText(text)
        editor.test_button.click()
        window.settle()
        return editor.activity.message.text()

    assert "needs a name" in tested(address=archive.address, user="reader")
    editor.fields["name"].setText("Guarded")
    assert "not trusted" in tested(address=archive.address.removeprefix("https://"), secret="no")
    files = {k: getattr(archive, k) for k in ("ca_file", "client_certificate", "client_key")}
    assert "401" in tested(**files)
    editor.save_button.click()
    window.settle()
    assert saved_archives() == [archive] == [dialog.chooser.chosen]

    dialog.fields["name"].setText("Nobody")
    dialog.search_button.click()
    window.settle()
    sign_in = shown(window, SignInDialog)
    sign_in.secret.setText(PASSWORD)
    sign_in.accept()
    window.settle()
    assert "No study matches" in dialog.activity.message.text()
    assert list(private_home.keyring.secrets.values()) == [PASSWORD]
    assert "hunter2" not in archives_file().read_text()

    dialog.chooser.edit_button.click()
    shown(window, EditorDialog).remove_button.click()
    shown(window, Question).agree.click()
    window.settle()
    assert not (saved_archives() or private_home.keyring.secrets or dialog.chooser.chosen)


def test_sending_takes_a_review_and_a_click(window, stub, hospital, tmp_path, qtbot, texts):
    hospital.put(objects := study([3]))
    replace_archive(None, archive_at("dimse", hospital.ports["dimse"]))
    case = review(written(objects, tmp_path / "ct"), None, [State.ACCEPTED, State.PROPOSED])
    stub.kind, stub.findings = Kind.VOLUME, case.results[0].findings
    window.open_paths([tmp_path / "ct"])
    window.settle()
    qtbot.keyClick(window, Qt.Key.Key_S, CTRL_SHIFT)
    window.settle()
    dialog = shown(window, SendDialog)
    assert "Nothing has been reviewed" in texts(dialog) and not dialog.send_button.isEnabled()
    dialog.reject()

    window.stage.reading.review.decide(stub.findings[0].id, State.ACCEPTED)
    window.archive.send()
    window.settle()
    dialog = shown(window, SendDialog)
    said = objects[0].PatientID, "1 accepted finding", "1 unreviewed finding", "AE title ORTHANC"
    assert all(one in texts(dialog) for one in said)
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    window.settle()
    assert not results_in(hospital, objects)
    dialog.send_button.click()
    window.settle()
    assert window.notices.notices == ["Hospital: Sent 3 objects."]
    assert len(results_in(hospital, objects)["SEG"][0].SegmentSequence) == 1

import hashlib

import pytest
import safetensors.torch

from core.analyses.registry import ANALYSES
from core.review.case import State
from core.runtime.cards import Parent
from core.runtime.shelf import Shelf
from core.runtime.store import ModelStore
from core.training.manifest import read_manifest
from gui.asked import Asked
from gui.models import Models
from gui.panels.question import Question
from gui.preferences import Preferences
from gui.site.comparison import DIFFERENT
from gui.window import MainWindow


@pytest.fixture
def window(qtbot, tmp_path):
    models = Models({one: ANALYSES[one] for one in ("nodule", "bleeding")})
    window = MainWindow(Preferences(tmp_path / "window.ini"), models, tmp_path / "work.sqlite")
    qtbot.addWidget(window, before_close_func=MainWindow.close_anyway)
    window.show()
    window.settle = lambda: qtbot.waitUntil(lambda: window.is_idle, timeout=60_000)
    return window


def write_own(folder, **fields):
    """Weights of another hash, whose card calls everything benign."""
    bundled = ModelStore()
    card, tensors = bundled.card("nodule"), safetensors.torch.load(bundled.weights("nodule"))
    weights = safetensors.torch.save(tensors, {"site": "yes"})
    fields |= {
        "sha256": hashlib.sha256(weights).hexdigest(),
        "calibration": card.calibration.model_copy(update={"intercept": -20.0}),
    }
    ModelStore(folder).save(card := card.model_copy(update=fields), weights)
    return card


def test_a_choice_reruns_the_open_study_and_keeps_what_was_reviewed(window, demo, tmp_path, texts):
    own, bundled = write_own(tmp_path), ModelStore().card("nodule")
    places = tuple(one.centre_mm for one in demo.chest.nodules)
    window.open_paths([demo.chest.ct_path], Asked(("nodule",), places))
    window.settle()
    review = window.stage.reading.review
    large, small = review.entries

    def shown():
        window.settle()
        entries = review.entries[large], review.entries[small]
        return [(one.result.weights["nodule"], one.finding.probability) for one in entries]

    before = shown()
    review.decide(large, State.ACCEPTED)
    dialog = window.site.show_models()
    dialog.install(tmp_path / "nodule.json")
    assert shown() == before
    assert DIFFERENT in dialog.page.toPlainText()

    dialog.use.click()
    assert shown() == [before[0], (own.sha256, pytest.approx(0, abs=1e-3))]
    verdict = review.entries[large].verdict
    assert (verdict.state, bool(verdict.stale)) == (State.ACCEPTED, True)
    window.inspector.findings.choose(large)
    assert f"Your site's weights: nodule {own.short_sha256}" in texts(window)
    assert f"other weights than those in use: nodule={bundled.short_sha256}" in texts(window)
    assert Models().runtime.models.card("nodule") == own

    dialog.remove.click()
    dialog.findChild(Question).agree.click()
    assert shown() == before
    assert (review.entries[large].verdict.stale, Shelf().installed("nodule")) == ("", [])
    assert "Your site's weights" not in texts(window)


def test_the_dialog_compares_like_with_like_and_says_why_it_refuses(window, tmp_path):
    bundled = ModelStore().card("nodule")
    measured = bundled.evaluation.model_copy(update={"cohort": "same", "patients": 21})
    write_own(
        tmp_path, evaluation=measured, parent=Parent(sha256=bundled.sha256, evaluation=measured)
    )
    dialog = window.site.show_models()
    dialog.install(tmp_path / "nodule.json")
    window.settle()
    assert "of 21 patients, which neither learned from" in dialog.page.toPlainText()
    assert "plot:0" in dialog.page.toHtml()
    dialog.install(tmp_path / "findings.json")
    window.settle()
    assert "not named as a model's card is" in dialog.status.text()


def test_cases_are_labelled_and_exported(window, demo, tmp_path):
    window.open_paths([demo.capsule.path])
    window.settle()
    assert window.site.ask_cases() is None
    window.inspector.step(1)
    window.settle()
    window.inspector.decide(State.ACCEPTED)
    dialog = window.site.ask_cases()
    window.settle()
    [(specimen, choice)] = dialog.choices.items()
    assert (choice.currentText(), dialog.preview.pixmap().isNull()) == ("Leave out", False)
    choice.activated.emit(choice.findText(specimen.choices["bleeding"]))
    dialog.folder.setText(str(tmp_path / "cases"))
    dialog.accept()
    assert "identifier" in dialog.status.text()
    dialog.patient.setText("4711")
    dialog.accept()
    window.settle()
    [row] = read_manifest(tmp_path / "cases" / "bleeding")
    assert (row.text("label"), int(row.text("frame"))) == ("bleeding", specimen.frame)

    again = window.site.ask_cases()
    [choice] = again.choices.values()
    assert choice.currentText() == specimen.choices["bleeding"]
    choice.activated.emit(0)
    again.accept()
    window.settle()
    assert not list((tmp_path / "cases").rglob("*.png"))

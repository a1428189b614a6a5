"""Deciding, correcting and choosing through the window, with an analysis that has it all."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from PySide6.QtCore import Qt

from core.analyses.analysis import Analysis
from core.analyses.findings import Finding
from core.analyses.overlays import Mask, ScoreTrack
from core.analyses.settings import Amendment, Scope, Setting
from core.images.geometry import StackGeometry
from core.phantoms import dicom
from core.progress import Progress
from core.readers.series import Kind
from core.review.case import KeyImage, State, Verdict
from core.review.notebook import Notebook
from gui.asked import Asked
from gui.coverage import NO_PROOF

GRID = StackGeometry.axial((6, 16, 16), (2, 1, 1))


class Blobs(Analysis):
    id, title = "stub", "Blobs"
    kind, roles, modalities = Kind.VOLUME, ("ct", "prior"), ("CT",)
    place_prompt, search_title = "Click it", "Find blobs"
    settings = (
        Setting("scale", "Scale", 1.0, limits=(1, 9)),
        Setting("site_mm", "Range", limits=(0, 9), scope=Scope.SITE),
        Setting("kind", "Kind", choices=("solid", "hollow"), scope=Scope.FINDING),
        Setting("from_mm", "Reference", is_place=True),
    )

    def __init__(self):
        self.requests, self.found, self.cards = [], (1, 4), ()

    def networks(self, request):
        return self.cards

    def partners(self, main, others):
        return next(({"prior": one} for one in others if one.study.date < main.study.date), {})

    def misfit(self, request):
        return None

    def _analyse(self, request, runtime, progress):
        self.requests.append(request)
        heights = [round(z / 2) for _, _, z in request.places_mm] or self.found
        return self._result(request, runtime, tuple(self._blob(request, z) for z in heights))

    def _blob(self, request, z):
        name, inside = f"{request.inputs['ct'].info.key}:{z}", np.zeros(GRID.shape, bool)
        inside[z, 4:8, 4:8] = True
        [mask] = request.amendments.get(name, Amendment()).outlines or [
            Mask(inside, GRID, editable=True)
        ]
        chosen = self.chosen(request, name)
        sizes = {"volume_mm3": chosen["scale"] * mask.inside.sum()}
        facts = {"Type": chosen.get("kind", "<b>unknown</b>")}
        return Finding(
            name, "Blob", None, sizes, (6.0, 6.0, 2.0 * z), overlays=(mask,), facts=facts
        )


@pytest.fixture
def stub():
    return Blobs()


@pytest.fixture
def folder(tmp_path):
    for name, date, patient in (
        ("a", "20240101", "7"),
        ("b", "20200101", "7"),
        ("c", "20190101", "8"),
    ):
        about = {"PatientID": patient, "StudyDate": date, "SeriesDescription": name}
        about |= {
            "StudyInstanceUID": f"1.{date}",
            "SeriesInstanceUID": f"2.{date}",
            "Modality": "CT",
        }
        for number in range(6):
            placed = dicom.placement(GRID, number) | about
            image = dicom.image(np.full((16, 16), number, "i2"), name, number, **placed)
            dicom.save(image, tmp_path / "study" / name / f"{number}.dcm")
    return tmp_path / "study"


@pytest.fixture
def show(launch, folder, qtbot):
    def show(at=folder):
        window = launch()
        window.open_paths([at / name for name in "abc"])
        window.settle()

        def press(*keys):
            for key in keys:
                qtbot.keySequence(window, key)
                window.settle()

        window.press = press
        return window

    return show


def listed(window):
    entries = window.inspector.findings.entries
    return [(one.finding.measurements["volume_mm3"], one.verdict.state) for one in entries]


def test_a_measurement_runs_unasked_with_its_own_patients_prior_which_can_be_changed(show, stub):
    window = show()
    row = window.inspector.models.rows["stub"]
    assert stub.requests[-1].inputs["prior"].info.description == "b"
    assert (row.card_button.text(), window.models.device) == ("About", "")
    choice = row.partners["prior"]
    assert [choice.itemText(n) for n in range(choice.count())] == ["None", "b, 2020-01-01"]
    choice.activated.emit(0)
    window.settle()
    assert [*stub.requests[-1].inputs] == ["ct"]
    window.press("Ctrl+Z")
    assert len(window.stage.case().results[0].sources) == 2


def test_keys_decide_in_turn_and_the_work_returns_after_a_move(show, stub, qtbot, folder, card):
    window = show()
    window.press("Shift+A")
    assert listed(window) == [(16, "proposed")] * 2, "nothing is decided unseen"
    window.press("Ctrl+K", "Shift+N")
    qtbot.keyClicks(window.inspector.verdict.comment, "AX n")
    qtbot.keyClick(window.inspector.verdict.comment, Qt.Key.Key_Return)
    window.press("Shift+A", "Shift+X", "Ctrl+Z")
    assert listed(window) == [(16, "accepted"), (16, "proposed")]
    window.press("Ctrl+Y")
    window.close()
    stub.cards, asked = ("stub",), len(stub.requests)
    window = show(shutil.move(folder, folder.with_name("moved")))
    assert all(request.places_mm for request in stub.requests[asked:]), "no search has run"
    assert listed(window) == [(16, "accepted"), (16, "rejected")]
    case = window.stage.case()
    [entry] = case.standing()
    assert (entry.verdict.comment, len(entry.verdict.key_images)) == ("AX n", 1)
    assert case.results[-1].status == "not_analysed"


def test_a_corrected_outline_is_measured_and_undo_needs_no_model(show, stub):
    window = show()
    finding = window.inspector.findings.entries[0].finding
    window.stage.host.amend(
        finding.id, replace(finding.overlays[0], inside=np.ones(GRID.shape, bool))
    )
    assert window.stage.results()[0].findings[0].overlays[0].inside.all()
    window.settle()
    assert listed(window) == [(1536, "edited"), (16, "proposed")]
    asked = len(stub.requests)
    window.press("Ctrl+Z")
    assert listed(window) == [(16, "proposed")] * 2
    window.press("Ctrl+Y")
    assert (listed(window)[0], len(stub.requests)) == ((1536, "edited"), asked)
    window.close()
    assert listed(show())[0] == (1536, "edited")


def test_settings_are_checked_rerun_the_model_and_are_kept_by_their_scope(show, stub, qtbot, texts):
    window = show()
    row = window.inspector.models.rows["stub"]
    row.settings_button.click()
    window.press("]", "Shift+A", "[")
    assert "<b>unknown</b>" in texts(window.inspector.detail)
    for name, text in (("scale", "20"), ("site_mm", "3,5"), ("scale", "2")):
        edit = row.settings.controls[name]
        edit.selectAll()
        qtbot.keyClicks(edit, text)
        qtbot.keyClick(edit, Qt.Key.Key_Return)
        window.settle()
        assert ("from 1 to 9" in texts(row)) == (text == "20")
    assert listed(window) == [(32, "accepted"), (32, "proposed")]
    assert "changed since it was reviewed" in texts(window.inspector.verdict)
    window.inspector.verdict.accept.click()
    assert not window.inspector.findings.entries[0].verdict.stale
    window.inspector.settings.form.controls["kind"].activated.emit(2)
    window.settle()
    assert "hollow" in texts(window.inspector.detail)
    window.stage.arm("stub", stub.settings[3])
    window.stage.workspace.placed.emit((1, -2, 3))
    window.settle()
    window.close()
    window = show()
    assert stub.requests[-1].settings == {"scale": 2, "site_mm": 3.5, "from_mm": "1.0,-2.0,3.0"}
    window.open_series(list(window.library.series)[2])
    window.settle()
    assert stub.requests[-1].settings == {"site_mm": 3.5}


def test_a_mark_joins_a_search_and_undo_covers_placing_and_removing_it(show, stub):
    stub.cards, stub.found = ("stub",), ()
    window = show()
    row = window.inspector.models.rows["stub"]
    assert row.status.text().startswith("Not searched")
    row.tool.click()
    window.stage.workspace.placed.emit((6, 6, 4))
    row.button.click()
    window.settle()
    assert (row.status.text(), listed(window)) == (NO_PROOF, [(16, "proposed")])
    window.press("Shift+A")
    window.stage.reading.remove(window.inspector.findings.entries[0].finding)
    assert listed(window) == []
    window.press("Ctrl+Z")
    assert listed(window) == [(16, "accepted")]
    window.press("Ctrl+Z", "Ctrl+Z")
    assert listed(window) == []


def test_files_that_name_nobody_pair_when_a_model_is_named(launch, stub, tmp_path):
    paths = [tmp_path / "prior.nii.gz", tmp_path / "now.nii.gz"]
    for number, path in enumerate(paths):
        sitk.WriteImage(sitk.GetImageFromArray(np.full(GRID.shape, number, "i2")), path)
    window = launch()
    window.open_paths(paths, Asked(("stub",)))
    window.settle()
    inputs = stub.requests[-1].inputs
    assert [(role, one.info.source) for role, one in inputs.items()] == [
        ("ct", paths[1]),
        ("prior", paths[0]),
    ]
    assert inputs["prior"].image is window.stage.desk.read(
        window.library.series[inputs["prior"].info.key], Progress()
    )


def test_a_ct_shows_its_pets_findings_and_a_corrected_weight_makes_them_stale(launch, stub, demo):
    stub.roles, stub.modalities = ("ct", "other"), ("PT",)
    window = launch()
    window.open_paths([demo.chest.path])
    window.settle()
    pet = stub.requests[-1].inputs["ct"]
    assert (window.stage.series.info.modality, pet.info.modality) == ("CT", "PT")
    window.inspector.findings.step(1)
    window.inspector.decide(State.ACCEPTED)
    recorded = pet.image.pet.recorded
    Notebook(window.stage.host.work).correct_dosing(
        pet.info.key, pet.image, replace(recorded, weight_kg=9)
    )
    window.settle()
    assert len(stub.requests) == 2
    assert window.inspector.findings.entries[0].verdict.stale
    assert window.inspector.findings.entries[0].is_open
    window.stage.undo()
    window.settle()
    assert pet.image.pet.dosing == recorded
    window.open_series(pet.info.key)
    window.settle()
    assert window.inspector.findings.entries[0].verdict == Verdict(State.ACCEPTED)


def test_a_capsule_studys_count_follows_its_threshold_and_the_windows_keys(
    launch, stub, demo, qtbot
):
    def scored(request, runtime, progress):
        scores = np.zeros(demo.capsule.frames, np.float32)
        scores[[20, 90]] = 0.9, 0.4
        return stub._result(request, runtime, (), (ScoreTrack("blood", scores, 0.5, scores < 0),))

    stub.kind, stub.place_prompt, stub.search_title = Kind.FRAMES, None, None
    stub._analyse = scored
    window = launch()
    window.open_paths([demo.capsule.path])
    window.settle()
    status, study = window.inspector.models.rows["stub"].status, window.stage.workspace.study
    assert status.text() == "Finished. 1 finding."
    study.set_threshold(0.3)
    for key in ("]", "Ctrl+K", "Shift+A"):
        qtbot.keySequence(window, key)
        window.settle()
    assert status.text() == "Finished. 2 findings."
    assert window.stage.case().standing()[0].verdict == Verdict(State.ACCEPTED, "", (KeyImage(20),))
    for _ in range(3):
        window.stage.undo()
    assert status.text() == "Finished. 1 finding."

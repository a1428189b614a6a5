import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QMenu

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Contour, Heatmap
from core.phantoms.slide import write_pyramid
from core.readers.series import Kind
from core.review.annotations import Annotation, Shape
from gui.panels.form import Form
from gui.workspaces.slide import menus
from gui.workspaces.slide.results import OUTLINE


def square(left, top, side):
    return (left, top), (left + side, top), (left + side, top + side), (left, top + side)


def outlined(name, corners, **measurements):
    overlays = (Contour(np.array(corners, float)),)
    return Finding(name, "Thing", 0.9, measurements, polygon_px=corners, overlays=overlays)


def test_outlines_and_heat_are_drawn_where_they_lie(workspace, colour_of, drag, qtbot):
    finding = outlined("f", square(20_000, 20_000, 20_000))
    heatmap = Heatmap("Carcinoma", (50_000, 40_000, 40_000, 20_000), (2, 4))
    heatmap.put(0, np.array([[0, 0, 0, 255], [0, 0, 0, 0]], np.uint8))
    workspace.show_results([Result("m", (), Status.OK, findings=(finding,), overlays=(heatmap,))])
    workspace.settle()
    view = workspace.view
    across = (colour_of(view, 30_000, 20_000 + n / view.zoom).getRgb()[:3] for n in (-1, 0, 1))
    assert pytest.approx(OUTLINE, abs=50) in across
    assert colour_of(view, 85_000, 45_000).blue() > 70
    assert colour_of(view, 55_000, 55_000).blue() == 0
    qtbot.keyClick(workspace, "C")
    assert colour_of(view, 85_000, 45_000).blue() == 0
    with qtbot.waitSignal(workspace.finding_clicked, check_params_cb=lambda found: found == "f"):
        drag(view, view.slide_to_screen.map(QPointF(30_000, 30_000)).toPoint().toTuple())
    workspace.go_to(finding)
    assert view.centre_px == QPointF(30_000, 30_000)
    assert 20_000 < view.visible_px.height() < 40_000


@pytest.fixture
def model(stub):
    """Outlines less as the threshold rises, and needs a pixel size."""

    def analyse(request, runtime, progress):
        stub.requests.append(request)
        series = request.inputs["image"]
        if not (microns := request.microns_per_px or series.image.microns_per_px):
            return Result("stub", (series.info,), Status.NOT_ANALYSED, needs_pixel_size=True)
        threshold = request.threshold or 0.5
        heatmap = Heatmap("Heat", (0, 0, 1024, 768), (1, 2), threshold=threshold)
        heatmap.put(0, np.array([[255, 150]], np.uint8))
        side_mm = microns * (1 - threshold)
        corners = square(0, 0, 1000 * (1 - threshold))
        region = outlined("region", corners, area_mm2=side_mm**2, long_axis_mm=side_mm * 2**0.5)
        spots = (outlined(f"spot {x}", square(x, 50, 20)) for x in (50, 150))
        return stub._result(request, runtime, (region, *spots), (heatmap,))

    stub.kind, stub.unasked, stub._analyse = Kind.SLIDE, False, analyse
    return stub


@pytest.fixture
def open_slide(window, model, tmp_path):
    def open_slide(microns_per_px):
        write_pyramid(tmp_path / "a.tiff", np.full((768, 1024, 3), 200, np.uint8), microns_per_px)
        window.open_paths([tmp_path / "a.tiff"])
        window.settle()
        return window.stage.workspace

    return open_slide


def choose(workspace, text):
    menu = QMenu(workspace)
    menus.analyse(workspace, menu)
    next(action for action in menu.actions() if action.text().strip() == text).trigger()


def test_a_model_runs_on_the_view_or_a_drawn_area_without_its_holes(window, open_slide, model):
    workspace = open_slide(2)
    workspace.view.look_at(QPointF(500, 400), 4, 45)
    on_screen = tuple(corner.toTuple() for corner in workspace.view.corners_px)
    choose(workspace, "Current view")
    window.settle()
    assert model.requests[-1].region_px == on_screen
    workspace.view.add([Annotation(Shape.POLYGON, square(0, 0, 30), (square(10, 10, 10),))])
    choose(workspace, "Selected area")
    window.settle()
    assert set(model.requests[-1].region_px) == {*square(0, 0, 30), *square(10, 10, 10)}


def test_the_threshold_previews_and_then_redraws_the_same_region(
    window, open_slide, model, colour_of
):
    workspace = open_slide(2)
    bar, region = workspace.results, square(0, 0, 700)
    bar.run("stub", region)
    window.settle()
    assert bar.summary.text() == "1 outline · 1 mm² · longest 1.41 mm · experimental"
    bar.heat_control.slider.setValue(0)
    bar.threshold.setSliderDown(True)
    bar.threshold.setValue(75)
    window.settle()
    assert [colour_of(workspace.view, x, 600).red() < 150 for x in (200, 900)] == [True, False]
    assert len(model.requests) == 1
    bar.threshold.setSliderDown(False)
    assert bar.threshold.isVisible() and workspace.view.heat
    window.settle()
    assert (model.requests[-1].threshold, model.requests[-1].region_px) == (0.75, region)
    assert "0.25 mm²" in bar.summary.text() and workspace.view.preview is None


def test_outlines_become_annotations_that_a_rerun_leaves_alone(window, open_slide):
    workspace = open_slide(2)
    view, bar = workspace.view, workspace.results
    bar.run("stub")
    window.settle()
    for _ in range(2):
        bar.edit.click()
    (adopted,) = view.notes.annotations.values()
    assert view.caption_of(view.selected_id) == "stub 1 (experimental) · 1 mm² · longest 1.41 mm"
    bar.threshold.setValue(80)
    window.settle()
    assert list(view.notes.annotations.values()) == [adopted]


def test_hot_spots_are_stepped_through_in_rank(window, open_slide, qtbot):
    workspace = open_slide(2)
    workspace.results.run("stub")
    window.settle()
    visited = []
    for key in (Qt.Key.Key_PageDown, Qt.Key.Key_PageDown, Qt.Key.Key_PageUp):
        qtbot.keyClick(window, key)
        visited.append((window.inspector.findings.selected_id, workspace.view.centre_px.x()))
    assert visited == [("spot 50", 60), ("spot 150", 160), ("spot 50", 60)]
    assert workspace.results.hot_spot.text() == "Hot spot 1 of 2"


def test_a_pixel_size_is_asked_for_remembered_and_never_left_stale(window, open_slide, answer):
    workspace = open_slide(264.6)
    window.inspector.models.rows["stub"].button.click()
    window.settle()
    answer(workspace, "4")
    window.settle()
    assert "4 mm²" in workspace.results.summary.text()
    workspace.ask_pixel_size()
    answer(workspace, "2")
    assert not workspace.results.summary.isVisible()
    window.settle()
    assert " 1 mm²" in workspace.results.summary.text()
    window.close_studies()
    workspace = open_slide(264.6)
    workspace.results.run("stub")
    window.settle()
    assert " 1 mm²" in workspace.results.summary.text() and not workspace.findChildren(Form)

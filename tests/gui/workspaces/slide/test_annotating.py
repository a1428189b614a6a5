import json
import math

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QMenu

from core.phantoms.slide import write_slide
from core.review.annotations import Annotation, Shape, measure
from gui.workspaces.slide import dialogs

LEFT, Key = Qt.MouseButton.LeftButton, Qt.Key
ALT, CTRL = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ControlModifier
SQUARE = (100, 200), (300, 200), (300, 400), (100, 400)


@pytest.fixture
def view(workspace):
    """A screen pixel is 10 µm."""
    workspace.view.look_at(QPointF(50_000, 40_000), 0.025)
    return workspace.view


@pytest.fixture
def press(qtbot, workspace):
    return lambda *key: qtbot.keyClick(workspace, *key)


def sizes(view):
    return [measure(one, view.notes.microns_per_px) for one in view.notes.annotations.values()]


def areas(view):
    return [round(size["area_mm2"], 2) for size in sizes(view)]


@pytest.mark.parametrize("angle", [0, 30])
@pytest.mark.parametrize(
    ("key", "path", "expected"),
    [
        ("R", [(100, 200), (400, 600 - 200)], {"area_mm2": 6, "long_axis_mm": math.sqrt(13)}),
        ("O", [(100, 200), (500, 400)], {"area_mm2": 2 * math.pi, "long_axis_mm": 4}),
        ("F", SQUARE, {"area_mm2": 4, "long_axis_mm": math.sqrt(8)}),
        ("P", SQUARE, {"area_mm2": 4, "long_axis_mm": math.sqrt(8)}),
        ("L", [(100, 100), (400, 500)], {"length_mm": 5}),
        ("K", [(300, 300)], {"area_mm2": 2, "long_axis_mm": 2}),
    ],
)
def test_each_tool_measures_truly_however_the_slide_is_turned(
    view, press, drag, angle, key, path, expected
):
    view.turn_to(angle)
    press(key)
    drag(view, *path)
    assert sizes(view) == [pytest.approx(expected)]
    assert view.toolbox.tool == "move"


def test_a_polygon_is_clicked_corner_by_corner_with_panning_between(view, press, drag, qtbot):
    press("P")
    for corner in (*SQUARE[:2], (500, 100)):
        drag(view, corner)
    press(Key.Key_Backspace)
    drag(view, (400, 400), (400, 300), button=Qt.MouseButton.MiddleButton)
    for corner in ((300, 300), (100, 300)):
        drag(view, corner)
    zoom = view.zoom
    qtbot.mouseDClick(view, LEFT, pos=QPoint(100, 300))
    assert (areas(view), view.zoom) == ([4], zoom)


def test_escape_drops_a_half_drawn_polygon_but_closing_keeps_it(workspace, view, press, drag):
    press("P")
    for end in (lambda: press(Key.Key_Escape), workspace.release):
        for corner in SQUARE[:3]:
            drag(view, corner)
        end()
    assert areas(view) == [2] and len(view.marks.figures) == 1


def test_a_click_draws_no_empty_shape(view, press, drag):
    for key in "ROFL":
        press(key)
        drag(view, (200, 200))
    press("M")
    assert not view.notes.annotations and not view.marks.figures


def test_corners_and_edges_edit_while_the_inside_pans(view, press, drag, qtbot):
    press("F")
    drag(view, *SQUARE)
    drag(view, (300, 400), (500, 400))
    assert areas(view) == [6]
    drag(view, (500, 400), held=ALT)
    assert areas(view) == [2]
    drag(view, (200, 200), (200, 150))
    assert view.selected.points_px[0] == pytest.approx(
        view.screen_to_slide(QPointF(100, 150)).toTuple()
    )
    qtbot.mouseDClick(view, LEFT, pos=QPoint(200, 150))
    qtbot.mouseRelease(view, LEFT, pos=QPoint(200, 150))
    before, centre = view.selected, view.centre_px
    assert len(before.points_px) == 4
    drag(view, (140, 200), (180, 260))
    assert view.selected == before and view.centre_px != centre


def test_the_brush_enlarges_and_cuts_and_one_undo_takes_a_stroke_back(view, press, drag):
    press("R")
    drag(view, SQUARE[0], SQUARE[2])
    press("B")
    drag(view, (250, 300), (400, 300))
    assert areas(view) == [4.41]
    drag(view, (150, 150), (150, 450), held=ALT)
    assert areas(view) == [3.05, 0.64]
    press("Z", CTRL)
    assert areas(view) == [4.41]
    press("Y", CTRL)
    assert len(view.marks.figures) == 2


def test_each_class_has_its_counter_and_a_frame_counts_what_it_holds(workspace, view, press, drag):
    press(".")
    for name, places in (("Mitosis", [(300, 300), (320, 340), (600, 400)]), ("<b>", [(280, 300)])):
        workspace.choose_class(name)
        for place in [*places, (350, 280)]:
            drag(view, place)
        drag(view, (351, 281), held=ALT)
    workspace.choose_class("")
    press("K")
    drag(view, (300, 300))
    view.grab()
    workspace.settle()
    assert view.caption_of(view.selected_id) == "2 mm² · Mitosis 2 (1/mm²) · <b> 1 (0.5/mm²)"
    assert workspace.panel.totals.text() == "Mitosis: 3 points\n<b>: 1 point"


def test_a_click_selects_the_innermost_to_classify_name_or_delete(
    workspace, view, press, drag, answer, qtbot
):
    for corners in (((50, 100), (450, 500)), ((100, 200), (300, 400))):
        press("R")
        drag(view, *corners)
    press(Key.Key_Escape)
    drag(view, (200, 300), button=Qt.MouseButton.RightButton)
    (menu,) = (menu for menu in workspace.findChildren(QMenu) if menu.isVisible())
    next(a for a in menu.findChild(QMenu).actions() if a.text() == "Tumor").trigger()
    menu.close()
    workspace.settle()
    assert workspace.panel.totals.text() == "No class: 16 mm²\nTumor: 4 mm²"
    dialogs.ask_properties(view)
    answer(workspace, "Front", "DCIS")
    assert (view.selected.name, list(view.colours)[-1]) == ("Front", "DCIS")
    workspace.delete()
    assert areas(view) == [16]


def test_hidden_annotations_are_neither_drawn_nor_deleted(view, press, drag, colour_of):
    press("R")
    drag(view, SQUARE[0], SQUARE[2])
    edge = view.screen_to_slide(QPointF(200, 200)).toTuple()
    assert colour_of(view, *edge).green() > 180
    press("A")
    press(Key.Key_Delete)
    assert colour_of(view, *edge).green() < 110 and areas(view) == [4]


def test_a_ruler_on_a_scale_bar_gives_the_pixel_size_and_frames_keep_their_area(
    workspace, view, press, drag, answer
):
    press("K")
    drag(view, (300, 300))
    press("L")
    drag(view, (100, 100), (200, 100))
    workspace.ask_pixel_size()
    assert "outside 0.02 to 20" in answer(workspace, "264", "")
    assert not answer(workspace, "", "2000")
    assert view.notes.microns_per_px == pytest.approx(0.5)
    assert [max(size.values()) for size in sizes(view)] == pytest.approx([2, 2])


def test_without_a_pixel_size_the_frame_tool_asks_first(open_workspace, slide, qtbot, answer):
    slide.microns_per_px = None
    workspace = open_workspace(slide)
    qtbot.keyClick(workspace, "K")
    assert workspace.toolbox.tool == "move"
    answer(workspace, "0,5")
    assert workspace.toolbox.tool == "frame"
    assert workspace.zoom_bar.pixel_size.text() == "0.5 µm/px, yours"


def test_geojson_goes_out_with_sizes_and_comes_back_once(
    workspace, view, host, press, drag, tmp_path
):
    path = tmp_path / "a.geojson"
    press("R")
    drag(view, SQUARE[0], SQUARE[2])
    dialogs.export_annotations(host, view, path)
    workspace.settle()
    (feature,) = json.loads(path.read_text())["features"]
    assert feature["properties"]["measurements"]["area_mm2"] == pytest.approx(4)
    workspace.delete()
    for _ in range(2):
        dialogs.import_annotations(host, view, path)
        workspace.settle()
    assert areas(view) == [4] and not host.notices


def test_files_that_fail_or_do_not_fit_are_named(workspace, view, host, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    (tmp_path / "far.json").write_text('{"geometry": {"type": "Point", "coordinates": [9e5, 1]}}')
    for name in ("bad.json", "far.json"):
        dialogs.import_annotations(host, view, tmp_path / name)
        workspace.settle()
    dialogs.export_annotations(host, view, tmp_path / "bad.json" / "out.json")
    workspace.settle()
    expected = "bad.json: not JSON", "far.json has 1 annotation outside", "out.json was not written"
    assert [text in notice for text, notice in zip(expected, host.notices, strict=True)] == [
        True
    ] * 3


def test_work_is_there_after_a_restart(launch, tmp_path):
    write_slide(tmp_path / "slide.tiff")
    ruler = Annotation(Shape.RULER, ((1.5, 2), (30, 40)), name="Margin", metadata=(("a", "b"),))
    for restarted in (False, True):
        window = launch()
        window.open_paths([tmp_path / "slide.tiff"])
        window.settle()
        notes = window.stage.workspace.view.notes
        if not restarted:
            notes.add([ruler])
            notes.supply_pixel_size(0.7)
            notes.viewed.mark(((0, 0), (900, 0), (0, 900)), 2)
            window.close()
    assert list(notes.annotations.values()) == [ruler]
    assert (notes.microns_per_px, notes.viewed.zooms()[0, 0]) == (0.7, 2)


def test_space_pans_without_putting_the_tool_down(view, press, drag, qtbot):
    press("R")
    qtbot.keyPress(view.window().focusWidget(), Key.Key_Space)
    drag(view, (100, 200), (200, 200))
    qtbot.keyRelease(view, Key.Key_Space)
    assert view.centre_px.x() == pytest.approx(46_000)
    drag(view, SQUARE[0], SQUARE[2])
    assert areas(view) == [4]

import threading
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtWidgets import QDialog

from core.analyses.histology.section import Photograph
from core.images.slide import Level
from core.progress import Progress
from core.readers.series import Patient
from gui.panels.identity import IdentityBanner
from gui.workspaces.slide import dialogs
from gui.workspaces.slide.captions import scale_bar
from gui.workspaces.slide.pyramid import Pyramid, TileKey
from gui.workspaces.slide.tiles import TileStore
from gui.workspaces.slide.workspace import SlideWorkspace

LEFT = Qt.MouseButton.LeftButton


@pytest.mark.parametrize(("zoom", "angle"), [(0.007, 0), (0.04, 90), (0.3, 0), (0.02, -35), (4, 0)])
def test_every_layer_lands_in_the_right_place(workspace, slide, colour_of, zoom, angle):
    workspace.view.look_at(QPointF(70_000, 20_000), zoom, angle)
    workspace.settle()
    x_px, y_px = 70_000 - 200 / zoom, 20_000 + 100 / zoom
    colour = colour_of(workspace.view, x_px, y_px)
    assert (colour.red(), colour.green()) == pytest.approx((x_px / 400, y_px / 400), abs=1.5)
    assert threading.get_ident() not in slide.threads


@pytest.mark.parametrize("zoom", [0.1, 8])
def test_a_coarser_tile_stands_in_until_the_sharp_one_comes(workspace, slide, colour_of, zoom):
    slide.gate.clear()
    workspace.view.look_at(QPointF(80_000, 60_000), zoom)
    assert not workspace.view.is_sharp
    colour = colour_of(workspace.view, 80_000, 60_000)
    slide.gate.set()
    assert (colour.red(), colour.green()) == pytest.approx((200, 150), abs=2)


def test_zoom_holds_the_point_under_the_cursor_and_a_drag_carries_it(workspace, qtbot, turn_wheel):
    view = workspace.view
    view.turn_to(30)
    held, zoom = view.screen_to_slide(QPointF(200, 300)), view.zoom
    turn_wheel(view, 5, (200, 300))
    assert view.zoom > 3 * zoom
    assert view.screen_to_slide(QPointF(200, 300)).toTuple() == pytest.approx(held.toTuple())
    qtbot.mousePress(view, LEFT, pos=QPoint(200, 300))
    qtbot.mouseMove(view, QPoint(260, 280))
    qtbot.mouseRelease(view, LEFT, pos=QPoint(260, 280))
    assert view.screen_to_slide(QPointF(260, 280)).toTuple() == pytest.approx(held.toTuple())


def test_the_overview_moves_the_view(workspace, qtbot):
    qtbot.mouseClick(workspace.view.overview, LEFT, pos=QPoint(40, 96))
    assert workspace.view.centre_px == QPointF(25_000, 60_000)


def test_only_the_damaged_part_of_a_tile_is_marked(slide):
    slide.damage = QRectF(600, 10, 5, 5)
    tile = Pyramid(slide).read(TileKey(0, 1, 0), Progress())
    assert tile.unreadable_px == (QRectF(512, 0, 128, 128),)
    assert tile.image.pixelColor(400, 450).getRgb()[:3] == (2, 1, 0)


def test_damage_is_announced_while_it_is_in_view(workspace, slide):
    slide.damage = QRectF(600, 10, 5, 5)
    for x_px, announced in [(600, True), (5000, False)]:
        workspace.view.look_at(QPointF(x_px, 100), 1)
        workspace.settle()
        assert workspace.view.shows_damage() is announced


def test_a_file_with_one_level_still_has_an_overview(slide):
    slide.levels = (Level(3000, 1100, 1),)
    pyramid = Pyramid(slide)
    assert [layer.downsample for layer in pyramid.layers] == [1, 2, 4, 8]
    image = pyramid.read(pyramid.top, Progress()).image
    assert image.size().toTuple() == (375, 138)
    assert image.pixelColor(374, 137).getRgb()[:3] == (7, 2, 0)


def test_the_cache_is_bounded_in_bytes_and_reading_ends(host, qtbot, slide):
    store = TileStore(Pyramid(slide), host.jobs, host, cache_bytes=4 * 2**20)
    for row in range(2):
        store.want([TileKey(0, column, row) for column in range(10)])
        qtbot.waitUntil(lambda: host.jobs.is_idle)
    assert sorted(store.cache) == [TileKey(0, column, 1) for column in range(4)]


@pytest.mark.parametrize(
    ("microns", "bar"), [(0.25, (80, "20 µm")), (1, (100, "100 µm")), (40, (125, "5 mm"))]
)
def test_the_scale_bar_is_a_round_length(microns, bar):
    assert scale_bar(microns) == bar


def test_without_a_true_pixel_size_there_is_no_scale_bar(workspace, slide):
    def bar_is_drawn():
        return (
            workspace.view.grab().toImage().pixelColor(20, workspace.view.height() - 16).blue() > 0
        )

    assert bar_is_drawn()
    workspace.view.notes.stated_microns_per_px = None
    assert not bar_is_drawn()


def test_a_turned_view_has_no_blank_corners_or_seams(workspace):
    view = workspace.view
    view.overview.hide()
    view.look_at(QPointF(50_000, 40_000), 0.37, 33)
    workspace.settle()
    image = view.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)
    assert pixels[:-50, :, 2].min() > 115


def test_tiles_follow_the_files_own_so_that_none_is_decoded_twice(slide):
    slide.tile_px = 240
    assert Pyramid(slide).region_px(TileKey(0, 1, 0)) == QRectF(480, 0, 480, 480)


def test_the_tiles_round_the_view_are_read_ahead(workspace):
    view = workspace.view
    view.look_at(QPointF(50_000, 40_000), 1)
    workspace.settle()
    before = set(view.visible_tiles)
    view.pan_by(0.3, 0.3)
    assert view.is_sharp and set(view.visible_tiles) != before


@pytest.mark.parametrize(("key", "power", "zoom"), [("1", 1, 0.025), ("4", 10, 0.25), ("6", 40, 1)])
def test_objectives_follow_the_pixel_size(workspace, qtbot, key, power, zoom):
    qtbot.keyClick(workspace, key)
    assert workspace.view.zoom == pytest.approx(zoom)
    assert [p for p, button in workspace.zoom_bar.objectives.items() if button.isChecked()] == [
        power
    ]


def test_arrows_move_along_the_screen_when_the_slide_is_turned(workspace, qtbot):
    workspace.view.look_at(QPointF(50_000, 40_000), 1)
    qtbot.keyClick(workspace, "T")
    qtbot.keyClick(workspace, Qt.Key.Key_Right)
    assert workspace.view.centre_px.toTuple() == pytest.approx((50_000, 39_800))


def test_only_what_stayed_on_screen_closely_counts_as_viewed(workspace, qtbot):
    view, viewed = workspace.view, workspace.view.notes.viewed
    view.look_at(QPointF(10_000, 10_000), 0.25)
    workspace.settle()
    view.look_at(QPointF(75_000, 20_000), 0.25)
    qtbot.waitUntil(lambda: bool(viewed.zooms().any()))
    rows, columns = np.nonzero(viewed.zooms())
    assert (columns.mean(), rows.mean()) == pytest.approx((191.5, 50.7), abs=1)
    assert viewed.zooms().max() == 0.25


def test_the_label_is_not_read_until_it_is_asked_for(open_workspace, host, slide, texts):
    asked = []
    slide.attachments = ("label",)
    slide.attachment = lambda name: asked.append(name) or np.zeros((9, 9, 3), np.uint8)
    workspace = open_workspace(slide)
    assert not asked
    dialogs.show_attachments(host, workspace.view)
    workspace.settle()
    assert asked == ["label"]
    assert "may identify the patient" in texts(workspace.findChild(QDialog))


def test_stains_are_normalised_on_request_and_put_back(open_workspace, qtbot, colour_of):
    picture = np.full((600, 800, 3), 250, np.uint8)
    picture[:300, :400], picture[300:, :400] = (170, 160, 215), (240, 200, 225)
    workspace = open_workspace(Photograph(picture))
    colours = []
    for _ in range(2):
        qtbot.keyClick(workspace, "X")
        workspace.settle()
        colours.append(colour_of(workspace.view, 200, 200).getRgb()[:3])
    assert max(colours[0][:2]) < 130
    assert colours[1] == (170, 160, 215)


@pytest.fixture
def paired(workspace, host, slide):
    other = type(slide)()
    other.microns_per_px = 0.5
    info = replace(workspace.series.info, key="other", patient=Patient("B^B"))
    host.series.append(SimpleNamespace(info=info, open=lambda _: other))
    assert workspace.can_show_beside(info) and not workspace.can_show_beside(workspace.series.info)
    workspace.show_beside("other")
    workspace.settle()
    return workspace


def test_linked_slides_move_by_the_same_distance_at_the_same_magnification(paired, qtbot):
    left, right = paired.panes
    left.look_at(QPointF(54_000, 40_000), 0.5)
    assert (right.centre_px, right.zoom) == (QPointF(52_000, 40_000), 1)
    qtbot.keyClick(paired, "S")
    right.look_at(QPointF(20_000, 20_000), rotation_deg=90)
    assert left.centre_px == QPointF(54_000, 40_000)
    qtbot.keyClick(paired, "S")
    right.pan_by(100 / right.width(), 0)
    assert right.centre_px.toTuple() == pytest.approx((20_000, 19_900))
    assert (*left.centre_px.toTuple(), left.rotation_deg) == pytest.approx((54_200, 40_000, 0))


def test_two_patients_are_flagged_and_each_slide_keeps_its_annotations(paired, qtbot, drag):
    banner = IdentityBanner()
    qtbot.addWidget(banner)
    banner.show_series(paired.shown())
    assert "DIFFERENT PATIENTS" in banner.alarm.text() and not banner.alarm.isHidden()
    qtbot.keyClick(paired, "R")
    drag(paired.beside, (50, 250), (150, 350))
    assert [len(pane.notes.annotations) for pane in paired.panes] == [0, 1]
    with qtbot.waitSignal(paired.shown_changed):
        paired.close_beside()
    assert paired.shown() == [paired.series.info] and paired.pane is paired.view
    assert paired.minimumSizeHint().width() < 700


def test_a_photograph_opens_as_a_slide_and_can_be_switched(window, qtbot, tmp_path, colour_of):
    cv2.imwrite(str(tmp_path / "field.png"), np.full((600, 900, 3), (200, 120, 210), np.uint8))
    window.open_paths([tmp_path / "field.png"])
    window.settle()
    assert colour_of(window.stage.workspace.view, 400, 300).getRgb()[:3] == (210, 120, 200)
    assert window.size().toTuple() == (1366, 768)
    first = window.stage.workspace
    window.stage.view_as_slide(False)
    qtbot.waitUntil(lambda: window.stage.workspace not in (first, None))
    assert not isinstance(window.stage.workspace, SlideWorkspace)

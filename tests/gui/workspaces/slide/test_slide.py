import threading
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Contour, Heatmap
from core.errors import UnreadableError
from core.images.slide import Level, Slide
from core.progress import Progress
from core.readers.series import Kind, OpenSeries, SeriesInfo
from gui.workspaces.slide.pyramid import Pyramid, TileKey
from gui.workspaces.slide.tiles import TileStore
from gui.workspaces.slide.view import OUTLINE, scale_bar
from gui.workspaces.slide.workspace import SlideWorkspace

WIDTH, HEIGHT = 100_000, 80_000
INFO = SeriesInfo("k", Kind.SLIDE, Path("s"), "", HEIGHT, WIDTH, 1)
LEFT = Qt.MouseButton.LeftButton


class Ramps(Slide):
    """Red rises with x and green with y, so a colour tells where it came from."""

    levels = tuple(Level(WIDTH // d, HEIGHT // d, d) for d in (1, 4, 16, 64))
    microns_per_px = 0.25
    damage = QRectF()

    def __init__(self):
        self.threads, self.gate = set(), threading.Event()
        self.gate.set()

    def read(self, level, x_px, y_px, width, height):
        self.threads.add(threading.get_ident())
        self.gate.wait(5)
        if level == 0 and self.damage.intersects(QRectF(x_px, y_px, width, height)):
            raise UnreadableError(INFO.source, "damaged")
        step, pixels = self.levels[level].downsample, np.zeros((height, width, 3), np.uint8)
        pixels[..., 0] = (x_px + step * np.arange(width)) // 400
        pixels[..., 1] = (y_px + step * np.arange(height)[:, None]) // 400
        return pixels


@pytest.fixture
def slide():
    return Ramps()


@pytest.fixture
def workspace(qtbot, host, slide):
    workspace = SlideWorkspace(host, OpenSeries(INFO, slide))
    qtbot.addWidget(workspace)
    workspace.resize(800, 600)
    workspace.show()
    workspace.settle = lambda: qtbot.waitUntil(lambda: host.jobs.is_idle)
    workspace.settle()
    return workspace


def colour_of(view, x_px, y_px):
    return view.grab().toImage().pixelColor(view.slide_to_screen.map(QPointF(x_px, y_px)).toPoint())


@pytest.mark.parametrize("zoom", [0.007, 0.04, 0.3, 4])
def test_every_layer_lands_in_the_right_place(workspace, slide, zoom):
    workspace.view.look_at(QPointF(70_000, 20_000), zoom)
    workspace.settle()
    x_px, y_px = 70_000 - 200 / zoom, 20_000 + 100 / zoom
    colour = colour_of(workspace.view, x_px, y_px)
    assert (colour.red(), colour.green()) == pytest.approx((x_px / 400, y_px / 400), abs=1.5)
    assert threading.get_ident() not in slide.threads


@pytest.mark.parametrize("zoom", [0.1, 8])
def test_a_coarser_tile_stands_in_until_the_sharp_one_comes(workspace, slide, zoom):
    slide.gate.clear()
    workspace.view.look_at(QPointF(80_000, 60_000), zoom)
    assert not any(key in workspace.tiles.cache for key in workspace.view.visible_tiles)
    colour = colour_of(workspace.view, 80_000, 60_000)
    slide.gate.set()
    assert (colour.red(), colour.green()) == pytest.approx((200, 150), abs=2)


def test_zoom_holds_the_point_under_the_cursor_and_a_drag_carries_it(workspace, qtbot, turn_wheel):
    view = workspace.view
    held, zoom = view.screen_to_slide(QPointF(200, 300)), view.zoom
    turn_wheel(view, 5, (200, 300))
    assert view.zoom > 3 * zoom
    assert view.screen_to_slide(QPointF(200, 300)).toTuple() == pytest.approx(held.toTuple())
    qtbot.mousePress(view, LEFT, pos=QPoint(200, 300))
    qtbot.mouseMove(view, QPoint(260, 280))
    qtbot.mouseRelease(view, LEFT, pos=QPoint(260, 280))
    assert view.screen_to_slide(QPointF(260, 280)).toTuple() == pytest.approx(held.toTuple())


def test_the_overview_moves_the_view(workspace, qtbot):
    qtbot.mouseClick(workspace.overview, LEFT, pos=QPoint(40, 96))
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
    slide.microns_per_px = None
    assert not bar_is_drawn()


def test_outlines_and_heat_are_drawn_where_they_lie(workspace):
    corners = ((20_000, 20_000), (40_000, 20_000), (40_000, 30_000), (20_000, 30_000))
    finding = Finding("f", "F", 0.9, polygon_px=corners, overlays=(Contour(np.array(corners)),))
    heatmap = Heatmap("Carcinoma", (50_000, 40_000, 40_000, 20_000), (2, 4))
    heatmap.put(0, np.array([[0, 0, 0, 255], [0, 0, 0, 0]], np.uint8))
    result = Result("m", (INFO,), Status.OK, findings=(finding,), overlays=(heatmap,))
    workspace.show_results([result])
    workspace.settle()
    view = workspace.view
    assert colour_of(view, 30_000, 20_000).name() == OUTLINE
    assert colour_of(view, 85_000, 45_000).blue() > 100
    assert colour_of(view, 55_000, 55_000).blue() == 0
    workspace.go_to(finding)
    assert view.centre_px == QPointF(30_000, 25_000)
    assert 20_000 < view.visible_px.width() < 40_000

"""The slide workspace: the view, its overview map and a bar of read-outs."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QMarginsF, QPointF, QRectF
from PySide6.QtGui import QImage, QPolygonF

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Contour, Heatmap
from core.images.slide import Slide
from core.progress import Progress
from core.readers.series import OpenSeries
from gui.jobs import Latest
from gui.keys import Binding
from gui.widgets import STRETCH, ElidedLabel, column, frame, label, row, tool_button
from gui.workspaces.base import Host, Workspace
from gui.workspaces.heat import HeatControl, heat_image, overlays_of
from gui.workspaces.slide.overview import Overview
from gui.workspaces.slide.pyramid import Pyramid
from gui.workspaces.slide.tiles import TileStore
from gui.workspaces.slide.view import SlideView

PAN_SHARE = 0.25
KEY_ZOOM = 2**0.5
Drawing = tuple[list[QPolygonF], list[tuple[QRectF, QImage]]]


class SlideWorkspace(Workspace):
    def __init__(self, host: Host, series: OpenSeries) -> None:
        super().__init__(host, series)
        slide = series.image
        assert isinstance(slide, Slide)
        self.tiles = TileStore(Pyramid(slide), host.jobs, self)
        self.view = view = SlideView(self.tiles)
        self.overview = Overview(view)
        view.setLayout(column(row(STRETCH, self.overview), STRETCH, margin=8))
        self.heat_control = HeatControl()
        self.scale = ElidedLabel("Pixel size unknown, so no scale bar", "warning")
        if slide.microns_per_px is not None:
            self.scale = ElidedLabel(f"{slide.microns_per_px:.3g} µm/px", "muted")
        self._zoom = label(role="muted")
        self._zoom.setFixedWidth(90)
        self._position = ElidedLabel(role="muted")
        self._position.setFixedWidth(150)
        bar = row(
            tool_button("Fit", view.fit, tip="Show the whole slide (0)"),
            tool_button("1:1", self._show_actual_pixels, tip="Full resolution (1)"),
            self._zoom,
            self.scale,
            STRETCH,
            self._position,
        )
        legend = row(STRETCH, self.heat_control)
        layout = column(view, frame(column(legend, bar, margin=4, spacing=0), "bar"), spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

        self._drawing = Latest(host.jobs, self, self._draw)
        view.moved.connect(self._moved)
        view.pointed.connect(self._pointed)
        self.heat_control.slider.valueChanged.connect(self._fade_heat)
        self._fade_heat()

    def show_results(self, results: Sequence[Result]) -> None:
        heatmaps = [heatmap for _, heatmap in overlays_of(results, Heatmap)]
        self.heat_control.describe(heatmaps)
        self._drawing.request(partial(_prepare, results, heatmaps))

    def go_to(self, finding: Finding) -> None:
        if finding.polygon_px:
            bounds = QPolygonF([QPointF(*corner) for corner in finding.polygon_px]).boundingRect()
            margin = max(bounds.width(), bounds.height()) / 4
            self.view.frame(bounds + QMarginsF(margin, margin, margin, margin))

    def view_px(self) -> tuple[float, float, float, float]:
        seen = self.view.visible_px
        return seen.x(), seen.y(), seen.width(), seen.height()

    def is_idle(self) -> bool:
        return not self.tiles.is_reading

    def bindings(self) -> Sequence[Binding]:
        view = self.view
        return (
            Binding(("+", "="), "Zoom in", partial(view.zoom_by, KEY_ZOOM)),
            Binding(("-",), "Zoom out", partial(view.zoom_by, 1 / KEY_ZOOM)),
            Binding(("0", "Home"), "Whole slide", view.fit),
            Binding(("1",), "Full resolution", self._show_actual_pixels),
            Binding(("Left",), "Move left", partial(view.pan_by, -PAN_SHARE, 0)),
            Binding(("Right",), "Move right", partial(view.pan_by, PAN_SHARE, 0)),
            Binding(("Up",), "Move up", partial(view.pan_by, 0, -PAN_SHARE)),
            Binding(("Down",), "Move down", partial(view.pan_by, 0, PAN_SHARE)),
            Binding(("Wheel", "Double click"), "Zoom at the cursor"),
            Binding(("Drag",), "Move the slide"),
            Binding(("Click the map",), "Go there"),
        )

    def release(self) -> None:
        self.tiles.release()

    def _show_actual_pixels(self) -> None:
        self.view.look_at(self.view.centre_px, 1 / self.devicePixelRatioF())

    def _moved(self) -> None:
        self._zoom.setText(f"Zoom {self.view.zoom * self.devicePixelRatioF() * 100:.3g}%")

    def _pointed(self, point_px: QPointF) -> None:
        inside = self.view.pyramid.bounds_px.contains(point_px)
        self._position.setText(
            f"x {int(point_px.x()):,}  y {int(point_px.y()):,}" if inside else ""
        )

    def _fade_heat(self) -> None:
        self.view.heat_opacity = self.heat_control.opacity
        self.view.update()

    def _draw(self, drawing: Drawing) -> None:
        self.view.outlines, self.view.heat = drawing
        self.view.update()


def _prepare(results: Sequence[Result], heatmaps: list[Heatmap], progress: Progress) -> Drawing:
    contours = [contour for _, contour in overlays_of(results, Contour)] + [
        overlay
        for result in results
        for finding in result.findings
        for overlay in finding.overlays
        if isinstance(overlay, Contour)
    ]
    rings = (ring for contour in contours for ring in (contour.polygon_px, *contour.holes_px))
    outlines = [QPolygonF([QPointF(*xy) for xy in ring.tolist()]) for ring in rings]
    maps = [(heatmap.bounds_px, heatmap.at(0)) for heatmap in heatmaps]
    return outlines, [(QRectF(*at), heat_image(heat)) for at, heat in maps if heat is not None]

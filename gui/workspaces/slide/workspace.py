"""The slide workspace: one slide or two, their bars, and the keys."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtWidgets import QMenu

from core.analyses.findings import Finding, Result
from core.analyses.histology.normalised import NormalisedSlide
from core.readers.series import Kind, OpenSeries, SeriesInfo
from core.review.case import KeyImage
from core.review.slide_notes import PIXEL_SIZE
from gui import wording
from gui.jobs import Job, Lane
from gui.keys import Binding
from gui.panels.form import Form
from gui.widgets import column, frame, row
from gui.workspaces import pointer
from gui.workspaces.base import Host, Workspace
from gui.workspaces.slide import dialogs, menus
from gui.workspaces.slide.bars import OBJECTIVES, Toolbar, ZoomBar
from gui.workspaces.slide.link import Link
from gui.workspaces.slide.pane import Pane
from gui.workspaces.slide.panel import AnnotationsPanel
from gui.workspaces.slide.results import ResultsBar
from gui.workspaces.slide.tools import TOOLS, Tool, Toolbox

PAN_SHARE = 0.25
KEY_ZOOM = 2**0.5
KEY_TURN_DEG = 90


class SlideWorkspace(Workspace):
    asks_pixel_size = True
    panel: AnnotationsPanel

    def __init__(self, host: Host, series: OpenSeries) -> None:
        super().__init__(host, series)
        self.toolbox = Toolbox()
        self.beside: Pane | None = None
        self.link: Link | None = None
        self._opening: Job | None = None
        self._companion: OpenSeries | None = None
        self._panes = row(spacing=2)
        self.toolbar, self.zoom_bar = Toolbar(self), ZoomBar(self)
        self.panel = AnnotationsPanel(host.jobs)
        self.panel.setParent(self)  # Until the window takes it.
        self.panel.hide()
        self.view = self.pane = self._add_pane(series)
        """The main slide, and the one that the tools and keys act on."""
        self.setFocusProxy(self.view)
        self.results = ResultsBar(host, self.view)
        below = frame(column(self.results, self.zoom_bar, margin=4, spacing=0), "bar")
        layout = column(self.toolbar, self._panes, below, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.view.finding_clicked.connect(self.finding_clicked)
        self.results.finding_picked.connect(self.finding_clicked)
        self.results.pixel_size_needed.connect(self._ask_for_model)
        self._refresh()

    @property
    def panes(self) -> list[Pane]:
        return [self.view, self.beside] if self.beside else [self.view]

    def show_results(self, results: Sequence[Result]) -> None:
        self.results.show_results(results)

    def models_changed(self) -> None:
        self.results.renew_stale()

    def request_fields(self, model_id: str) -> Mapping[str, object]:
        return self.results.request_fields(model_id)

    def go_to(self, finding: Finding) -> None:
        self.results.go_to(finding)

    def mark_findings(self, selected_id: str | None, rejected: frozenset[str]) -> None:
        self.results.reject(rejected)

    def key_image(self) -> KeyImage:
        return KeyImage(bounds_px=self.results.view_px())

    def show_key_image(self, view: KeyImage) -> None:
        if view.bounds_px:
            self.view.frame(QRectF(*view.bounds_px))

    def is_idle(self) -> bool:
        return not any(pane.tiles.is_reading for pane in self.panes)

    def shown(self) -> Sequence[SeriesInfo]:
        return [pane.info for pane in self.panes]

    def can_show_beside(self, info: SeriesInfo) -> bool:
        return (info.kind is Kind.SLIDE or info.micrograph) and info not in self.shown()

    def show_beside(self, key: str) -> None:
        self.close_beside()
        self._opening = self.host.open_companion(key, self, self._place_beside)

    def close_beside(self) -> None:
        if self._opening:
            self._opening.cancel()
        if self.link:
            self.link.is_on = False
        pane, companion = self.beside, self._companion
        self.beside = self.link = self._opening = self._companion = None
        if pane and companion:
            self._activate(self.view)
            self.host.jobs.cancel_owned(pane)
            pane.release()
            self.host.jobs.after_cancelled(companion.image.close)
            pane.hide()
            pane.deleteLater()
            self._refresh()
            self.shown_changed.emit()

    def release(self) -> None:
        self.view.release()
        self.close_beside()
        self.host.jobs.cancel_owned(self.panel)

    def bindings(self) -> Sequence[Binding]:
        results = self.results
        objectives = (
            Binding((str(key),), f"{power}× objective", partial(self.magnify, power))
            for key, power in enumerate(OBJECTIVES, 1)
        )
        tools = (
            Binding((key,), name, partial(self.choose_tool, tool))
            for tool, (key, name, _) in TOOLS.items()
        )
        return (
            Binding(("Wheel", "Double click"), "Zoom at the cursor"),
            Binding(("Drag", "Middle drag", "Space+Drag"), "Move the slide"),
            Binding(("+", "="), "Zoom in", lambda: self.pane.zoom_by(KEY_ZOOM)),
            Binding(("-",), "Zoom out", lambda: self.pane.zoom_by(1 / KEY_ZOOM)),
            Binding(("0", "Home"), "Whole slide", lambda: self.pane.fit()),
            *objectives,
            Binding(("9",), "Full resolution", self._show_actual_pixels),
            Binding(("Left",), "Move left", lambda: self.pane.pan_by(-PAN_SHARE, 0)),
            Binding(("Right",), "Move right", lambda: self.pane.pan_by(PAN_SHARE, 0)),
            Binding(("Up",), "Move up", lambda: self.pane.pan_by(0, -PAN_SHARE)),
            Binding(("Down",), "Move down", lambda: self.pane.pan_by(0, PAN_SHARE)),
            Binding(("Shift+Wheel",), "Rotate"),
            Binding(("T",), "Turn clockwise", partial(self._turn, KEY_TURN_DEG)),
            Binding(("Shift+T",), "Turn anticlockwise", partial(self._turn, -KEY_TURN_DEG)),
            *tools,
            Binding(("Return", "Enter"), "Finish the shape, or name it", self._confirm),
            Binding(("Esc",), "Drop the shape, tool or selection", self._escape),
            Binding(("Del", "Backspace"), "Delete the annotation or corner", self.delete),
            Binding(("A",), "Show or hide annotations", self.toggle_annotations),
            Binding(("Shift+F",), "Fill annotations", self.toggle_fill),
            Binding(("C",), "Show or hide the heatmap", results.toggle_heat),
            Binding(("PgDown",), "Next hot spot", partial(results.step, 1)),
            Binding(("PgUp",), "Previous hot spot", partial(results.step, -1)),
            Binding(("X",), "Normalise the stains", self.toggle_normalised),
            Binding(("S",), "Link or unlink two slides", self.toggle_link),
            Binding(("Ctrl+Tab",), "The other slide", self._activate_other),
            *pointer.bindings(lambda: self.pane),
        )

    def choose_tool(self, tool: Tool) -> None:
        self.pane.pen.finish()
        self.pane.setFocus()  # So that Space reaches it.
        if tool is Tool.FRAME and not self.pane.notes.microns_per_px:
            self.ask_pixel_size().accepted.connect(self._take_frame)
        else:
            self.toolbox.tool = tool
            self.toolbox.annotations_shown |= tool is not Tool.MOVE
        self._refresh()

    def choose_class(self, classification: str) -> None:
        self.toolbox.classification = classification[: dialogs.LARGEST_NAME]
        self.pane.select("")

    def magnify(self, power: float) -> None:
        if zoom := self.pane.zoom_for(power):
            self.pane.look_at(self.pane.centre_px, zoom)
        else:
            self.zoom_bar.refresh()
            self.ask_pixel_size()

    def ask_pixel_size(self) -> Form:
        return dialogs.ask_pixel_size(self.pane, partial(self._supply_pixel_size, self.pane))

    def delete(self) -> None:
        pane = self.pane
        if pane.pen.stroke:
            pane.pen.take_back_corner()
        elif self.toolbox.annotations_shown:
            pane.pen.cancel()
            pane.change({pane.selected_id: None})

    def undo_draft(self) -> bool:
        if drawing := bool(self.pane.pen.stroke):
            self.pane.pen.take_back_corner()
        return drawing

    def work_changed(self) -> None:
        for pane in self.panes:
            pane.pen.cancel()
            pane.take_notes()
        rescaled = any(edit.kind is PIXEL_SIZE for edit in self.work.history.replayed)
        if rescaled and self.link and self.link.is_on:
            self.link.match_scales()
        self.results.renew_stale()

    def toggle_annotations(self) -> None:
        self.choose_tool(Tool.MOVE)
        self.toolbox.annotations_shown ^= True

    def toggle_fill(self) -> None:
        self.toolbox.filled ^= True
        self._refresh()

    def toggle_link(self) -> None:
        if self.link:
            self.link.toggle()
            self._refresh()

    def toggle_normalised(self) -> None:
        pane = self.pane
        if pane.is_normalised:
            pane.show_colours_of(pane.slide)
        else:
            slide, microns = pane.slide, pane.notes.microns_per_px
            self.host.jobs.start(
                lambda _: NormalisedSlide(slide, microns),
                pane,
                Lane.READ,
                title="Fitting the stains",
                on_done=pane.show_colours_of,
            )

    def _add_pane(self, series: OpenSeries) -> Pane:
        pane = Pane(self.host, series, self.toolbox)
        pane.touched.connect(partial(self._activate, pane))
        pane.moved.connect(self.zoom_bar.refresh)
        pane.pointed.connect(self.zoom_bar.show_position)
        pane.edited.connect(self._refresh)
        pane.drawn.connect(self._drop_tool)
        pane.menu_asked.connect(self._show_menu)
        self._panes.addWidget(pane, 1)
        return pane

    def _place_beside(self, series: OpenSeries) -> None:
        self._companion = series
        self.beside = self._add_pane(series)
        self.link = Link(self.view, self.beside)
        self._refresh()
        self.shown_changed.emit()

    def _activate(self, pane: Pane) -> None:
        if pane is not self.pane:
            self.pane.pen.finish()
            self.pane = pane
            self._refresh()

    def _activate_other(self) -> None:
        self._activate(self.panes[self.panes.index(self.pane) - 1])
        self.pane.setFocus()

    def _refresh(self) -> None:
        for pane in self.panes:
            pane.is_active = pane is self.pane
            pane.heading = wording.series_title(pane.info) if self.beside else ""
            pane.show_tool()
            pane.update()
        self.toolbar.refresh()
        self.zoom_bar.refresh()
        self.zoom_bar.show_pixel_size()
        self.panel.follow(self.pane)

    def _supply_pixel_size(self, pane: Pane, microns: float | None) -> None:
        before = pane.notes.microns_per_px
        pane.notes.supply_pixel_size(microns)
        pane.take_notes()
        if self.link and self.link.is_on and pane.notes.microns_per_px != before:
            self.link.match_scales()
        self.results.renew_stale()

    def _ask_for_model(self) -> None:
        self._activate(self.view)
        if not any(form.isVisible() for form in self.findChildren(Form)):
            self.ask_pixel_size()

    def _take_frame(self) -> None:
        if self.pane.notes.microns_per_px:
            self.choose_tool(Tool.FRAME)

    def _drop_tool(self) -> None:
        self.toolbox.tool = Tool.MOVE
        self._refresh()

    def _confirm(self) -> None:
        if self.pane.pen.stroke:
            self.pane.pen.finish()
        else:
            dialogs.ask_properties(self.pane)

    def _escape(self) -> None:
        pen = self.pane.pen
        if pen.stroke or pen.draft:
            pen.cancel()
        elif self.toolbox.tool is not Tool.MOVE:
            self._drop_tool()
        else:
            self.pane.select("")

    def _turn(self, degrees: float) -> None:
        self.pane.turn_to(self.pane.rotation_deg + degrees)

    def _show_actual_pixels(self) -> None:
        self.pane.look_at(self.pane.centre_px, 1 / self.devicePixelRatioF())

    def _show_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menus.context(self, menu)
        menu.popup(at)

"""The radiology workspace: lays out a lightbox's panes and bars, and answers the window."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QGridLayout, QMenu, QSizePolicy, QWidget

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Mask, ValueMap
from core.readers.series import Kind, OpenSeries, SeriesInfo
from core.review.case import KeyImage
from core.review.notebook import Notebook
from gui import privacy
from gui.jobs import Latest
from gui.keys import Binding
from gui.widgets import column
from gui.workspaces import pointer
from gui.workspaces.base import Host, Workspace
from gui.workspaces.radiology import visits
from gui.workspaces.radiology.bars import CompareBar, PetBar, PhaseBar, PixelSizeBar, Toolbar
from gui.workspaces.radiology.commands import Commands
from gui.workspaces.radiology.companions import Companions, scan_of
from gui.workspaces.radiology.figures import Answers, Figures
from gui.workspaces.radiology.listing import MeasurementList
from gui.workspaces.radiology.mask_files import MaskFiles
from gui.workspaces.radiology.mask_list import MaskList
from gui.workspaces.radiology.menus import Menus
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.plot import CurvePlot
from gui.workspaces.radiology.result_bars import MapBar, PenBar
from gui.workspaces.radiology.scan import Bookmark
from gui.workspaces.radiology.state import Lightbox
from gui.workspaces.radiology.tags import TagBrowser
from gui.workspaces.radiology.tools import Pen
from gui.workspaces.radiology.view import PaneView

_BOOKMARKS: WeakKeyDictionary[Host, dict[str, Bookmark]] = WeakKeyDictionary()
"""For each window: a workspace lasts only as long as its series is shown."""
_CELLS = {
    1: [(0, 0, 2, 10)],
    2: [(0, 0, 2, 5), (0, 5, 2, 5)],
    3: [(0, 0, 2, 6), (0, 6, 1, 4), (1, 6, 1, 4)],
    4: [(0, 0, 1, 5), (0, 5, 1, 5), (1, 0, 1, 5), (1, 5, 1, 5)],
}
"""Row, column and their spans, in a grid of two by ten."""


class RadiologyWorkspace(Workspace):
    def __init__(self, host: Host, series: OpenSeries) -> None:
        super().__init__(host, series)
        notebook, self._bookmarks = Notebook(host.work), _BOOKMARKS.setdefault(host, {})
        self.lightbox = Lightbox(scan_of(series, notebook, complete=False), notebook)
        if bookmark := self._bookmarks.get(series.info.key):
            self.lightbox.main.resume(bookmark)
        self.commands = commands = Commands(self.lightbox, self)
        self.companions = Companions(host, self.lightbox, self)
        self.mask_files = MaskFiles(host, self.lightbox, self)
        self.mask_list = MaskList(commands, self.mask_files)
        load_masks = self.mask_list.ask_for_a_file
        self.menus = Menus(host, commands, self.companions, self.show_tags, load_masks)
        self.toolbar = Toolbar(commands, self.menus)
        self.pet_bar, self.phase_bar = PetBar(commands, self.menus), PhaseBar(commands, self.menus)
        self.compare_bar = CompareBar(commands, self.companions)
        self.pixel_size_bar = PixelSizeBar(commands)
        self.map_bar, self.pen_bar = MapBar(commands), PenBar(commands)
        self._bars = (
            *(self.pen_bar, self.pixel_size_bar, self.map_bar),
            *(self.pet_bar, self.phase_bar, self.compare_bar),
        )
        self.listing = MeasurementList(commands)
        self.panel = QWidget(self, visible=False)  # Until the inspector takes it.
        self.panel.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.panel.setLayout(column(self.mask_list, self.listing, spacing=0))
        self.views: list[PaneView] = []
        self.tags: TagBrowser | None = None
        self.plot = CurvePlot(self)
        self._clicked_id: str | None = None
        self._measuring = Latest(host.jobs, self, self._measured)
        self._figures = Figures(self._measuring.request)
        self._shown: Sequence[SeriesInfo] = self.shown()
        self._grid = QGridLayout()
        self._grid.setSpacing(0)
        for index in range(10):
            self._grid.setColumnStretch(index, 1)
            self._grid.setRowStretch(index % 2, 1)
        layout = column(self.toolbar, self._grid, *self._bars, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        commands.changed.connect(self.refresh)
        commands.corrected.connect(self.corrected)
        commands.tool_chosen.connect(self.place_tool_dropped)
        commands.corrected.connect(self.mask_files.catch_up)
        self.companions.changed.connect(self.refresh)
        self.mask_files.changed.connect(self.refresh)
        privacy.switch.changed.connect(self._reword)
        self.refresh()

    def refresh(self) -> None:
        """Bring every widget into line with the lightbox."""
        self.companions.catch_up()
        self._lay_out()
        for bar in (self.toolbar, *self._bars):
            bar.refresh()
        self.listing.refresh()
        for view in self.views:
            view.update()
        self._follow_pointer()
        if self.tags and self.tags.isVisible():
            self.tags.follow(self.lightbox.active)
        if self.shown() != self._shown:
            self._shown = self.shown()
            self.shown_changed.emit()

    def _reword(self) -> None:
        self.listing.reword()
        self.mask_list.reword()

    def _follow_pointer(self) -> None:
        for view in self.views:
            lightbox = self.lightbox
            busy = lightbox.draft or isinstance(lightbox.tool, Pen) or not lightbox.annotated
            if view.pane.map and not busy and (hovered := view.hovered):
                at = view.mapTo(self, QPoint(*hovered.at_px.astype(int).tolist()))
                self.plot.follow(hovered.curve(), self._grid.geometry(), at)
                return
        self.plot.hide()

    def _lay_out(self) -> None:
        panes = self.lightbox.visible_panes
        if panes == [view.pane for view in self.views]:
            return
        spare = {view.pane: view for view in self.views}
        for view in self.views:
            self._grid.removeWidget(view)
        self.views = [spare.pop(pane) if pane in spare else self._view_of(pane) for pane in panes]
        for view, cell in zip(self.views, _CELLS[len(panes)], strict=True):
            self._grid.addWidget(view, *cell)
        for view in spare.values():
            view.release()
            view.deleteLater()

    def _view_of(self, pane: Pane) -> PaneView:
        view = PaneView(self.lightbox, pane, self._figures)
        view.changed.connect(self.refresh)
        view.pointer_moved.connect(self._follow_pointer)
        view.placed.connect(self.placed)
        view.finding_clicked.connect(self._finding_clicked)
        view.mask_corrected.connect(self._amend)
        view.menu_wanted.connect(self._pop_up)
        view.series_dropped.connect(self._dropped)
        return view

    def _amend(self, finding_id: str, outline: Mask) -> None:
        self.host.amend(finding_id, outline)

    def _pop_up(self, position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.menus.context(menu)
        menu.popup(position)

    def _dropped(self, key: str) -> None:
        if any(info.key == key and info.kind is Kind.VOLUME for info in self.host.catalogue()):
            self.companions.show_in(self.lightbox.active, key)
        else:
            self.host.notify("Only scans and radiographs can be shown side by side.")

    def _measured(self, answers: Answers) -> None:
        self._figures.learn(answers)
        self.refresh()

    def show_tags(self) -> None:
        self.tags = self.tags or TagBrowser(self.host, self)
        self.tags.show()
        self.tags.activateWindow()
        self.tags.follow(self.lightbox.active)

    def image_grew(self, complete: bool) -> None:
        if complete:
            self.lightbox.main.finish()
            self.catalogue_changed()
        self.refresh()

    def catalogue_changed(self) -> None:
        self.companions.find_partners()
        self.mask_files.catch_up()

    def show_results(self, results: Sequence[Result]) -> None:
        self.lightbox.overlays.show(results)
        overlays = [each for result in results for each in result.overlays]
        overlays += [each for result in results for one in result.findings for each in one.overlays]
        self.lightbox.main.show_maps([each for each in overlays if isinstance(each, ValueMap)])
        self.refresh()

    def go_to(self, finding: Finding) -> None:
        if finding.id != self._clicked_id:
            visits.visit_finding(self.lightbox, self.companions, finding)
            self.refresh()

    def _finding_clicked(self, finding_id: str) -> None:
        """It is in view already, so selecting it leaves the slice alone."""
        self._clicked_id = finding_id
        self.finding_clicked.emit(finding_id)
        self._clicked_id = None

    def mark_findings(self, selected_id: str | None, rejected: frozenset[str]) -> None:
        overlays = self.lightbox.overlays
        overlays.selected_id, overlays.rejected_ids = selected_id, rejected
        self.refresh()

    def key_image(self) -> KeyImage | None:
        return visits.key_image(self.lightbox)

    def show_key_image(self, view: KeyImage) -> None:
        visits.visit_key_image(self.lightbox, view)
        self.refresh()

    def undo_draft(self) -> bool:
        lightbox = self.lightbox
        if not (lightbox.draft or lightbox.path_mm):
            return False
        if not any(view.take_back_a_point() for view in self.views):
            lightbox.drop_drawing()
        self.refresh()
        return True

    def work_changed(self) -> None:
        self.lightbox.follow_notebook()
        self.mask_files.catch_up()
        self.refresh()

    def set_place_tool(self, prompt: str | None) -> None:
        self.lightbox.place_prompt = prompt
        self.lightbox.drop_drawing()
        self.refresh()

    def can_show_beside(self, info: SeriesInfo) -> bool:
        return info.kind is Kind.VOLUME and info.key != self.series.info.key

    def show_beside(self, key: str) -> None:
        self.companions.show_beside(key)

    def shown(self) -> Sequence[SeriesInfo]:
        lightbox = self.lightbox
        leads = lightbox.main, *(pane.scan for pane in lightbox.visible_panes)
        return list(dict.fromkeys(scan.info for lead in leads for scan in lead.family))

    def bindings(self) -> Sequence[Binding]:
        return [*self.commands.bindings(self.show_tags), *pointer.bindings(self._active_view)]

    def _active_view(self) -> PaneView:
        return next(view for view in self.views if view.pane is self.lightbox.active)

    def release(self) -> None:
        self._bookmarks[self.series.info.key] = self.lightbox.main.bookmark
        privacy.switch.changed.disconnect(self._reword)
        self._measuring.cancel()
        self.commands.release()
        self.companions.release()
        self.mask_files.release()
        views, self.views = self.views, []
        for view in views:
            view.release()
        for scan in self.lightbox.scans:
            scan.partner = None
        del self.lightbox, self._figures, self.series

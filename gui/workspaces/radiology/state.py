"""What is on screen and how it is hung. No Qt: widgets draw this, and gestures change it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from core.images.planes import Plane, Viewport, as_point, fitted
from core.images.registration import Rigid
from core.images.rotation import VIEWS
from core.images.sections import Projection, Slab
from core.images.suv import Dosing
from core.images.volume import Window
from core.review.measurements import Measurement
from core.review.notebook import Notebook
from gui.workspaces.radiology.overlays import Item, Overlays, Showing
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.scan import Framing, Scan
from gui.workspaces.radiology.tools import PEN_SIZES_MM, AnyTool, Tool

_ALIKE_COSINE = 0.9
ZOOM_RANGE = (0.2, 60.0)
DEFAULT_SLAB = Slab(Projection.MAXIMUM, 10.0)


class Lightbox:
    """The main scan, those beside it, and the panes that show them."""

    def __init__(self, main: Scan, notebook: Notebook) -> None:
        self.main, self.notebook = main, notebook
        self.beside: Scan | None = None
        self.panes = [Pane(main, main.acquired_plane)]
        self.active = self.panes[0]
        self.maximised = self.hung_by_user = False
        main.link = Rigid()
        self.tool: AnyTool = Tool.WINDOW
        self.place_prompt: str | None = None
        self.linked = True
        self.annotated = True
        self.colour_map, self.opacity = "Hot", 0.6
        self.map_opacity = 1.0
        self.overlays = Overlays()
        self.pen_mm, self.pen_is_ball = 5.0, False
        self.pen_part = ""
        """The name of the mask to correct, where a finding has several."""
        self.path_mm: list[np.ndarray] | None = None
        """Where a pen has been since it was put down."""
        self.draft: Measurement | None = None
        """One that is being drawn or dragged."""
        self.selected: str | None = None
        """A measurement's id."""

    @property
    def visible_panes(self) -> list[Pane]:
        return [self.active] if self.maximised else self.panes

    @property
    def scans(self) -> list[Scan]:
        """Every scan that a pane shows or measures, the main one first."""
        leads = [self.main, *filter(None, [self.beside]), *(pane.scan for pane in self.panes)]
        return list(dict.fromkeys(scan for lead in leads for scan in lead.family))

    @property
    def mixes_patients(self) -> bool:
        return not all(pane.scan.same_patient(self.main) for pane in self.panes)

    @property
    def compared(self) -> Scan | None:
        """The scan from outside the main one's family that a pane shows; the active one's first."""
        scans = (pane.base for pane in (self.active, *self.panes))
        return next((scan for scan in scans if scan not in self.main.family), None)

    @property
    def pet(self) -> Scan | None:
        return next((scan for scan in self._nearest_scans() if scan.is_pet), None)

    @property
    def phased(self) -> Scan | None:
        return next((scan for scan in self._nearest_scans() if scan.phases > 1), None)

    def _nearest_scans(self) -> list[Scan]:
        return [scan for pane in (self.active, *self.panes) for scan in pane.base.family]

    @property
    def fusible_panes(self) -> list[Pane]:
        return [pane for pane in self.visible_panes if pane.plane and pane.scan.pair]

    def showing(self, pane: Pane) -> Showing:
        phases = {scan.info.key: scan.phase for scan in pane.base.family}
        return Showing(phases, pane.scan in self.main.family)

    def pen_target(self, pane: Pane) -> Item | None:
        targets = self.overlays.targets(self.showing(pane)) if pane.plane and not pane.slab else []
        return min(targets, key=lambda item: item.name != self.pen_part, default=None)

    def resize_pen(self, steps: int) -> None:
        index = PEN_SIZES_MM.index(self.pen_mm) + steps
        self.pen_mm = PEN_SIZES_MM[min(max(index, 0), len(PEN_SIZES_MM) - 1)]

    def drop_drawing(self) -> None:
        self.draft = self.path_mm = self.overlays.wet = None

    def hang(self, count: int) -> None:
        """Fill `count` panes with what is most often wanted in them."""
        main, beside = self.main, self.beside
        planes = sorted(main.planes, key=lambda plane: plane is not main.acquired_plane)
        if count == 1:
            panes = [self.active if self.active.scan in main.family else self.new_pane(main, None)]
        elif beside and count in (2, 4):
            rows = (planes * 2)[: count // 2]
            panes = [self.new_pane(scan, plane) for plane in rows for scan in (main, beside)]
            panes[1].plane = beside.acquired_plane
        elif main.maps and not (main.has_depth and count == 3):
            panes = [Pane(main, planes[0], map_name=name) for name in ["", *main.maps][:count]]
        elif main.pair and count in (2, 4):
            anatomy, pet = main.pair
            panes = [Pane(anatomy, planes[0], fused=True), Pane(pet, None)]
            if count == 4:
                panes[:0] = [Pane(anatomy, planes[0]), Pane(pet, planes[0])]
        else:
            panes = [self.new_pane(main, plane) for plane in planes[:count]]
            if count == 4 and main.has_depth:
                fourth = Pane(main, None) if main.is_pet else Pane(main, planes[0], DEFAULT_SLAB)
                panes.append(fourth)
        panes += [self.new_pane(main, planes[0]) for _ in range(count - len(panes))]
        self.panes, self.maximised = panes, False
        self.drop_drawing()
        self.active = next((pane for pane in panes if pane.over), panes[0])

    def toggle_maximised(self) -> None:
        self.maximised = not self.maximised and len(self.panes) > 1

    def new_pane(self, scan: Scan, plane: Plane | None) -> Pane:
        shown = plane if plane in scan.planes else scan.acquired_plane
        return Pane(scan, shown, fused=scan.pair is not None)

    def pair(self, scan: Scan, partner: Scan) -> None:
        """Fuse a PET and its CT or MR, in place of any partner that `scan` had."""
        if not partner.has_depth or partner.is_colour:
            return
        former = scan.partner
        scan.partner, partner.partner = partner, scan
        partner.link, partner.link_note, partner.cursor_mm = (
            scan.link,
            scan.link_note,
            scan.cursor_mm,
        )
        self.beside = partner if former and self.beside is former else self.beside
        for pane in self.panes:
            if pane.scan is former:
                pane.scan = partner
            pane.fused |= pane.scan is scan and not former
        if scan is self.main and len(self.panes) == 1 and not self.hung_by_user and not self.draft:
            self.hang(4)

    def put_beside(self, scan: Scan) -> None:
        own = scan in self.main.family
        self.beside = None if own else scan
        self.hang(2)
        if own:
            self.panes = [Pane(each, self.main.acquired_plane) for each in self.main.family]
            self.active = self.panes[0]

    def put_in(self, pane: Pane, scan: Scan) -> None:
        pane.scan, pane.plane, pane.slab, pane.fused = scan, scan.acquired_plane, None, False
        self.beside = self.compared

    def stop_comparing(self) -> None:
        self.beside = None
        self.hang(1)

    def viewport(self, pane: Pane) -> Viewport | None:
        """`None` until a rotating projection has been made."""
        scan, lead = pane.base, self._lead(pane)
        if pane.plane is None:
            if scan.turntable is None:
                return None
            right, down = scan.turntable.axes(pane.view)
            fit = fitted(scan.turntable.body_corners_mm(pane.view), right, down, *pane.size_px)
            centre_mm = np.array(fit.centre_mm)
        else:
            right, down = scan.screen_axes[pane.plane]
            guide = lead.reformat(pane.plane)
            corners = guide.layer_corners_mm(guide.index_at(lead.cursor_mm))
            if lead not in scan.family:
                corners = scan.from_main(lead.to_main(corners))
            for _ in range(self.framing(pane).quarter_turns % 4):
                right, down = -down, right
            right = -right if self.framing(pane).mirrored else right
            fit = fitted(corners, right, down, *pane.size_px)
            centre_mm = pane.reformat.onto(pane.index, fit.centre_mm)
        framing = self.framing(pane)
        centre_mm = centre_mm + framing.pan_mm @ np.stack([right, down])
        return replace(fit, centre_mm=as_point(centre_mm), mm_per_px=fit.mm_per_px / framing.zoom)

    def framing(self, pane: Pane) -> Framing:
        return self._lead(pane).framings[pane.plane]

    def _lead(self, pane: Pane) -> Scan:
        """Whose field of view a pane takes, so that scans read together zoom and pan together."""
        scan, main = pane.base.anatomy, self.main.anatomy
        facing = abs(scan.volume.geometry.normal @ main.volume.geometry.normal)
        alike = facing > _ALIKE_COSINE and pane.plane in main.planes
        return main if alike and scan in self.in_step(main) else scan

    def in_step(self, scan: Scan) -> list[Scan]:
        """The scans that move with this one, itself among them."""
        if not self.linked or scan.link is None:
            return scan.family
        return [each for each in self.scans if each.link is not None]

    def crossing_planes(self, pane: Pane) -> dict[Plane, np.ndarray]:
        """The normals of the other planes on screen, which make this pane's crosshair."""
        in_step = self.in_step(pane.base)
        return {
            other.plane: other.reformat.geometry.normal
            for other in self.visible_panes
            if other.plane and other.plane is not pane.plane and other.base in in_step
        }

    def move_cursor(self, scan: Scan, point_mm: ArrayLike) -> None:
        point_mm = np.asarray(point_mm, float)
        for each in self.in_step(scan):
            own = each in scan.family
            each.cursor_mm = point_mm if own else each.from_main(scan.to_main(point_mm))

    def bring_in_step(self) -> None:
        self.move_cursor(self.main, self.main.cursor_mm)
        for scan in self.main.family:
            self.set_window(scan, scan.window)
            self.show_phase(scan, scan.phase)

    def reveal(self, scan: Scan, point_mm: ArrayLike, plane: Plane | None = None) -> None:
        """Go to a place, in this plane if one is named, and pan to it where it is out of sight."""
        self.move_cursor(scan, point_mm)
        own = [pane for pane in self.visible_panes if pane.scan in scan.family and pane.plane]
        if not any(plane in (None, pane.plane) for pane in own):
            pane = own[0] if own else self.active
            pane.scan, pane.plane = pane.scan if own else scan, plane or scan.acquired_plane
        for pane in self.visible_panes:
            view, framing, size_px = self.viewport(pane), self.framing(pane), np.array(pane.size_px)
            if view and pane.scan in scan.family and framing.is_moved:
                offset_px = view.to_screen(point_mm) - size_px / 2
                if np.any(np.abs(offset_px) > size_px * 0.45):
                    framing.pan_mm = framing.pan_mm + offset_px * view.mm_per_px

    def show_index(self, pane: Pane, index: int) -> None:
        if pane.plane is None:
            pane.view = index % VIEWS
            return
        if self.draft or self.path_mm:  # or it would be finished out of sight
            return
        index = min(max(index, 0), pane.count - 1)
        self.move_cursor(pane.base, pane.reformat.carried(index, pane.base.cursor_mm))

    def scroll(self, pane: Pane, steps: int) -> None:
        """Through the slices, or through the phases if there is only one."""
        if pane.count == 1:
            if self.path_mm or (pane.map and self.map_opacity == 1):
                return
            run = pane.base.phase_run
            position = min(max(run.index(pane.base.phase) + steps, 0), len(run) - 1)
            self.show_phase(pane.base, run[position])
        else:
            self.show_index(pane, pane.index + steps * pane.forwards)

    def step_phase(self, scan: Scan, steps: int) -> None:
        run = scan.phase_run
        self.show_phase(scan, run[(run.index(scan.phase) + steps) % len(run)])

    def show_phase(self, scan: Scan, phase: int) -> None:
        for each in self.in_step(scan):
            if each.phases == scan.phases:
                each.phase = phase

    def set_window(self, scan: Scan, window: Window) -> None:
        """Scans in step share a window where their values mean the same."""
        for each in self.in_step(scan):
            if each is scan or (each.units == scan.units and scan.units in ("HU", "SUV")):
                each.window = window

    def zoom(self, pane: Pane, factor: float, about_mm: ArrayLike = (0.0, 0.0)) -> None:
        """`about_mm` stays put; it counts right and down from the middle of the pane."""
        framing = self.framing(pane)
        zoom = min(max(framing.zoom * factor, ZOOM_RANGE[0]), ZOOM_RANGE[1])
        framing.pan_mm = framing.pan_mm + np.asarray(about_mm) * (1 - framing.zoom / zoom)
        framing.zoom = zoom

    def measurements(self, pane: Pane) -> list[Measurement]:
        """Those that a pane may show. Regions follow through the phases; lines keep to theirs.

        A map has no phases, so it shows them all.
        """
        if pane.plane is None:
            return []
        phases = {scan.info.key: scan.phase for scan in pane.scan.family}
        found = [each for key in phases for each in self.notebook.measurements(key)]
        if self.draft and self.draft.series_key in phases:
            found = [each for each in found if each.id != self.draft.id] + [self.draft]
        if pane.map:
            return found
        return [each for each in found if each.is_region or each.phase == phases[each.series_key]]

    def every_measurement(self) -> list[Measurement]:
        keys = dict.fromkeys(scan.info.key for scan in self.scans)
        return [each for key in keys for each in self.notebook.measurements(key)]

    @property
    def selected_measurement(self) -> Measurement | None:
        """Only while a pane shows it, so that nothing is deleted unseen."""
        for pane in self.visible_panes if self.annotated else ():
            chosen = [each for each in self.measurements(pane) if each.id == self.selected]
            view = chosen and self.viewport(pane)
            if view and chosen[0].strokes_mm(view, pane.reach_mm):
                return chosen[0]
        return None

    def correct_dosing(self, scan: Scan, dosing: Dosing) -> None:
        self.notebook.correct_dosing(scan.info.key, scan.volume, dosing)
        self.follow_notebook()

    def supply_pixel_width(self, scan: Scan, width_mm: float | None) -> None:
        self.notebook.supply_pixel_width(scan.info.key, scan.volume, width_mm)
        self.follow_notebook()

    def follow_notebook(self) -> None:
        self.drop_drawing()
        for scan in self.scans:
            self.notebook.restore(scan.info.key, scan.volume)
            scan.follow_volume()

"""What keys, menus and buttons can do to a lightbox, and the table of keys."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from core.images.planes import Plane, parallel
from core.images.sections import Projection, Slab
from core.images.windows import Preset
from core.review.measurements import Measurement, Shape
from gui.keys import Binding
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.scan import Framing, Scan
from gui.workspaces.radiology.state import DEFAULT_SLAB, Lightbox
from gui.workspaces.radiology.tools import TOOLS, AnyTool, Pen, Tool

SLABS_MM = (3.0, 5.0, 10.0, 15.0, 20.0, 30.0, 50.0, 100.0)
_ZOOM_STEP = 1.25


class Commands(QObject):
    """Each acts on the active pane."""

    changed = Signal()
    tool_chosen = Signal()
    corrected = Signal()

    def __init__(self, lightbox: Lightbox, parent: QObject) -> None:
        super().__init__(parent)
        self.lightbox = lightbox
        self.frames_per_second: float | None = None
        """The user's choice."""
        self._cine = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._cine.timeout.connect(self._advance)

    def release(self) -> None:
        self._cine.stop()
        del self.lightbox

    def then_redraw(self, action: Callable[..., object], *arguments: object) -> Callable[[], None]:
        def run() -> None:
            action(*arguments)
            self.changed.emit()

        return run

    def correct(self, action: Callable[..., object], *arguments: object) -> None:
        """Change what a scan's values or lengths mean."""
        self.then_redraw(action, *arguments)()
        self.corrected.emit()

    @property
    def pane(self) -> Pane:
        return self.lightbox.active

    @property
    def is_playing(self) -> bool:
        return self._cine.isActive()

    @property
    def cine_rate(self) -> float:
        return self.frames_per_second or self.pane.base.frames_per_second

    def bindings(self, show_tags: Callable[[], object]) -> list[Binding]:
        def bind(
            keys: str, label: str, action: Callable[..., object], *arguments: object
        ) -> Binding:
            return Binding(tuple(keys.split()), label, self.then_redraw(action, *arguments))

        return [
            Binding(("Wheel",), "Scroll; with Shift, by ten; with Ctrl, zoom"),
            Binding(("Left drag",), "Use the tool; with Ctrl, faster"),
            Binding(("Middle drag",), "Pan"),
            Binding(("Right drag",), "Zoom; a right click opens the menu"),
            Binding(("Shift + left drag",), "Move the crosshair; or draw over a measurement"),
            Binding(("Double click",), "Enlarge a pane, and back"),
            bind("Return", "Enlarge the active pane, and back", self.toggle_maximised),
            bind("Ctrl+Tab", "Next pane", self.next_pane),
            bind("Down", "Next slice", self.scroll, 1),
            bind("Up", "Previous slice", self.scroll, -1),
            bind("Shift+Down PgDown", "Ten slices on", self.scroll, 10),
            bind("Shift+Up PgUp", "Ten slices back", self.scroll, -10),
            bind("Home", "First slice", self.scroll_to_end, -1),
            bind("End", "Last slice", self.scroll_to_end, 1),
            bind("Right", "Next time, echo or inversion time", self.step_phase, 1),
            bind("Left", "Previous time, echo or inversion time", self.step_phase, -1),
            bind("Shift+Right", "Next phase with an outline", self.next_outlined_phase),
            bind("C", "Play or stop cine", self.toggle_cine),
            *(bind(key, text, self.choose_tool, tool) for tool, (key, text) in TOOLS.items()),
            bind("+ =", "Larger brush; or Shift + wheel", self.resize_pen, 1),
            bind("-", "Smaller brush", self.resize_pen, -1),
            bind("Shift+B", "Brush in the slice, or as a ball", self.toggle_ball),
            bind("G", "Next map, or the source images", self.next_map),
            bind("Del Backspace", "Delete the selected measurement", self.delete_selected),
            bind("M", "Go to the next measurement", self.next_measurement),
            *(
                bind(str(digit), self._preset_label(digit), self.use_preset_number, digit)
                for digit in range(10)
            ),
            bind("Shift+I", "Invert", self.invert),
            *(bind(f"Ctrl+{n}", f"Layout: {n}-up", self.hang, n) for n in range(1, 5)),
            bind("P", "Next plane", self.next_plane),
            bind("B", "Slab: MIP, MinIP, mean, none", self.next_projection),
            bind(".", "Thicker slab", self.thicken, 1),
            bind(",", "Thinner slab", self.thicken, -1),
            bind("F", "Fusion on or off", self.toggle_fusion),
            bind("L", "Scroll in step, or apart", self.toggle_link),
            bind("Ctrl++ Ctrl+=", "Zoom in", self.zoom, _ZOOM_STEP),
            bind("Ctrl+-", "Zoom out", self.zoom, 1 / _ZOOM_STEP),
            bind("Ctrl+Return", "Fit to the pane", self.fit),
            bind("Alt+R", "Turn clockwise", self.turn, 1),
            bind("Alt+L", "Turn anticlockwise", self.turn, -1),
            bind("Alt+F", "Mirror", self.mirror),
            bind("Space I", "Hide or show text and drawings", self.toggle_annotations),
            bind("Esc", "Stop drawing, or else reset the view", self.escape),
            bind("Ctrl+I", "Tags", show_tags),
        ]

    def _preset_label(self, digit: int) -> str:
        presets = self.lightbox.main.presets
        return f"Window {digit}" + (f": {presets[digit].name}" if digit < len(presets) else "")

    def scroll(self, steps: int) -> None:
        self.lightbox.scroll(self.pane, steps)

    def scroll_to_end(self, direction: int) -> None:
        self.scroll(direction * max(self.pane.count, self.pane.base.phases))

    def step_phase(self, steps: int) -> None:
        self.uncover_phases()
        self.lightbox.step_phase(self.lightbox.phased or self.pane.base, steps)

    def next_outlined_phase(self) -> None:
        main = self.lightbox.main
        if phases := [phase for phase in self.lightbox.overlays.phases if phase < main.phases]:
            self.lightbox.show_phase(main, next((p for p in phases if p > main.phase), phases[0]))

    def uncover_phases(self) -> None:
        """Show the source images, if a map hides them in every pane."""
        lightbox = self.lightbox
        covered = lightbox.map_opacity == 1 and all(pane.map for pane in lightbox.visible_panes)
        if covered and lightbox.phased:
            self.pane.map_name = ""

    def show_map(self, name: str) -> None:
        """In the active pane, or if that holds another scan, in those of the main one."""
        own = [pane for pane in self.lightbox.panes if pane.scan.maps]
        for pane in [self.pane] if self.pane in own else own:
            pane.map_name = name

    def next_map(self) -> None:
        shown = {"": None, **self.pane.scan.maps}
        now = list(shown.values()).index(self.pane.map)
        if len(shown) > 1:
            self.show_map(list(shown)[(now + 1) % len(shown)])

    def toggle_cine(self) -> None:
        if self.is_playing:
            self._cine.stop()
        else:
            self.uncover_phases()
            self._cine.start(round(1000 / self.cine_rate))

    def set_cine_rate(self, frames_per_second: float | None) -> None:
        self.frames_per_second = frames_per_second
        self._cine.setInterval(round(1000 / self.cine_rate))

    def _advance(self) -> None:
        pane = self.pane
        if pane.plane and pane.base.phases > 1:
            self.lightbox.step_phase(pane.base, 1)
        else:
            self.lightbox.show_index(pane, (pane.index + pane.forwards) % pane.count)
        self.changed.emit()

    def choose_tool(self, tool: AnyTool) -> None:
        lightbox = self.lightbox
        lightbox.tool = tool
        lightbox.annotated |= isinstance(tool, Pen)
        lightbox.drop_drawing()
        self.tool_chosen.emit()

    def resize_pen(self, steps: int) -> None:
        self.lightbox.resize_pen(steps)

    def toggle_ball(self) -> None:
        self.lightbox.pen_is_ball ^= True

    def delete_selected(self) -> None:
        if selected := self.lightbox.selected_measurement:
            self.lightbox.notebook.discard(selected)

    def next_measurement(self) -> None:
        if every := self.lightbox.every_measurement():
            ids = [each.id for each in every]
            now = ids.index(self.lightbox.selected) if self.lightbox.selected in ids else -1
            self.go_to(every[(now + 1) % len(every)])

    def go_to(self, measurement: Measurement) -> None:
        """Bring it into view, turning a pane to its plane if none is."""
        lightbox = self.lightbox
        scan = next(scan for scan in lightbox.scans if scan.info.key == measurement.series_key)
        lightbox.selected, lightbox.annotated = measurement.id, True
        lightbox.show_phase(scan, measurement.phase)
        plane = next(
            (
                p
                for p in scan.planes
                if parallel(scan.reformat(p).geometry.normal, measurement.normal)
            ),
            scan.acquired_plane,
        )
        lightbox.reveal(
            scan, measurement.centre_mm, None if measurement.shape is Shape.SPHERE else plane
        )

    def use_preset_number(self, number: int) -> None:
        scan = self.pane.windowed
        if number < len(scan.presets):
            self.use_preset(scan, scan.presets[number])

    def use_preset(self, scan: Scan, preset: Preset) -> None:
        scan.use(preset)
        self.lightbox.set_window(scan, preset.window)

    def invert(self) -> None:
        self.pane.base.inverted ^= True

    def hang(self, count: int) -> None:
        self.lightbox.hang(count)
        self.lightbox.hung_by_user = True

    def next_pane(self) -> None:
        panes = self.lightbox.panes
        self.lightbox.drop_drawing()
        self.lightbox.active = panes[(panes.index(self.pane) + 1) % len(panes)]

    def toggle_maximised(self) -> None:
        self.lightbox.toggle_maximised()

    def show_plane(self, plane: Plane | None) -> None:
        pane = self.pane
        if plane is None and pane.fusion:
            pane.scan = pane.fusion[1]
        pane.plane = plane
        self.lightbox.drop_drawing()

    def next_plane(self) -> None:
        planes = self.pane.base.planes
        now = planes.index(self.pane.plane) if self.pane.plane else -1
        self.show_plane(planes[(now + 1) % len(planes)])

    def project(self, projection: Projection | None) -> None:
        pane = self.pane
        if pane.base.has_depth and pane.plane:
            thickness_mm = (pane.slab or DEFAULT_SLAB).thickness_mm
            pane.slab = Slab(projection, thickness_mm) if projection else None

    def next_projection(self) -> None:
        cycle = [None, *Projection]
        now = cycle.index(self.pane.slab.projection if self.pane.slab else None)
        self.project(cycle[(now + 1) % len(cycle)])

    def set_thickness(self, thickness_mm: float) -> None:
        pane = self.pane
        if pane.base.has_depth and pane.plane:
            pane.slab = Slab((pane.slab or DEFAULT_SLAB).projection, thickness_mm)

    def thicken(self, steps: int) -> None:
        now = SLABS_MM.index(self.pane.slab.thickness_mm) if self.pane.slab else -1
        if now + steps < 0:
            self.project(None)
        else:
            self.set_thickness(SLABS_MM[min(now + steps, len(SLABS_MM) - 1)])

    def toggle_fusion(self) -> None:
        """Off in every pane; then on again in those that had it, so a CT-only pane stays so."""
        able = self.lightbox.fusible_panes
        fused = [pane for pane in able if pane.fused]
        for pane in fused or [pane for pane in able if pane.was_fused] or able:
            pane.fused, pane.was_fused = not fused, bool(fused)

    def toggle_link(self) -> None:
        self.lightbox.linked ^= True
        self.lightbox.bring_in_step()

    def zoom(self, factor: float) -> None:
        """About the crosshair, which is on the finding that was last gone to, while it shows."""
        pane, about_mm = self.pane, np.zeros(2)
        if view := self.lightbox.viewport(pane):
            offset_px = view.to_screen(pane.base.cursor_mm) - view.to_screen(view.centre_mm)
            if np.all(np.abs(offset_px) < np.array(pane.size_px) / 2):
                about_mm = offset_px * view.mm_per_px
        self.lightbox.zoom(pane, factor, about_mm)

    def fit(self) -> None:
        framing = self.lightbox.framing(self.pane)
        framing.zoom, framing.pan_mm = 1.0, np.zeros(2)

    def turn(self, quarters: int) -> None:
        framing = self.lightbox.framing(self.pane)
        framing.quarter_turns += -quarters if framing.mirrored else quarters
        framing.pan_mm = framing.pan_mm[::-1] * (-quarters, quarters)

    def mirror(self) -> None:
        framing = self.lightbox.framing(self.pane)
        framing.mirrored ^= True
        framing.pan_mm = framing.pan_mm * (-1, 1)

    def toggle_annotations(self) -> None:
        self.lightbox.annotated ^= True

    def escape(self) -> None:
        lightbox = self.lightbox
        if lightbox.draft or lightbox.path_mm:
            lightbox.drop_drawing()
        elif not isinstance(lightbox.tool, Tool):
            lightbox.tool = Tool.WINDOW
        else:
            self.reset()

    def reset(self) -> None:
        pane = self.pane
        vars(self.lightbox.framing(pane)).update(vars(Framing()))
        pane.slab = self.lightbox.selected = None
        pane.windowed.reset_window()
        self.lightbox.set_window(pane.windowed, pane.windowed.window)

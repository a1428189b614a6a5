"""The toolbar above the panes, and the rows below them that only some studies need.

A row shows while any pane needs it, not just the active one, so a click never moves the image.
"""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QSlider, QToolButton, QWidget

from core.review.measurements import Shape
from gui import theme
from gui.buttons import menu_button, toggle_button
from gui.widgets import STRETCH, ElidedLabel, label, plain_tip, row, tab_stop, tool_button
from gui.workspaces.radiology import captions, dialogs
from gui.workspaces.radiology.commands import Commands
from gui.workspaces.radiology.companions import Companions
from gui.workspaces.radiology.menus import Menus
from gui.workspaces.radiology.scan import Scan
from gui.workspaces.radiology.tools import TOOLS, AnyTool, Pen, Tool


def bar_slider(name: str, on_move: Callable[[int], None], top: int = 0) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setMaximum(top)
    tab_stop(slider, name)
    slider.actionTriggered.connect(lambda _: on_move(slider.sliderPosition()))
    return slider


class Bar(QFrame):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._commands = commands

    def fill(self, *items: QWidget | None, spacing: int = 6) -> None:
        layout = row(*items, margin=3, spacing=spacing)
        layout.setContentsMargins(6, 3, 6, 3)
        self.setLayout(layout)

    def _button_for(self, tool: AnyTool) -> QToolButton:
        (key, text), commands = TOOLS[tool], self._commands
        choose = commands.then_redraw(commands.choose_tool, tool)
        return toggle_button(tool, choose, f"{text} ({key})", f"radiology-{tool}")

    def refresh(self) -> None:
        """Show the lightbox as it now is. Called for every frame, so it must stay cheap."""
        raise NotImplementedError


class Toolbar(Bar):
    def __init__(self, commands: Commands, menus: Menus) -> None:
        super().__init__(commands)
        act = commands.then_redraw
        self.tools = {tool: self._button_for(tool) for tool in (*Tool, *Shape, Pen.BRUSH)}
        self.layouts = {
            n: toggle_button(
                f"{n}-up", act(commands.hang, n), f"{n}-up (Ctrl+{n})", f"radiology-layout-{n}"
            )
            for n in range(1, 5)
        }
        self.menus = {
            name: menu_button(name, fill, tip)
            for name, fill, tip in (
                ("Window", menus.window, "Window presets (digits)"),
                ("Plane", menus.plane, "Plane (P) and slab (B)"),
                ("Compare", menus.compare, "Show a prior or another series beside this one"),
                ("More", menus.more, ""),
            )
        }
        buttons = *self.tools.values(), STRETCH, *self.layouts.values(), STRETCH
        self.fill(*buttons, *self.menus.values(), spacing=1)
        for button in self.menus.values():
            button.setStyleSheet("padding: 4px 0")
            button.ensurePolished()
            button.setMinimumWidth(44)
            button.setMaximumWidth(button.fontMetrics().horizontalAdvance(button.text()) + 14)
        self._roomy_px = self.minimumSizeHint().width() + sum(
            button.maximumWidth() - button.minimumWidth() for button in self.menus.values()
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The layouts, which are also under More, give way before the menus' names do."""
        for button in self.layouts.values():
            button.setVisible(self.width() >= self._roomy_px)

    def refresh(self) -> None:
        lightbox = self._commands.lightbox
        held = Pen.BRUSH if isinstance(lightbox.tool, Pen) else lightbox.tool
        for tool, button in self.tools.items():
            button.setChecked(tool is held and not lightbox.place_prompt)
        self.tools[Pen.BRUSH].setEnabled(bool(lightbox.overlays.editable))
        self.tools[Shape.SPHERE].setEnabled(lightbox.active.base.has_depth)
        for count, button in self.layouts.items():
            button.setChecked(count == len(lightbox.panes))


class PetBar(Bar):
    def __init__(self, commands: Commands, menus: Menus) -> None:
        super().__init__(commands)
        self.fusion = toggle_button(
            "Fusion", commands.then_redraw(commands.toggle_fusion), "Fusion (F)"
        )
        self.colour_map = menu_button("", menus.colour_map, "Colour map")
        self.opacity = bar_slider("PET opacity", self._set_opacity, 100)
        self.opacity.setToolTip("PET opacity")
        self.opacity.setFixedWidth(90)
        self.range = menu_button("", menus.pet_window, "PET window")
        self.note = ElidedLabel(role="warning")
        self.inputs = tool_button(
            "SUV inputs…", self._ask, tip="Weight, dose and time", role="link"
        )
        controls = self.fusion, self.colour_map, self.opacity, self.range
        self.fill(*controls, STRETCH, self.note, self.inputs)

    def _set_opacity(self, percent: int) -> None:
        self._commands.then_redraw(setattr, self._commands.lightbox, "opacity", percent / 100)()

    def _ask(self) -> None:
        if scan := self._commands.lightbox.pet:
            dialogs.ask_dosing(self, self._commands, scan)

    def refresh(self) -> None:
        lightbox = self._commands.lightbox
        scan, panes = lightbox.pet, lightbox.fusible_panes
        self.setVisible(scan is not None)
        if scan is None:
            return
        for control in (self.fusion, self.colour_map, self.opacity):
            control.setVisible(bool(panes))
        self.fusion.setChecked(any(pane.fused for pane in panes))
        self.colour_map.setText(f"{lightbox.colour_map} ▾")
        self.opacity.setValue(round(lightbox.opacity * 100))
        self.range.setText(f"Up to {captions.window_ends(scan)[1]} ▾")
        pet = scan.volume.pet
        self.inputs.setVisible(pet is not None and not pet.obstacle)
        note = captions.suv_note(scan)
        if note != self.note.text():
            self.note.setText(note)
            self.note.setToolTip(plain_tip(note))


class PhaseBar(Bar):
    def __init__(self, commands: Commands, menus: Menus) -> None:
        super().__init__(commands)
        self.play = tool_button("Cine (C)", commands.then_redraw(self._play), icon="play")
        self._icons, self._playing = (theme.icon("play"), theme.icon("pause")), False
        self.axis = menu_button("", menus.phase_axis, "What is stepped through")
        self.slider = bar_slider("Phase", self._show)
        self.position = label(role="muted")
        self.position.setMinimumWidth(48)
        self.rate = menu_button("", menus.cine_rate, "Frames a second")
        jump, tip = commands.next_outlined_phase, "The next phase with an outline (Shift+Right)"
        self.outlined = tool_button(
            "Next outline", commands.then_redraw(jump), tip=tip, role="link"
        )
        self.fill(self.play, self.axis, self.slider, self.position, self.outlined, self.rate)

    def _play(self) -> None:
        lightbox = self._commands.lightbox
        if lightbox.active.base is not lightbox.phased:
            lightbox.active = next(
                pane for pane in lightbox.panes if lightbox.phased in pane.scan.family
            )
        self._commands.toggle_cine()

    def _show(self, position: int) -> None:
        lightbox = self._commands.lightbox
        if scan := lightbox.phased:
            self._commands.uncover_phases()
            self._commands.then_redraw(lightbox.show_phase, scan, scan.phase_run[position])()

    def refresh(self) -> None:
        scan = self._commands.lightbox.phased
        self.setVisible(scan is not None)
        if scan is None:
            return
        run = scan.phase_run
        self.outlined.setVisible(0 < len(self._commands.lightbox.overlays.phases) < scan.phases)
        self.slider.setMaximum(len(run) - 1)
        self.slider.setValue(run.index(scan.phase))
        self.position.setText(f"{run.index(scan.phase) + 1}/{len(run)}")
        self.axis.setText(f"{scan.axis.name if scan.axis else 'Phase'} ▾")
        self.rate.setText(f"{self._commands.cine_rate:.0f}/s ▾")
        if self._playing != self._commands.is_playing:
            self._playing ^= True
            self.play.setIcon(self._icons[self._playing])


class CompareBar(Bar):
    def __init__(self, commands: Commands, companions: Companions) -> None:
        super().__init__(commands)
        act = commands.then_redraw
        self.alarm = label("These panes do not show the same patient", "alarm")
        self.link = toggle_button(
            "In step", act(commands.toggle_link), "Scroll and zoom together (L)"
        )
        tip = "Out of step, scroll both to one landmark; this then keeps them together from there"
        self.align = tool_button("Align here", act(companions.align_here), tip=tip)
        self.end = tool_button("Stop comparing", act(self._end))
        self.note = ElidedLabel(role="warning")
        self.fill(self.link, self.align, self.note, STRETCH, self.alarm, STRETCH, self.end)

    def _end(self) -> None:
        self._commands.lightbox.stop_comparing()

    def refresh(self) -> None:
        lightbox = self._commands.lightbox
        scan = lightbox.compared
        self.setVisible(scan is not None)
        if scan:
            self.alarm.setVisible(lightbox.mixes_patients)
            self.note.setText(scan.link_note if scan.link else "")
            self.link.setEnabled(scan.link is not None)
            self.link.setChecked(lightbox.linked and scan.link is not None)


class PixelSizeBar(Bar):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.note = ElidedLabel(role="warning")
        self.supply = tool_button("Pixel size…", self._ask, role="link")
        self.fill(self.note, STRETCH, self.supply)

    def _scan(self) -> Scan | None:
        lightbox = self._commands.lightbox
        for scan in (pane.base for pane in (lightbox.active, *lightbox.panes)):
            doubtful = scan.volume.at_detector or not scan.volume.calibrated
            if doubtful or lightbox.notebook.pixel_width_mm(scan.info.key):
                return scan
        return None

    def _ask(self) -> None:
        if scan := self._scan():
            dialogs.ask_pixel_size(self, self._commands, scan)

    def refresh(self) -> None:
        scan = self._scan()
        self.setVisible(scan is not None)
        if scan and (width_mm := self._commands.lightbox.notebook.pixel_width_mm(scan.info.key)):
            self.note.setText(f"Lengths rest on a pixel size that you supplied: {width_mm:g} mm.")
        elif scan and scan.volume.at_detector:
            self.note.setText("Lengths are at the detector: the anatomy is smaller than measured.")
        elif scan:
            self.note.setText("The file gives no pixel size, so lengths are in pixels.")

"""The tools above the slide and the objectives below it."""

import math
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QFrame, QWidget

from gui.buttons import menu_button, toggle_button
from gui.widgets import STRETCH, ElidedLabel, label, plain_tip, row, slider, tool_button
from gui.workspaces.slide import captions, menus
from gui.workspaces.slide.tools import TOOLS, Tool

if TYPE_CHECKING:
    from gui.workspaces.slide.workspace import SlideWorkspace

OBJECTIVES = (1, 2, 4, 10, 20, 40)
_ICONS = {
    Tool.MOVE: "radiology-pan",
    Tool.ELLIPSE: "radiology-ellipse",
    Tool.POLYGON: "radiology-polygon",
    Tool.RULER: "radiology-length",
}


class Toolbar(QFrame):
    def __init__(self, workspace: SlideWorkspace) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._workspace = workspace
        self.tools = {
            tool: toggle_button(
                name,
                partial(workspace.choose_tool, tool),
                f"{name} ({key})",
                _ICONS.get(tool, f"slide-{tool}"),
            )
            for tool, (key, name, _) in TOOLS.items()
        }
        self.menus = {
            name: menu_button(name, partial(fill, workspace), tip)
            for name, fill, tip in (
                ("Class", menus.next_class, "The class of what you draw next"),
                ("Analyse", menus.analyse, "Run a model on the slide, the view or a drawn area"),
                ("Annotations", menus.annotations, ""),
                ("View", menus.view, ""),
            )
        }
        classes, *others = self.menus.values()
        classes.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        tip = "Move both slides together (S). Unlink them to line them up, then link again."
        self.link = toggle_button("Linked", workspace.toggle_link, tip)
        self.setLayout(
            row(*self.tools.values(), classes, STRETCH, self.link, *others, margin=3, spacing=1)
        )
        for button in (self.link, *self.menus.values()):
            button.setStyleSheet("padding: 4px 1px")
            button.setMinimumWidth(40)

    def refresh(self) -> None:
        workspace = self._workspace
        toolbox, classes = workspace.toolbox, self.menus["Class"]
        for tool, button in self.tools.items():
            button.setChecked(tool is toolbox.tool)
        classes.setText(f" {menus.entry(toolbox.classification or captions.NO_CLASS, 14)} ▾")
        classes.setIcon(menus.swatch(workspace.pane, toolbox.classification))
        self.link.setVisible(workspace.link is not None)
        self.link.setChecked(bool(workspace.link and workspace.link.is_on))


class ZoomBar(QWidget):
    def __init__(self, workspace: SlideWorkspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.objectives = {
            power: toggle_button(f"{power}×", partial(workspace.magnify, power), f"Key {key}")
            for key, power in enumerate(OBJECTIVES, 1)
        }
        fit = tool_button("Fit", lambda: workspace.pane.fit(), tip="The whole slide (0)")
        self.magnification = ElidedLabel(role="muted")
        self.magnification.setFixedWidth(116)
        self.rotation = slider("Rotation", -180, 180, 0)
        self.rotation.setFixedWidth(70)
        self.rotation.setPageStep(15)
        self.rotation.setToolTip("Rotation (Shift and the wheel)")
        self.rotation.actionTriggered.connect(self._turned)
        self.angle = tool_button("", lambda: workspace.pane.turn_to(0), tip="Upright again")
        self.angle.setFixedWidth(46)
        self.pixel_size = tool_button("", workspace.ask_pixel_size, role="link")
        self.position = ElidedLabel(role="muted")
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        buttons = fit, *self.objectives.values()
        for button in (*buttons, self.angle):
            button.setStyleSheet("padding: 3px 0")
        for button in buttons:
            button.setFixedWidth(34)
        self.pixel_size.setMinimumWidth(60)
        turning = label("↻", "muted"), self.rotation, self.angle
        layout = row(
            row(*buttons, spacing=2), self.magnification, *turning, self.position, self.pixel_size
        )
        layout.setStretchFactor(self.position, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        """Called for every frame."""
        pane = self._workspace.pane
        for power, button in self.objectives.items():
            zoom = pane.zoom_for(power)
            button.setEnabled(zoom is None or pane.bounded(zoom) == zoom)
            button.setChecked(zoom is not None and math.isclose(zoom, pane.zoom, rel_tol=0.01))
        at_1x = pane.zoom_for(1)
        text = f"at {pane.zoom / at_1x:.3g}×" if at_1x else f"at {pane.zoom * 100:.3g}%"
        self.magnification.setText(f"{text} enlarged" if pane.zoom > 1.05 else text)
        self.rotation.setValue(round(pane.rotation_deg))
        self.angle.setText(f"{round(pane.rotation_deg)}°")

    def show_pixel_size(self) -> None:
        notes = self._workspace.pane.notes
        text, tip = "Set the pixel size…", "The file gives no plausible one, so sizes are in pixels"
        if microns := notes.microns_per_px:
            text, tip = f"{microns:.3g} µm/px", "From the file. Click to correct it."
        if notes.supplied_microns_per_px:
            text, tip = f"{text}, yours", "You supplied it. Click to change it."
        self.pixel_size.setText(text)
        self.pixel_size.setToolTip(plain_tip(tip))

    def show_position(self, point_px: QPointF) -> None:
        inside = self._workspace.pane.pyramid.bounds_px.contains(point_px)
        self.position.setText(f"x {int(point_px.x()):,}  y {int(point_px.y()):,}" if inside else "")

    def _turned(self) -> None:
        self._workspace.pane.turn_to(self.rotation.sliderPosition())

"""The tool whose click gives a model a place: one to analyse, or one for a setting."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QKeySequence

from core.analyses.settings import Setting

if TYPE_CHECKING:
    from gui.stage import Stage


class PlaceTool(QObject):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._stage = stage
        self.armed: str | None = None
        """The model whose tool is in the user's hand."""
        self._setting: Setting | None = None

    @property
    def marking(self) -> str | None:
        """The model that the next click runs."""
        return None if self._setting else self.armed

    def arm(self, model_id: str | None, setting: Setting | None = None) -> None:
        """With a `setting`, the next click gives its place, and does not run the model there."""
        self.armed, self._setting = model_id, setting
        stage = self._stage
        prompt = stage.host.offers[model_id].analysis.place_prompt if model_id else None
        if workspace := stage.workspace:
            for action in workspace.actions():
                if QKeySequence("Esc") in action.shortcuts():  # Esc now drops this tool.
                    action.setEnabled(model_id is None)
            workspace.set_place_tool(f"Click to place: {setting.label}" if setting else prompt)
        stage.changed.emit()

    def take_next(self) -> None:
        """Step through the tools that fit, and then to none."""
        host = self._stage.host
        tools = [None, *(i for i in host.offered() if host.offers[i].analysis.place_prompt)]
        self.arm(tools[(tools.index(self.marking) + 1) % len(tools)])

    def drop(self) -> None:
        if self.armed:
            self.arm(None)

    def forget(self) -> None:
        """The series has closed, so there is nobody to tell."""
        self.armed = self._setting = None

    def place(self, point_mm: Sequence[float]) -> None:
        if (reading := self._stage.reading) and self.armed:
            x, y, z = map(float, point_mm)
            self._stage.overlays_shown = True
            if self._setting:
                reading.set_setting(self.armed, self._setting, f"{x:.1f},{y:.1f},{z:.1f}")
                self.drop()
            else:
                reading.mark(self.armed, (x, y, z))

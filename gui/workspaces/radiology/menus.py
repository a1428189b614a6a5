"""The menus of the toolbar and of the right click. Each is filled afresh as it opens."""

from collections.abc import Callable

from PySide6.QtWidgets import QMenu, QWidget

from core.images.display import COLOUR_MAPS, VALUE_COLOUR_MAPS
from core.images.planes import Plane
from core.images.sections import Projection
from core.readers.series import Kind, SeriesInfo
from core.review.pairing import fusible
from gui import wording
from gui.panels.identity import patient_name, patient_of
from gui.workspaces.base import Host
from gui.workspaces.radiology import dialogs
from gui.workspaces.radiology.commands import SLABS_MM, Commands
from gui.workspaces.radiology.companions import Companions
from gui.workspaces.radiology.scan import Scan

_CINE_RATES = (2, 5, 10, 15, 25, 30, 60)


class Menus:
    def __init__(
        self,
        host: Host,
        commands: Commands,
        companions: Companions,
        show_tags: Callable[[], object],
        load_masks: Callable[[], object],
    ) -> None:
        self._host, self._commands, self._companions = host, commands, companions
        self._show_tags, self._load_masks = show_tags, load_masks

    def _add(
        self,
        menu: QMenu,
        text: str,
        action: Callable[..., object],
        *arguments: object,
        key: str = "",
        checked: bool | None = None,
        enabled: bool = True,
    ) -> None:
        literal = " ".join(text.split()).replace("&", "&&")
        item = menu.addAction(f"{literal}\t{key}", self._commands.then_redraw(action, *arguments))
        item.setCheckable(checked is not None)
        item.setChecked(bool(checked))
        item.setEnabled(enabled)

    def plane(self, menu: QMenu) -> None:
        commands, pane = self._commands, self._commands.pane
        for plane in (*Plane, None):
            self._add(
                menu,
                plane.name.capitalize() if plane else "Rotating MIP",
                commands.show_plane,
                plane,
                checked=pane.plane is plane,
                enabled=plane in pane.base.planes if plane else pane.base.can_rotate,
            )
        if pane in commands.lightbox.fusible_panes:
            self._add(menu, "Fused", setattr, pane, "fused", not pane.fused, checked=pane.fused)
        self.slab(menu)

    def slab(self, menu: QMenu) -> None:
        commands, pane = self._commands, self._commands.pane
        if not (pane.base.has_depth and pane.plane):
            return
        menu.addSeparator()
        for projection in (None, *Projection):
            now = projection is (pane.slab.projection if pane.slab else None)
            text = f"{projection} slab" if projection else "No slab"
            self._add(menu, text, commands.project, projection, checked=now)
        menu.addSeparator()
        for thickness_mm in SLABS_MM:
            now = pane.slab is not None and pane.slab.thickness_mm == thickness_mm
            self._add(
                menu, f"{thickness_mm:g} mm", commands.set_thickness, thickness_mm, checked=now
            )

    def window(self, menu: QMenu, scan: Scan | None = None) -> None:
        commands, base = self._commands, self._commands.pane.windowed
        scan = scan or base
        for digit, preset in enumerate(scan.presets):
            now = preset.window == scan.window
            key = str(digit) if scan is base else ""
            self._add(menu, preset.name, commands.use_preset, scan, preset, key=key, checked=now)
        menu.addSeparator()
        self._add(menu, "Type a window…", dialogs.ask_window, _owner(menu), commands, scan)
        if scan is base and not scan.colour_map:
            self._add(menu, "Invert", commands.invert, key="Shift+I")
        if not (scan.is_pet or scan.is_colour):
            colours = menu.addMenu("Colours")
            for name in (*VALUE_COLOUR_MAPS, *[""] * (scan.value_map is None)):
                now = name == scan.colour_map
                self._add(colours, name or "Grey", setattr, scan, "colour_map", name, checked=now)

    def pet_window(self, menu: QMenu) -> None:
        self.window(menu, self._commands.lightbox.pet)

    def colour_map(self, menu: QMenu) -> None:
        lightbox = self._commands.lightbox
        for name in COLOUR_MAPS:
            now = name == lightbox.colour_map
            self._add(menu, name, setattr, lightbox, "colour_map", name, checked=now)

    def cine_rate(self, menu: QMenu) -> None:
        commands = self._commands
        for rate in (None, *_CINE_RATES):
            text = f"{rate} a second" if rate else "Default"
            now = rate == commands.frames_per_second
            self._add(menu, text, commands.set_cine_rate, rate, checked=now)

    def phase_axis(self, menu: QMenu) -> None:
        if scan := self._commands.lightbox.phased:
            for axis in scan.volume.axes:
                self._add(menu, axis.name, setattr, scan, "axis", axis, checked=axis is scan.axis)

    def compare(self, menu: QMenu) -> None:
        lightbox, catalogue = self._commands.lightbox, self._host.catalogue()
        main = lightbox.main.info
        others = [info for info in catalogue if info.kind is Kind.VOLUME and info.key != main.key]
        own = [info for info in others if patient_of(info) == patient_of(main)]
        for info in sorted(own, key=lambda info: info.study.uid == main.study.uid):
            self._add(menu, _title(info), self._companions.show_beside, info.key)
        if len(own) < len(others):
            strangers = menu.addMenu("Other patients")
            for info in others:
                if patient_of(info) != patient_of(main):
                    text = f"{patient_name(info)} · {_title(info)}"
                    self._add(strangers, text, self._companions.show_beside, info.key)
        if not others:
            menu.addAction("Open the prior study first, and it will be listed here").setEnabled(
                False
            )
        scan = lightbox.active.scan
        scan = lightbox.main if scan in lightbox.main.family else scan.anatomy
        menu.addSeparator()
        for info in fusible(scan.info, catalogue) if scan.has_depth else ():
            now = scan.partner is not None and scan.partner.info.key == info.key
            text = f"Fuse with {_title(info)}"
            self._add(menu, text, self._companions.fuse, scan, info.key, checked=now)

    def more(self, menu: QMenu) -> None:
        commands, lightbox = self._commands, self._commands.lightbox
        if lightbox.selected_measurement:
            self._add(menu, "Delete this measurement", commands.delete_selected, key="Del")
        menu.addSeparator()
        layouts = menu.addMenu("Layout")
        for count in range(1, 5):
            now, key = count == len(lightbox.panes), f"Ctrl+{count}"
            self._add(
                layouts, wording.count(count, "pane"), commands.hang, count, key=key, checked=now
            )
        self._add(menu, "Cine", commands.toggle_cine, key="C", checked=commands.is_playing)
        self.cine_rate(menu.addMenu("Cine speed"))
        self._add(menu, "Fit to the pane", commands.fit, key="Ctrl+Return")
        self._add(menu, "Turn clockwise", commands.turn, 1, key="Alt+R")
        self._add(menu, "Mirror", commands.mirror, key="Alt+F")
        shown = lightbox.annotated
        self._add(
            menu, "Text and drawings", commands.toggle_annotations, key="Space", checked=shown
        )
        self._add(menu, "Reset the view", commands.reset, key="Esc")
        menu.addSeparator()
        if not (scan := commands.pane.base).volume.oriented:
            self._add(menu, "Pixel size…", dialogs.ask_pixel_size, _owner(menu), commands, scan)
        self._add(menu, "Load masks…", self._load_masks)
        self._add(menu, "Tags…", self._show_tags, key="Ctrl+I")

    def context(self, menu: QMenu) -> None:
        self.window(menu.addMenu("Window"))
        self.plane(menu.addMenu("Plane and slab"))
        self.compare(menu.addMenu("Compare"))
        menu.addSeparator()
        self.more(menu)


def _title(info: SeriesInfo) -> str:
    parts = wording.date(info.study.date), info.modality, wording.series_title(info)
    return " · ".join(filter(None, [*parts, wording.series_extent(info)]))


def _owner(menu: QMenu) -> QWidget:
    """The widget that a menu, however deep, belongs to. It outlives the menu."""
    parent = menu.parentWidget()
    assert parent
    return _owner(parent) if isinstance(parent, QMenu) else parent

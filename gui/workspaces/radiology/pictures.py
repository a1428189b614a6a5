"""A pane's pixels. Each stage is kept until what it depends on changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from PySide6.QtGui import QImage, QPainter

from core.images import display
from core.images.planes import Viewport
from core.images.sections import Section
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.scan import Scan
from gui.workspaces.radiology.state import Lightbox

T = TypeVar("T")


class Memo:
    """Remembers the last result of each stage."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def __call__(self, stage: Hashable, key: object, work: Callable[[], T]) -> T:
        if stage not in self._kept or self._kept[stage][0] != key:
            self._kept[stage] = key, work()
        return self._kept[stage][1]


class Picture:
    def __init__(self) -> None:
        self._memo = Memo()

    def section(self, pane: Pane) -> Section:
        scan, index = pane.base, pane.index
        if pane.plane is None:
            assert scan.turntable
            return scan.turntable.sections[index]
        reformat = pane.reformat
        key = reformat, scan.contents, index, pane.slab
        return self._memo("cut", key, lambda: reformat.section(scan.phase, index, pane.slab))

    def fused_section(self, pane: Pane, viewport: Viewport) -> Section | None:
        """Of the PET or the map that lies over the base."""
        if not (over := pane.over):
            return None
        reformat = over.reslicer.along(viewport.normal)
        key = reformat, over.contents, pane.reformat, pane.index, pane.slab
        return self._memo(
            "fused cut",
            key,
            lambda: reformat.section_through(over.phase, viewport.centre_mm, pane.slab),
        )

    def paint(self, painter: QPainter, lightbox: Lightbox, pane: Pane, viewport: Viewport) -> None:
        ratio = painter.device().devicePixelRatioF()
        dense = viewport.denser(ratio)
        painter.save()
        painter.scale(1 / ratio, 1 / ratio)
        base, over, section = pane.base, pane.over, self.fused_section(pane, viewport)
        if not (pane.map and section and lightbox.map_opacity == 1):
            colours = (base.colour_map, 1.0) if base.colour_map and not over else None
            self._paint(painter, "base", base, self.section(pane), dense, colours)
        if over and section:
            colours = lightbox.colour_map, lightbox.opacity
            colours = (over.colour_map, lightbox.map_opacity) if pane.map else colours
            self._paint(painter, "fused", over, section, dense, colours)
        painter.restore()

    def _paint(
        self,
        painter: QPainter,
        layer: str,
        scan: Scan,
        section: Section,
        viewport: Viewport,
        colours: tuple[str, float] | None,
    ) -> None:
        placed = section, viewport
        screen = self._memo(layer, placed, lambda: display.to_screen(section, viewport))
        if screen is None:
            return
        window, inverted = scan.window, scan.inverted and not colours

        def shade() -> np.ndarray:
            levels = display.levels(screen, window, inverted=inverted, curve=scan.curve)
            if colours and scan.colour_map:
                return display.colour_coded(levels, screen.known, *colours)
            return display.coloured(levels, *colours) if colours else display.opaque(levels)

        key = placed, window, inverted, colours, id(scan.curve)
        pixels = self._memo((layer, "shaded"), key, shade)
        painter.drawImage(screen.left_px, screen.top_px, _image(pixels, opaque=not colours))


def _image(words: np.ndarray, opaque: bool) -> QImage:
    """Shares the array's memory. Qt draws these two formats several times faster than others."""
    layout = QImage.Format.Format_RGB32 if opaque else QImage.Format.Format_ARGB32_Premultiplied
    return QImage(words.data, words.shape[1], words.shape[0], words.strides[0], layout)

"""The text in a pane's corners, and its warnings."""

from collections.abc import Iterator

import numpy as np

from core.images.planes import Viewport, letters, parallel
from core.images.sections import Section
from core.images.values import SUV, value_at
from gui import privacy, theme, wording
from gui.panels.identity import is_identified, patient_name
from gui.workspaces.radiology.figures import amount
from gui.workspaces.radiology.pane import Pane
from gui.workspaces.radiology.scan import Scan
from gui.workspaces.radiology.state import Lightbox
from gui.workspaces.radiology.tools import Pen


def patient(pane: Pane) -> list[str]:
    info = pane.scan.info
    day = wording.date(privacy.info(info).study.date)
    return [line for line in (is_identified(info) and patient_name(info), day) if line]


def series(pane: Pane) -> list[str]:
    lines = []
    for scan in pane.fusion or [pane.scan]:
        modality, title = scan.info.modality, wording.series_title(scan.info)
        lines.append(title if modality in title.split() else f"{modality}  {title}".strip())
    return [*lines, pane.map.info.description] if pane.map else lines


def position(lightbox: Lightbox, pane: Pane, viewport: Viewport) -> list[str]:
    scan = pane.base
    phased = scan.phases > 1 and not (pane.map and lightbox.map_opacity == 1)
    lines = [scan.volume.phase_label(scan.phase) or f"Phase {scan.phase + 1}"] * phased
    if pane.plane is None:
        return [*lines, f"MIP from {letters(-viewport.normal)}"]
    number = pane.index + 1 if pane.forwards > 0 else pane.count - pane.index
    if not scan.volume.oriented:
        lines += filter(None, [scan.volume.view])
        return lines + [f"Image {number}/{pane.count}"] * (pane.count > 1)
    name = pane.plane.name.lower()
    name = name if parallel(pane.plane.normal, viewport.normal) else f"oblique {name}"
    lines.append(wording.sentence(f"{name} {number}/{pane.count}"))
    axis = int(np.abs(pane.plane.normal).argmax())
    middle_mm = pane.reformat.layer_corners_mm(pane.index).mean(axis=0)[axis]
    place = f"{'xyz'[axis]} {middle_mm:z.1f}".replace("-", "−")
    if pane.slab:
        return [*lines, f"{place}, {pane.slab.projection} {pane.slab.thickness_mm:g} mm"]
    if pane.reformat.acquired:
        # The stack has one thickness, which need not be this slice's where the spacing changes.
        stack = scan.volume.geometry
        steps_mm = np.delete(np.diff(stack.depths_mm), [gap.after_slice for gap in stack.gaps])
        even = not len(steps_mm) or np.ptp(steps_mm) < 0.05 * steps_mm.max()
        return [*lines, f"{place}, {stack.thickness_mm:.3g} mm thick" if even else place]
    return [*lines, f"{place}, reformatted"]


def quantity(value: float, units: str) -> str:
    return (
        f"SUV {amount(value, SUV)}" if units == SUV else f"{amount(value, units)} {units}".strip()
    )


def window_ends(scan: Scan) -> tuple[str, str]:
    window = scan.window
    top = amount(window.centre + window.width / 2)
    top = f"SUV {top}" if scan.units == SUV else top
    return amount(round(window.centre - window.width / 2, 6)), top


def scale(scan: Scan) -> list[str]:
    """The bottom, middle and top of a colour bar."""
    centre, half = scan.window.centre, scan.window.width / 2
    return [amount(round(centre - half, 6)), amount(centre), quantity(centre + half, scan.units)]


def suv_note(scan: Scan) -> str:
    pet = scan.volume.pet
    if pet is None:
        return ""
    if pet.suv.reason:
        return f"No SUV. {pet.suv.reason}"
    return "SUV from corrected inputs" if pet.dosing != pet.recorded else ""


def values(pane: Pane, sections: list[Section | None], point_mm: np.ndarray | None) -> list[str]:
    """What is under the pointer, then the window. A projection gives the value that it shows."""
    scan, lines = pane.base, []
    if point_mm is not None:
        if pane.slab or pane.plane is None:
            shown = zip([scan, pane.over], sections, strict=True)
            found = [(each, cut.value_at(point_mm)) for each, cut in shown if each and cut]
            found = found[bool(pane.map) :]
        else:
            found = [(each, value_at(each.volume, each.phase, point_mm)) for each in pane.measured]
        for each, value in found:
            if value is not None and np.isfinite(value).all():
                rgb = each.is_colour and "RGB {:.0f}, {:.0f}, {:.0f}".format(*value)
                lines.append(rgb or quantity(float(value), each.units))
        if lines and pane.plane and scan.volume.oriented:
            lines.append("{:z.1f}, {:z.1f}, {:z.1f}".format(*point_mm).replace("-", "−"))
    scan = pane.windowed
    if scan.is_pet:
        low, high = window_ends(scan)
        span = f"{low} to {high.removeprefix('SUV ')}"
        return [*lines, f"SUV {span}" if scan.units == SUV else span]
    width, centre = (amount(value) for value in (scan.window.width, scan.window.centre))
    return [*lines, f"W {width}  L {centre}" + ("" if scan.curve is None else ", curve")]


def warnings(
    lightbox: Lightbox, pane: Pane, sections: list[Section | None]
) -> list[tuple[str, str]]:
    """Each with its colour."""
    scan, lines = pane.base, []
    if not scan.same_patient(lightbox.main):
        certain = is_identified(scan.info) and is_identified(lightbox.main.info)
        lines.append(("DIFFERENT PATIENT" if certain else "MAY BE ANOTHER PATIENT", theme.DANGER))
    if scan not in lightbox.main.family:
        if scan.link is None or not lightbox.linked:
            lines.append(((not scan.link and scan.link_note) or "Not in step", theme.WARNING))
    elif lightbox.place_prompt and pane is lightbox.active:
        lines.append((lightbox.place_prompt, theme.ACCENT))
    elif isinstance(lightbox.tool, Pen) and pane is lightbox.active:
        lines += [(line, theme.ACCENT) for line in _pen_obstacle(lightbox, pane)]
    if pane.plane and lightbox.framing(pane).mirrored:
        lines.append(("Mirrored", theme.WARNING))
    return lines + [(line, theme.WARNING) for line in _absences(pane, sections)]


def _pen_obstacle(lightbox: Lightbox, pane: Pane) -> Iterator[str]:
    overlays = lightbox.overlays
    if lightbox.pen_target(pane):
        return
    if not overlays.editable:
        yield "No finding has an outline to correct"
    elif pane.plane is None or pane.slab:
        yield "Outlines are corrected on single slices, not on projections"
    elif any(item.finding_id == overlays.pen_finding_id for item in overlays.editable):
        yield "This finding has no outline on this phase"
    else:
        yield "Click the outline to correct"


def _absences(pane: Pane, sections: list[Section | None]) -> Iterator[str]:
    scan, section = pane.base, sections[0]
    assert section
    if pane.plane and pane.reformat.acquired:
        if not scan.volume.readable[scan.phase, pane.index]:
            fault = scan.volume.faults.get((scan.phase, pane.index))
            yield privacy.text(fault or "") or (
                "This frame was not read" if scan.complete else "Loading…"
            )
        for gap in scan.volume.geometry.gaps:
            if pane.index - gap.after_slice in (0, 1):
                yield f"Slices are missing next to this one: a step of {gap.width_mm:.1f} mm"
    elif section.missing.any() and not scan.complete:
        yield "Loading…"
    if pane.plane and pane.count > 1 and (beyond_mm := pane.reformat.overshoot_mm(scan.cursor_mm)):
        yield f"Not covered: this is the nearest slice, {beyond_mm:.0f} mm away"
    if section.incomplete:
        yield "The slab lacks some slices"
    if pane.fusion and (sections[1] is None or sections[1].missing.all()):
        yield "No PET at this position"
    elif pane.map and sections[1] is None:
        yield "No map at this position: this is the source image"

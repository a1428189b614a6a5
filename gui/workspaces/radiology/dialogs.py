"""Forms in which the reader supplies or corrects a number."""

from dataclasses import replace
from datetime import datetime

from PySide6.QtWidgets import QWidget

from core.errors import CapsightError
from core.images.suv import Dosing
from core.images.volume import Window
from gui.panels.form import Form, number
from gui.workspaces.radiology.commands import Commands
from gui.workspaces.radiology.scan import Scan

_PIXEL_WIDTHS_MM = (0.0001, 100.0)


def _dosing_texts(dosing: Dosing) -> tuple[str, str, str]:
    weight, dose = (f"{value:g}" if value else "" for value in (dosing.weight_kg, dosing.dose_mbq))
    return weight, dose, f"{dosing.injected:%Y-%m-%d %H:%M:%S}" if dosing.injected else ""


def ask_dosing(parent: QWidget, commands: Commands, scan: Scan) -> Form:
    pet = scan.volume.pet
    assert pet
    recorded = _dosing_texts(pet.recorded)

    def apply(weight: str, dose: str, injected: str) -> None:
        assert pet
        # A field that reads as recorded keeps the file's value, with all its digits.
        dosing = pet.recorded
        if weight != recorded[0]:
            dosing = replace(dosing, weight_kg=number(weight, "The weight"))
        if dose != recorded[1]:
            dosing = replace(dosing, dose_mbq=number(dose, "The dose"))
        if injected != recorded[2]:
            dosing = replace(dosing, injected=_time(injected))
        if reason := pet.corrected(dosing).suv.reason:
            raise CapsightError(reason)
        commands.correct(commands.lightbox.correct_dosing, scan, dosing)

    started = f" The scan started at {pet.scan_start:%Y-%m-%d %H:%M:%S}." if pet.scan_start else ""
    names = "Weight (kg)", "Dose (MBq)", "Injected at"
    fields = dict(zip(names, _dosing_texts(pet.dosing), strict=True))
    note = f"Every SUV on screen is recomputed. The files are not changed.{started}"
    return Form(parent, "SUV inputs", note, fields, apply, recorded)


def _time(text: str) -> datetime:
    try:
        return datetime.strptime(text + ":00" * (text.count(":") == 1), "%Y-%m-%d %H:%M:%S")
    except ValueError:
        raise CapsightError("Write the time as year-month-day hour:minute") from None


def ask_pixel_size(parent: QWidget, commands: Commands, scan: Scan) -> Form:
    supplied = commands.lightbox.notebook.pixel_width_mm(scan.info.key)

    def apply(text: str) -> None:
        if supplied and not text:
            commands.correct(commands.lightbox.supply_pixel_width, scan, None)
            return
        width_mm, (least, most) = number(text, "The width"), _PIXEL_WIDTHS_MM
        if not least <= width_mm <= most:
            raise CapsightError(f"The width must be from {least:g} to {most:g} mm")
        commands.correct(commands.lightbox.supply_pixel_width, scan, width_mm)

    now_mm = 0.0
    note = "To find it, measure something of known length, and divide its mm by its pixels."
    if scan.volume.calibrated:
        now_mm = scan.volume.geometry.pixel_spacing_mm[1]
        note = "To correct it, multiply by something's true length over its measured length."
    fields = {"Width of a pixel (mm)": f"{now_mm:g}" if now_mm else ""}
    return Form(parent, "Pixel size", note, fields, apply, ("",) if supplied else ())


def ask_window(parent: QWidget, commands: Commands, scan: Scan) -> Form:
    def apply(width: str, level: str) -> None:
        window = Window(number(level, "The level"), number(width, "The width"))
        if window.width <= 0:
            raise CapsightError("The width must be above zero")
        commands.then_redraw(commands.lightbox.set_window, scan, window)()

    fields = {"Width": f"{scan.window.width:g}", "Level": f"{scan.window.centre:g}"}
    return Form(parent, "Window", f"In {scan.units or 'stored values'}.", fields, apply)

"""The slide workspace's dialogs: pixel size, an annotation's name, the label, and GeoJSON files."""

from collections.abc import Callable
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QSize, QStandardPaths, Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog

from core.errors import CapsightError
from core.export.privacy import Veil
from core.images.slide import MICRONS_PER_PX_RANGE
from core.progress import Progress
from core.review.annotations import Annotation, Shape, size_of
from gui import privacy, wording
from gui.jobs import Lane
from gui.panels.form import Form, number
from gui.panels.question import Question
from gui.pictures import rgb_image
from gui.widgets import STRETCH, column, label, row
from gui.workspaces.base import Host
from gui.workspaces.slide.pane import Pane

GEOJSON = "GeoJSON (*.geojson *.json)"
ATTACHMENT_PX = 560, 320
LARGEST_NAME = 200


def ask_pixel_size(pane: Pane, supply: Callable[[float | None], None]) -> Form:
    notes, ruler = pane.notes, pane.selected
    stated = notes.stated_microns_per_px
    ruler_px = size_of(ruler).length_px if ruler and ruler.shape is Shape.RULER else 0

    def apply(pixel: str, true_length: str = "") -> None:
        if not (pixel or true_length):
            supply(None)
            return
        if true_length:
            microns = number(true_length, "The length") / ruler_px
        else:
            microns = number(pixel, "The pixel size")
        low, high = MICRONS_PER_PX_RANGE
        if not low <= microns <= high:
            raise CapsightError(f"{microns:.3g} µm a pixel is outside {low:g} to {high:g}")
        supply(None if microns == stated else microns)

    fields = {"Pixel size in µm": f"{notes.supplied_microns_per_px or '':.6}"}
    note = (
        f"The file says {stated:.4g} µm." if stated else "The file gives no plausible pixel size."
    )
    note += " A 20× scan has about 0.5 µm a pixel and a 40× scan 0.25."
    if ruler_px:
        fields["Or the ruler's true length in µm"] = ""
    else:
        note += " To use a scale bar in the picture, first draw a ruler (L) along it."
    return Form(pane, "Pixel size", note, fields, apply)


def ask_properties(pane: Pane) -> None:
    if not (annotation := pane.selected):
        return
    key = pane.selected_id

    def apply(name: str, classification: str) -> None:
        renamed = replace(annotation, name=name[:LARGEST_NAME])
        pane.change({key: pane.classified(renamed, classification[:LARGEST_NAME])})

    fields = {"Name": annotation.name, "Class": annotation.classification}
    Form(pane, "Annotation", "A class that is new joins the list.", fields, apply)


def ask_delete_all(pane: Pane) -> None:
    everything = dict.fromkeys(pane.notes.annotations)
    title = f"Delete {wording.count(len(everything), 'annotation')}?"
    text = "Undo brings them back only while this slide stays open."
    Question(pane, title, text, "Delete", lambda: pane.change(everything))


def show_attachments(host: Host, pane: Pane) -> None:
    if privacy.is_on():
        host.notify("The label and macro pictures are not shown while identity is hidden.")
        return
    slide, ratio = pane.slide, pane.devicePixelRatioF()

    def show(pictures: dict[str, QImage]) -> None:
        dialog = QDialog(pane)
        dialog.setWindowTitle("Label and macro pictures")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        frames = []
        for name, picture in pictures.items():
            shown = label()
            picture.setDevicePixelRatio(ratio)
            shown.setPixmap(QPixmap.fromImage(picture))
            frames.append(column(label(name.upper(), "heading"), shown, STRETCH))
        warning = label("These may identify the patient.", "warning")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(dialog.reject)
        dialog.setLayout(column(row(*frames, spacing=12), row(warning, buttons), margin=12))
        dialog.open()  # Modal, so that it cannot stay on screen beside another slide.

    def read(progress: Progress) -> dict[str, QImage]:
        how = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        room_px = QSize(*ATTACHMENT_PX) * ratio
        pictures = {name: rgb_image(slide.attachment(name)) for name in slide.attachments}
        return {name: picture.scaled(room_px, *how) for name, picture in pictures.items()}

    host.jobs.start(read, pane, Lane.READ, on_done=show)


def ask_import(host: Host, pane: Pane) -> None:
    name, _ = QFileDialog.getOpenFileName(pane, "Import annotations", _documents(), GEOJSON)
    if name:
        import_annotations(host, pane, Path(name))


def ask_export(host: Host, pane: Pane) -> None:
    suggestion = str(Path(_documents()) / f"{privacy.info(pane.info).source.stem}.geojson")
    name, _ = QFileDialog.getSaveFileName(pane, "Export annotations", suggestion, GEOJSON)
    if name:
        export_annotations(host, pane, Path(name))


def import_annotations(host: Host, pane: Pane, path: Path) -> None:
    def read(progress: Progress) -> list[Annotation]:
        from core.export.geojson import read_annotations

        return read_annotations(path)

    def take(annotations: list[Annotation]) -> None:
        holds = pane.pyramid.bounds_px.contains
        outside = sum(not any(starmap(holds, one.points_px)) for one in annotations)
        pane.add(annotations)
        if outside:
            count = wording.count(outside, "annotation")
            host.notify(f"{path.name} has {count} outside this slide: is it for another one?")
        elif not annotations:
            host.notify(f"{path.name} holds no annotations.")

    host.jobs.start(read, pane, Lane.READ, title="Importing annotations", on_done=take)


def export_annotations(host: Host, pane: Pane, path: Path) -> None:
    annotations, microns = list(pane.notes.annotations.values()), pane.notes.microns_per_px
    origin_px, source = pane.slide.origin_px, pane.info.source
    veil = Veil([pane.info]) if privacy.is_on() else None

    def write(progress: Progress) -> None:
        from core.export.geojson import measured, write_annotations
        from core.export.prepared import veiled_annotation

        shown = (veiled_annotation(one, veil) if veil else one for one in annotations)
        try:
            if path.exists() and path.samefile(source):
                raise CapsightError(f"{path} is the slide itself, so it was not written.")
            write_annotations(path, (measured(one, microns) for one in shown), origin_px)
        except OSError as error:
            raise CapsightError(f"{path} was not written: {error.strerror}") from error

    # Not the pane's job, nor the window's, so that closing the slide does not cancel it.
    owner = QCoreApplication.instance()
    assert owner
    host.jobs.start(write, owner, Lane.READ, title="Exporting annotations")


def _documents() -> str:
    return QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)

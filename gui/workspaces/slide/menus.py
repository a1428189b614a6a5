"""The slide workspace's menus, each filled as it opens."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QColor, QIcon, QPixmap
from PySide6.QtWidgets import QMenu

from core.images.frames import FrameSequence
from core.readers.series import Kind
from core.review.annotations import class_colour
from gui import wording
from gui.panels.form import Form
from gui.panels.identity import patient_name
from gui.workspaces.slide import captions, dialogs
from gui.workspaces.slide.pane import Pane

if TYPE_CHECKING:
    from gui.workspaces.slide.workspace import SlideWorkspace

MOST_ENTRIES = 40


def entry(text: str, longest: int = 60) -> str:
    """Text from a file or a user, as a menu or a button shows it literally."""
    text = " ".join(text.split())
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("&", "&&")


def swatch(pane: Pane, classification: str) -> QIcon:
    patch = QPixmap(10, 10)
    patch.fill(QColor(*pane.colours.get(classification, class_colour(classification))))
    return QIcon(patch)


def next_class(workspace: SlideWorkspace, menu: QMenu) -> None:
    _classes(workspace.pane, menu, workspace.choose_class)
    form = "New class", "What you draw next will have it.", {"Name": ""}, workspace.choose_class
    _add(menu, "New class…", partial(Form, workspace, *form))


def analyse(workspace: SlideWorkspace, menu: QMenu) -> None:
    from core.analyses.registry import ANALYSES

    # A photograph is also offered models for frames, which would ignore the region.
    others = {model_id for model_id, one in ANALYSES.items() if one.kind is not Kind.SLIDE}
    offered = {i: title for i, title in workspace.host.offered().items() if i not in others}
    pane = workspace.pane
    if pane is not workspace.view or not offered:
        why = "Models run on the left slide only" if offered else "No slide model is available"
        menu.addAction(why).setEnabled(False)
        return
    bounds, area = pane.pyramid.bounds_px, pane.selected
    width, height = bounds.width(), bounds.height()
    regions = {
        "Whole image": ((0.0, 0.0), (width, 0.0), (width, height), (0.0, height)),
        "Current view": tuple((p.x(), p.y()) for p in pane.corners_px.toList()),
        "Selected area": area.as_one_ring_px() if area and area.is_area else None,
    }
    for model_id, title in offered.items():
        menu.addSeparator()
        menu.addAction(entry(title)).setEnabled(False)
        for name, region in regions.items():
            run = partial(workspace.results.run, model_id, region)
            _add(menu, f"    {name}", run, enabled=region is not None)


def annotations(workspace: SlideWorkspace, menu: QMenu) -> None:
    pane, host = workspace.pane, workspace.host
    _selection(workspace, menu)
    _add(menu, "Undo\tCtrl+Z", host.undo)
    _add(menu, "Redo\tCtrl+Shift+Z", host.redo)
    menu.addSeparator()
    some = bool(pane.notes.annotations)
    _add(menu, "Import GeoJSON…", partial(dialogs.ask_import, host, pane))
    _add(menu, "Export GeoJSON…", partial(dialogs.ask_export, host, pane), enabled=some)
    menu.addSeparator()
    _add(menu, "Delete all…", partial(dialogs.ask_delete_all, pane), some)


def view(workspace: SlideWorkspace, menu: QMenu) -> None:
    pane, toolbox, host = workspace.pane, workspace.toolbox, workspace.host
    has_map = pane.overview.isVisible()
    for text, action, checked in (
        ("Annotations\tA", workspace.toggle_annotations, toolbox.annotations_shown),
        ("Fill annotations\tShift+F", workspace.toggle_fill, toolbox.filled),
        ("Normalise the stains\tX", workspace.toggle_normalised, pane.is_normalised),
        ("Overview map", partial(pane.overview.setHidden, has_map), has_map),
    ):
        item = _add(menu, text, action)
        item.setCheckable(True)
        item.setChecked(checked)
    _add(menu, "Forget what has been viewed", pane.overview.forget_viewed)
    menu.addSeparator()
    show = partial(dialogs.show_attachments, host, pane)
    _add(menu, "Label and macro pictures…", show, enabled=bool(pane.slide.attachments))
    _add(menu, "Pixel size…", workspace.ask_pixel_size)
    menu.addSeparator()
    beside = menu.addMenu("Show beside")
    for info in list(filter(workspace.can_show_beside, host.catalogue()))[:MOST_ENTRIES]:
        title = f"{wording.series_title(info)} ({patient_name(info)})"
        _add(beside, entry(title, 90), partial(workspace.show_beside, info.key))
    beside.setEnabled(not beside.isEmpty())
    _add(menu, "Close the second slide", workspace.close_beside, workspace.beside is not None)
    if isinstance(workspace.series.image, FrameSequence):
        _add(menu, "View as an endoscopy frame", partial(host.view_as_slide, False))


def context(workspace: SlideWorkspace, menu: QMenu) -> None:
    if workspace.pane.selected:
        _selection(workspace, menu)
    analyse(workspace, menu)


def _selection(workspace: SlideWorkspace, menu: QMenu) -> None:
    pane = workspace.pane
    classes, some = menu.addMenu("Set class"), pane.selected is not None
    classes.setEnabled(some)
    _classes(pane, classes, pane.classify_selected)
    _add(menu, "Name and class…\tReturn", partial(dialogs.ask_properties, pane), some)
    _add(menu, "Delete\tDel", workspace.delete, some)
    menu.addSeparator()


def _classes(pane: Pane, menu: QMenu, choose: Callable[[str], object]) -> None:
    for name in ["", *pane.colours][:MOST_ENTRIES]:
        item = _add(menu, entry(name or captions.NO_CLASS), partial(choose, name))
        item.setIcon(swatch(pane, name))


def _add(menu: QMenu, text: str, action: Callable[[], object], enabled: bool = True) -> QAction:
    item = menu.addAction(text)
    item.triggered.connect(lambda: action())
    item.setEnabled(enabled)
    return item

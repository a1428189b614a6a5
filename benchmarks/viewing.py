"""Frame times of the radiology workspace at 1920 × 1080, from input event to finished paint.

One peer is ndv. The other is a bare pyqtgraph `ImageItem` fed by NumPy, with no text, crosshair or
gap handling.
"""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QTransform, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget
from scipy.spatial.transform import Rotation

from benchmarks import studies
from benchmarks.harness import Cost, Row, peak_mb, report, reset_peak, timed
from benchmarks.window import probed
from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Marker, Mask
from core.images.geometry import StackGeometry
from core.images.planes import Plane, as_point
from core.images.regrid import crop
from core.images.sections import Projection, Slab
from core.images.volume import Volume
from core.readers.series import Kind, OpenSeries, SeriesInfo
from core.review.work import Work
from gui import theme
from gui.jobs import JobRunner
from gui.workspaces.radiology.companions import scan_of
from gui.workspaces.radiology.tools import AnyTool, Pen, Tool
from gui.workspaces.radiology.workspace import RadiologyWorkspace

SCREEN_PX = (1920, 1080)
FRAMES, NDV_FRAMES = 60, 30
LENGTH_MM, PIXEL_MM, SLAB_MM, BRUSH_MM = 325.0, 0.7, 20.0, 10.0
PET_SHAPE = (100, 192, 192)
TARGET_MS = 16
LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier

type Step = Callable[[int], object]


class Host:
    def __init__(self) -> None:
        self.jobs = JobRunner()
        self.work = cache(lambda key: Work())

    def catalogue(self) -> list[SeriesInfo]:
        return []


def series(
    modality: str, voxels: np.ndarray, tilt_degrees: float = 0, turn_degrees: float = 0
) -> OpenSeries:
    slices, rows, _ = voxels.shape
    pixel_mm, tilt = PIXEL_MM * 512 / rows, np.radians(tilt_degrees)
    upright = StackGeometry.axial(voxels.shape, (LENGTH_MM / slices, pixel_mm, pixel_mm))
    row_step_mm = pixel_mm * np.array([0, np.cos(tilt), -np.sin(tilt)])
    turn = Rotation.from_euler("xyz", [turn_degrees] * 3, degrees=True).apply
    steps_mm = turn(row_step_mm), turn(upright.column_step_mm)
    geometry = StackGeometry(turn(upright.origins_mm), *steps_mm, rows, rows, 1)
    volume = Volume(voxels[None], geometry, modality, "HU" if modality == "CT" else "")
    info = SeriesInfo(modality, Kind.VOLUME, Path(), modality, rows, rows, slices, modality)
    return OpenSeries(info, volume)


def noise(shape: tuple[int, int, int], dtype: type) -> np.ndarray:
    some = np.random.default_rng(0).integers(0, 400, (10, *shape[1:])).astype(dtype)
    return np.tile(some, (shape[0] // 10, 1, 1))


def nodules(grid: StackGeometry, count: int) -> tuple[Finding, ...]:
    """Balls 10 mm wide, all in the fifth of the scan that is scrolled through."""
    steps_mm = np.array([grid.slice_spacing_mm, *grid.pixel_spacing_mm])
    half = (5 / steps_mm).astype(int)
    offsets_mm = (np.moveaxis(np.indices(2 * half + 1), 0, -1) - half) * steps_mm
    inside = np.linalg.norm(offsets_mm, axis=-1) <= 5
    shares = np.random.default_rng(0).uniform((0.32, 0.1, 0.1), (0.52, 0.9, 0.9), (count, 3))
    found = []
    for number, index in enumerate((shares * grid.shape).astype(int)):
        point_mm = as_point(grid.index_to_patient(index))
        part = crop(grid, tuple(map(slice, index - half, index + half + 1, strict=True)))  # type: ignore[arg-type]
        overlays = Marker(point_mm, 7, "10 mm"), Mask(inside.copy(), part, editable=True)
        found.append(Finding(str(number), "Nodule", None, point_mm=point_mm, overlays=overlays))
    return tuple(found)


def a_frame(step: Step) -> Cost:
    """The 95th percentile. Nothing is warmed up but the first frame."""
    times = []
    for frame in range(FRAMES + 1):
        start = time.perf_counter()
        step(frame)
        QApplication.processEvents()
        times.append(time.perf_counter() - start)
    return Cost(float(np.percentile(times[1:], 95)), peak_mb())


def wheel(view: QWidget) -> Step:
    at = QPointF(view.rect().center())
    turn = QPoint(0, -120)
    event = (at, at, QPoint(), turn, NONE, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
    return lambda _: QApplication.sendEvent(view, QWheelEvent(*event))


def drag(view: QWidget) -> Step:
    def send(kind: QEvent.Type, frame: int) -> None:
        at = QPointF(view.rect().center()) + QPointF(3, 2) * frame
        button = NONE if kind is QEvent.Type.MouseMove else LEFT
        QApplication.sendEvent(view, QMouseEvent(kind, at, at, button, LEFT, PLAIN))

    def step(frame: int) -> None:
        send(QEvent.Type.MouseMove if frame else QEvent.Type.MouseButtonPress, frame)

    return step


def ours(
    ct: OpenSeries,
    gesture: Callable[[QWidget], Step],
    plane: Plane = Plane.AXIAL,
    projection: Projection | None = None,
    pet: OpenSeries | None = None,
    panes: int = 1,
    tool: AnyTool = Tool.WINDOW,
    findings: tuple[Finding, ...] = (),
) -> Cost:
    reset_peak()
    host = Host()
    workspace = RadiologyWorkspace(host, ct)  # type: ignore[arg-type]
    lightbox = workspace.lightbox
    workspace.commands.hang(panes)
    if pet:
        lightbox.pair(lightbox.main, scan_of(pet, lightbox.notebook, complete=True))
    lightbox.tool = Tool.CROSSHAIR if panes > 1 else tool
    lightbox.active.plane = plane
    lightbox.active.slab = Slab(projection, SLAB_MM) if projection else None
    workspace.resize(*SCREEN_PX)
    workspace.show()
    QTest.qWaitForWindowExposed(workspace)
    workspace.image_grew(True)
    workspace.show_results([Result("any", (ct.info,), Status.OK, findings=findings)])
    lightbox.pen_mm, lightbox.pen_is_ball = BRUSH_MM, True
    QApplication.processEvents()
    result = a_frame(gesture(workspace.views[0]))
    workspace.release()
    workspace.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    host.jobs.shut_down()
    return result


def peer(
    voxels: np.ndarray,
    axis: int = 0,
    reduce: Callable[..., np.ndarray] | None = None,
    pet: np.ndarray | None = None,
    windowing: bool = False,
) -> Cost:
    widget = pg.GraphicsLayoutWidget()
    box = widget.addViewBox(lockAspect=True)
    steps_mm = [LENGTH_MM / len(voxels), PIXEL_MM, PIXEL_MM]
    half = round(SLAB_MM / steps_mm.pop(axis) / 2)
    item, overlay = (pg.ImageItem(axisOrder="row-major") for _ in range(2))
    item.setTransform(QTransform.fromScale(*steps_mm[::-1]))
    box.addItem(item)
    if pet is not None:
        overlay.setTransform(QTransform.fromScale(*[PIXEL_MM * 512 / pet.shape[1]] * 2))
        overlay.setOpts(opacity=0.6, colorMap=pg.colormap.get("inferno"))
        box.addItem(overlay)

    def step(frame: int) -> None:
        if windowing and frame:
            item.setLevels((-160 - frame, 240 + 2 * frame))
            return
        index = voxels.shape[axis] // 2 - frame
        layers = slice(max(index - half, 0), index + half + 1) if reduce else index
        cut = voxels[(slice(None),) * axis + (layers,)]
        item.setImage(reduce(cut, axis=axis) if reduce else cut, levels=(-160, 240))
        if pet is not None:
            overlay.setImage(pet[index * len(pet) // len(voxels)], levels=(0, 400))

    widget.resize(*SCREEN_PX)
    widget.show()
    QTest.qWaitForWindowExposed(widget)
    step(0)
    QApplication.processEvents()

    def step_and_paint(frame: int) -> None:
        step(frame)
        QApplication.processEvents()  # a scene asks for its repaint one turn of the loop later

    result = a_frame(step_and_paint)
    widget.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return result


def stack_rows(slices: int) -> Iterator[Row]:
    voxels, uptake = noise((slices, 512, 512), np.int16), noise(PET_SHAPE, np.float32)
    ct, pet = series("CT", voxels), series("PT", uptake)

    by_ndv = probed("ndv_probe", studies.chest_ct(slices), NDV_FRAMES)

    def row(task: str, cost: Cost, theirs: Cost | None = None, name: str = "pyqtgraph") -> Row:
        return timed(f"{task}, {slices:,} slices", cost, name, theirs, target=TARGET_MS)

    yield row("Window", ours(ct, drag), peer(voxels, windowing=True))
    for axis, plane in ((0, Plane.AXIAL), (2, Plane.SAGITTAL)):
        task, cost = f"Scroll {plane.name.lower()}", ours(ct, wheel, plane)
        yield row(task, cost, Cost(by_ndv[str(axis)] / 1000), "ndv")
        yield row(task, cost, peer(voxels, axis))
    for projection, reduce in ((Projection.MAXIMUM, np.max), (Projection.MEAN, np.mean)):
        cost = ours(ct, wheel, Plane.SAGITTAL, projection)
        yield row(f"Scroll sagittal {projection} of {SLAB_MM:g} mm", cost, peer(voxels, 2, reduce))
    tracemalloc.start()
    ours(ct, drag, panes=4)
    share = 1 + tracemalloc.get_traced_memory()[1] / voxels.nbytes
    tracemalloc.stop()
    yield Row(f"Arrays behind four panes, {slices:,} slices", share, "× the volume", target=1.5)
    yield row("Scroll axial PET/CT", ours(ct, wheel, pet=pet), peer(voxels, pet=uptake))
    yield row("Drag the crosshair, three planes of PET/CT", ours(ct, drag, pet=pet, panes=3))
    many = nodules(ct.image.geometry, 100)  # type: ignore[union-attr]
    yield row("Scroll through 100 outlines", ours(ct, wheel, Plane.CORONAL, findings=many))
    task = f"Paint with a ball of {BRUSH_MM:g} mm"
    yield row(task, ours(ct, drag, tool=Pen.BRUSH, findings=many[:1]))
    tilted = series("CT", voxels, tilt_degrees=15)
    yield row("Scroll sagittal, gantry tilted 15°", ours(tilted, wheel, Plane.SAGITTAL))
    oblique = series("CT", voxels, turn_degrees=10)
    yield row(
        "Scroll sagittal, stack turned 10° about each axis", ours(oblique, wheel, Plane.SAGITTAL)
    )


def rows() -> Iterator[Row]:
    theme.apply(application := QApplication([]))
    application.setQuitOnLastWindowClosed(False)
    for slices in (130, 1300):
        yield from stack_rows(slices)
    film = series("MG", noise((10, 4000, 4000), np.uint16)[:1].copy())
    for task, tool in (("Window", Tool.WINDOW), ("Pan", Tool.PAN), ("Zoom", Tool.ZOOM)):
        yield timed(f"{task}, 4,000 × 4,000 image", ours(film, drag, tool=tool), target=TARGET_MS)


if __name__ == "__main__":
    report(rows, needs_display=True)

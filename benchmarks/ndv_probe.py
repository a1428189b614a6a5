"""Shows a generated CT in ndv, and prints when it appeared and how long scrolling takes.

ndv reads no DICOM, so SimpleITK does. Without a GPU it draws through Mesa's software OpenGL.
"""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk
from PySide6.QtCore import QEventLoop
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QApplication

ICON = Path(__file__).parents[1] / "resources" / "icons" / "capsight.png"
LEVELS_HU = (-160, 240)


def main(folder: str, frames: int) -> None:
    # ndv would download its icons, so each is a local file instead.
    sys.modules["pyconify"] = SimpleNamespace(svg_path=lambda *_, **__: ICON)
    os.environ["NDV_SYNCHRONOUS"] = "1"  # The next paint is then that of the slice asked for.
    import ndv

    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(f"{folder}/0")
    image = sitk.ReadImage(files, sitk.sitkInt16)
    voxels, application = sitk.GetArrayViewFromImage(image), QApplication([])
    viewer = ndv.ArrayViewer(voxels, default_lut={"clims": LEVELS_HU})
    viewer.display_model.current_index[0] = len(voxels) // 2
    viewer.widget().resize(1920, 1080)
    viewer.show()
    canvas, painted = viewer.widget().findChild(QOpenGLWidget), []
    canvas.frameSwapped.connect(lambda: painted.append(True))

    def wait() -> None:
        painted.clear()
        canvas.update()
        while not painted:
            application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    wait()
    report = {"first_image_at": time.time()}
    middle = canvas.grabFramebuffer().pixelColor(canvas.rect().center())
    assert middle.value() > 0, "ndv shows no image"
    for axis in (0, 2) if frames else ():
        viewer.display_model.visible_axes = tuple({0, 1, 2} - {axis})
        wait()
        times_s = []
        for frame in range(1, frames + 1):
            start = time.perf_counter()
            viewer.display_model.current_index[axis] = voxels.shape[axis] // 2 - frame
            wait()
            times_s.append(time.perf_counter() - start)
        report[str(axis)] = 1000 * np.percentile(times_s, 95)
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

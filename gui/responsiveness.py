"""Keeps the interpreter from stalling the window while workers run."""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

SWITCH_INTERVAL_S = 0.0005
"""A repaint enters Python dozens of times and may wait this long for a worker at each."""
COLLECT_INTERVAL_MS = 50


def share_interpreter(parent: QObject) -> None:
    """Collect only young garbage, and only on the window's thread.

    A full collection walks all of torch, and one on a worker could delete Qt's objects there.
    """
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.disable()
    gc.freeze()
    timer = QTimer(parent, interval=COLLECT_INTERVAL_MS)
    timer.timeout.connect(_collect_young)
    timer.start()


def _collect_young() -> None:
    if gc.get_count()[0] > gc.get_threshold()[0]:
        gc.collect(1)

"""Runs the real `capsight` command and prints when its image showed and how long it stalled."""

import json
import sys
import time
from unittest.mock import patch

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage

from gui import launch
from gui.main import main
from gui.window import MainWindow

BEAT_MS = 2
QUIET_BEATS = 100


def peak_mb() -> float | None:
    from benchmarks import harness  # Late, because its imports are no part of the launch.

    return harness.peak_mb()


class ProbedWindow(MainWindow):
    """A stall is the longest wait between beats of a timer, from the first image until idle."""

    def show(self) -> None:
        super().show()
        self._first_image_at: float | None = None
        self._beat_at = self._stall_s = 0.0
        self._quiet = 0
        self._timer = QTimer(self, interval=BEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start()

    def _beat(self) -> None:
        if self._first_image_at:
            self._stall_s = max(self._stall_s, time.perf_counter() - self._beat_at)
        elif self._shows_image():
            self._first_image_at = time.time()
            self._first_image_mb = peak_mb()
        self._quiet = self._quiet + 1 if self.is_idle else 0
        if self._quiet > QUIET_BEATS:
            self._timer.stop()
            results = self.stage.reading.results if self.stage.reading else []
            report = {
                "first_image_at": self._first_image_at,
                "first_image_mb": self._first_image_mb,
                "peak_mb": peak_mb(),
                "stall_s": self._stall_s,
                "analysed": any(result.status == "ok" for result in results),
            }
            print(json.dumps(report))
            self.close()
        self._beat_at = time.perf_counter()

    def _shows_image(self) -> bool:
        """Judged by the pixels in the middle of the workspace, not by the window's word."""
        if not (workspace := self.stage.workspace):
            return False
        middle = workspace.rect().adjusted(100, 100, -100, -200)
        grey = workspace.grab(middle).toImage().convertToFormat(QImage.Format.Format_Grayscale8)
        levels = bytes(grey.scaled(32, 32).constBits())
        return sum(level > 60 for level in levels) > len(levels) / 20


if __name__ == "__main__":
    with patch.object(launch, "MainWindow", ProbedWindow):
        sys.exit(main())

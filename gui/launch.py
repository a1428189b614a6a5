"""Starting the application, and taking its screenshots."""

import signal
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from PySide6.QtCore import (
    QBuffer,
    QEventLoop,
    QSize,
    QStandardPaths,
    Qt,
    QTimer,
    qInstallMessageHandler,
)
from PySide6.QtWidgets import QApplication

from core.files import write_atomically
from core.readers.series import Kind
from gui import theme
from gui.asked import Asked
from gui.crashes import CrashReporter
from gui.preferences import Preferences
from gui.responsiveness import share_interpreter
from gui.window import MainWindow

Location = QStandardPaths.StandardLocation
SCREENSHOT_SIZE = QSize(1366, 768)
LARGEST_FIRST_SIZE = QSize(1920, 1200)
IDLE_POLL_MS = 30
IDLE_POLLS = 3
"""A repaint may start more work, such as a thumbnail, so one quiet moment is not enough."""


def launch(options: Namespace, on_screen: bool) -> int:
    """Run until the window closes. Returns the exit status."""
    application = QApplication(["capsight"])
    application.setApplicationName("Capsight")
    if not on_screen:
        qInstallMessageHandler(_print_unless_routine)
    share_interpreter(application)
    theme.apply(application)
    capturing = options.screenshot or (options.demo and not on_screen)
    settings = Path(QStandardPaths.writableLocation(Location.AppConfigLocation))
    data = Path(QStandardPaths.writableLocation(Location.AppLocalDataLocation))
    # A screenshot depends on its command line alone, and leaves nothing behind.
    store_file = None if capturing else data / "work.sqlite"
    window = MainWindow(Preferences(settings / "window.ini"), store_file=store_file)
    if options.hide_identity:
        window.identity_switch.turn(True)
    crashes = CrashReporter(window)
    crashes.install()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close_anyway))
    if options.demo:
        window.open_demo()
    elif options.paths:
        window.open_paths(options.paths, _asked(options), remember=not capturing)
    if capturing:
        window.resize(SCREENSHOT_SIZE)
    else:
        _fit_screen(window)
        window.resume_layout()
    window.show()
    try:
        if not capturing:
            return application.exec()
        saved = _capture(window, options.screenshot) if options.screenshot else _tour(window)
        for problem in window.problems():
            print(f"capsight: {problem}", file=sys.stderr)
        return int(not saved or window.has_failed or crashes.count > 0)
    finally:
        window.close_anyway()


def _fit_screen(window: MainWindow) -> None:
    """A small screen has no room to spare."""
    room = window.screen().availableSize() * 0.92
    window.resize(room.boundedTo(LARGEST_FIRST_SIZE))
    if room.width() < SCREENSHOT_SIZE.width() or room.height() < SCREENSHOT_SIZE.height():
        window.setWindowState(Qt.WindowState.WindowMaximized)


def _print_unless_routine(kind: object, context: object, message: str) -> None:
    if "propagateSizeHints" not in message:  # Qt says so of every window that is offscreen.
        print(message, file=sys.stderr)


def _asked(options: Namespace) -> Asked:
    kinds = {Kind.VOLUME} if options.at else set()
    if options.model:
        from core.analyses.registry import ANALYSES

        kinds |= {ANALYSES[model_id].kind for model_id in options.model}
    return Asked(tuple(options.model), tuple(options.at), frozenset(kinds))


def _settle(window: MainWindow) -> None:
    loop, quiet = QEventLoop(), 0
    while quiet < IDLE_POLLS and window.isVisible():
        QTimer.singleShot(IDLE_POLL_MS, loop.quit)
        loop.exec()
        quiet = quiet + 1 if window.is_idle else 0


def _capture(window: MainWindow, file: Path) -> bool:
    """Save the window once idle, with a finding selected if there is one."""
    _settle(window)
    inspector = window.inspector
    if not inspector.findings.selected:
        (inspector.findings if inspector.findings.isVisible() else inspector).step(1)
        _settle(window)
    if not window.isVisible():
        return False
    png = QBuffer()
    window.grab().save(png, "PNG")
    try:
        write_atomically(file, bytes(png.data().data()))
    except OSError as error:
        print(f"capsight: cannot write {file}: {error.strerror}", file=sys.stderr)
        return False
    return True


def _tour(window: MainWindow) -> bool:
    """Save a screenshot of every study in the browser, and print where."""
    _settle(window)
    folder = Path(tempfile.mkdtemp(prefix="capsight-screenshots-"))
    firsts = [info for info, is_heading in window.browser.series.rows if is_heading]
    for number, info in enumerate(firsts, 1):
        window.open_series(info.key)
        file = folder / f"{number}-{info.kind}.png"
        if not _capture(window, file):
            return False
        print(file, flush=True)
    return bool(firsts)

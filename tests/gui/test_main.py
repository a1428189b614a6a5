import os
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from gui import theme
from gui.main import parse

DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


@pytest.fixture
def capsight(tmp_path):
    """Runs the command on a machine without a display."""

    def run(*arguments, first="pass"):
        environment = {k: v for k, v in os.environ.items() if k not in DISPLAY_VARIABLES}
        environment |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
        environment["XDG_DATA_HOME"] = str(tmp_path / "data")
        code = f"import sys; {first}; from gui.main import main; sys.exit(main())"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)

    if sys.platform != "linux":
        pytest.skip("only Linux can be without a display")
    return run


def colours(file):
    image = QImage(str(file))
    assert image.size().toTuple() == (1366, 768)
    return {image.pixelColor(x, y).name() for x in range(1050, 1070) for y in range(40, 740)}


def test_places_may_be_negative_and_options_may_lie_between_paths():
    options = parse(["a", "--at", "-1,2.5,-3", "b", "--at=-4,5,6", "--model", "nodule"])
    assert options.at == [(-1, 2.5, -3), (-4, 5, 6)]
    assert options.paths == [Path("a"), Path("b")]


@pytest.mark.parametrize(
    "words", ["a --at 1,2", "a --at nan,1,2", "a --at", "a --model none", "--at 1,2,3", "a --demo"]
)
def test_wrong_usage_exits_with_2(words):
    with pytest.raises(SystemExit, match="2"):
        parse(words.split())


def test_without_a_display_it_says_so(capsight):
    ended = capsight()
    assert ended.returncode == 2
    assert "no display" in ended.stderr


def test_a_failed_input_gives_status_1_and_still_a_screenshot(capsight, demo, tmp_path):
    ended = capsight(demo.slide.path, tmp_path / "gone.dcm", "--screenshot", tmp_path / "s.png")
    assert ended.returncode == 1
    assert "gone.dcm: no such file" in ended.stderr
    assert theme.PANEL in colours(tmp_path / "s.png")


def test_a_slide_opens_without_stdout_and_without_torch(capsight, demo, tmp_path):
    first = "sys.stdout = sys.stderr = sys.modules['torch'] = None"
    ended = capsight(demo.slide.path, "--screenshot", tmp_path / "s.png", first=first)
    assert ended.returncode == 0
    assert (tmp_path / "s.png").exists()


def test_the_demo_saves_a_screenshot_a_study_with_the_real_models_findings(capsight, tmp_path):
    ended = capsight("--demo")
    assert (ended.returncode, ended.stderr) == (0, "")
    files = [Path(line) for line in ended.stdout.splitlines()]
    assert [file.name for file in files] == [
        "1-volume.png",
        "2-volume.png",
        "3-volume.png",
        "4-frames.png",
        "5-slide.png",
    ]
    assert not (tmp_path / "data").exists()
    marked = [theme.SELECTION in colours(file) for file in files]
    assert marked == [True, True, False, True, False]


def test_a_videos_window_leaves_the_slides_geometry_library_to_a_worker(capsight, demo, tmp_path):
    first = (
        "import threading; sys.addaudithook(lambda event, names: event == 'import' and "
        "names[0] == 'shapely' and print(threading.current_thread().name)); "
        "sys.modules['torch'] = None"
    )
    ended = capsight(demo.capsule.path, "--screenshot", tmp_path / "s.png", first=first)
    assert ended.stdout.strip() and "MainThread" not in ended.stdout

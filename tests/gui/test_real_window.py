"""The real window and the bundled models on an X server, worked by real mouse and key events."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

# The real command, which also writes down what it shows and where.
WATCHED = """
import json, sys
from pathlib import Path
from PySide6.QtCore import QTimer
from core.files import write_atomically
from gui import launch, main
from gui.panels.detail import SliderBank
from gui.panels.strip import PictureStrip

def centre(widget):
    return widget.mapToGlobal(widget.rect().center()).toTuple()

class Watched(launch.MainWindow):
    def show(self):
        super().show()
        timer = QTimer(self, interval=50)
        timer.timeout.connect(self.report)
        timer.start()

    def report(self):
        series, workspace, detail = self.browser.series, self.stage.workspace, self.inspector.detail
        rows = [series.visualItemRect(series.item(n)).center() for n in range(series.count())]
        kinds = [info.kind for info, _ in series.rows]
        state = {
            "id": self.winId(),
            "platform": launch.QApplication.platformName(),
            "idle": self.is_idle,
            "kind": workspace and workspace.series.info.kind,
            "middle": centre(self.stage),
            "rows": {kind: series.mapToGlobal(p).toTuple() for kind, p in zip(kinds, rows)},
            "tools": {i: centre(row.tool) for i, row in self.inspector.models.rows.items()},
            "armed": self.stage.place_tool.armed,
            "findings": [entry.finding.label for entry in self.inspector.findings.entries],
        }
        if bank := detail and detail.findChild(SliderBank):
            pictures = detail.findChild(PictureStrip).pictures
            state["sliders"] = [centre(slider) for slider in bank.sliders]
            state["pictures"] = [hash(bytes(image.constBits())) for _, image in pictures]
        if state["kind"] == "frames":
            state["frame"], state["playing"] = workspace.player.number, workspace.player.playing
        if state["kind"] == "slide":
            state["zoom"], state["x"] = workspace.view.zoom, workspace.view.centre_px.x()
        write_atomically(Path(sys.argv[1]), json.dumps(state).encode())

launch.MainWindow = Watched
sys.exit(main.main(sys.argv[2:]))
"""


@pytest.fixture
def display():
    if missing := [tool for tool in ("Xvfb", "xdotool") if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {' and '.join(missing)}")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


class User:
    def __init__(self, process, environment, state_file):
        self.process, self._environment, self._state_file = process, environment, state_file

    def do(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self._environment, check=True)

    def click(self, point):
        self.do("mousemove", *point, "click", 1)

    def drag(self, point, across):
        self.do("mousemove", *point, "mousedown", 1, "sleep", 0.1)
        self.do("mousemove", point[0] + across, point[1], "sleep", 0.1, "mouseup", 1)

    def sees(self, expected):
        state, deadline = None, time.monotonic() + 120
        while time.monotonic() < deadline and self.process.poll() is None:
            if self._state_file.exists() and expected(
                state := json.loads(self._state_file.read_text())
            ):
                return state
            time.sleep(0.03)
        raise AssertionError(f"the window showed {state}")


@pytest.fixture
def user(display, demo, tmp_path):
    environment = os.environ | {
        "DISPLAY": display,
        "XDG_DATA_HOME": str(tmp_path),
        "QT_QPA_PLATFORM": "xcb",
        "XDG_CONFIG_HOME": str(tmp_path),
    }
    paths = [demo.chest.ct_path, demo.capsule.path, demo.slide.path]
    command = [sys.executable, "-c", WATCHED, tmp_path / "state.json", *paths]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        yield User(process, environment, tmp_path / "state.json")
        process.kill()


def test_a_reader_works_through_three_studies(user, demo):
    state = user.sees(lambda s: s["tools"].get("nodule") and s["idle"])
    assert state["platform"] == "xcb"
    user.do("windowfocus", state["id"])
    user.click(state["tools"]["nodule"])
    user.sees(lambda s: s["armed"] == "nodule")
    user.click((state["middle"][0] - 150, state["middle"][1] - 60))
    before = user.sees(lambda s: "sliders" in s and s["idle"])
    assert before["findings"] == ["Suspicion of malignancy"]
    assert len(before["sliders"]) == 16
    user.drag(before["sliders"][0], 50)
    after = user.sees(lambda s: s["pictures"][1] != before["pictures"][1])
    assert after["pictures"][0] == before["pictures"][0]

    user.click(state["rows"]["frames"])
    user.sees(lambda s: s.get("frame") and s["findings"] and s["idle"])
    user.do("key", "bracketright")
    user.sees(lambda s: not s["playing"] and s["frame"] in demo.capsule.bleeding_frames)

    user.click(state["rows"]["slide"])
    before = user.sees(lambda s: "zoom" in s and s["idle"])
    assert before["findings"] == []
    user.do("mousemove", *state["middle"], "click", "--repeat", 4, "--delay", 10, 4)
    before = user.sees(lambda s: s["zoom"] > 2.5 * before["zoom"])
    user.drag(state["middle"], 120)
    user.sees(lambda s: s["x"] < before["x"] - 100 / before["zoom"])

    user.do("key", "ctrl+q")
    assert user.process.wait(60) == 0
    assert "Traceback" not in user.process.stderr.read()

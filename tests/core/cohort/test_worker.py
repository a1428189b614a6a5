import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from core.phantoms.cohort import write_patient

pytestmark = pytest.mark.usefixtures("sabotage")
CLI = Path(sys.executable).with_name("capsight-cli")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_crash_costs_one_series_and_not_the_patients_other_study(analyze, tree):
    write_patient(tree / "p1" / "later", 7, PatientID="PHANTOM-1", PatientName="PHANTOM^Number1")
    (tree / "p1" / "pet" / "crash").touch()
    ran = analyze(tree / "p1")
    done = [Path(one["sources"][0]).parent.name for one in ran.results if one["status"] == "ok"]
    assert (ran.status, done) == (1, ["later"])
    (failure,) = (one for one in ran.results if one["status"] == "failed")
    assert failure["sources"] == [str(tree / "p1" / "pet")]
    assert "crashed (Abort" in failure["reason"]


def test_a_crash_while_cataloguing_fails_that_file(analyze, tree, tmp_path):
    (video := tmp_path / "crash.mp4").write_bytes(b"\0\0\0\x18ftypmp42")
    ran = analyze(video, tree)
    assert [one["status"] for one in ran.results] == ["ok", "ok", "ok", "failed"]
    assert ran.results[-1]["reason"].startswith(f"{video}: work on it crashed")


def test_a_hang_that_holds_the_interpreter_is_ended(analyze, tree):
    (tree / "p0" / "pet" / "hang").touch()
    ran = analyze(tree, "--timeout", 5)
    assert ran.status == 1 and sum(one["status"] == "ok" for one in ran.results) == 2
    assert ran.results[-1]["reason"].endswith("pet: work on it made no progress for 5 s")


@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_run_goes_on_to_the_same_output(
    analyze, analysed, tree, out, tmp_path, start, waiting, until, contents, sent, status
):
    analyze(tree, "--set", "threshold_percent=50")
    (tree / "p1" / "pet" / "wait").touch()
    command = start(
        *(CLI, "analyze", tree, "--out", out, "--workers", 1),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    pid, _ = waiting(tree / "p1" / "pet")
    until(lambda: (out / "hotspots-1.png").exists())
    assert "Another run is writing" in analyze(tree).err
    command.send_signal(getattr(signal, sent))
    assert (b"Traceback" in command.communicate()[1], command.returncode) == (False, status)
    until(lambda: has_ended(pid))
    assert not {"findings.json", "results.csv", "2", "3"} & contents(out).keys()

    analysed.clear()
    assert (analyze(tree).status, analysed) == (0, ["p1", "p2"])
    analyze(tree, out=tmp_path / "whole")
    assert contents(out) == contents(tmp_path / "whole")


def test_a_killed_worker_costs_nothing_but_files_that_change_meanwhile_fail(
    tree, out, start, waiting
):
    (tree / "p0" / "pet" / "wait").touch()
    command = start(CLI, "analyze", tree, "--out", out, "--workers", 1, stderr=subprocess.PIPE)
    pid, _ = waiting(tree / "p0" / "pet")
    shutil.rmtree(tree / "p2" / "ct")
    os.kill(pid, signal.SIGKILL)
    (tree / "p0" / "pet" / "wait").unlink()
    said = command.communicate()[1].decode()
    assert command.returncode == 1 and said.count("hotspots: 1 finding") == 2
    assert "p2/pet: its files have changed since the run began" in said


def test_an_installed_build_is_its_own_worker(analyze, tree, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(CLI))
    assert [one["status"] for one in analyze(tree, "--workers", 1).results] == ["ok"] * 3

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from core import BUNDLED_WEIGHTS
from core.analyses.registry import ANALYSES
from core.cohort import cluster as module
from core.cohort.job import Job, Weights
from core.runtime.store import ModelStore

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(sabotage, start, until, tmp_path, monkeypatch):
    """Starts a scheduler and two workers, and gives its address and a way to add another."""
    from distributed import Client

    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path / "dask"))
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    file = tmp_path / "scheduler.json"
    start("-m", "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, **QUIET)

    def add_worker():
        options = "--no-nanny", "--nthreads", 1, "--scheduler-file", file
        return start("-m", "dask", "worker", *LOOPBACK, *options, cwd=tmp_path / "site", **QUIET)

    until(lambda: file.exists() and file.read_text().strip().endswith("}"))
    workers, address = [add_worker(), add_worker()], json.loads(file.read_text())["address"]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=90)
    return address, workers, add_worker


def test_a_cluster_that_loses_a_worker_gives_the_results_of_a_local_run(
    analyze, analysed, cluster, tree, out, tmp_path, waiting, contents, monkeypatch
):
    address, workers, add_worker = cluster
    monkeypatch.chdir(tree.parent)  # The workers began elsewhere.
    analyze("tree", out=tmp_path / "local")
    held = tree / "p1" / "pet"
    (held / "wait").touch()

    def kill_its_worker():
        _, pid = waiting(held)
        assert pid in [one.pid for one in workers]
        os.kill(pid, signal.SIGKILL)
        (held / "wait").unlink()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_its_worker)
        ran = analyze("tree", "--scheduler", address)
        killing.result()
    assert (ran.status, len(analysed)) == (0, 3)
    assert sorted(one.poll() or 0 for one in workers) == [-signal.SIGKILL, 0]
    assert contents(out) == contents(tmp_path / "local")

    # One study now ends each of Dask's workers that is given it, of which a third is left.
    shutil.rmtree(out)
    (tree / "p0" / "pet" / "kill-parent").touch()
    add_worker(), add_worker()
    ran = analyze("tree", "--scheduler", address)
    assert [one["status"] for one in ran.results] == ["ok", "ok", "failed", "failed"]
    assert all("p0" in one["reason"] and "workers died" in one["reason"] for one in ran.results[2:])

    monkeypatch.setattr(module, "__version__", "99")
    ran = analyze("tree", "--scheduler", address, out=tmp_path / "refused")
    assert ran.status == 1 and "The worker at tcp://127.0.0.1" in ran.err and "not 99" in ran.err
    assert not (tmp_path / "refused").exists()


def test_a_worker_must_have_the_weights_and_see_the_paths(tmp_path):
    shutil.copy(BUNDLED_WEIGHTS / "petct.json", tmp_path)
    job = Job(Weights.of(ModelStore(tmp_path, lambda name: name not in ANALYSES)))
    assert module._fault(module.__version__, job, [tmp_path, None]) == ""
    assert "does not see" in module._fault(module.__version__, job, [tmp_path / "absent"])
    (tmp_path / "petct.json").unlink()
    assert "same weights" in module._fault(module.__version__, job, [])


def test_without_dask_the_extra_is_named(analyze, tree, out, monkeypatch):
    monkeypatch.delitem(sys.modules, "core.cohort.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    ran = analyze(tree, "--scheduler", "never-reached")
    assert (ran.status, "'cluster'" in ran.err, out.exists()) == (2, True, False)

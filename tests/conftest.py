import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of real public data. Without it a test is skipped, or fails in CI."""
    folder = Path(os.environ.get("CAPSIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CAPSIGHT_REQUIRE_DATA") else pytest.skip
        stop(f"no real data at {folder}; set CAPSIGHT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    from core.phantoms.demo import write_demo

    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def runtime():
    from core.runtime.runtime import Runtime

    return Runtime()


@pytest.fixture
def open_series():
    """Opens a path's first series, and closes it after the test."""
    from core.readers.catalogue import scan
    from core.readers.series import OpenSeries

    with ExitStack() as stack:

        def open_series(path):
            series = scan([path]).series[0]
            return OpenSeries(series.info, stack.enter_context(closing(series.open())))

        yield open_series


@pytest.fixture(autouse=True)
def private_folders(monkeypatch, tmp_path_factory):
    """No cached score, saved work or chosen model of the user's reaches a test."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("CAPSIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))

import os
import shutil
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from core.analyses.bleeding import cache
from core.analyses.registry import ANALYSES
from core.errors import CancelledError
from core.progress import Progress
from core.readers import pictures

BLEEDING = ANALYSES["bleeding"]
FRAMES = 70


@pytest.fixture
def entries():
    return lambda: sorted(Path(os.environ["CAPSIGHT_CACHE_DIR"], "scores").iterdir())


@pytest.fixture
def study(tmp_path, demo, open_series, monkeypatch):
    monkeypatch.setattr(cache, "SETTLED_NS", 0)
    folder, frames = tmp_path / "DOE^JANE", open_series(demo.capsule.path).image
    folder.mkdir()
    for number in range(FRAMES):
        small = cv2.resize(frames.frame(number), (64, 64))
        cv2.imwrite(str(folder / f"img ({number}).bmp"), small[..., ::-1])
    return folder


@pytest.fixture
def analyse(open_series, runtime, monkeypatch):
    """Gives the track, the heatmap and how many frames went through the network."""
    from core.runtime.engine import Engine

    counts, run = [], Engine.__call__
    monkeypatch.setattr(Engine, "__call__", lambda e, x: counts.append(len(x)) or run(e, x))

    def analyse(path, progress=None):
        counts.clear()
        result = BLEEDING.run(BLEEDING.request(open_series(path)), runtime, progress)
        return *result.overlays, sum(counts)

    return analyse


def test_a_study_is_scored_once_even_if_moved_or_zipped(study, analyse, open_series, runtime):
    assert not BLEEDING.is_remembered(BLEEDING.request(open_series(study)), runtime)
    first, first_heat, scored = analyse(study)
    assert scored == FRAMES
    assert BLEEDING.is_remembered(BLEEDING.request(open_series(study)), runtime)
    with zipfile.ZipFile(study.with_suffix(".zip"), "w") as archive:
        for file in study.iterdir():
            archive.write(file, f"frames/{file.name}")
    for path in (study.with_suffix(".zip"), study.rename(study.with_name("moved"))):
        track, heat, scored = analyse(path)
        assert scored == 0
        np.testing.assert_equal(vars(track.looks), vars(first.looks))
        np.testing.assert_equal((track.scores, heat.at(65)), (first.scores, first_heat.at(65)))


def test_a_file_changed_in_place_with_its_size_and_date_kept_is_scored_again(study, analyse):
    before = analyse(study)[0].scores
    changed, seen = study / "img (3).bmp", (study / "img (3).bmp").stat()
    changed.write_bytes((study / "img (65).bmp").read_bytes())
    if sys.platform != "win32":  # Which has no time of last change beside the one set here.
        os.utime(changed, ns=(seen.st_atime_ns, seen.st_mtime_ns))
    assert analyse(study)[0].scores[3] == pytest.approx(before[65], abs=0.02)


@pytest.mark.parametrize("field", ["sha256", "calibration"])
def test_another_model_never_gets_these_scores(study, analyse, runtime, monkeypatch, field):
    analyse(study)
    card = runtime.models.card("bleeding")
    other = {
        "sha256": "0" * 64,
        "calibration": card.calibration.model_copy(update={"intercept": 9}),
    }
    monkeypatch.setattr(
        runtime.models, "card", lambda _: card.model_copy(update={field: other[field]})
    )
    assert analyse(study)[2] == FRAMES


def test_an_interrupted_run_resumes(study, analyse):
    progress = Progress(lambda done, total: done >= 56 and progress.cancel())
    with pytest.raises(CancelledError):
        analyse(study, progress)
    track, _, scored = analyse(study)
    assert 0 < scored < FRAMES
    assert np.isfinite(track.scores).all()


@pytest.mark.parametrize("harm", ["truncate", "flip", "swap"])
def test_damaged_entries_are_scored_again(study, analyse, entries, harm):
    before = analyse(study)[0].scores
    contents = [entry.read_bytes() for entry in entries()]
    for index, entry in enumerate(entries()):
        own = contents[index]
        flipped = own[:-1] + bytes([own[-1] ^ 1])
        entry.write_bytes(
            {"truncate": own[:20], "flip": flipped, "swap": contents[index - 1]}[harm]
        )
    track, _, scored = analyse(study)
    assert (track.scores, scored) == (pytest.approx(before), FRAMES)
    assert analyse(study)[2] == 0


def test_a_folder_that_cannot_be_written_costs_only_time(study, analyse, monkeypatch):
    monkeypatch.setenv("CAPSIGHT_CACHE_DIR", str(study / "img (0).bmp"))
    assert [analyse(study)[2] for _ in range(2)] == [FRAMES, FRAMES]


def test_a_frame_that_failed_once_is_scored_when_it_can_be_read(study, analyse, monkeypatch):
    decode = pictures._decode
    with monkeypatch.context() as patch:
        patch.setattr(pictures, "_decode", lambda f: None if "(40)" in f.name else decode(f))
        assert np.flatnonzero(analyse(study)[0].unreadable).tolist() == [40]
        assert analyse(study)[2] == 0
    assert np.isfinite(analyse(study)[0].scores).all()


def test_it_is_private_nameless_and_bounded(study, analyse, entries, monkeypatch):
    analyse(study)
    assert sys.platform == "win32" or entries()[0].parent.stat().st_mode & 0o077 == 0
    assert not any(b"DOE" in entry.read_bytes() + entry.name.encode() for entry in entries())
    monkeypatch.setattr(cache, "MOST_BYTES", limit := 6 * cache.LEAST_ENTRY_BYTES)
    shutil.copy(study / "img (1).bmp", study / "img (70).bmp")
    analyse(study)
    assert 0 < len(entries()) <= 6
    assert sum(entry.stat().st_size for entry in entries()) <= limit

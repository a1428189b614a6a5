import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass

import pytest

from core.readers.fingerprint import Fingerprint
from core.review import database, store
from core.review.store import Store
from core.review.work import RecordKind

KILLS = int(os.environ.get("CAPSIGHT_KILLS", "5"))


@dataclass(frozen=True)
class Note:
    text: str
    at: tuple[float, float] = (0.0, 0.0)


NOTES = RecordKind("note", Note)


def series(name="a"):
    return Fingerprint("identifiers", {"0": name})


def notes_of(opened, name="a"):
    return opened.load(series(name)).records(NOTES)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data" / "work.sqlite"


@pytest.fixture
def notices():
    return []


@pytest.fixture
def launch(file, notices, monkeypatch):
    monkeypatch.setattr(store, "RETRY_S", 0.02)
    monkeypatch.setattr(database, "BUSY_WAIT_S", 0.2)
    stores = []

    def launch():
        stores.append(Store(file, on_notice=notices.append))
        return stores[-1]

    yield launch
    for each in stores:
        each.close()


@pytest.fixture
def saved(launch):
    first = launch()
    notes_of(first).put("1", Note("first"))
    first.close()


def run_sql(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_changes_reach_the_disk_unasked_and_keep_their_order(launch):
    first = launch()
    notes, odd = notes_of(first), Note("'); DROP TABLE records; -- 結節 \0 \udc80", (0.1, 1e-300))
    for name in "zyxw":
        notes.put(name, Note(name))
    notes.put("z", odd)
    notes.delete("y")
    notes.delete("never there")
    notes.put("\ud800", odd)
    notes.delete("\ud800")
    wait_until(lambda: not first.unsaved)
    assert list(notes_of(launch()).items()) == [("z", odd), ("x", Note("x")), ("w", Note("w"))]
    assert not notes_of(launch(), "b")


def test_looking_makes_no_file_and_saving_makes_a_private_one(launch, file):
    opened = launch()
    notes = notes_of(opened)
    opened.delete([series()])
    assert not file.parent.exists()
    notes.put("1", Note(""))
    assert opened.flush()
    if os.name == "posix":
        assert [path.stat().st_mode & 0o777 for path in (file.parent, file)] == [0o700, 0o600]


def test_deleted_work_leaves_no_trace_and_other_series_stay(launch, file):
    opened = launch()
    notes_of(opened).put("1", Note("secret" * 2000))
    notes_of(opened, "b").put("1", Note("kept"))
    opened.flush()
    notes_of(opened).put("2", Note("secret"))
    opened.delete([series()])
    opened.close()
    assert not any(b"secret" in path.read_bytes() for path in file.parent.iterdir())
    assert [len(notes_of(launch(), name)) for name in "ab"] == [0, 1]


def test_two_instances_both_save(launch):
    both = launch(), launch()
    notes = [notes_of(each) for each in both]
    for number in range(40):
        notes[number % 2].put(str(number), Note(""))
    wait_until(lambda: not any(each.unsaved for each in both))
    assert len(notes_of(launch())) == 40


def test_a_locked_file_delays_saving_but_not_the_reader(launch, saved, file):
    opened = launch()
    notes = notes_of(opened)
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        notes.put("2", Note("second"))
        wait_until(lambda: "locked" in opened.problem)
    wait_until(lambda: not opened.unsaved)
    assert list(notes_of(launch())) == ["1", "2"]


def test_on_a_full_disk_work_is_held_until_there_is_room(launch, saved, monkeypatch):
    def cramped(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    opened = launch()
    with monkeypatch.context() as full:
        full.setattr(sqlite3, "connect", cramped)
        notes_of(opened).put("2", Note("x" * 50_000))
        assert not opened.flush()
        assert opened.problem.endswith("work.sqlite is full.")
        assert list(notes_of(opened)) == ["1", "2"]
        assert list(notes_of(launch())) == ["1"]
    wait_until(lambda: not opened.unsaved)
    assert not opened.problem
    assert list(notes_of(launch())) == ["1", "2"]


def test_a_folder_that_cannot_be_made_is_named(launch, file):
    file.parent.write_text("in the way")
    opened = launch()
    notes_of(opened).put("1", Note(""))
    assert not opened.flush()
    assert str(file) in opened.problem


def test_a_newer_store_is_left_as_it_is(launch, saved, file, notices):
    run_sql(
        file,
        """PRAGMA user_version = 2; PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = sql || ' WITH NEW SYNTAX' WHERE name = 'records'""",
    )
    before, opened = file.read_bytes(), launch()
    notes_of(opened).put("1", Note("overwritten"))
    assert not opened.flush()
    with pytest.raises(database.StoreError, match="newer version"):
        opened.delete([series()])
    assert "newer version" in opened.problem
    assert "newer version" in notices[0]
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "least_left"),
    [
        (lambda whole: b"not a database" * 100, 0),
        (lambda whole: whole[:60] + bytes(12) + whole[72:], 20),
        (lambda whole: whole[:-4096], 15),
        (lambda whole: whole[:-4096] + b"\xff" * 4096, 15),
    ],
)
def test_a_damaged_store_is_kept_and_what_it_still_holds_goes_on(
    launch, file, notices, damage, least_left
):
    first, names = launch(), [str(number) for number in range(20)]
    for name in names:
        notes_of(first, name).put("1", Note(name * 1500))
    first.close()
    file.write_bytes(damaged := damage(file.read_bytes()))
    second = launch()
    assert sum(len(notes_of(second, name)) for name in names[::-1]) >= least_left
    notes_of(second).put("new", Note(""))
    assert second.flush()
    [aside] = file.parent.glob("*damaged*")
    assert aside.read_bytes() == damaged
    assert [str(aside) in notice for notice in notices] == [True]
    assert list(notes_of(launch())) == ["new"]


def test_records_that_this_version_cannot_use_stay(launch, saved, file, notices):
    run_sql(
        file,
        """INSERT INTO records VALUES (NULL, 1, 'note', 'bad', '{"text": 5', ''),
            (NULL, 1, 'note', 'wider', '{"text": "t", "colour": "red"}', ''),
            (NULL, 1, 'later', 'x', '{}', '')""",
    )
    opened = launch()
    notes = notes_of(opened)
    assert dict(notes) == {"1": Note("first"), "wider": Note("t")}
    assert len(notices) == 1
    notes.delete("1")
    opened.flush()
    assert [row[1] for row in database.Database(file).read(series())] == ["bad", "wider", "x"]


# Each step adds a pair of records and deletes a scratch one, then says when it is acknowledged.
WRITER = """
import itertools, sys, time
from pathlib import Path
from core.readers.fingerprint import Fingerprint
from core.review.store import Store
from core.review.work import Change

store = Store(Path(sys.argv[1]))
work = store.load(Fingerprint("identifiers", {"0": sys.argv[2]}))
for step in itertools.count():
    with work.together():
        work.note(Change("left", str(step), '"%s"' % ("x" * 3000)))
        work.note(Change("right", str(step), "0"))
        work.note(Change("scratch", str(step), "0"))
        work.note(Change("scratch", str(step - 1), None))
    while store.unsaved:
        time.sleep(0.0002)
    print(step, flush=True)
"""


def test_a_kill_at_any_moment_loses_no_acknowledged_change(file):
    moments, acknowledged = random.Random(0), {}
    for name in map(str, range(KILLS)):
        command = [sys.executable, "-c", WRITER, file, name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            first = writer.stdout.readline()
            time.sleep(moments.uniform(0, 0.05))
            writer.kill()
            acknowledged[name] = len((first + writer.stdout.read()).split())
    for name, steps in acknowledged.items():
        rows = database.Database(file).read(series(name))
        ids = {
            kind: [int(row[1]) for row in rows if row[0] == kind]
            for kind in ("left", "right", "scratch")
        }
        assert 0 < steps <= len(ids["left"]) <= steps + 1
        assert ids["left"] == ids["right"] == list(range(len(ids["left"])))
        assert ids["scratch"] == ids["left"][-1:]
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not list(file.parent.glob("*damaged*"))

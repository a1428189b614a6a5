import threading

import numpy as np
import pytest

from core.images.ahead import ReadAhead


def test_the_next_is_read_once_and_on_another_thread():
    ahead, reads = ReadAhead(2), []

    def read(number):
        reads.append((number, threading.current_thread() is threading.main_thread()))
        return np.array(number)

    assert [ahead.get(read, *step, "same") for step in ((3, 4), (3, 4), (4, None))] == [3, 3, 4]
    assert reads == [(3, True), (4, False)]


def test_nothing_piles_up_behind_a_slow_read():
    ahead, reads, release = ReadAhead(9), [], threading.Event()

    def read(number):
        reads.append(number)
        return np.array(number != 1 or release.wait(30))

    for number in (0, 10, 20):
        ahead.get(read, number, number + 1, "same")
    release.set()
    assert ahead.get(read, 1, None, "same")
    assert sorted(reads) == [0, 1, 10, 20]


def test_a_failure_shows_only_when_its_array_is_wanted():
    ahead = ReadAhead(2)
    assert ahead.get(lambda number: np.array(1 / number), 1, 0, "same") == 1
    with pytest.raises(ZeroDivisionError):
        ahead.get(np.array, 0, None, "same")

import threading
import time
from contextlib import closing

import pytest

from ifckt_ray.utils import threads
from ifckt_ray.utils.threads import chain_on_threads, map_on_threads, usable_cores

WAIT = 60


def test_items_are_worked_on_at_once_and_come_in_order_before_an_error():
    together, found = threading.Barrier(3, timeout=WAIT), []

    def items():
        yield from range(4)
        raise KeyError

    def double(number):
        if number < 3:
            together.wait()
        return 2 * number

    with pytest.raises(KeyError):
        found.extend(map_on_threads(double, items(), 3))
    assert found == [0, 2, 4, 6]


def test_no_item_is_taken_until_a_thread_is_free():
    ended = []

    def items():
        for number in range(12):
            assert number - len(ended) < 3
            yield number

    assert len(list(map_on_threads(lambda number: time.sleep(0.01) or ended.append(number), items(), 3))) == 12


def test_a_later_generator_that_ends_first_waits_for_its_turn_and_so_does_its_error():
    second_has_ended, found = threading.Event(), []

    def letters(word, is_stopped):
        assert word != "ab" or second_has_ended.wait(WAIT)
        yield from word
        second_has_ended.set()
        if word == "ef":
            raise KeyError

    with pytest.raises(KeyError):
        found.extend(chain_on_threads(letters, ["ab", "cd", "", "x", "y", "ef", "gh"], 2, 9))
    assert "".join(found) == "abcdxyef"


def test_closing_ends_the_generators_that_wait_for_room_or_yield_nothing():
    made, before = [], threading.active_count()

    def endless(kind, is_stopped):
        while not is_stopped():
            if kind == "busy":
                made.append(kind)
                yield kind

    with closing(chain_on_threads(endless, ["busy", "silent", "busy", "busy"], 3, 5)) as results:
        assert next(results) == "busy"
    assert len(made) <= 1 + 2 * (5 + 1) and threading.active_count() <= before


def test_a_containers_limit_is_the_number_of_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "CPU_QUOTA", tmp_path / "cpu.max")
    cores = usable_cores()
    for limit, expected in (("50000 100000\n", 0.5), ("max 100000\n", cores), ("99900000 100000\n", cores)):
        (tmp_path / "cpu.max").write_text(limit)
        assert usable_cores() == expected

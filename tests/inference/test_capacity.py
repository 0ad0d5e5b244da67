"""What a live `predict` says about the cores that it needs. The clocks here are the test's own."""

import logging
from types import SimpleNamespace

import pytest

from ifckt_ray.data.live import Load
from ifckt_ray.inference import capacity
from ifckt_ray.inference.capacity import Capacity, Need

HALF_A_CORE = Load(cameras=12, cores=0.5, dropped=0)


@pytest.fixture
def watched(monkeypatch, caplog):
    """Return the log of twelve cameras that take half a core to decode, and whose counts take these CPU times."""
    monkeypatch.setattr(capacity, "usable_cores", lambda: 2)
    caplog.set_level(logging.INFO)

    def watch(counts, threads=1, load=HALF_A_CORE):
        now = SimpleNamespace(clock=100.0, counting=7.0, decoding=0.0)
        clocks = {"monotonic": lambda: now.clock, "thread_time": lambda: now.counting if threads > 1 else 0}
        clocks["process_time"] = lambda: threads * now.counting + now.decoding
        monkeypatch.setattr(capacity, "time", SimpleNamespace(**clocks))
        cameras = SimpleNamespace(cpu_seconds=lambda: now.decoding, load=lambda: load)
        measure, said_after = Capacity(cameras, 1, threads, is_light=False), []
        for seconds in counts:
            with measure.measuring():
                now.clock, now.counting, now.decoding = now.clock + 1, now.counting + seconds, now.decoding + 0.5
            measure.say_if_due()
            said_after.append(len(caplog.records))
        measure.say()
        return said_after, [(record.levelname, record.message) for record in caplog.records]

    return watch


@pytest.mark.parametrize("threads", [1, 2])
def test_the_need_is_said_once_after_a_few_seconds_and_leaves_out_the_first_count(watched, threads):
    need = "Counting 12 cameras at --fps 1 needs about 0.74 cores: 0.50 to decode, and 0.24 to count."
    assert watched([3] + 6 * [0.02], threads) == ([0, 0, 0, 0, 1, 1, 1], [("INFO", f"{need} This machine has 2.")])


def test_a_need_beyond_the_cores_is_a_warning_with_a_rate_that_fits(watched):
    ((level, text),) = watched([2])[1]
    assert level == "WARNING" and "about 24 cores" in text and "--fps 0.05," in text and "preset=edge" in text
    assert "sub-stream" not in text and Need(12, 0.05, 0.5, 2).fits(2)


def test_frames_that_are_dropped_although_the_cores_suffice_are_a_warning(watched):
    ((level, text),) = watched(6 * [0.02], load=HALF_A_CORE._replace(dropped=0.5))[1]
    assert level == "WARNING" and "50% of the frames" in text and "other programs" in text


def test_nothing_is_said_without_a_count_or_without_a_live_camera(watched):
    assert watched([])[1] == watched([1], load=None)[1] == []


def test_the_cures_follow_what_takes_the_time():
    decoding, counting = (", ".join(Need(12, 1, cores, 0.1).cures(1, True, True)) for cores in (6, 0.1))
    assert "a lower --fps" in decoding and "sub-stream" in decoding and "ONNX" not in decoding
    assert "ONNX" in counting and "preset=edge" not in counting and "sub-stream" not in counting
    assert "ONNX" not in ", ".join(Need(12, 1, 0.1, 0.1).cures(1, True, False))

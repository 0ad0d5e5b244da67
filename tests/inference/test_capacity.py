"""What a live `predict` says about the cores that it needs. The clocks here are the test's own."""

import logging
from types import SimpleNamespace

import pytest

from ifckt_ray.inference import capacity
from ifckt_ray.inference.capacity import Capacity, Need


@pytest.fixture
def watched(monkeypatch, caplog):
    """Return the log of twelve cameras that take half a core to decode, and whose counts take these CPU times."""
    monkeypatch.setattr(capacity, "usable_cores", lambda: 2)
    caplog.set_level(logging.INFO)

    def watch(counts, cameras=12):
        now = SimpleNamespace(clock=100.0, process=7.0, decoding=0.0)
        clocks = SimpleNamespace(monotonic=lambda: now.clock, process_time=lambda: now.process)
        monkeypatch.setattr(capacity, "time", clocks)
        cameras = SimpleNamespace(cpu_seconds=lambda: now.decoding, decoding_load=lambda n=cameras: (n, 0.5))
        measure, said_after = Capacity(cameras, 1, is_light=False), []
        for seconds in counts:
            now.clock, now.process, now.decoding = now.clock + 1, now.process + 0.5 + seconds, now.decoding + 0.5
            measure.note_count()
            measure.say_if_due()
            said_after.append(len(caplog.records))
        measure.say()
        return said_after, [(record.levelname, record.message) for record in caplog.records]

    return watch


def test_the_need_is_said_once_after_a_few_seconds_and_leaves_out_the_first_count(watched):
    need = "Counting 12 cameras at --fps 1 needs about 0.74 cores: 0.50 to decode, and 0.24 to count."
    assert watched([3] + 6 * [0.02]) == ([0, 0, 0, 0, 1, 1, 1], [("INFO", f"{need} This machine has 2.")])


def test_a_need_beyond_the_cores_is_a_warning_with_a_rate_that_fits(watched):
    ((level, text),) = watched([2])[1]
    assert level == "WARNING" and "about 24 cores" in text and "--fps 0.05," in text and "preset=edge" in text
    assert "sub-stream" not in text and Need(12, 0.05, 0.5, 2).fits(2)


def test_nothing_is_said_without_a_count_or_without_a_live_camera(watched):
    assert watched([])[1] == watched([1], cameras=0)[1] == []


def test_the_cures_follow_what_takes_the_time():
    decoding, counting = (", ".join(Need(12, 1, cores, 0.1).cures(1, True, True)) for cores in (6, 0.1))
    assert "a lower --fps" in decoding and "sub-stream" in decoding and "ONNX" not in decoding
    assert "ONNX" in counting and "preset=edge" not in counting and "sub-stream" not in counting
    assert "ONNX" not in ", ".join(Need(12, 1, 0.1, 0.1).cures(1, True, False))

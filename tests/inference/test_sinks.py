"""`predict` passes one stream of readings to each of its sinks."""

import json
import os
import sys

import pytest

from ifckt_ray import Counter, load_counter
from ifckt_ray.commands import predict as command
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import PredictOptions
from ifckt_ray.inference.sinks import SINKS, terminal
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera, endless
from tests.helpers import film, picture


class Toy(Sink):
    """A new output: the camera and the count of each frame, beside the table."""

    options = ("csv",)

    def open(self):
        self.file = self.held.enter_context(open(f"{self.readings.options.csv}.toy", "w"))  # noqa: SIM115

    def write(self, event):
        if isinstance(event, CountedFrame):
            print(json.dumps([event.input.camera, event.reading.people]), file=self.file)


@pytest.fixture
def site(tmp_path):
    picture(tmp_path / "site/a.png")
    film(tmp_path / "site/b.mov", [0, 1000, 2000])
    return tmp_path / "site"


def test_a_new_sink_gets_the_rows_of_files_of_the_table_and_of_streams(ifckt, finished, site, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "SINKS", [*SINKS, Toy])
    outputs = "--csv", tmp_path / "a.csv", "--maps", tmp_path / "maps", "--json"
    first = ifckt("predict", finished.output, site, *outputs).json()
    (tmp_path / "maps/b/000001.000.npy").unlink()  # so this frame is counted again, between two stored ones
    with HttpCamera(endless) as camera:
        rows = ifckt("predict", finished.output, site, f"gate={camera.url}", "--duration=0.1", *outputs).json()
    assert rows[:4] == first and [row["camera"] for row in rows] == ["site", "b", "b", "b", "gate"]
    written = list(map(json.loads, (tmp_path / "a.csv.toy").read_text().splitlines()))
    assert written == [[row["camera"], row["count"]] for row in rows]


def test_each_row_is_printed_before_the_next_frame_is_counted(ifckt, finished, site, monkeypatch):
    steps, estimate, describe = [], Counter.estimate, terminal._describe
    monkeypatch.setattr(Counter, "estimate", lambda *given: steps.append("count") or estimate(*given))
    monkeypatch.setattr(terminal, "_describe", lambda row: steps.append("print") or describe(row))
    assert len(ifckt("predict", finished.output, site).out.splitlines()) == 4 and steps == ["count", "print"] * 4


def test_rows_that_a_cluster_counts_out_of_turn_are_printed_in_order(ifckt, finished, site, monkeypatch):
    def backwards(engine, tasks, predictor, device):
        for task in tasks[::-1]:
            yield from predictor(counter, task)

    counter = load_counter(finished.output)
    monkeypatch.setattr("ifckt_ray.runtime.ray.counting.count_on_ray", backwards)
    assert ifckt("predict", finished.output, site, "--runtime=ray", "--json").json() == list(counter.predict(site))


def test_a_closed_pipe_does_not_cut_the_table_short(finished, site, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with pytest.raises(BrokenPipeError), open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        command.predict(Location.of(finished.output), [str(site)], PredictOptions(csv=Location.of(tmp_path / "a.csv")))
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + 4

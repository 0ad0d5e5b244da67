"""JSON Lines, and the manual's service."""

import json
import shlex
import sys

import typer

from ifckt_ray.cli import app
from ifckt_ray.inference.rows import json_row
from tests.dashboards import example, program
from tests.helpers import film, run_program
from tests.inference.sinks.conftest import frame


def test_json_lines_are_the_rows_of_json(ifckt, model, tmp_path):
    command = "predict", model, film(tmp_path / "a.mov", [0, 1000, 2000])
    assert list(map(json.loads, ifckt(*command, "--jsonl").out.splitlines())) == ifckt(*command, "--json").json()
    assert "one of them" in ifckt(*command, "--json", "--jsonl").refusal()


def test_the_filter_prints_what_needs_attention():
    frames = frame("calm", 100), frame("full", 101), frame("dark", 0, "dark")
    _, *arguments = shlex.split(example("| jq").partition("|")[2])
    lines = "".join(json.dumps(json_row(*one.entry)) + "\n" for one in frames)
    printed = run_program(program("jq"), *arguments, input=lines).out.splitlines()
    assert [json.loads(line)["camera"] for line in printed] == ["full", "dark"]


def test_systemd_accepts_the_unit_and_predict_its_command(tmp_path):
    unit = example("ifckt.service")
    _, name, *arguments = unit.partition("ExecStart=")[2].splitlines()[0].split()
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params["cameras"]
    (tmp_path / "ifckt.service").write_text(unit.replace("/opt/ifckt/bin/ifckt", sys.executable))
    verified = run_program(program("systemd-analyze"), "verify", tmp_path / "ifckt.service")
    assert verified.status == 0 and "ifckt.service" not in verified.err, verified.err

"""The light install. Its commands run in a Python that can import only the packages that its list brings."""

import json
import os
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from tests.cameras import HttpCamera, endless
from tests.helpers import ROOT, film, picture, python
from tests.inference.toy_onnx import toy_onnx
from tests.services import free_ports

FULL, LIGHT = (
    tomllib.loads((ROOT / file).read_text())["project"] for file in ("pyproject.toml", "light/pyproject.toml")
)
PROGRAM = """
import contextlib, io, json, sys
from ifckt_ray.cli import main

outcomes = []
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(command.split())
        except SystemExit as ending:
            outcomes.append((ending.code, said.getvalue()))
print(json.dumps(outcomes))
"""


def brought_by(requirements):
    """Return the installed distributions that these requirements lead to, by name."""
    found, waiting = {}, [*map(Requirement, requirements)]
    while waiting:
        one = distribution((wanted := waiting.pop()).name)
        if one.name not in found or wanted.extras:
            found[one.name], extras = one, ("", *wanted.extras)
            needs = map(Requirement, one.requires or [])
            waiting += [n for n in needs if not n.marker or any(n.marker.evaluate({"extra": e}) for e in extras)]
    return found


@pytest.fixture
def light(tmp_path):
    """Runs commands in a folder with a model, frames and a video. It returns each one's status and messages."""
    toy_onnx(tmp_path / "toy.onnx")
    for number in range(3):
        picture(tmp_path / f"frames/{number}.png", seed=number)
    (tmp_path / "frames/counts.csv").write_text("image,count\n0.png,20\n1.png,21\n2.png,22\n")
    film(tmp_path / "gate.mp4", [0, 1000, 2000])

    def run(*commands, extras=()):
        (site := tmp_path / "site").mkdir()
        wanted = LIGHT["dependencies"] + [one for extra in extras for one in LIGHT["optional-dependencies"][extra]]
        tops = {f.parts[0]: one.locate_file(f.parts[0]) for one in brought_by(wanted).values() for f in one.files}
        for name in tops.keys() - {"..", "__pycache__"}:
            (site / name).symlink_to(tops[name])
        path = {"PYTHONPATH": os.pathsep.join(map(str, (site, ROOT)))}
        done = python("-S", "-c", PROGRAM, json.dumps(commands), cwd=tmp_path, env=os.environ | path)
        assert done.status == 0, done.err
        return json.loads(done.out.splitlines()[-1])

    return run


def test_it_is_a_part_of_the_full_install():
    assert LIGHT["version"] == f"{FULL['version']}+light"
    assert all(LIGHT[key] == FULL[key] for key in ("name", "license", "requires-python", "scripts"))
    everything = [one for part in (LIGHT["dependencies"], *LIGHT["optional-dependencies"].values()) for one in part]
    assert set(everything) - set(FULL["dependencies"]) == {"ml-dtypes<0.7"}  # a limit on what onnx brings
    assert not {"torch", "timm", "ray", "scipy", "pyarrow"} & brought_by(LIGHT["dependencies"]).keys()


def test_it_counts_images_videos_and_streams_into_every_output(light, tmp_path):
    (tmp_path / "zones.yaml").write_text("left: [[0, 0], [32, 0], [32, 48], [0, 48]]")
    outputs = "--csv a.csv --report a.html --zones zones.yaml --overlays drawn --maps maps --duration 1"
    outputs += " --jsonl --db a.db --metrics {} --mqtt mqtt://127.0.0.1:{}".format(*free_ports(2))
    with HttpCamera(endless) as camera:
        (tmp_path / "site.yaml").write_text(f"cameras:\n  door: {camera.url}")
        commands = f"predict toy.onnx frames gate.mp4 --cameras site.yaml {outputs}", "report a.db --output week.html"
        (status, said), reported = light(*commands)
    table = (tmp_path / "a.csv").read_text()
    assert status == 0 and "Metrics:" in said and "The MQTT broker" in said, said
    assert reported[0] == 0 and "door" in (tmp_path / "week.html").read_text(), reported
    assert table.count(".png") == table.count("gate.mp4") == 3 and ",door," in table and "left" in table
    assert "<svg" in (tmp_path / "a.html").read_text() and any(tmp_path.glob("drawn/**/*.jpg"))


def test_what_needs_more_says_what_to_install_and_writes_nothing(light, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/model.safetensors").write_bytes(b"weights")
    data, full = "target=frames output=out", "`pip install .`"
    cures = dict.fromkeys([f"adapt {data}", f"tune {data}", "doctor", "demo", "export run out.onnx"], full)
    cures |= dict.fromkeys(["calibrate run frames out.safetensors", "predict toy.onnx frames --runtime ray"], full)
    cures |= dict.fromkeys(["predict run frames --csv out.csv", "predict run/model.safetensors frames"], full)
    cures["evaluate run frames"] = full
    reading = "evaluate toy.onnx frames", "label toy.onnx frames out", "ingest frames out", "inspect frames"
    cures |= dict.fromkeys(reading, "pip install './light[data]'")
    cures["predict s3://bucket/toy.onnx frames"] = "pip install './light[s3]'"
    before = set(os.listdir(tmp_path))
    for (command, cure), (status, said) in zip(cures.items(), light(*cures), strict=True):
        assert status == 2 and cure in said, (command, said)
    assert set(os.listdir(tmp_path)) - before == {"site"}


def test_its_extra_for_data_evaluates_labels_and_ingests(light):
    commands = "evaluate toy.onnx frames", "label toy.onnx gate.mp4 labels --frames 2", "ingest gate.mp4 recorded"
    for status, said in light(*commands, "inspect frames --preview preview.png", extras=["data"]):
        assert status == 0, said

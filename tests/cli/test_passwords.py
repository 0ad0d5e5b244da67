"""A camera's address, given where it does not belong, is never printed or stored."""

import json
import traceback

import pytest
import typer

from ifckt_ray import UserError, load_counter, run_adaptation
from ifckt_ray.cli import app
from ifckt_ray.utils import Location
from tests.helpers import picture

COMMANDS = typer.main.get_command(app).commands
ADDRESSES = [
    "admin:sw0rd@127.0.0.1/cam",
    "admin:sw0rd@127.0.0.1",
    "gate=admin:sw0rd@127.0.0.1:554/cam?channel=1",
    "admin:sw0rd/fish@127.0.0.1/cam",
    "admin:sw0rd=,@ fish@[::1]/cam",
    "cam01:12-sw0rd@localhost",
    "//admin:sw0rd@127.0.0.1/cam",
    "rtsp//admin:sw0rd@127.0.0.1/cam",
    "rtsp:/admin:sw0rd@127.0.0.1/cam",
    "rtmp://admin:sw0rd@127.0.0.1/cam",
    "s3://admin:sw0rd/fish@bucket/cam",
    "127.0.0.1/snap.cgi?user=admin&pwd=sw0rd",
    "127.0.0.1:554/user=admin&password=sw0rd&channel=1",
]
URL = "rtsp://admin:sw0rd fish@127.0.0.1:9/cam"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_hidden(text):
    assert "sw0rd" not in text.lower() and "fish" not in text, text


@pytest.mark.parametrize("name", COMMANDS)
def test_no_argument_or_option_of_any_command_quotes_it(ifckt, tmp_path, name):
    parameters = COMMANDS[name].params
    usual = ["x" for one in parameters if one.param_type_name == "argument"]
    options = [one.opts[0] for one in parameters if one.param_type_name == "option"]
    for address in (ADDRESSES[0], URL):
        takes_cameras = {"predict": 1, "ingest": 0}.get(name) if address == URL else None
        lines = [[*usual[:n], address, *usual[n + 1 :]] for n in range(len(usual)) if n != takes_cameras]
        lines += [[*usual, f"{option}={address}"] for option in options] + [[*usual, address], [f"--{address}"]]
        for line in lines:
            outcome = ifckt(name, *line)
            assert_hidden(outcome.refusal() + outcome.out)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_form_of_it_is_quoted_or_becomes_a_folder(ifckt, smoke, finished, tmp_path, address):
    data, start = smoke["target"], ["adapt", f"source={smoke['source']}", f"target={smoke['target']}", "output=out"]
    lines = [[address], ["inspect", address], ["inspect", data, address], ["ingest", address, "out"]]
    lines += [["ingest", data, address], ["predict", finished.output, address], [*start, address]]
    lines += [[*start, f"{key}={address}"] for key in ("target", "output", "workers", "preset", "unknown")]
    lines += [[*start, f'target=[{data}, "{address}"]']]
    for line in lines:
        assert_hidden(ifckt(*line).refusal())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", [ADDRESSES[0], ADDRESSES[4], "rtmp://admin:sw0rd fish@127.0.0.1/cam"])
def test_files_and_python_do_not_quote_it(ifckt, smoke, finished, tmp_path, address):
    picture(tmp_path / "a.png")
    quoted = json.dumps(address)
    documents = [f"target: {quoted}", f"{quoted}: 1", f"workers: [{quoted}]", f"{quoted}: 1\n{quoted}: 2"]
    documents += [f"train.lr: {{choice: [{quoted}]}}", f"train.lr: {{float: [{quoted}]}}"]
    settings = [f"source={smoke['source']}", f"target={smoke['target']}"]
    for document in documents:
        (tmp_path / "a.yaml").write_text(document)
        assert_hidden(ifckt("adapt", "a.yaml").refusal())
        assert_hidden(ifckt("tune", *settings, "output=out", "--space=a.yaml", "--dry-run").refusal())
        assert_hidden(ifckt("predict", finished.output, "a.png", "--zones=a.yaml").refusal())
    counter = load_counter(finished.output)
    calls = load_counter, counter.count, lambda given: list(counter.predict(given))
    for call in (*calls, lambda given: run_adaptation(smoke | {"output": given})):
        with pytest.raises(UserError) as raised:
            call(address)
        assert_hidden("".join(traceback.format_exception(raised.value)))


@pytest.mark.parametrize(
    "path",
    [
        "photos@2x",
        "me@host:photos",
        "gate/08:15:30[M][0@0][0].jpg",
        "gate:north@2x.png",
        "runs/a:b@c",
        "./a:b@c/d",
        "C:\\Users\\me@work\\photos",
    ],
)
def test_an_ordinary_path_is_named(ifckt, path):
    assert path.removeprefix("./") in ifckt("inspect", path).refusal()
    assert path.removeprefix("./") in ifckt("adapt", f"source={path}", "target=b", "output=c").refusal()


def test_a_folder_that_exists_is_a_path_whatever_its_name(ifckt, finished, tmp_path):
    picture(tmp_path / "site:north@gate/a.png")
    rows = ifckt("predict", finished.output, "site:north@gate", "--csv=site:north@gate/n", "--json").json()
    assert rows[0]["path"] == "site:north@gate/a.png" and Location.of("site:north@gate/n").is_file()
    assert Location.of("s3://bucket/a:b@c/d").uri == "s3://bucket/a:b@c/d"

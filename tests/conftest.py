import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from playwright.sync_api import sync_playwright

from ifckt_ray import run_adaptation
from ifckt_ray.cli import main
from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.engine import loop
from ifckt_ray.report import plots
from ifckt_ray.utils import Location
from tests import services
from tests.helpers import Outcome, ingested

BROWSERS = ("chromium", "chromium-browser")
NO_TRAFFIC = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fault-table", action="store_true", help="Also run the slow faults, and write docs/faults.md")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("ray") or {"s3_server", "browser", "forks"} & set(item.fixturenames):
            item.add_marker("long")
    # The files that start Ray go first, and the faults next. They take longest, and two processes share the files.
    order = {
        item.path: (item.get_closest_marker("ray") is None, "faults" not in item.path.parts) for item in items[::-1]
    }
    items.sort(key=lambda item: order[item.path])
    if not config.getoption("--fault-table"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_configure(config):
    # Not under pytest's own folder, whose path is too long for Ray's sockets.
    home = tempfile.TemporaryDirectory(prefix="ifckt", ignore_cleanup_errors=True)
    config.add_cleanup(home.cleanup)
    services.isolate(Path(home.name))
    os.environ["OMP_NUM_THREADS"] = "1"  # the networks are tiny, and the tests run side by side
    torch.set_num_threads(1)
    # `nohup` ignores SIGHUP, and a script's `&` ignores SIGINT. The commands that tests start and signal would inherit
    # that. A handler that does nothing protects this process just as well, and a new program does not inherit it.
    for number, handler in ((signal.SIGHUP, lambda *_: None), (signal.SIGINT, signal.default_int_handler)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def real_figures():
    """The functions that reports here go without, since drawing takes longer than a smoke run's training."""
    real = {name: getattr(plots, name) for name in ("losses", "_data_uri")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plots, "losses", lambda rows: {})
        patch.setattr(plots, "_data_uri", lambda axes: "data:image/png;base64,")
        yield real


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """`day` and `dusk`: raw folders of labelled scenes."""
    root = tmp_path_factory.mktemp("scenes")
    write_scenes(Location.of(root / "day"), DAY, {"train": 12}, seed=1)
    write_scenes(Location.of(root / "dusk"), DUSK, {"train": 8, "test": 3}, seed=2)
    return root


@pytest.fixture(scope="session")
def smoke(scenes):
    """A config that lacks only its output. `test_choosing` covers the unadapted model.

    To save time, it reuses the teachers, their labels and the features of a first run, but none of that run's stages.
    """
    source, target = (str(ingested(scenes / name, scenes / f"{name}-shards")) for name in ("day", "dusk"))
    settings = {"preset": "smoke", "runtime": "local", "source": source, "target": target, "score.unadapted": False}
    run_adaptation(settings, output=scenes / "first", cache=scenes / "lent")
    teachers = {folder.name for folder in scenes.glob("first/teachers/*")}
    for stage in scenes.glob("lent/*.pt"):
        if stage.stem not in teachers:
            stage.unlink()
    return settings | {"reuse": str(scenes / "lent")}


@pytest.fixture(scope="session")
def finished(smoke, tmp_path_factory):
    """The result of `smoke`, which other runs are compared with."""
    return run_adaptation(smoke | {"output": tmp_path_factory.mktemp("finished")})


@pytest.fixture
def adapt(smoke, tmp_path):
    """Run `smoke` with some keys changed."""
    return lambda changes=None, folder="run": run_adaptation(smoke | {"output": tmp_path / folder} | (changes or {}))


@pytest.fixture
def steps(monkeypatch):
    """The number of each step that is trained in this test."""
    taken, optimizer_step = [], loop.optimizer_step
    monkeypatch.setattr(
        loop, "optimizer_step", lambda state, *rest: taken.append(state.step) or optimizer_step(state, *rest)
    )
    return taken


@pytest.fixture
def ifckt(capsys):
    """The command line, in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with services.S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server):
    """An empty prefix in a bucket."""
    return f"s3://{services.BUCKET}/{os.urandom(6).hex()}"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        (pytest.fail if os.environ.get("IFCKT_NEEDS_CHROMIUM") else pytest.skip)("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_TRAFFIC)


@pytest.fixture(scope="session")
def real_data():
    root = Path(os.environ.get("IFCKT_DATA", Path(__file__).parents[2] / "shared/data"))
    if not (root / "shanghaitech").is_dir():
        pytest.skip("IFCKT_DATA does not name a folder with shanghaitech/ and mall/")
    return root

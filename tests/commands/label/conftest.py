import numpy as np
import pytest

from ifckt_ray.commands.label import prepare
from tests.commands.label.driver import Tab, marked


@pytest.fixture
def label(ifckt, finished, tmp_path):
    """Run ``ifckt label`` with the smoke model, on `tmp_path/frames` into `tmp_path/out` unless told otherwise."""

    def run(*options, frames="frames", out="out"):
        return ifckt("label", finished.output, tmp_path / frames, tmp_path / out, *options)

    return run


@pytest.fixture
def folder(label, tmp_path, monkeypatch):
    """Make a label folder from marked pictures with these names, or from the files that are there."""

    def make(names=("a.png", "b.png", "c.png"), val=0, guesses=()):
        for name in names:
            (tmp_path / "frames" / name).parent.mkdir(parents=True, exist_ok=True)
            marked().save(tmp_path / "frames" / name)
        monkeypatch.setattr(prepare, "guess_points", lambda *arguments: np.reshape(guesses, (-1, 2)))
        assert label("--val", val).status == 0
        return tmp_path / "out"

    return make


@pytest.fixture
def open_page(browser):
    """Open a folder's page. The tabs of a test share a storage. None may ask for another file, or log an error."""
    context = browser.new_context(viewport={"width": 1000, "height": 640}, has_touch=True)
    pages, requests, errors = set(), set(), []
    context.on("request", lambda request: requests.add(request.url))
    context.on("weberror", lambda event: errors.append(event.error.message))
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def open_folder(folder, script=""):
        page, address = context.new_page(), (folder / "label.html").as_uri()
        page.on("dialog", lambda dialog: errors.append(f"a dialog of type {dialog.type}") or dialog.accept())
        page.add_init_script(script)
        page.goto(address)
        pages.add(page.url)
        return Tab(page, folder)

    yield open_folder
    context.close()
    assert not errors and {url for url in requests if not url.startswith(("data:", "blob:"))} == pages

"""Each file once, and nothing left out or repeated in silence."""

import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.data.ingest.repeats import without_copies
from tests.helpers import assignments, ingested, picture, stored_points


@pytest.fixture
def camera(tmp_path):
    for number in (1, 2):
        picture(tmp_path / f"camera/day1/{number}.png", seed=number)
    picture(tmp_path / "other/3.png")
    return tmp_path / "camera"


@pytest.mark.parametrize(
    "links",
    [{"a-latest": "day1"}, {"all": "."}, {"all": ".", "day1/up": "..", "out": ".."}, {"a.png": "day1/2.png"}],
    ids=str,
)
def test_links_add_no_image(ifckt, finished, camera, links):
    for name, to in links.items():
        (camera / name).symlink_to(to)
    outcome = ifckt("predict", finished.output, camera, camera / min(links), "--json") if len(links) == 1 else None
    outcome = outcome or ifckt("predict", finished.output, camera, "--json")
    assert [row["path"] for row in outcome.json()] == [f"{camera}/day1/1.png", f"{camera}/day1/2.png"]
    assert f"left out: {', '.join(sorted(links))}." in outcome.err
    assert ifckt("inspect", camera, "--json").json()["splits"]["train"]["images"] == 2


def test_a_link_to_a_folder_elsewhere_is_followed_once(ifckt, camera):
    for name in ("first", "second"):
        (camera / name).symlink_to("../other")
    assert ifckt("inspect", camera, "--json").json()["splits"]["train"]["images"] == 3


@pytest.mark.parametrize("links", [{"test/a.png": "../day1/2.png"}, {"test": "day2"}], ids=["a file", "a folder"])
def test_a_link_that_puts_images_in_a_split_keeps_them_out_of_train(ifckt, camera, links):
    picture(camera / "day2/4.png")
    for name, to in links.items():
        (camera / name).parent.mkdir(exist_ok=True)
        (camera / name).symlink_to(to)
    splits = ifckt("inspect", camera, "--json").json()["splits"]
    assert (splits["train"]["images"], splits["test"]["images"]) == (2, 1)


def test_links_into_a_store_elsewhere_are_files_of_their_own(ifckt, camera):
    """As data versioning tools leave them: two photos with equal bytes then lead to one file."""
    for name in ("a.png", "b.png"):
        (camera / name).symlink_to("../other/3.png")
    assert ifckt("inspect", camera, "--json").json()["splits"]["train"]["images"] == 4


@pytest.fixture
def locked(monkeypatch):
    """Folders named so cannot be listed. Permissions would not stop the administrator, as which tests may run."""
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith(("lost+found", "private")):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)


def test_predict_names_what_is_missing_or_unreadable_and_counts_the_others(ifckt, finished, camera, tmp_path, locked):
    (camera / "lost+found").mkdir()
    (camera / "broken.png").symlink_to("nowhere.png")
    (tmp_path / "other/roi.png").write_text("no mask")
    outcome = ifckt("predict", finished.output, tmp_path / "missing.jpg", tmp_path / "other", camera)
    for expected in ("missing.jpg does not exist", "lost+found: Permission denied", "broken.png", "roi.png: not an"):
        assert expected in outcome.refusal()
    assert outcome.out.count(".png") == 2


def test_a_data_set_names_an_unreadable_folder_unless_it_is_the_disks_own(ifckt, camera, locked):
    (camera / "lost+found").mkdir()
    assert ifckt("inspect", camera).status == 0
    (camera / "private").mkdir()
    assert "private: Permission denied" in ifckt("inspect", camera).refusal()


def test_a_run_says_which_folders_it_leaves_out(ifckt, smoke, camera, tmp_path):
    for name in ("test/a.png", "Validation/a.png", "Validation/b.png"):
        picture(camera / name)
    said = ifckt("tune", "--dry-run", *assignments(smoke | {"target": camera, "output": tmp_path / "out"})).err
    assert (
        "the val split's 2 files (Validation/a.png and 1 more)" in said and "test split's 1 file (test/a.png)" in said
    )


def test_a_table_with_every_row_twice_gives_the_clean_tables_points(scenes, tmp_path, capsys):
    labels = shutil.copytree(scenes / "day", tmp_path / "day") / "points.csv"
    labels.write_text(labels.read_text() * 2)
    assert stored_points(ingested(labels.parent, tmp_path / "a")) == stored_points(
        ingested(scenes / "day", tmp_path / "b")
    )
    assert capsys.readouterr().err.count("are given more than once, and count once") == 1


def test_a_single_repeated_point_counts_and_is_named(ifckt, camera):
    (camera / "points.csv").write_text("image,x,y\n" + "".join(f"1.png,{x},9\n" for x in (5, 6, 7, 7)))
    outcome = ifckt("inspect", camera)
    assert "4 heads" in outcome.out and "1 point lying exactly on another, in day1/1.png" in outcome.err


@given(st.sets(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=3), st.integers(1, 4), st.booleans())
def test_any_number_of_copies_gives_the_same_points(heads, copies, one_is_repeated):
    clean = [*heads, *list(heads)[:one_is_repeated]]
    assert sorted(map(tuple, without_copies(np.array(clean * copies)).tolist())) == sorted(clean)

"""One contract for every reader, then what is particular to each benchmark."""

import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from ifckt_ray import load_counter
from ifckt_ray.data.ingest.readers import READERS, gcc, jhu_crowd, matlab
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.utils import Location
from tests.helpers import ingested, picture, stored_counts, stored_points
from tests.layouts import (
    TEST,
    TRAIN,
    WRITERS,
    write_gcc,
    write_jhu_crowd,
    write_nwpu_crowd,
    write_shanghaitech,
    write_worldexpo,
)


def inspected(outcome):
    return {key: value for key, value in outcome.json().items() if key != "cameras"}


def summary(layout, labelled):
    totals = {"train": (3, 6, 1), "test": (1, 2, 0)}
    located = labelled and READERS[layout].has_points
    defaults = {name: choices[0] for name, choices in READERS[layout].options.items()}
    return {
        "format": layout,
        **({"options": defaults} if defaults else {}),
        "splits": {
            split: {"images": images, "heads": heads if labelled else None, "outside": outside if located else None}
            for split, (images, heads, outside) in totals.items()
        },
    }


@pytest.mark.parametrize("layout", READERS)
class TestContract:
    def test_it_is_detected_and_read_exactly(self, ifckt, tmp_path, layout):
        raw, shards, labelled = tmp_path / "raw [1]", tmp_path / "shards", layout != "images"
        WRITERS[layout](raw)
        assert inspected(ifckt("inspect", raw, "--json")) == summary(layout, labelled)
        assert ifckt("ingest", raw, shards, "--format", layout, "--json").json() == summary(layout, labelled)
        assert inspected(ifckt("inspect", shards, "--json")) == summary(layout, labelled)
        assert [stored_counts(shards), stored_counts(shards, "test")] == ([[5, 0, 1], [2]] if labelled else [[], []])
        if labelled and READERS[layout].has_points:
            assert [stored_points(shards), stored_points(shards, "test")] == [TRAIN, TEST]

    def test_an_archives_folder_and_clutter_change_nothing(self, ifckt, tmp_path, layout):
        WRITERS[layout](tmp_path / "download")
        for file in [file for file in tmp_path.rglob("*") if file.is_file()]:
            copy = tmp_path / "__MACOSX" / file.relative_to(tmp_path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            for clutter in (copy, *map(file.with_name, (f"._{file.name}", ".DS_Store", "Thumbs.db"))):
                clutter.write_bytes(b"\0\5")
        assert inspected(ifckt("inspect", tmp_path, "--json")) == summary(layout, layout != "images")

    def test_without_labels_no_label_file_is_opened(self, ifckt, tmp_path, layout, monkeypatch):
        WRITERS[layout](tmp_path / "raw")
        kinds = ("*.mat", "*.csv", "[0-9]*.txt", "*.json", "*.xml", "*.npy", "*.h5", "*.odgt", "*.yaml")
        label_files = {str(file) for kind in kinds for file in tmp_path.rglob(kind) if file.name != "roi.mat"}
        opened, read, open_file = set(), Location.read, Location.open
        monkeypatch.setattr(Location, "read", lambda file, *a, **k: opened.add(file.uri) or read(file, *a, **k))
        monkeypatch.setattr(Location, "open", lambda file, *a, **k: opened.add(file.uri) or open_file(file, *a, **k))
        outcome = ifckt("ingest", tmp_path / "raw", tmp_path / "shards", "--no-labels", "--json")
        assert outcome.json() == summary("images" if READERS[layout].by_content else layout, labelled=False)
        assert opened and opened.isdisjoint(label_files) and "Warning" not in outcome.err

    def test_broken_label_files_do_not_stop_a_target_and_are_named_in_a_source(self, ifckt, tmp_path, layout):
        WRITERS[layout](raw := tmp_path / "raw")
        files = [file for file in raw.rglob("*.*") if file.suffix not in (".jpg", ".png")]
        for file in (broken := [file for file in files if file.suffix != ".txt" or file.stem.isdigit()]):
            file.write_bytes(b"\xff?")
        splits = ifckt("ingest", raw, tmp_path / "shards", "--no-labels", "--json").json()["splits"]
        assert splits == summary(layout, labelled=False)["splits"]
        said = ifckt("inspect", raw).err
        assert any(file.name in said for file in broken) or layout == "images"

    def test_files_that_it_does_not_read_are_named_and_no_others(self, ifckt, tmp_path, layout):
        WRITERS[layout](tmp_path)
        for name in ("README.roboflow.txt", "LICENSE", "convert.py", "Thumbs.db"):
            (tmp_path / name).write_text("Hello")
        assert "not read" not in ifckt("inspect", tmp_path).err
        for name in (strangers := ("photo.cr2", "more.zip", "marks.json", "tracks.txt")):
            (tmp_path / name).write_text("{}")
        outcome = ifckt("inspect", tmp_path, "--json")
        assert inspected(outcome) == summary(layout, layout != "images")
        assert outcome.err.count("\n  - ") == 4 and all(f"- {name}\n" in outcome.err for name in strangers)

    def test_damaged_images_are_all_named_and_nothing_is_published(self, ifckt, tmp_path, layout):
        raw, shards = tmp_path / "raw", tmp_path / "shards"
        WRITERS[layout](raw)
        cut, empty = sorted(raw.rglob("*[23].[jp][pn]g"))
        cut.write_bytes(cut.read_bytes()[:-200])
        empty.write_bytes(b"")
        message = ifckt("ingest", raw, shards).refusal()
        assert cut.name in message and empty.name in message and not list(shards.rglob("*.*"))
        assert ifckt("ingest", raw, shards, "--skip-damaged", "--json").json()["splits"]["train"]["images"] == 1


def test_shanghaitech_with_a_hyphen_in_ground_truth(ifckt, tmp_path):
    write_shanghaitech(tmp_path, "ground-truth")
    assert inspected(ifckt("inspect", tmp_path, "--json")) == summary("shanghaitech", labelled=True)


@pytest.mark.parametrize("layout", ["shanghaitech", "ucf-qnrf", "ucf-cc-50", "jhu-crowd", "nwpu-crowd", "worldexpo"])
def test_a_benchmark_that_lacks_an_image_is_read_with_a_warning(ifckt, tmp_path, layout):
    WRITERS[layout](tmp_path)
    next(tmp_path.rglob("*3.jpg")).unlink()
    outcome = ifckt("inspect", tmp_path, "--json")
    assert outcome.json()["splits"]["train"]["heads"] == 5 and "1 of 4 label files lack an image" in outcome.err


@pytest.mark.parametrize("layout", ["jhu-crowd", "nwpu-crowd", "gcc"])
def test_text_files_saved_on_windows(ifckt, tmp_path, layout):
    WRITERS[layout](tmp_path)
    for file in tmp_path.rglob("*.txt"):
        file.write_text(file.read_text().replace(" ", "\t") + " \n\n", "utf-8-sig", newline="\r\n")
    assert inspected(ifckt("inspect", tmp_path, "--json")) == summary(layout, labelled=True)


@pytest.mark.parametrize("row", ["1 2 3", "nan 2 8 9 1 0", "x y w h o b"])
def test_a_bad_row_of_jhu_crowd_is_named(ifckt, tmp_path, row):
    write_jhu_crowd(tmp_path)
    (tmp_path / "train/gt/0003.txt").write_text(f"1 2 8 9 1 0\n{row}\n")
    assert "0003.txt, line 2" in ifckt("inspect", tmp_path).refusal()


def test_nwpu_crowd_as_unzipped_in_parts_and_without_test_labels(ifckt, tmp_path):
    write_nwpu_crowd(tmp_path, "images_part{}")
    (tmp_path / "mats/0004.mat").unlink()
    picture(tmp_path / "images_part1/0009.jpg")
    outcome = ifckt("inspect", tmp_path, "--json")
    assert [(s["images"], s["heads"]) for s in outcome.json()["splits"].values()] == [(3, 6), (1, None)]
    assert "0009.jpg, are in no list" in outcome.err
    (tmp_path / "val.txt").write_text("0001 1 1")
    assert "image 0001 is in the train list too" in ifckt("inspect", tmp_path).refusal()


def test_real_label_files_of_jhu_crowd_and_ucf_qnrf(real_data):
    jhu = real_data / "formats/jhu_crowd/test"
    index = dict(line.split(",")[:2] for line in (jhu / "image_labels.txt").read_text().splitlines())
    found = {file.stem: len(jhu_crowd.heads(Location.of(file))) for file in jhu.glob("gt/*.txt")}
    assert len(found) == 8 and found == {n: int(index[n]) for n in found}
    assert matlab.read_points(Location.of(real_data / "formats/ucf_qnrf/img_0001_ann.mat")).shape == (977, 2)


def test_a_damaged_mat_file_is_named(ifckt, tmp_path):
    write_shanghaitech(tmp_path)
    savemat(tmp_path / "train_data/ground_truth/GT_IMG_2.mat", {"other": 1})
    assert "GT_IMG_2.mat: cannot read image_info" in ifckt("inspect", tmp_path).refusal()


def test_both_parts_of_shanghaitech_at_once_are_refused(ifckt, tmp_path):
    for part in ("part_A", "part_B"):
        write_shanghaitech(tmp_path / part)
    assert str(tmp_path / "part_B") in ifckt("inspect", tmp_path).refusal()


@pytest.mark.parametrize(
    ("part", "train", "test"),
    [("A", (300, 162_707, 294), (182, 78_970, 108)), ("B", (400, 49_280, 129), (316, 39_208, 87))],
)
def test_the_real_shanghaitech(ifckt, real_data, part, train, test):
    splits = ifckt("inspect", real_data / f"shanghaitech/part_{part}_final", "--json").json()["splits"]
    assert {name: tuple(split.values()) for name, split in splits.items()} == {"train": train, "test": test}


def test_the_real_mall_agrees_with_its_own_counts(ifckt, real_data):
    counts = loadmat(real_data / "mall/mall_gt.mat")["count"].ravel().astype(int)
    present = np.array([int(file.stem[4:]) for file in (real_data / "mall/frames").glob("*.jpg")])
    splits = ifckt("inspect", real_data / "mall", "--json").json()["splits"]
    for name, frames in (("train", present[present <= 800]), ("test", present[present > 800])):
        assert splits[name] == {"images": len(frames), "heads": counts[frames - 1].sum(), "outside": 0}


def test_gcc_from_its_mat_files_by_another_split_and_filtered(ifckt, tmp_path):
    write_gcc(tmp_path / "raw", "mat")
    ifckt("ingest", tmp_path / "raw", tmp_path / "shards", "--option", "split=cross-camera", "--json").json()
    assert stored_points(tmp_path / "shards", "test") == [TRAIN[0], TEST[0]]
    assert "ingested otherwise" in ifckt("inspect", tmp_path / "shards", "--option", "split=random").refusal()
    filtered = ifckt("inspect", tmp_path / "raw", "--option", "like=mall", "--json").json()
    assert filtered["splits"]["train"]["images"] == 2 and filtered["options"]["like"] == "mall"
    assert "lacks the lists" in ifckt("inspect", tmp_path / "raw", "--option", "split=cross-location").refusal()
    assert "like=any|shanghaitech-b" in ifckt("inspect", tmp_path / "raw", "--option", "like=paris").refusal()


def test_the_real_lists_of_gcc(real_data):
    root = Location.of(real_data / "formats/gcc_lists")
    rows = gcc.listed(Listing(root, root.files(), {"split": "random"})).values()
    assert [sum(row.split == split for row in rows) for split in ("train", "test")] == [11_444, 3_768]
    assert (sum(row.people for row in rows), sum(not row.people for row in rows)) == (7_625_843, 48)
    assert [sum(map(like.keeps, rows)) for like in gcc.LIKE.values()] == [3_361, 1_219, 5_920, 3_577]


def test_worldexpo_counts_within_its_regions_and_weighs_its_scenes_alike(ifckt, finished, tmp_path):
    write_worldexpo(tmp_path, corners=[(0, 0), (31, 0), (31, 48), (0, 48)])
    counter, left = load_counter(finished.output), np.arange(64)[None].repeat(48, 0) < 32
    predicted = [counter.count(file, left) for file in sorted(tmp_path.glob("train_frame/*"))]
    first, *second = np.abs(np.array(predicted) - [2, 0, 1])
    scores = ifckt("evaluate", finished.output, tmp_path, "--split", "train", "--json").json()
    assert scores["scenes"] == pytest.approx({"104201": first, "104202": np.mean(second)})
    assert scores["mae"] == pytest.approx((first + np.mean(second)) / 2)


def test_a_mat_file_of_version_7_3(ifckt, tmp_path):
    WRITERS["ucf-qnrf"](tmp_path / "raw")
    for n, points in enumerate(TRAIN, 1):
        file = tmp_path / f"raw/Train/img_{n:04}_ann.mat"
        with h5py.File(file, "w", userblock_size=512) as stored:
            stored["annPoints"] = np.array(points).T if points else np.zeros(2, np.uint64)
            stored["annPoints"].attrs.update({} if points else {"MATLAB_empty": 1})
        with file.open("r+b") as header:
            header.write(b"MATLAB 7.3 MAT-file")
    assert stored_points(ingested(tmp_path / "raw", tmp_path / "shards")) == TRAIN


def test_the_real_malls_mask_is_a_choice_that_is_printed(ifckt, real_data):
    mask = loadmat(real_data / "mall/perspective_roi.mat", simplify_cells=True)["roi"]["mask"]
    frames = loadmat(real_data / "mall/mall_gt.mat", simplify_cells=True)["frame"]
    present = [int(file.stem[4:]) for file in (real_data / "mall/frames").glob("*.jpg")]
    x, y = np.concatenate([frames[n - 1]["loc"] for n in present if n > 800]).clip(0, (639, 479)).astype(int).T
    printed = ifckt("inspect", real_data / "mall", "--option", "mask=yes").out
    assert "mall mask=yes" in printed and f"120 have a region, and {(mask[y, x] != 0).sum():,} heads count" in printed

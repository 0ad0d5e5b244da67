"""One contract for every reader, then what is particular to each benchmark."""

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from ifckt_ray.data.readers import READERS, jhu_crowd, matlab
from ifckt_ray.storage import Location
from tests.helpers import picture, stored_counts, stored_points

TRAIN = [[[10.5, 20.0], [63.0, 1.0], [64.0, 48.0], [70.0, 5.0], [3.0, 4.0]], [], [[7.0, 9.0]]]
TEST = [[[1.5, 2.0], [30.0, 40.0]]]
NUMBERED = [("train", n, points) for n, points in enumerate(TRAIN, 1)] + [("test", 1, TEST[0])]


def struct(**fields):
    return {name: np.array(value, dtype=float).reshape(-1, 2) for name, value in fields.items()}


def write_images(root):
    for split, n, _ in NUMBERED:
        picture(root / f"{split}/camera/{n}.jpg", seed=n)


def write_points_csv(root):
    write_images(root)
    rows = [f"{split}/camera/{n}.jpg,{x},{y}" for split, n, points in NUMBERED for x, y in points or [("", "")]]
    (root / "points.csv").write_text("\n".join(["image,x,y", *rows]))


def write_counts_csv(root):
    write_images(root)
    rows = [f"{split}/camera/{n}.jpg,{len(points)}" for split, n, points in NUMBERED]
    (root / "counts.csv").write_text("\n".join(["image,count", *rows]))


def write_shanghaitech(root, labels="ground_truth"):
    for split, n, points in NUMBERED:
        picture(root / f"{split}_data/images/IMG_{n}.jpg", seed=n)
        (root / f"{split}_data/{labels}").mkdir(exist_ok=True)
        info = np.array([struct(location=points) | {"number": len(points)}], dtype=object)
        savemat(root / f"{split}_data/{labels}/GT_IMG_{n}.mat", {"image_info": info})


def write_mall(root):
    frames = [struct(loc=[])] * 801
    for split, n, points in NUMBERED:
        number = n if split == "train" else 800 + n
        picture(root / f"frames/seq_{number:06d}.jpg", seed=n)
        frames[number - 1] = struct(loc=points)
    savemat(root / "mall_gt.mat", {"frame": np.array(frames, dtype=object)})


def write_ucf(root, stem="{Split}/img_{n:04}"):
    for split, n, points in NUMBERED:
        name = stem.format(Split=split.title(), n=n)
        picture(root / f"{name}.jpg", seed=n)
        savemat(root / f"{name}_ann.mat", struct(annPoints=points))


def write_jhu_crowd(root):
    for split, n, points in NUMBERED:
        picture(root / f"{split}/images/{n:04}.jpg", seed=n)
        (root / f"{split}/gt").mkdir(exist_ok=True)
        (root / f"{split}/gt/{n:04}.txt").write_text("".join(f"{x} {y} 8 9 1 0\n" for x, y in points))
        (root / f"{split}/image_labels.txt").touch()


def write_nwpu_crowd(root, folder="images"):
    (root / "mats").mkdir(parents=True)
    for number, (split, n, points) in enumerate(NUMBERED, 1):
        picture(root / f"{folder.format(number)}/{number:04}.jpg", seed=n)
        savemat(root / f"mats/{number:04}.mat", struct(annPoints=points))
        with (root / f"{split}.txt").open("a") as listed:
            listed.write(f"{number:04} 1 1\n")


WRITERS = {"images": write_images, "points-csv": write_points_csv, "shanghaitech": write_shanghaitech}
WRITERS |= {"mall": write_mall, "counts-csv": write_counts_csv, "ucf-qnrf": write_ucf, "jhu-crowd": write_jhu_crowd}
WRITERS |= {"ucf-cc-50": lambda root: write_ucf(root, "{Split}/{n}"), "nwpu-crowd": write_nwpu_crowd}


def summary(layout, labelled):
    totals = {"train": (3, 6, 1), "test": (1, 2, 0)}
    located = labelled and layout != "counts-csv"
    return {
        "format": layout,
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
        assert ifckt("inspect", raw, "--json").json() == summary(layout, labelled)
        assert ifckt("ingest", raw, shards, "--format", layout, "--json").json() == summary(layout, labelled)
        assert ifckt("inspect", shards, "--json").json() == summary(layout, labelled)
        assert [stored_counts(shards), stored_counts(shards, "test")] == ([[5, 0, 1], [2]] if labelled else [[], []])
        if layout not in ("images", "counts-csv"):
            assert [stored_points(shards), stored_points(shards, "test")] == [TRAIN, TEST]

    def test_an_archives_folder_and_clutter_change_nothing(self, ifckt, tmp_path, layout):
        WRITERS[layout](tmp_path / "download")
        for file in [file for file in tmp_path.rglob("*") if file.is_file()]:
            copy = tmp_path / "__MACOSX" / file.relative_to(tmp_path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            for clutter in (copy, *map(file.with_name, (f"._{file.name}", ".DS_Store", "Thumbs.db"))):
                clutter.write_bytes(b"\0\5")
        assert ifckt("inspect", tmp_path, "--json").json() == summary(layout, layout != "images")

    def test_without_labels_no_label_file_is_opened(self, ifckt, tmp_path, layout):
        WRITERS[layout](tmp_path / "raw")
        for file in (*tmp_path.rglob("*.mat"), *tmp_path.rglob("*.csv"), *tmp_path.rglob("gt/*.txt")):
            file.write_bytes(b"\xff")
        outcome = ifckt("ingest", tmp_path / "raw", tmp_path / "shards", "--no-labels", "--json")
        assert outcome.json() == summary(layout, labelled=False)

    def test_damaged_images_are_all_named_and_nothing_is_published(self, ifckt, tmp_path, layout):
        raw, shards = tmp_path / "raw", tmp_path / "shards"
        WRITERS[layout](raw)
        cut, empty = sorted(raw.rglob("*[23].jpg"))
        cut.write_bytes(cut.read_bytes()[:-200])
        empty.write_bytes(b"")
        message = ifckt("ingest", raw, shards).refusal()
        assert cut.name in message and empty.name in message and not list(shards.rglob("*.*"))
        assert ifckt("ingest", raw, shards, "--skip-damaged", "--json").json()["splits"]["train"]["images"] == 1


def test_shanghaitech_with_a_hyphen_in_ground_truth(ifckt, tmp_path):
    write_shanghaitech(tmp_path, "ground-truth")
    assert ifckt("inspect", tmp_path, "--json").json() == summary("shanghaitech", labelled=True)


@pytest.mark.parametrize("layout", ["shanghaitech", "ucf-qnrf", "ucf-cc-50", "jhu-crowd", "nwpu-crowd"])
def test_a_benchmark_that_lacks_an_image_is_read_with_a_warning(ifckt, tmp_path, layout):
    WRITERS[layout](tmp_path)
    next(tmp_path.rglob("*3.jpg")).unlink()
    outcome = ifckt("inspect", tmp_path, "--json")
    assert outcome.json()["splits"]["train"]["heads"] == 5 and "1 of 4 label files lack an image" in outcome.err


@pytest.mark.parametrize(
    ("layout", "write"), [("jhu-crowd", write_jhu_crowd), ("nwpu-crowd", write_nwpu_crowd)], ids=["jhu", "nwpu"]
)
def test_text_files_saved_on_windows(ifckt, tmp_path, layout, write):
    write(tmp_path)
    for file in tmp_path.rglob("*.txt"):
        file.write_text(file.read_text().replace(" ", "\t") + " \n\n", "utf-8-sig", newline="\r\n")
    assert ifckt("inspect", tmp_path, "--json").json() == summary(layout, labelled=True)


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
    assert matlab.ann_points(Location.of(real_data / "formats/ucf_qnrf/img_0001_ann.mat")).shape == (977, 2)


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

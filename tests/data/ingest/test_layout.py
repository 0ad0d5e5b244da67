"""Which reader a folder gets, which image a label means, and each image's split."""

from functools import partial

import pytest
from scipy.io import savemat

from tests.data.ingest.folders import HEADS, ONE, TWO, coco, yolo
from tests.helpers import picture
from tests.layouts import WRITERS, labelme, studio_task


def mat(points):
    return partial(savemat, mdict={"annPoints": points})


def table(image, points):
    return "image,x,y\n" + "".join(f"{image},{x},{y}\n" for x, y in points)


@pytest.mark.parametrize(
    ("layout", "image", "label", "content"),
    [
        ("shanghaitech", "train_data/images/hall.png", "train_data/ground_truth/GT_hall.mat", mat(TWO)),
        ("shanghaitech", "train_data/images/hall.jpg", "train_data/ground_truth/hall.mat", mat(TWO)),
        ("shanghaitech", "mine/hall.jpg", "mine/c.json", coco({"hall.jpg": TWO})),
        ("ucf-qnrf", "Train/hall.jpg", "Train/hall_ann.mat", mat(TWO)),
        ("ucf-cc-50", "Train/hall.jpg", "Train/hall_ann.mat", mat(TWO)),
        ("jhu-crowd", "train/images/hall.jpg", "train/gt/hall.txt", "1 2 8 9 1 0\n3 4 8 9 1 0"),
        ("mall", "frames/hall.jpg", "points.csv", table("hall.jpg", TWO)),
    ],
)
def test_a_benchmark_with_images_of_ones_own(ifckt, write, layout, image, label, content):
    WRITERS[layout](root := write([], {}))
    for file in (extra := write([image], {label: content})).rglob("*.*"):
        (root / file.relative_to(extra)).parent.mkdir(exist_ok=True)
        file.rename(root / file.relative_to(extra))
    outcome = ifckt("inspect", root, "--json")
    assert [(split["images"], split["heads"]) for split in outcome.json()["splits"].values()] == [(4, 8), (1, 2)]
    assert layout in outcome.json()["format"].split("+") and "not read" not in outcome.err


@pytest.mark.parametrize("layout", ["gcc", "worldexpo", "nwpu-crowd"])
def test_a_benchmark_with_fixed_lists_names_other_images(ifckt, tmp_path, layout):
    WRITERS[layout](tmp_path)
    picture(tmp_path / "mine/hall.jpg")
    assert "mine/hall.jpg" in ifckt("inspect", tmp_path).err


@pytest.mark.parametrize("image", ["train_data/images/IMG_4101.jpg", "train_frame/20240105_1.jpg"])
def test_a_benchmarks_names_alone_do_not_choose_it(read, image):
    assert read([image], {"c.json": coco({image: ONE})}) == ("coco", {"train": [ONE]}, [])


def test_the_format_that_labels_most_is_read_and_the_other_is_named(ifckt, read, write, tmp_path):
    files = {"old.json": coco({"a.jpg": TWO}), "a.txt": yolo(ONE), "b.txt": yolo(TWO)}
    found = read(["a.jpg", "b.jpg"], files)
    assert (found.format, found.heads) == ("yolo", HEADS) and found.says("old.json", "--format coco")
    chosen = ifckt("ingest", write(["a.jpg", "b.jpg"], files), tmp_path / "shards", "--format", "coco")
    assert "2 heads" in chosen.out and "a.txt, b.txt" in chosen.err


def test_a_points_csv_comes_first_and_a_broken_rival_is_named(read):
    files = {
        "points.csv": table("a.jpg", ONE),
        "points (1).csv": table("a.jpg", TWO),
        "c.json": coco({"gone.jpg": ONE}),
    }
    found = read(["a.jpg"], files)
    assert found.heads == [ONE] and found.says("points (1).csv", "c.json")


def test_formats_that_label_different_images_are_all_read(read):
    files = {"a/1.json": labelme(*(("head", "point", [point]) for point in ONE)), "b/1.txt": yolo(TWO)}
    assert read(["a/1.jpg", "b/1.jpg"], files) == ("labelme+yolo", {"train": HEADS}, [])


def test_counts_are_not_mixed_with_points(read):
    found = read(["a.jpg", "b.jpg"], {"a.txt": yolo(ONE), "counts.csv": "image,count\nb.jpg,2"})
    assert found.heads == [ONE, None] and found.says("counts.csv")


@pytest.mark.parametrize("other", ["cam2/2.jpg", "south/2.jpg", "test/2.jpg"])
def test_a_label_without_its_image_is_not_given_to_another_cameras(read, refused, other):
    found = read(["cam1/1.jpg", other], {"cam1/1.txt": yolo(ONE), "cam1/2.txt": yolo(TWO)})
    assert found.heads == [ONE, None] and found.says("cam1/2.txt")
    for name in ("cam1/2.jpg", "/srv/cam1/2.jpg"):
        refused("there is no image", ["cam1/1.jpg", other], {"c.json": coco({name: ONE})})
    refused("there is no image", ["south/2.jpg"], {"points.csv": table("north/2.jpg", ONE)})


@pytest.mark.parametrize(
    "name",
    [
        "/srv/studio/media/upload/4/0a1b2c3d-hall_1.jpg",
        "D:\\survey\\week 1\\hall 1.jpg",
        "https://example.com/survey/hall 1.jpg",
        "images/hall 1.jpg",
    ],
)
def test_a_path_on_the_labelling_machine(read, name):
    assert read(["my shots/hall 1.jpg"], {"annotations/c.json": coco({name: ONE})}).heads == [ONE]


@pytest.mark.parametrize("address", ["/data/local-files/?d=survey/{}/1.jpg", "s3://bucket/x/{}/1.jpg?X-Amz-Date=1"])
def test_label_studios_storage_paths_keep_cameras_apart(read, refused, address):
    tasks = [studio_task(address.format(camera), points) for camera, points in zip("ab", HEADS, strict=True)]
    assert read(["images/a/1.jpg", "images/b/1.jpg"], {"c.json": tasks}).heads == HEADS
    refused("Keep one export", ["images/1.jpg"], {"c.json": tasks})


@pytest.mark.parametrize(
    ("first", "second", "splits"),
    [
        ("Train", "Validation", ["train", "val"]),
        ("train2017", "val2017", ["train", "val"]),
        ("gate", "gate_night", ["train"]),
    ],
)
def test_subsets_with_the_same_frame_names(read, first, second, splits):
    files = {f"annotations/instances_{name}.json": coco({"1.PNG": p}) for name, p in ((first, ONE), (second, TWO))}
    found = read([f"images/{first}/1.PNG", f"images/{second}/1.PNG"], files)
    assert found.heads == HEADS and list(found.splits) == splits


def test_exports_that_are_named_for_splits_divide_one_folder(read):
    files = {"train.json": coco({"a.jpg": ONE}), "instances_val.json": coco({"b.jpg": TWO})}
    assert read(["a.jpg", "b.jpg"], files).splits == {"train": [ONE], "val": [TWO]}


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (["train_data", "val_data", "test_data"], ["train", "val", "test"]),
        (["Drone-DET-train", "Drone-DET-test-dev"], ["train", "test"]),
        (["training", "testing"], ["train", "test"]),
        (["val2017"], ["val"]),
        (["test_frames"], ["train"]),
        (["train_station", "test_site", "contest"], ["train"]),
        (["train_data/test", "train_data/train"], ["train", "test"]),
    ],
    ids=str,
)
def test_the_names_of_split_folders(read, folders, splits):
    assert list(read([f"{folder}/1.jpg" for folder in folders], {}).splits) == splits


def test_a_list_never_hides_labels_or_takes_an_image_from_training(read):
    lists = {"train.txt": "a.jpg", "test.txt": "a.jpg\nb.jpg", "val.txt": "c.jpg 1,1,5,5,0"}
    found = read(["a.jpg", "b.jpg", "c.jpg"], lists)
    assert found.splits == {"train": [None, None], "test": [None]} and found.says("- val.txt")
    assert list(read(["a.jpg"], {"test.txt": "a.jpg"}).splits) == ["train"]


def test_shanghaitech_with_a_val_split(read):
    files = {f"{s}_data/ground_truth/GT_IMG_1.mat": mat(points) for s, points in (("train", ONE), ("val", TWO))}
    found = read(["train_data/images/IMG_1.jpg", "val_data/images/IMG_1.jpg"], files)
    assert found == ("shanghaitech", {"train": [ONE], "val": [TWO]}, [])

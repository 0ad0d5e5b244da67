"""Label formats in the folders that their tools write, beyond the readers' contract."""

import json
from functools import partial

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from tests.data.ingest.folders import HEADS, ONE, TWO, yolo
from tests.layouts import labelme, voc


def boxes(points, name="person"):
    return [(name, x - 2, y - 2, x + 2, y + 2) for x, y in points]


def rows(points):
    return "".join(f"{x} {y}\n" for x, y in points)


STAR = {"type": "starlabels", "value": {"x": 5, "y": 5}}
YOLO = {
    "Roboflow": (
        "{split}/images/{n}_jpg.rf.9a.jpg",
        "{split}/labels/{n}_jpg.rf.9a.txt",
        {"data.yaml": "train: ../train/images\nnc: 2\nnames: ['bag', 'head']", "README.dataset.txt": "Hello"},
    ),
    "Ultralytics": (
        "images/{split}/1.jpg",
        "labels/{split}/1.txt",
        {"crowd.yml": "names:\n  0: no\n  1: Head", "labels/train.cache": "x", "train.txt": "./images/train/1.jpg"},
    ),
    "CVAT": (
        "obj_{split}_data/frame_000000.PNG",
        "obj_{split}_data/frame_000000.txt",
        {"obj.names": "bag\nhead\n", "obj.data": "classes = 2", "train.txt": "data/obj_train_data/frame_000000.PNG"},
    ),
    "Label Studio": (
        "{split}/images/{n}.jpg",
        "{split}/labels/0a1b2c3d-{n}.txt",
        {"classes.txt": "bag\r\n\r\nhead", "notes.json": "{}"},
    ),
    "Darknet": ("data/{n}.jpg", "data/{n}.txt", {"data/classes.txt": "bag\nhead", "valid.txt": "/home/me/data/2.jpg"}),
    "any folder": ("{split}/shots/1.jpg", "{split}/mine/1.txt", {"classes.txt": "bag\nhead"}),
}


@pytest.mark.parametrize("tool", YOLO)
def test_yolo_as_each_tool_lays_it_out(read, tool):
    image, label, files = YOLO[tool]
    places = [{"split": "train", "n": 1}, {"split": "valid", "n": 2}]
    labels = {
        label.format(**place): yolo(points, 1) + yolo([(9, 9)]) for place, points in zip(places, HEADS, strict=True)
    }
    found = read([image.format(**place) for place in places], files | labels)
    assert found.splits == {"train": [ONE], "val": [TWO]}
    assert len(found.warnings) == 1 and "only head is counted" in found.warnings[0]


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ("0 0.25 0.5 0.1 0.1 0.93", ""),
        ("0 0.2 0.45 0.3 0.45 0.3 0.55 0.2 0.55", ""),
        ("0 0.3 0.7 0.1 0.5 0.25 0.5 2", ""),
        ("0 0.3 0.7 0.1 0.5 0.25 0.5", "kpt_shape: [1, 2]"),
        ("0 0.3 0.7 0.1 0.5 0.2 0.5 2 0.3 0.5 1" + " 0 0 0" * 3 + " 0.9 0.9 2" * 12, "kpt_shape: [17, 3]"),
        ("0 0.3 0.7 0.1 0.5 0.9 0.9 2 0.25 0.5 2", "kpt_shape: [2, 3]\nkpt_names: {0: [foot, head]}"),
        ("0\t0,25\t0,5\t0,1\t0,1", ""),
    ],
    ids=["confidence", "outline", "keypoint", "keypoint in 2D", "skeleton", "named keypoints", "decimal commas"],
)
def test_yolos_kinds_of_row(read, row, settings):
    found = read(["a.jpg"], {"a.txt": row, "data.yaml": f"names: [person]\n{settings}"})
    assert found.heads == [[[16, 24]]] and not found.warnings


def test_yolo_has_nobody_in_an_empty_file_and_no_label_without_one(read):
    found = read(["a.jpg", "b.jpg", "c.jpg"], {"a.txt": yolo(ONE), "b.txt": "", "gone.txt": yolo(TWO)})
    assert found.heads == [ONE, [], None] and found.says("gone.txt", "no label, such as c.jpg")


def test_each_yolo_set_has_its_own_classes(read):
    files = {"a/classes.txt": "head\nbag", "b/classes.txt": "bag\nhead"}
    files |= {"a/1.txt": yolo(ONE) + yolo([(9, 9)], 1), "b/1.txt": yolo(TWO, 1)}
    assert read(["a/1.jpg", "b/1.jpg"], files).heads == HEADS


def test_scut_head_takes_its_splits_from_its_lists(read):
    files = {f"Annotations/A_{n}.xml": voc(*boxes(points), image="wrong.jpg") for n, points in enumerate([*HEADS, ONE])}
    lists = {"train": "A_0", "val": "A_1\n", "trainval": "A_0\nA_1", "test": "A_2\r\n"}
    files |= {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    found = read([f"JPEGImages/A_{n}.jpg" for n in range(3)], files)
    assert found.splits == {"train": [ONE], "val": [TWO], "test": [ONE]} and not found.warnings


def test_vocs_head_part_and_point(read):
    part = voc(*boxes([(10, 8)], "head")).replace("object>", "part>").partition("</size>")[2][: -len("</annotation>")]
    body = voc(("person", 6, 6, 16, 40)).replace("</object>", part + "</object>")
    point = "<annotation><object><name>person</name><point><x>3</x><y>4</y></point></object></annotation>"
    assert read(["a.jpg", "b.jpg"], {"a.xml": body, "b.xml": point}).heads == [[[10, 8]], [[3, 4]]]


def test_labelmes_shapes_and_a_file_that_was_renamed(read):
    shapes = [
        ("circle", [[10, 8], [13, 8]]),
        ("rectangle", [[22, 22], [18, 18]]),
        ("polygon", [[30, 2], [34, 2], [32, 6]]),
    ]
    files = {"json/first.json": labelme(*(("head", *shape) for shape in shapes), image="..\\photos\\a.jpg")}
    assert read(["photos/a.jpg"], files).heads == [[[10, 8], [20, 20], [32, 4]]]


def test_cclabelers_progress_files_and_a_box_beside_each_point(read):
    both = {"human_num": 3, "points": ONE, "boxes": [box[1:] for box in boxes(ONE)]}
    found = read(
        ["images/1.jpg", "images/2.jpg"], {"jsons/1.json": both, "jsons/2.json": {"points": TWO}, "marks/1.json": [1]}
    )
    assert found.heads == HEADS and not found.warnings


def test_a_project_file_of_via_with_classes(read):
    shapes = [
        {"name": "circle", "cx": 10, "cy": 8, "r": 2},
        {"name": "rect", "x": 18, "y": 18, "width": 4, "height": 4},
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {"Type": {"head": True}}} for shape in shapes]
    regions += [{"shape_attributes": {"name": "polyline"}, "region_attributes": {"Type": "fence"}}]
    image = {"filename": "a.jpg", "regions": dict(enumerate(regions))}
    assert read(["a.jpg"], {"p.json": {"_via_img_metadata": {"a.jpg9": image}}}).heads == [[[10, 8], [20, 20]]]


def test_crowdhuman_leaves_out_what_it_flags_and_splits_by_its_files(read):
    def line(name, points, *others):
        return json.dumps({"ID": name, "gtboxes": [*({"hbox": [x - 2, y - 2, 4, 4]} for x, y in points), *others]})

    flagged = {"tag": "mask", "hbox": [0, 0, 50, 40]}, {"hbox": [1, 1, 4, 4], "head_attr": {"ignore": 1}}
    files = {"annotation_train.odgt": line("273,a1", ONE, *flagged), "annotation_val.odgt": line("273,b2", TWO)}
    found = read(["Images/273,a1.jpg", "Images/273,b2.jpg"], files)
    assert found.splits == {"train": [ONE], "val": [TWO]} and found.says("head, ignored, mask")


def test_p2pnets_lists_give_the_splits(read):
    files = {"scene 1/a.txt": rows(ONE), "scene 1/b.txt": rows(TWO)}
    files |= {"part_a_train.list": "scene 1/a.jpg a.txt", "part_a_test.list": "scene 1/b.jpg b.txt\n"}
    found = read(["scene 1/a.jpg", "scene 1/b.jpg"], files)
    assert found.splits == {"train": [ONE], "test": [TWO]} and not found.warnings


@pytest.mark.parametrize(
    "text",
    [
        "10.5 8\n20 30",
        "\ufeff10.5,8\r\n\r\n20,30\r\n",
        "x;y\n10,5;8\n20;30",
        "2\n10.5, 8\n20, 30",
        "# heads\n1.05e1\t8\n20  30",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "gt/GT_A.TXT", "a.jpg.csv"])
def test_a_text_file_of_points(read, name, text):
    assert read(["a.jpg"], {name: text}).heads == [[[10.5, 8], [20, 30]]]


def cell(*items):
    cells = np.empty(len(items), object)
    for place, item in enumerate(items):
        cells[place] = item
    return cells


MATS = {
    "nested lists": lambda points: {"image_info": [[[[[points]]]]]},
    "cells with the count": lambda points: {"image_info": cell(cell(np.array(points), len(points)))},
    "a struct a head": lambda points: {"image_info": cell(*({"location": p, "number": 1} for p in points))},
    "a struct in cells": lambda points: {"image_info": cell(cell({"location": points}, "note"), 1)},
    "any name": lambda points: {"my_heads": np.array(points, np.uint8), "count": len(points)},
    "two vectors": lambda points: {"x": [x for x, _ in points], "y": [y for _, y in points]},
}


@pytest.mark.parametrize("form", MATS)
@pytest.mark.parametrize("name", ["ground_truth/GT_IMG_{}.mat", "images/IMG_{}.mat"])
def test_home_made_mat_files(read, form, name):
    scenes = [ONE, TWO, ONE[:1], []]
    files = {name.format(n): partial(savemat, mdict=MATS[form](points)) for n, points in enumerate(scenes)}
    assert read([f"images/IMG_{n}.jpg" for n in range(4)], files).heads == scenes


def test_a_struct_in_a_cell_of_matlab_7_3(read):
    def save(file):
        with h5py.File(file, "w", userblock_size=512) as stored:
            stored["#refs#/a/location"], stored["#refs#/a/number"] = np.array(ONE).T, [[3]]
            stored["image_info"] = np.array([[stored["#refs#/a"].ref]], h5py.ref_dtype)
        with file.open("r+b") as header:
            header.write(b"MATLAB 7.3 MAT-file")

    assert read(["a.jpg"], {"GT_a.mat": save}).heads == [ONE]


@pytest.mark.parametrize("array", [np.ones((6, 8)), np.array([{"a": 1}])], ids=["a map from predict", "pickled"])
def test_an_array_that_is_not_points_is_named(read, array):
    found = read(["a.jpg"], {"a.npy": partial(np.save, arr=array)})
    assert found.heads == [None] and found.says("a.npy")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Gate heads.TSV", "Survey\nFile Name\tX\tY\na.jpg\t10\t8\nb.jpg\t\t"),
        ("notes/all.txt", "y;x;image;width;height\n8;10;a;64;48\n;;b;;"),
        ("_annotations.csv", "filename,class,xmin,ymin,xmax,ymax\na.jpg,head,8,6,12,10\nb.jpg,car,1,1,9,9"),
    ],
)
def test_a_table_of_points_under_any_name(read, name, text):
    assert read(["a.jpg", "b.jpg"], {name: text}).heads == [[[10, 8]], []]


def test_kaggles_counts_are_read_by_number_and_a_models_are_not(read):
    images = ["frames/frames/seq_000001.jpg", "frames/frames/seq_000010.jpg"]
    others = {"predicted_counts.csv": "image,count\nseq_000001.jpg,7", "labels.npy": partial(np.save, arr=[[3], [2]])}
    found = read(images, {"labels.csv": "id,count\n10.0,2\n1,3"} | others)
    assert found.heads == [3, 2] and found.says("predicted_counts.csv", "labels.npy")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.txt": "1 2\n3 four"}, r"a\.txt, line 2: not two plain numbers"),
        ({"a.txt": "1 2\n1,234 5"}, r"a\.txt, line 2"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1\n0 20 20 4 4"}, r"a\.txt, line 2: not class x y"),
        ({"a.txt": yolo(ONE), "data.yaml": "names: [head"}, r"data\.yaml is not YAML"),
        ({"a.txt": rows(ONE), "gt/a.txt": rows(TWO)}, r"a\.txt and gt/a\.txt both label a\.jpg"),
        ({"a.json": labelme(("head", "line", [[1, 1], [5, 5]]))}, "of the shape line"),
        ({"a.json": labelme(("head", "point", [[1, 1]]))[:-5]}, r"a\.json is not JSON"),
        ({"a.json": {"human_num": 5, "points": ONE}}, "human_num is 5, but it holds 3 points"),
        ({"a.xml": voc(("head", 1, 1, "", 5))}, r"a\.xml: cannot read its boxes .*xmax"),
        ({"a.odgt": '{"ID": "a", "gtboxes": []}\n{"ID": "b", "gtboxes": []}'}, "line 2: there is no image 'b'"),
        (
            {"ground_truth/GT_IMG_1.mat": "", "ground_truth/GT_a.mat": partial(savemat, mdict={"gt": np.ones((3, 5))})},
            "3 x 5",
        ),
        (
            {"v.json": {"a": {"filename": "a.jpg", "regions": [{"shape_attributes": {"name": "point"}}]}}},
            "not a number",
        ),
        ({"s.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [STAR]}]}]}, "of the shape star"),
        ({"heads.csv": "image,x,y,w,h\na.jpg,20,20,4,4"}, "centres or their corners"),
        ({"heads.csv": "image,x,y\na.jpg,2,2\nc.jpg,2,2"}, r"heads\.csv, line 3: there is no image 'c\.jpg'"),
        ({"labels.csv": "id,count\n0,3"}, r"labels\.csv, line 2: there is no image '0'"),
    ],
)
def test_a_mistake_is_named(refused, files, expected):
    refused(expected, ["a.jpg"], files)

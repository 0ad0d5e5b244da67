"""Which marks are heads, and where: classes, bodies, regions, empty boxes, and the sizes that labels state."""

import math
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageOps

from ifckt_ray import UserError, evaluate
from tests.data.ingest.folders import HEADS, ONE, TWO, coco, yolo
from tests.helpers import ingested, picture, stored_counts
from tests.layouts import labelme, studio_task, voc


def boxed(tool, name, *boxes):
    """The files that give `a.jpg` these boxes (left, top, right, bottom) of one class."""
    sized = [(x, y, right - x, bottom - y) for x, y, right, bottom in boxes]
    cvat = "".join(f'<box label="{name}" xtl="{a}" ytl="{b}" xbr="{c}" ybr="{d}"/>' for a, b, c, d in boxes)
    values = [{"x": x / 0.64, "y": y / 0.48, "width": w / 0.64, "height": h / 0.48} for x, y, w, h in sized]
    results = [{"type": "rectanglelabels", "value": value | {"rectanglelabels": [name]}} for value in values]
    rows = "".join(yolo([(x + w / 2, y + h / 2)], size=(w, h)) for x, y, w, h in sized)
    return {
        "coco": {"c.json": coco({"a.jpg": [{"bbox": box} for box in sized]}, [name])},
        "cvat": {"c.xml": f'<annotations><image name="a.jpg">{cvat}</image></annotations>'},
        "label-studio": {"c.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": results}]}]},
        "labelme": {"a.json": labelme(*((name, "rectangle", [box[:2], box[2:]]) for box in boxes))},
        "voc": {"a.xml": voc(*((name, *box) for box in boxes))},
        "yolo": {"a.txt": rows, "classes.txt": name},
    }[tool]


@pytest.mark.parametrize("tool", ["coco", "cvat", "label-studio", "labelme", "voc", "yolo"])
class TestBoxes:
    def test_heads_pass_without_a_word(self, read, tool):
        found = read(["a.jpg"], boxed(tool, "person", (10, 10, 18, 20)))
        assert (found.format, found.heads, found.warnings) == (tool, [[[14, 15]]], [])

    def test_a_body_has_its_head_near_the_top(self, read, tool):
        files = boxed(tool, "person", (10, 10, 20, 40))
        found = read(["a.jpg"], files)
        assert found.heads == [[[15, 13]]] and found.says("like whole bodies")
        for choice, y in (("bodies", 13), ("heads", 25)):
            assert read(["a.jpg"], files, boxes=choice)[1:] == ({"train": [[[15, y]]]}, [])

    def test_a_region_is_refused(self, refused, read, tool):
        refused("walkway do not look like heads, but like regions", ["a.jpg"], boxed(tool, "walkway", (4, 4, 60, 44)))
        assert read(["a.jpg"], boxed(tool, "head", (4, 4, 60, 44), (1, 1, 3, 3))).says("do not look like heads")

    def test_an_empty_box_is_refused_or_reported(self, refused, read, tool):
        refused("empty box|nor a box", ["a.jpg"], boxed(tool, "head", (4, 4, 8, 8), (0, 0, 0, 0)))
        assert read(["a.jpg"], boxed(tool, "head", (4, 4, 8, 8), (9, 9, 9, 9))).says("1 have no area")

    def test_a_class_that_does_not_name_people_is_reported(self, read, tool):
        assert read(["a.jpg"], files := boxed(tool, "car", (4, 4, 8, 8))).says("only class, car,")
        assert not read(["a.jpg"], files, classes="car").warnings


def test_what_is_left_when_an_export_drops_the_points_is_refused(refused):
    region = {"bbox": [2, 2, 9, 9], "segmentation": [[2, 2, 11, 2, 11, 11]]}
    refused("the class door, and none of head", ["a.jpg"], {"c.json": coco({"a.jpg": [region]}, ["door", "head"])})
    refused("only outlines of the class door", ["a.jpg"], {"c.json": coco({"a.jpg": [region]}, ["door", "Kopf"])})


def test_roboflows_parent_category_is_not_a_class(read):
    kinds = [{"name": "0", "supercategory": "heads"}, {"name": "heads", "supercategory": "none"}]
    assert read(["a.jpg"], {"c.json": coco({"a.jpg": ONE}, kinds)})[1:] == ({"train": [ONE]}, [])


def of_classes(*names):
    marks = [{"category_id": n, "bbox": [n * 4, 4, 2, 2]} for n in range(1, len(names) + 1)]
    return {"c.json": coco({"a.jpg": marks, "b.jpg": marks}, names)}


@pytest.mark.parametrize(
    ("names", "options", "counted"),
    [
        (["pedestrian", "car", "people"], {}, [5, 13]),
        (["Man", "woman"], {}, [5, 9]),
        (["person", "human head"], {}, [9]),
        (["head", "helmet", "person"], {}, [5]),
        (["head", "helmet", "person"], {"classes": "Helmet, head"}, [5, 9]),
        (["staff", "guest"], {"classes": "all"}, [5, 9]),
    ],
)
def test_the_classes_that_count(read, names, options, counted):
    found = read(["a.jpg", "b.jpg"], of_classes(*names), **options)
    assert [x for x, _ in found.heads[0]] == counted and found.says("--option classes") != bool(options)


def test_the_option_for_classes_reaches_every_command(ifckt, write, finished, adapt, tmp_path):
    raw, option = write(["a.jpg", "b.jpg"], of_classes("staff", "guest", "bag")), ("--option", "classes=staff,guest")
    assert "--option classes=" in ifckt("inspect", raw).refusal()
    assert "no class dog. Choose from bag, guest, staff" in ifckt("inspect", raw, "--option", "classes=dog").refusal()
    assert "boxes=auto|heads|bodies" in ifckt("inspect", raw, "--option", "boxes=big").refusal()
    assert "coco classes=staff,guest\ntrain: 2 images, 4 heads" in ifckt("inspect", raw, *option).out
    assert ifckt("ingest", raw, tmp_path / "shards", *option).status == 0
    assert stored_counts(tmp_path / "shards") == [2, 2]
    assert [row["true"] for row in evaluate(finished.output, raw, options={"classes": "all"}).rows] == [3, 3]
    with pytest.raises(UserError, match="ingest with --option classes="):
        adapt({"source": raw})
    assert stored_counts(ingested(raw, tmp_path / "target", labels=False)) == []


@pytest.mark.parametrize("names", [["head"], ["head_1", "head_2", "head_3"]])
def test_one_annotation_with_all_the_heads(read, names):
    def all_of(points):
        return [{"bbox": [0, 0, 64, 48], "keypoints": [n for x, y in points for n in (x, y, 2)]}]

    document = coco({"a.jpg": all_of(ONE), "b.jpg": all_of(ONE[:1]), "c.jpg": all_of([])}, [{"keypoints": names}])
    assert read(["a.jpg", "b.jpg", "c.jpg"], {"c.json": document}).heads == [ONE, ONE[:1], []]


@pytest.mark.parametrize(
    "empty", [{"keypoints": [], "bbox": [0, 0, 0, 0]}, {"keypoints": [9, 9, 0], "bbox": [9, 9, 0, 0]}]
)
def test_a_tracked_head_without_a_place_is_refused(refused, empty):
    refused(r"nor a box \(annotations\.3\)", ["a.jpg"], {"c.json": coco({"a.jpg": [*ONE, empty]})})


@pytest.mark.parametrize(
    "loose",
    [
        {"iscrowd": None, "keypoints": None, "segmentation": None},
        {"category_id": "1", "image_id": "0", "iscrowd": "0", "bbox": ["8", "6", "4", "4"]},
        {"category_id": 1.0, "image_id": 0.0},
        {"bbox": [], "segmentation": [[8, 6, 12, 6, 12, 10]]},
        {"bbox": None, "keypoints": [[10, 8, 2]]},
        {"bbox": None, "keypoints": [10, 8]},
    ],
    ids=str,
)
def test_cocos_loose_types(read, loose):
    marks = [{"bbox": [8, 6, 4, 4]} | loose, {"category_id": "2", "bbox": [1, 1, 2, 2]}]
    document = coco({"a.jpg": marks}, [{"name": "head", "keypoints": None}, "bag"], size=("64", 48.0))
    assert read(["a.jpg"], {"c.json": document}).heads == [[[10, 8]]]


@pytest.mark.parametrize("degrees", [0, 30, 90, 180, 330, -45])
def test_label_studios_turned_boxes(read, degrees):
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    corner = complex(30, 20) - complex(4, 5) * turn
    task = studio_task("a.jpg", [(corner.real, corner.imag)])
    (result,) = task["annotations"][0]["result"]
    result["type"] = "rectanglelabels"
    result["value"] |= {"width": 8 / 0.64, "height": 10 / 0.48, "rotation": degrees}
    assert read(["a.jpg"], {"c.json": [task]}).heads == [[[30, 20]]]


@pytest.mark.parametrize("size", [(160, 90), (20, 40)])
def test_a_region_pasted_from_another_image_in_an_old_label_studio(read, refused, size):
    task = studio_task("/data/upload/a.jpg", ONE)
    task["completions"] = task.pop("annotations")
    results = task["completions"][0]["result"]
    results[0] |= {"original_width": size[0], "original_height": size[1]}
    assert read(["a.jpg"], {"c.json": [task]}).heads == [ONE]
    del results[1:]  # now the image may as well have been cropped
    refused("cropped.*coordinates=displayed", ["a.jpg"], {"c.json": [task]})
    assert read(["a.jpg"], {"c.json": [task]}, coordinates="displayed").heads == [ONE[:1]]


def photo(file, orientation=6, size=(48, 64), image=None):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (image or picture(size=size)).save(file, exif=exif)


def test_sizes_from_before_exif_rotation(read, refused):
    files = {"a.jpg": photo, "b.jpg": photo, "c.json": coco({"a.jpg": ONE, "b.jpg": TWO}, size=(48, 64))}
    assert read([], files).heads == HEADS  # a point of a.jpg fits only the upright photo
    files = {"b.jpg": photo, "c.json": coco({"b.jpg": TWO}, size=(48, 64))}
    refused("EXIF.*coordinates=displayed.*coordinates=stored", [], files)
    assert read([], files, coordinates="displayed").heads == [TWO]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_points_of_the_stored_pixels_turn_as_the_photo_does(read, tmp_path, orientation):
    stored = Image.new("L", (48, 64))
    stored.putpixel((10, 20), 255)
    save = partial(photo, orientation=orientation, image=stored)
    save(tmp_path / "a.png")
    ((y, x),) = np.argwhere(np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))))
    files = {"a.png": save, "c.json": coco({"a.png": [(10.5, 20.5)]}, size=(48, 64))}
    assert read([], files, coordinates="stored").heads == [[[x + 0.5, y + 0.5]]]

"""COCO, CVAT and Label Studio, beyond the readers' contract."""

import json

import pytest

from tests.helpers import ingested, picture, stored_points
from tests.layouts import TRAIN, WRITERS, studio_task

EXPORTS = ["coco", "cvat", "label-studio"]


def label_file(root):
    return next(file for file in root.iterdir() if file.is_file())


@pytest.fixture
def read(tmp_path):
    """The points of one image, `raw/a b.png`, under a label file."""

    def points(document, name="labels.json", size=(64, 48)):
        picture(tmp_path / "raw/images/a b.png", size)
        (tmp_path / "raw" / name).write_text(document if isinstance(document, str) else json.dumps(document))
        return stored_points(ingested(tmp_path / "raw", tmp_path / "shards"))

    return points


def coco(*annotations, categories=({"id": 1, "name": "person"},), **image):
    image = {"id": 7, "file_name": "a b.png", "width": 64, "height": 48} | image
    rows = [{"image_id": 7, "category_id": 1} | annotation for annotation in annotations]
    return {"images": [image], "annotations": rows, "categories": categories}


def studio(*results):
    return [{"data": {"image": "a b.png"}, "annotations": [{"result": results}]}]


DOT = {"type": "keypoint", "value": {"x": 25, "y": 25}}
BOX = {"type": "rectangle", "value": {"x": 50, "y": 50, "width": 25, "height": 50}}


@pytest.mark.parametrize("layout", EXPORTS)
def test_saved_on_windows_and_beside_other_files(ifckt, tmp_path, layout):
    WRITERS[layout](raw := tmp_path / "raw")
    file = label_file(raw)
    text = (
        file.read_text().replace("/camera/", "\\\\camera\\\\" if layout == "coco" else "/CAMERA/").replace(", ", ",\n")
    )
    file.write_text(text, "utf-8-sig", newline="\r\n")
    file = file.rename(file.with_name(file.name.upper()))
    (raw / "camera.json").write_text('{"exposure": 1')
    (raw / "notes.xml").write_text("<notes/>")
    assert stored_points(ingested(raw, tmp_path / "shards")) == TRAIN
    file.write_text(text, "utf-16")
    assert f"{file.name} is not UTF-8" in ifckt("inspect", raw).refusal()


@pytest.mark.parametrize("layout", EXPORTS)
def test_a_missing_image_a_second_export_and_a_cut_file_are_named(ifckt, tmp_path, layout):
    WRITERS[layout](tmp_path)
    file = label_file(tmp_path)
    (copy := file.with_stem("copy")).write_text(file.read_text())
    assert "Keep one export" in ifckt("inspect", tmp_path).refusal()
    copy.unlink()
    (tmp_path / "train/camera/3.jpg").unlink()
    assert "there is no image" in ifckt("inspect", tmp_path).refusal()
    file.write_text(file.read_text()[:-9])
    assert f"{file.name} is not" in ifckt("inspect", tmp_path).refusal()


def test_a_skeleton_counts_once_at_its_head(read):
    person = {"id": 1, "name": "person", "keypoints": ["left_eye", "right_eye", "forearm"]}
    seen, hidden = [10, 8, 2, 14, 8, 1, 40, 40, 2], [0, 0, 0, 0, 0, 0, 40, 40, 2]
    document = coco({"keypoints": seen}, {"keypoints": hidden, "bbox": [30, 16, 8, 32]}, categories=[person])
    assert read(document) == [[[12, 8], [34, 18]]]


def test_of_several_classes_the_heads_count(read, capsys):
    boxes = [{"category_id": n, "bbox": [n, n, 2, 2]} for n in (1, 2, 3)]
    classes = [{"id": n, "name": name} for n, name in enumerate(("person", "Head", "car"), 1)]
    assert read(coco(*boxes, categories=classes)) == [[[3, 3]]] and "only head is counted" in capsys.readouterr().err


def test_points_follow_an_image_that_was_resized_after_labelling(read):
    assert read(coco({"keypoints": [10, 20, 2]}), size=(128, 96)) == [[[20, 40]]]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (coco({"bbox": [1, 1, 2, 2]}, width=48, height=64), "rotated or cropped"),
        (coco({"bbox": [1, "x", 2, 2]}), r"at annotations\.0\.bbox\.1"),
        (coco({}), "neither a labelled keypoint nor a box"),
        (coco({"bbox": [1, 1, 2, 2], "iscrowd": 1}), "iscrowd"),
        (coco({"image_id": 8}), "no image has the id 8"),
        (coco({"keypoints": [1, 1, 2, 3, 3, 2]}), "no keypoint named head"),
        (coco(*({"bbox": [1, 1, 2, 2], "category_id": n} for n in (5, 6))), "several classes: 5, 6"),
        (coco(), "marks nobody"),
        ([studio_task("/data/local-files/?d=other/b.png", [(1, 1)])], "there is no image"),
        (studio({"type": "ellipselabels", "value": {"x": 9, "y": 9}}), "of the shape ellipse"),
        (studio(DOT | {"original_width": 48, "original_height": 64}), "rotated or cropped"),
        (studio(DOT, BOX), "as keypoint and as rectangle"),
        ([{"img": "a b.png", "kp": [{"x": 1, "original_width": 64}]}], "JSON-MIN"),
    ],
)
def test_what_is_ambiguous_is_refused(read, document, expected):
    with pytest.raises(Exception, match=expected) as raised:
        read(document)
    assert raised.value.exit_status == 2


@pytest.mark.parametrize(
    "address",
    ["/data/upload/3/8a3f2b1c-a_b.png", "s3://bucket/site/images/a%20b.png", "/data/local-files/?d=x/images/a%20b.png"],
)
def test_label_studios_names_for_an_image(read, address):
    assert read([studio_task(address, [(16, 12)])]) == [[[16, 12]]]


def test_an_image_that_an_export_lists_without_a_mark_is_named(read, tmp_path, capsys):
    picture(tmp_path / "raw/images/unfinished.png")
    document = coco({"bbox": [1, 1, 4, 4]})
    document["images"].append({"id": 8, "file_name": "unfinished.png", "width": 64, "height": 48})
    assert (
        read(document) == [[[3, 3]], []] and "images/unfinished.png count as holding nobody" in capsys.readouterr().err
    )


def test_label_studios_last_annotation_counts_and_a_skipped_task_has_no_label(read):
    first, last, skipped = (studio_task("a b.png", [(x, 12)])["annotations"][0] for x in (8, 16, 32))
    skipped["was_cancelled"] = True
    assert read([{"data": {"image": "a b.png"}, "annotations": [first, last, skipped]}]) == [[[16, 12]]]
    assert read([{"data": {"image": "a b.png"}, "annotations": [skipped]}]) == []


def test_cvats_boxes_count_by_their_centres(read):
    box = '<box label="head" xtl="2" ytl="4" xbr="6" ybr="10"/>'
    assert read(f'<annotations><image name="a b.png">{box}</image></annotations>', "a.xml") == [[[4, 7]]]


def test_label_studios_separate_labels_tag_gives_the_class(read):
    named = [{"id": n, "type": "labels", "value": BOX["value"] | {"labels": [n]}} for n in ("head", "car")]
    assert read(studio(BOX | {"id": "head"}, BOX | {"id": "car"}, *named)) == [[[40, 36]]]


def test_what_is_not_counted_may_have_any_shape(read):
    classes = [{"id": 1, "name": "head"}, {"id": 2, "name": "ignore"}, {"id": 3, "name": "Head"}]
    marks = [{"category_id": n, "bbox": [n, n, 2, 2], "iscrowd": n == 2} for n in (1, 2, 3)]
    document = coco(*marks, categories=classes, width=None, file_name="..\\..\\media\\upload\\4\\a b.png")
    assert read(document) == [[[2, 2], [4, 4]]]


def test_cvats_frames_and_subsets_are_found(ifckt, tmp_path):
    for name in ("images/frame_000000.PNG", "images/Train/a.jpg", "images/Test/a.jpg"):
        picture(tmp_path / name)
    names = 'name="frame_000000"', 'name="a.jpg" subset="Train"', 'name="a.jpg" subset="Test"'
    document = "".join(f'<image {name}><tag label="rain"/><points points="3,3"/></image>' for name in names)
    (tmp_path / "a.xml").write_text(f"<annotations>{document}</annotations>")
    assert [split["heads"] for split in ifckt("inspect", tmp_path, "--json").json()["splits"].values()] == [2, 1]
    (tmp_path / "a.xml").write_text(f"<annotations>{document.replace('<points ', '<polygon ')}</annotations>")
    assert "of the shape polygon" in ifckt("inspect", tmp_path).refusal()

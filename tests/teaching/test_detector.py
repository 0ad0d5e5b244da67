"""The detector: its tiles, with a stand-in that finds white squares, and its loading, with real models."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import find_objects, label

from ifckt_ray import UserError
from ifckt_ray.config.schema import DETR
from ifckt_ray.model.detector import PersonDetector
from ifckt_ray.teaching.boxes import heads
from ifckt_ray.teaching.detector import Detector
from ifckt_ray.teaching.teacher import CameraFrames
from tests.helpers import picture
from tests.teaching.test_scenery import Footage

CPU = torch.device("cpu")


def white_squares(image):
    found = find_objects(label(np.asarray(image)[..., 0])[0])
    corners = np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in found], (-1, 4)) / np.tile(image.size, 2)
    return np.c_[corners, np.ones(len(corners))]


@pytest.mark.parametrize("tiles", [1, 2, 3])
def test_tiles_find_everyone_once_also_on_their_borders(tiles):
    pixels, corners = np.zeros((480, 640, 3), np.uint8), [(0, 0), (310, 230), (205, 150), (620, 450), (315, 20)]
    for x, y in corners:
        pixels[y : y + 30, x : x + 20] = 255
    detector = Detector("", 640 * 480 / tiles**2)
    detector._detect = white_squares
    boxes = detector.look(CameraFrames(Footage(images=[Image.fromarray(pixels)]), 1, 1024), 0).boxes
    assert sorted(map(tuple, (boxes[:, :2] * (640, 480)).round())) == sorted(corners)


def tiny_detector(folder, classes):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    config = transformers.YolosConfig(**sizes, image_size=[32, 32], id2label=dict(enumerate(classes)))
    torch.manual_seed(0)
    model = transformers.YolosForObjectDetection(config)
    model.class_labels_classifier.layers[-1].bias.data[0] = 9
    model.save_pretrained(folder)
    transformers.YolosImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return str(folder)


def test_any_detector_serves_from_a_folder_and_only_its_people_count(tmp_path):
    boxes = PersonDetector(tiny_detector(tmp_path / "people", ["Person", "cat"]), CPU)(picture())
    assert boxes.shape == (100, 5) and boxes.min() >= 0 and boxes.max() <= 1
    assert not len(PersonDetector(tiny_detector(tmp_path / "cats", ["cat", "person"]), CPU)(picture()))
    with pytest.raises(UserError, match="no class named person"):
        PersonDetector(tiny_detector(tmp_path / "pets", ["cat", "dog"]), CPU)


@pytest.mark.parametrize("name", ["nobody/nothing", "./no/such/folder", "{tmp}"])
def test_a_detector_that_cannot_be_loaded_names_its_key(name, tmp_path):
    with pytest.raises(UserError, match=r"^teacher\.detector: cannot load"):
        PersonDetector(name.format(tmp=tmp_path), CPU)


@pytest.mark.long
def test_the_default_detector_puts_its_heads_on_the_labelled_ones(real_data):
    image = Image.open(real_data / "shop_street/train/000001.jpg")
    rows = (line.split(",") for line in (real_data / "shop_street/train/points.csv").read_text().splitlines())
    true = np.array([row[1:3] for row in rows if row[0] == "000001.jpg"], float)
    boxes = PersonDetector(DETR, CPU)(image)
    found = heads(boxes[boxes[:, 4] > 0.98], image.size[::-1])
    assert len(found) >= 4 and np.linalg.norm(found[:, None] - true, axis=2).min(1).max() < 25

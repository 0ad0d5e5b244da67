"""Files that look like an image's labels, and are another's, or a model's, or mean something else."""

import json

import numpy as np
import pytest
from scipy.io import savemat

from ifckt_ray import UserError
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.utils import Location
from tests.helpers import ingested, picture, stored_counts, stored_points

HEADS = [[20, 14], [30, 10], [40, 30], [8, 8]]


@pytest.fixture
def folder(tmp_path):
    """Write images (None), MAT files (a dict) and text, and return the folder."""

    def write(files):
        for seed, (name, content) in enumerate(files.items()):
            (file := tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                picture(file, (100, 50), seed)
            else:
                savemat(file, content) if isinstance(content, dict) else file.write_text(content)
        return tmp_path / "raw"

    return write


@pytest.fixture
def read(folder, tmp_path):
    return lambda files: ingested(folder(files), tmp_path / "shards")


def test_predictions_are_no_labels(read, caplog):
    data = read({"a.jpg": None, "counts.csv": "image,count\na.jpg,6", "predictions.csv": "image,x,y\na.jpg,5,5"})
    assert stored_counts(data) == [6] and "predictions.csv" in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"labels/north/1.txt": "20 14", "north/1.jpg": None, "labels/east/2.txt": "5 5", "south/2.jpg": None},
        {"south/1.txt": "20 14", "south/1.jpg": None, "20240101-0800.txt": "5 5", "0800.jpg": None},
    ],
)
def test_a_label_of_a_missing_frame_goes_to_no_other(read, files):
    assert stored_points(read(files)) == [[[20, 14]]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"heads.csv": "image,x,y\ngate/1.jpg,5,5\n/data/hall/2.jpg,5,5"}, "no image '/data/hall/2.jpg'"),
        ({"heads.csv": "image,x,y,box_w,box_h\ngate/1.jpg,17,11,6,6"}, "centres or their corners"),
        ({"gate/1.txt": "0 0.2 0.3 0.1 0.2 0.2 0.28"}, "kpt_shape"),
    ],
)
def test_what_could_mean_two_things_is_refused(read, files, message):
    with pytest.raises(UserError, match=message):
        read({"gate/1.jpg": None, "gate/2.jpg": None} | files)


@pytest.mark.parametrize(
    "files",
    [
        {"a.mat": {"annPoints": np.array(HEADS, float), "x": [0, 90, 90], "y": [0, 0, 40]}},
        {"a.mat": {"points": np.array(HEADS, float).T}},
        {"a.mat": {"points": np.array([[*head, 6] for head in HEADS], float)}},
        {"a.json": json.dumps({"points": HEADS[:3], "boxes": [[6, 6, 10, 10]]})},
        {
            "a.txt": "".join(f"0 {x / 100} {y / 50} 0.04 0.08\n" for x, y in HEADS) + "1 0.9 0.9 0.04 0.08",
            "data.yaml": "names: [head, bag]",
            "backup/data.yaml": "names: [bag, head]",
        },
        {"a.txt": "".join(f"0 {x / 100} {y / 50} 0.04 0.08 {x / 100} {y / 50} 0.97\n" for x, y in HEADS)},
    ],
)
def test_the_heads_are_found_among_other_numbers(read, files):
    np.testing.assert_allclose(stored_points(read({"a.jpg": None} | files)), [HEADS], atol=0.01)


def test_a_list_may_name_images_that_end_in_a_number(folder):
    raw = folder({"cam 1.jpg": None, "cam 2.jpg": None, "cam.jpg": None, "test.txt": "cam 1\ncam 2\n"})
    data = ingested(raw, raw.parent / "shards")
    assert json.loads((data / "manifest.json").read_text())["splits"]["test"]["images"] == 2


def test_pictures_of_a_targets_labels_are_not_its_frames(folder):
    files = {"images/IMG_1.jpg": None, "ground_truth/IMG_1.png": None, "ground_truth/GT_IMG_1.mat": {"points": HEADS}}
    raw = RawData.open(Location.of(folder({f"train_data/{name}": files[name] for name in files})), labels=False)
    assert raw.read(lambda split, samples: [] * len(list(samples))).splits["train"].images == 1

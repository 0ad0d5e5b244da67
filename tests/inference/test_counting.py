"""`load_counter`, `predict` and `evaluate`."""

import csv
import io
import shutil
import struct
import zlib
from contextlib import redirect_stdout

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import UserError, load_counter
from ifckt_ray.data.images import decode
from ifckt_ray.model.file import open_model
from ifckt_ray.utils import Location
from tests.helpers import picture, stored_points


@pytest.fixture(scope="module")
def counter(finished):
    return load_counter(finished.model_path, "cpu")


def test_a_path_an_image_and_an_array_count_the_same(counter, tmp_path):
    image = picture(tmp_path / "a.png")
    forms = [tmp_path / "a.png", str(tmp_path / "a.png"), image, np.asarray(image), np.asarray(image) / 255]
    assert len({counter.count(form) for form in forms}) == 1
    assert counter.count(image) != counter.count(picture(seed=1))
    with pytest.raises(UserError, match="channels last"):
        counter.count(np.asarray(image).transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "tif"), ("I;16", "png"), ("RGB", "BMP")]
)
def test_any_pixel_format_counts_as_its_rgb(counter, tmp_path, mode, suffix):
    grey = picture().convert("L")
    image = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert counter.count(tmp_path / f"a.{suffix}") == counter.count(grey.convert("RGB"))


def test_a_rotated_photo_is_counted_upright(counter, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture().transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    assert counter.count(tmp_path / "a.png") == counter.count(picture())


def test_the_models_size_cap_is_applied_unasked(counter):
    large = picture(size=(1024, 512))
    assert counter.count(large) == counter.count(large.resize((256, 128), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("colour", ["black", "white", "blue"])
def test_nobody_is_in_a_blank_frame_or_a_bar(counter, colour):
    frame = Image.new("RGB", (201, 150), colour)
    assert counter.count(frame) == 0
    frame.paste(picture(size=(201, 64)))
    density = counter.density(frame)
    assert density[:10].all() and not density[11:].any()  # row 10 shares a cell of the network with the picture


def test_an_image_over_the_limit_is_refused_unread():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0))
    with pytest.raises(UserError, match="250 megapixels"):
        decode(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""), "huge.png")


def test_predict_writes_a_row_and_a_map_for_each_image(ifckt, finished, counter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(finished.model_path, "alone.safetensors")
    sizes = {"=1+1.png": (1, 1), "in/a.jpg": (17, 33), "in/a.png": (721, 1281), "in/more/a.jpg": (64, 48)}
    for name, size in sizes.items():
        picture(tmp_path / name, size)
    rows = ifckt("predict", "alone.safetensors", "=1+1.png", "in", "--csv", "n.csv", "--maps", "maps", "--json").json()
    cameras = dict(zip(sizes, [tmp_path.name, "in", "in", "more"], strict=True))
    counts = {name: pytest.approx(counter.count(name), rel=1e-3) for name in sizes}
    model = open_model(Location.of("alone.safetensors")).sha256[:12]
    assert rows == [
        {"path": name, "count": counts[name], "camera": cameras[name], "model": model, "status": "ok"} for name in sizes
    ]
    for row, name in zip(rows, ["=1+1", "in/a.jpg", "in/a.png", "in/more/a"], strict=True):
        density = np.load(f"maps/{name}.npy")
        assert density.dtype == np.float32 and density.sum() == pytest.approx(row["count"], rel=1e-5)
    with open("n.csv", newline="") as table:
        saved = [(row["path"], float(row["count"])) for row in csv.DictReader(table)]
    assert saved == [(row["path"].replace("=", "'="), row["count"]) for row in rows]


def test_predict_names_a_damaged_image_and_counts_the_others(ifckt, finished, tmp_path):
    picture(tmp_path / "good.png")
    (tmp_path / "empty.jpg").touch()
    outcome = ifckt("predict", finished.output, tmp_path)
    assert "empty.jpg: the file is empty" in outcome.refusal() and "good.png" in outcome.out


def test_predict_prints_a_name_that_the_terminal_cannot_show(ifckt, finished, tmp_path):
    picture(tmp_path / "café.png")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)) as terminal:
        assert ifckt("predict", finished.output, tmp_path).status == 0
    assert b"caf\\xe9.png" in terminal.buffer.getvalue()


def test_evaluate_scores_the_test_split_against_numbers_of_points(ifckt, finished, counter, smoke, scenes):
    true = [len(points) for points in stored_points(smoke["target"], "test")]
    errors = np.array([counter.count(file) for file in sorted(scenes.glob("dusk/test/*"))]) - true
    expected = {"images": 3, "mae": np.abs(errors).mean(), "rmse": np.sqrt(np.square(errors).mean())}
    for data in (smoke["target"], scenes / "dusk"):
        found = ifckt("evaluate", finished.output, data, "--json").json()
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert ifckt("evaluate", finished.output, scenes / "dusk", "--split", "train", "--json").json()["images"] == 8
    assert ifckt("evaluate", finished.output, scenes / "day", "--include-seen", "--json").json()["images"] == 12


def test_evaluate_explains_what_is_missing(ifckt, finished, scenes, tmp_path):
    assert "no val split" in ifckt("evaluate", finished.output, scenes / "day", "--split", "val").refusal()
    assert "no labels" in ifckt("evaluate", finished.output, scenes / "day/train").refusal()
    assert "no model there" in ifckt("evaluate", tmp_path, scenes / "day").refusal()
    assert "not an ifckt model" in ifckt("evaluate", scenes / "day/points.csv", scenes / "day").refusal()

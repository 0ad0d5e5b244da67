"""A light model takes the short way from a frame to its count, on all cores. Its engine here is the toy one."""

import json
import threading

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import load_counter
from ifckt_ray.data.decoding import VideoPicture
from ifckt_ray.inference import counter
from ifckt_ray.inference.engines import ENGINES
from ifckt_ray.runs.appearance import Appearance, Look
from tests.data.test_footage import video
from tests.data.test_pictures import SCENE, filmed
from tests.helpers import picture
from tests.inference.toy_engine import TILES, ToyEngine


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, ".toy", "tests.inference.toy_engine:ToyEngine")

    def write(**spec):
        (tmp_path / "model.toy").write_text(json.dumps({"max_size": 200, "scale": 0.6, "light": True} | spec))
        return tmp_path / "model.toy"

    return write


@pytest.mark.parametrize("scale", [0.6, 1, 1.5])
def test_the_short_way_gives_the_map_of_the_long_way(model, scale):
    left = np.indices((240, 320))[1] < 100
    TILES.clear()
    short, long = (load_counter(model(scale=scale, light=light)).density(SCENE, left) for light in (True, False))
    assert TILES[0] == TILES[1] and short == pytest.approx(long, rel=0.05) and not short[:, 8:].any()


def test_a_video_counts_as_its_image_does_and_is_never_converted_whole(model, tmp_path, monkeypatch):
    image, zones = filmed(tmp_path / "a.mp4", rotation=90).image, {"top": [[0, 0], [240, 0], [240, 99], [0, 99]]}
    image.save(tmp_path / "a.png")
    larger = Appearance.of([Look.of(image)]).model_dump()
    cameras = [{"name": "gate", "size": [480, 640], "appearance": larger, "scale": 0.4}]
    monkeypatch.setattr(VideoPicture, "image", None)
    TILES.clear()
    rows = load_counter(model(cameras=cameras)).predict([tmp_path / "a.mp4", tmp_path / "a.png"], zones=zones)
    from_video, from_image = ((row["count"], row["zones"]["top"]) for row in rows)
    assert from_video == pytest.approx(from_image, rel=0.01) and TILES == 2 * [(80, 64)]  # known by its view


def test_files_are_counted_at_once_and_give_the_outputs_of_one_at_a_time(ifckt, model, tmp_path, monkeypatch):
    for name in "acf":
        picture(tmp_path / f"in/{name}.png", seed=ord(name))
    (tmp_path / "in/b.ts").write_bytes(video("mpegts"))
    (tmp_path / "in/d.png").write_bytes(b"")
    cut = video("flv", seconds=12)
    (tmp_path / "in/e.flv").write_bytes(cut[: len(cut) // 2])

    def predict(cores):
        monkeypatch.setattr(counter, "usable_cores", lambda: cores)
        out = tmp_path / str(cores)
        outputs = f"--csv={out}/a.csv", f"--overlays={out}", f"--report={out}/a.html"
        outcome = ifckt("predict", model(), tmp_path / "in", *outputs)
        overlays = {file.relative_to(out): Image.open(file).tobytes() for file in out.rglob("*.jpg")}
        return outcome.out, outcome.refusal().rpartition("Error:")[2], (out / "a.csv").read_text(), overlays

    alone, density, arrivals, met = predict(1), ToyEngine.density, [], threading.Event()

    def with_another(engine, pixels):
        arrivals.append(pixels)
        if len(arrivals) > 1:
            met.set()
        assert met.wait(60)
        return density(engine, pixels)

    monkeypatch.setattr(ToyEngine, "density", with_another)
    assert predict(4) == alone and "breaks off" in alone[1] and "e.flv  at 2.00" in alone[0]

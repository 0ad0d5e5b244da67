"""The cameras that `inspect` lists and previews."""

from PIL import Image

from ifckt_ray.data.ingest.cameras import camera_names
from tests.helpers import film, ingested, picture


def test_each_camera_has_its_frames_size_and_a_named_preview(ifckt, write, tmp_path):
    images = [f"train/gate/{n:02}.jpg" for n in range(20)] + ["test/gate/1.jpg", "top.jpg"]
    raw = write(images, {"points.csv": "image,x,y\ntrain/gate/07.jpg,5,5"})
    picture(raw / "train/gate/upright.jpg", (30, 40))
    film(raw / "gate.mp4", [0, 1000, 2000])
    film(raw / "hall.mp4", [0, 1000])
    usual = {"width": 64, "height": 48, "sizes": 1}
    cameras = {".": 1, "gate": 22, "gate.mp4": 3, "hall": 2}
    expected = {name: usual | {"frames": frames} for name, frames in cameras.items()}
    expected["gate"]["sizes"] = 2
    for data in (raw, ingested(raw, tmp_path / "shards")):
        preview = tmp_path / f"{data.name}.png"
        assert ifckt("inspect", data, "--json", "--preview", preview).json()["cameras"] == expected
        assert Image.open(preview).text["Description"].splitlines() == [
            "Camera ., top.jpg, no label",
            "Camera gate, 07.jpg, 1 person",
            "Camera gate.mp4, gate.mp4#t=0.0, no label",
            "Camera hall, hall.mp4#t=0.0, no label",
        ]
        assert "     22  64 x 48      gate  (2 different sizes)\n" in ifckt("inspect", data).out


def test_a_recorded_stream_keeps_the_dots_in_its_name():
    assert list(camera_names(["10.0.0.7#t=1.5", "val/a.b.mp4#t=0.0"]).values()) == ["10.0.0.7", "a.b"]

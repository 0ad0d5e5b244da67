"""Zones as other tools save them."""

import json

import numpy as np
import pytest

from ifckt_ray import UserError
from ifckt_ray.inference.zones import Zones

SIZE = (192, 128)
LEFT = [[0, 0], [96, 0], [96, 128], [0, 128]]
DENSITY = np.random.default_rng(0).random((16, 24), np.float32)
FRIGATE = """
mqtt: {password: sw0rd}
%s
cameras:
  yard:
    zones: {lawn: {coordinates: "0,0,1,0,1,1"}}
  porch: {ffmpeg: {inputs: [{path: "rtsp://u:sw0rd@127.0.0.1/1"}]}}
  gate:
    ffmpeg: {inputs: [{path: "rtsp://u:sw0rd@127.0.0.1/2"}, {path: "rtsp://u:sw0rd@127.0.0.1/3"}]}
    %s
    zones:
      unused: {enabled: False, coordinates: "0,0,1,0,1,1"}
      left:
        objects: [person]
        coordinates: %s
"""


def labelme(*shapes, **more):
    listed = [{"label": label, "shape_type": kind, "points": points, "flags": {}} for label, kind, points in shapes]
    return json.dumps({"version": "5.4.1", "shapes": listed, "imageWidth": 384, "imageHeight": 256} | more, indent="\t")


@pytest.fixture
def counted(tmp_path):
    def count(text, camera="gate", encoding="utf-8"):
        (tmp_path / "zones").write_text(text, encoding)
        zones = Zones.read(tmp_path / "zones", {camera: camera}).of(camera)
        for zone in zones:
            zone.check(SIZE, camera)
        return {zone.name: zone.scaled(SIZE, SIZE).people(DENSITY, SIZE) for zone in zones}

    return count


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (FRIGATE % ("", "", "0,0,0.5,0,0.5,1.000,0,1.002"), "left"),
        (FRIGATE % ("", "detect: {width: 640, height: 360}", "0,0,320,0,320,360,0,360"), "left"),
        (FRIGATE % ("detect: {width: 640, height: 360}", "", '["0,0", "320,0", "320,360", "0,360"]'), "left"),
        ("cameras: {gate: {zones: {left: {coordinates: '0,0,96,0,96,128,0,128'}}}}", "left"),
        (json.dumps({"polygons": [LEFT]}), "zone 1"),
        (json.dumps([LEFT, []]), "zone 1"),
        (labelme(("left", "polygon", (2 * np.array(LEFT)).tolist()), imageData="A" * (2 << 20)), "left"),
        (labelme(("left", "rectangle", [[192, 256], [0, 0]]), ("door", "line", [[0, 0], [9, 9]])), "left"),
        (labelme(("left", None, LEFT), imageWidth=None), "left"),
        (json.dumps({"left": [{"x": x, "y": y} for x, y in LEFT]}), "left"),
        ("left: [(0,0), (96, 0),(96,128),(0,128)]", "left"),
        (f"left: np.array({LEFT})", "left"),
        *((f"{name}: {LEFT}", name) for name in ("polygons", "shapes", "cameras")),
    ],
    ids=lambda value: value[-24:],
)
def test_each_form_gives_the_same_half_of_the_frame(counted, text, name, encoding):
    assert counted(text, encoding=encoding) == {name: pytest.approx(DENSITY[:, :12].sum())}


def test_frigates_camera_may_be_a_part_of_a_path(counted):
    assert list(counted(FRIGATE % ("", "", "0,0,1,0,1,1"), "recordings/gate")) == ["left"]


def test_labelmes_circles_are_round_and_a_repeated_label_gets_a_number(counted):
    found = counted(labelme(*[("seats", "circle", [[192, 128], [192, 28]])] * 3))
    assert list(found) == ["seats", "seats 2", "seats 3"]
    assert found["seats"] == pytest.approx(np.pi * 50**2 / 8**2 * DENSITY.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (FRIGATE % ("", "", "0,0,320,0,320,360,0,360"), "under that camera's `detect`"),
        (FRIGATE % ("", "", "0,0,0.5,0,0.5"), "zone left must be a list"),
        (FRIGATE % ("", "", "0,0,0.5,0,0,1,0.5,1,0,0"), "crosses itself"),
        (
            FRIGATE.replace("gate", "dock") % ("", "", "0,0,1,0,1,1"),
            "zones for yard, dock, but the cameras here are gate",
        ),
        ("cameras: {gate: {ffmpeg: {}}}", "holds no zone"),
        (json.dumps({"polygons": [[[0, 0], [1920, 0], [1920, 1080]]]}), "outside the 192 x 128"),
        (json.dumps(LEFT), "must give each zone a name"),
        (labelme(("a", "polygon", [[0, 0], [9, 0], [0, 9], [9, 9], [0, 0]])), "crosses itself"),
        (labelme(("a", "polygon", [[0, 0], ["x", 0], [0, 9]])), "zone a must be a list"),
        (labelme(("head", "point", [[3, 4]])), "holds no zone"),
        ("left: [(0,0,1),(96,0,1),(96,128,1),(0,128,1)]", "zone left must be a list"),
        (f'{{"left": {LEFT}, "left": {LEFT}}}', "left is given twice"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_cannot_be_a_zone_is_named_and_no_password_is(counted, text, named):
    with pytest.raises(UserError) as error:
        counted(text)
    assert named in str(error.value) and "sw0rd" not in str(error.value)

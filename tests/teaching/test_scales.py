"""Each camera has its own scale, and is trained, scored and counted at it."""

import json
import math
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import load_counter, run_adaptation
from ifckt_ray.config import StageId, load_config
from ifckt_ray.data.images import cap_factor
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.appearance import Appearance, Look
from ifckt_ray.runs.scales import CameraScale, Scales
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.teaching import labelling
from ifckt_ray.teaching.cameras import target_cameras
from ifckt_ray.teaching.scale import PERSON, STEP
from ifckt_ray.utils import Location
from tests.helpers import interrupt_at, job_for, objective_for, picture, taught_job
from tests.toys import counter, detector, footage, on_the_left, taught_by

CAMERAS = {
    "near": {"view": 0, "size": (256, 192), "person": round(STEP * PERSON), "people": 1},
    "far": {"view": 1, "size": (192, 128), "person": round(PERSON / STEP), "people": 1},
    "wide": {"view": 2, "size": (1024, 288), "person": PERSON, "people": 1},
}


@pytest.fixture(scope="module", autouse=True)
def toy_teachers():
    with taught_by(counter, detector):
        yield


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("cameras")
    return {name: footage(root / name, **camera) for name, camera in CAMERAS.items()}


@pytest.fixture(scope="module")
def two(smoke, folders):
    return smoke | {"target": [folders["near"], folders["far"]], "data.max_camera_size": 4096}


@pytest.fixture(scope="module")
def trained(two, tmp_path_factory):
    return run_adaptation(two, output=tmp_path_factory.mktemp("two"))


def factors(scales, folders):
    """Return by how much each camera's frames are resized to be counted."""
    images = {one.name: Image.open(folders[one.name] / "00.png") for one in scales.cameras}
    return {name: cap_factor(image, scales.max_size, scales.scale_of(image, None)) for name, image in images.items()}


def test_people_come_out_at_one_size_and_a_large_camera_changes_no_other(two, folders, tmp_path):
    before = factors(taught_job(two | {"output": tmp_path / "two"}).pseudo_labels.scales, folders)
    all_three = two | {"target": [*folders.values()], "output": tmp_path / "three"}
    after = factors(taught_job(all_three).pseudo_labels.scales, folders)
    assert before == pytest.approx({"near": 1 / STEP, "far": STEP}, abs=0.01)
    assert after.pop("wide") == pytest.approx(1, abs=0.03) and after == pytest.approx(before, abs=0.005)


def test_a_size_that_the_user_sets_is_a_limit_for_every_camera(smoke, folders, tmp_path):
    job = taught_job(smoke | {"target": [*folders.values()], "data.max_size": 200, "output": tmp_path})
    resized = factors(job.pseudo_labels.scales, folders)
    longest = [factor * max(CAMERAS[name]["size"]) for name, factor in resized.items()]
    assert max(longest) == pytest.approx(200) and job.cfg.data.largest_size == 200


@pytest.mark.parametrize(("enough", "side"), [(256, 256), (400, round(256 * STEP)), (9999, 1024)])
def test_frames_are_counted_larger_while_that_finds_more_people(smoke, folders, tmp_path, enough, side):
    with taught_by(lambda camera, frame: on_the_left(min(camera.max_size, enough))):
        job = taught_job(smoke | {"target": [folders["wide"]], "data.max_camera_size": 4096, "output": tmp_path})
    assert job.pseudo_labels.scales.max_size == side and job.pseudo_labels.scales.scale == 1


def test_crops_the_score_and_the_model_use_the_same_scales(two, trained, folders, tmp_path, monkeypatch):
    job = taught_job(two | {"output": tmp_path / "crops", "data.relight": 0, "data.crop": 320})
    objective = objective_for(job, StageId.ENHANCEMENT)
    objective.network.set_scales(job.pseudo_labels.scales)
    for crop in map(objective.target_crops(), range(4)):
        assert math.sqrt((crop["images"].min(2) > 220).sum()) == pytest.approx(PERSON, abs=3)

    shapes, density = [], TorchEngine.density
    monkeypatch.setattr(TorchEngine, "density", lambda self, tile: shapes.append(tile.shape) or density(self, tile))
    model, scored = load_counter(trained.output), job.scored_target()
    counts = [model.count(scored.image(index)) for index in range(len(scored))]
    assert np.mean(counts) == pytest.approx(trained.score.target_mean_count, rel=1e-4)
    widths = {name: shape[1] for name, shape in zip(scored.cameras, shapes, strict=True)}
    assert widths == pytest.approx({"near": 256 / STEP, "far": 192 * STEP}, abs=8)


def test_zones_add_up_at_every_scale(trained, folders, tmp_path):
    for name in ("near", "far"):
        width, height = CAMERAS[name]["size"]
        zones = {"left": (0, 77), "right": (77, width)}
        lines = [f"{zone}: [[{a}, 0], [{b}, 0], [{b}, {height}], [{a}, {height}]]" for zone, (a, b) in zones.items()]
        (tmp_path / "zones.yaml").write_text("\n".join(lines))
        (row,) = load_counter(trained.output).predict(folders[name] / "00.png", zones=tmp_path / "zones.yaml")
        assert sum(row["zones"].values()) == pytest.approx(row["count"], abs=0.02) and min(row["zones"].values()) > 0


def test_a_checkpoint_keeps_the_scales_that_it_trained_with(two, trained, tmp_path, monkeypatch):
    with interrupt_at(monkeypatch, 9):
        run_adaptation(two, output=tmp_path)
    shutil.rmtree(tmp_path / "stages/labels")
    choose = labelling.choose_scales

    def at_half(*given):
        scales = choose(*given)
        return scales.model_copy(update={"cameras": [one.model_copy(update={"scale": 0.5}) for one in scales.cameras]})

    monkeypatch.setattr(labelling, "choose_scales", at_half)
    resumed = run_adaptation(two, output=tmp_path)
    first, second = (read_model(Location.of(one.model_path)).network.spec for one in (trained, resumed))
    assert first == second and len({one.scale for one in first.cameras}) == 2


def test_an_export_for_an_unknown_camera_names_the_known_ones(ifckt, trained, tmp_path):
    message = ifckt("export", trained.output, tmp_path / "a.onnx", "--camera", "gate").refusal()
    assert "--camera" in message and "near" in message and "far" in message


def test_clips_of_one_view_are_one_camera(smoke, tmp_path):
    for name, view, frames in (("monday", 0, range(4)), ("other", 1, range(5)), ("tuesday", 0, range(4, 8))):
        (footage(tmp_path / "clips" / name, view, frames=frames) / "points.csv").unlink()
    cameras = target_cameras(job_for(smoke | {"target": tmp_path / "clips", "output": tmp_path / "run"}).data.target)
    assert [one.places.tolist() for one in cameras] == [[0, 1, 2, 3, 9, 10, 11, 12], [4, 5, 6, 7, 8]]


def test_cameras_of_different_sets_stay_apart_even_under_one_name(smoke, tmp_path):
    sets = [footage(tmp_path / site / "gate", view, frames=[0]) for view, site in enumerate(["north", "south"])]
    job = job_for(smoke | {"target": sets, "output": tmp_path / "run"})
    assert job.data.target.cameras.tolist() == ["gate", "gate of set 2"]


def test_a_frame_finds_its_camera_by_size_then_by_view_then_by_name(tmp_path):
    def frame(view, size):
        return Image.open(footage(tmp_path, view, size, 8, [0]) / "00.png").copy()

    def camera(name, view, size, scale):
        appearance = Appearance.of([Look.of(frame(view, size or (64, 48)))])
        return CameraScale(name=name, size=size, appearance=appearance, scale=scale)

    cameras = [("a", 0, (192, 128), 0.5), ("b", 1, (192, 128), 2), ("c", 2, (320, 240), 1.5), ("photos", 3, None, 3)]
    scales = Scales(max_size=640, cameras=[camera(*one) for one in cameras])
    assert scales.scale_of(frame(9, (320, 240)), "a") == 1.5
    assert [scales.scale_of(frame(view, (192, 128)), "a") for view in (0, 1)] == [0.5, 2]
    assert [scales.scale_of(frame(9, (192, 128)), name) for name in ("site/a", "b")] == [0.5, 2]
    assert [scales.scale_of(frame(1, size), None) for size in ((96, 64), (384, 256), (1920, 1280))] == [4, 1, 0.6]
    assert [scales.scale_of(picture(), name) for name in ("photos", "a", None)] == [3, None, None]


@pytest.fixture
def real_sizes(smoke, tmp_path):
    """Settings with the sizes of the default preset. Nothing trains with them."""
    return {key: smoke[key] for key in ("source", "target", "runtime")} | {"preset": "cpu", "output": tmp_path / "run"}


@pytest.mark.parametrize(
    ("given", "largest"),
    [({}, 4096), ({"data.max_size": 1024}, 1024), ({"data.max_size": 512, "data.max_camera_size": 2000}, 2000)],
)
def test_the_limit_holds_when_a_run_is_resumed_or_continued(real_sizes, tmp_path, given, largest):
    def largest_of(config):
        return job_for(config).cfg.data.largest_size

    assert largest_of(real_sizes | given) == largest_of(real_sizes | given) == largest
    for number, earlier in enumerate([tmp_path / "run", tmp_path / "run/config.yaml"]):
        assert largest_of(open_config(earlier, [f"output={tmp_path}/same{number}"])) == largest
        assert largest_of(open_config(earlier, [f"output={tmp_path}/less{number}", "data.max_size=640"])) == 640


@pytest.mark.parametrize(("given", "largest"), [({}, 4096), ({"data.max_size": 512}, 512)])
def test_the_same_goes_for_a_folder_of_a_release_without_that_key(real_sizes, tmp_path, given, largest):
    job_for(real_sizes | given)
    claim, config = json.loads((tmp_path / "run/run.json").read_text()), tmp_path / "run/config.yaml"
    del claim["experiment"]["data.max_camera_size"]
    claim["chosen"].remove("data.max_camera_size")
    (tmp_path / "run/run.json").write_text(json.dumps(claim))
    config.write_text(re.sub(r" *max_camera_size: .*\n", "", config.read_text()))
    continued = open_config(tmp_path / "run", [f"output={tmp_path}/next"])
    assert [job_for(one).cfg.data.largest_size for one in (continued, load_config(real_sizes | given))] == [largest] * 2

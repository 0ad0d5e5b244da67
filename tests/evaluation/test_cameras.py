"""Labels vouch only for the cameras that they show."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image, ImageDraw

from ifckt_ray import UserError, calibrate, evaluate, load_counter
from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.runs.appearance import Appearance, Look
from ifckt_ray.utils import Location
from tests.helpers import job_for, picture


def frame(camera, number, path=None):
    """A frame of a fixed camera: its own scenery, in other light, with a few people in it."""
    scenery, rng = np.random.default_rng(camera).integers(60, 200, (24, 32, 3)), np.random.default_rng([camera, number])
    image = Image.fromarray((scenery * rng.uniform(0.6, 1.2)).astype(np.uint8)).resize((160, 120))
    for x, y in rng.uniform((0, 0), image.size, (8, 2)):
        ImageDraw.Draw(image).ellipse((x, y, x + 6, y + 12), "black")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    return image


def counted(root, model, cameras):
    """`cameras` gives each folder's scenery, number of frames, and ratio of the true counts to the model's."""
    counter, rows = load_counter(model), ["image,count"]
    for folder, (camera, frames, ratio) in cameras.items():
        for _ in range(frames):
            name = f"{folder}/{len(rows)}.png"
            rows.append(f"{name},{round(ratio * counter.count(frame(camera, len(rows), root / name)))}")
    (root / "counts.csv").write_text("\n".join(rows))
    return root


def labelled(root, cameras):
    """`cameras` gives each folder's scenery and number of frames."""
    names = [(f"{folder}/{n}.png", camera) for folder, (camera, frames) in cameras.items() for n in range(frames)]
    for number, (name, camera) in enumerate(names):
        frame(camera, 100 + number, root / name)
    (root / "points.csv").write_text("image,x,y\n" + "\n".join(f"{name},50,50" for name, _ in names))
    return root


@pytest.fixture(scope="module")
def site(finished, tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    frames = counted(root / "frames", finished.output, {"gate": (1, 9, 2), "north": (2, 9, 0.5), "yard": (3, 2, 2)})
    calibrate(finished.output, frames, root / "model.safetensors")
    return root / "model.safetensors"


def test_each_camera_with_enough_frames_has_its_own_correction_whatever_its_files_are_called(site, finished, tmp_path):
    for camera in (1, 2, 3, 4):
        frame(camera, 50, tmp_path / f"gate/{camera}.png")
    before, after = (list(load_counter(model).predict(tmp_path)) for model in (finished.output, site))
    ratios = [new["count"] / old["count"] for old, new in zip(before, after, strict=True)]
    assert ratios == pytest.approx([2, 0.5, 1, 1], abs=0.1) and ratios[2:] == [1, 1]
    assert ["low" in row for row in after] == [True, True, False, False]


def test_evaluate_tells_frames_without_a_range_from_frames_outside_it(site, finished, ifckt, tmp_path):
    frames = counted(tmp_path, finished.output, {"south": (4, 30, 5), "today": (1, 4, 2)})
    found = evaluate(site, frames)
    assert found.without_range == 30 and found.coverage >= 0.75
    assert "Some frames of south are unlike" in ifckt("evaluate", site, frames).err


def test_clips_of_one_view_are_one_camera(finished, tmp_path):
    frames = counted(tmp_path / "frames", finished.output, {f"clip-{n}": (1, 3, 2) for n in range(3)})
    (camera,) = calibrate(finished.output, frames, tmp_path / "m.safetensors").cameras
    assert camera.appearance.fixed and camera.fit.frames == 9


def test_cameras_without_a_fixed_view_are_known_by_their_names(finished, tmp_path):
    counter, rows = load_counter(finished.output), ["image,count"]
    for seed in range(18):
        name, ratio = f"{'ab'[seed % 2]}/{seed}.png", (2, 0.5)[seed % 2]
        rows.append(f"{name},{round(ratio * counter.count(picture(tmp_path / 'in' / name, (160, 120), seed)))}")
    (tmp_path / "in/counts.csv").write_text("\n".join(rows))
    calibrate(finished.output, tmp_path / "in", tmp_path / "m.safetensors")
    image, calibrated = picture(size=(160, 120), seed=30), load_counter(tmp_path / "m.safetensors")
    ratios = [calibrated.count(image, camera=name) / counter.count(image) for name in ("a", "test/b", "c")]
    assert ratios == pytest.approx([2, 0.5, 1], abs=0.1)


def test_a_region_takes_its_share_of_the_correction_and_has_no_range(site):
    counter, left = load_counter(site), np.tile(np.arange(160) < 80, (120, 1))
    found = counter.estimate(frame(1, 50), left)
    assert found.range is None and found.people == pytest.approx(counter.density(frame(1, 50))[:, :10].sum())


@pytest.mark.long
def test_an_onnx_file_holds_one_cameras_correction(site, ifckt, tmp_path):
    assert "north" in ifckt("export", site, tmp_path / "m.onnx", "--camera", "south").refusal()
    assert ifckt("export", site, tmp_path / "m.onnx", "--camera", "north").status == 0
    facts = {one.key: one.value for one in onnx.load(tmp_path / "m.onnx").metadata_props}
    assert [camera["name"] for camera in json.loads(facts["calibration"])["cameras"]] == ["north"]
    session, counter = onnxruntime.InferenceSession(tmp_path / "m.onnx"), load_counter(site)
    for image in (frame(2, 50), frame(2, 50).resize((200, 150))):  # within the span, and where the correction fades
        assert session.run(None, {"image": np.asarray(image)})[0] == pytest.approx(counter.count(image), rel=1e-3)


def test_a_mistyped_count_and_a_model_far_from_every_count_are_named(finished, ifckt, tmp_path):
    frames = counted(tmp_path / "frames", finished.output, {"gate": (1, 9, 1.5)})
    *rows, last = (frames / "counts.csv").read_text().splitlines()
    (frames / "counts.csv").write_text("\n".join([*rows, last + "0"]))
    command = "calibrate", finished.output, frames, tmp_path / "m.safetensors"
    said = ifckt(*command).err
    assert f"gate/9.png: its count of {last.split(',')[1]}0 is far" in said and "far from the counts" not in said
    ratio = load_counter(command[-1]).count(frame(1, 3)) / load_counter(finished.output).count(frame(1, 3))
    assert ratio == pytest.approx(1.5, abs=0.1)
    counted(frames, finished.output, {"gate": (1, 9, 0)})
    assert "The model is far from the counts of gate" in ifckt(*command).err


@pytest.fixture
def two_cameras(smoke, tmp_path):
    for number in range(10):
        frame(1 + number % 2, number, tmp_path / f"target/{('gate', 'north')[number % 2]}/{number}.png")
    return smoke | {"target": tmp_path / "target", "output": tmp_path / "run"}


@pytest.mark.parametrize("key", ["target_labels", "target_validation"])
def test_labels_of_another_camera_are_refused(two_cameras, smoke, key, tmp_path):
    write_scenes(Location.of(tmp_path / "photos"), DAY, {"val": 9}, seed=7)
    fixed, without_a_view = labelled(tmp_path / "labels", {"val/gate": (3, 9)}), tmp_path / "photos"
    for target in (two_cameras["target"], smoke["target"]):
        for labels in (fixed, without_a_view):
            with pytest.raises(UserError, match=rf"{key}: .* shows none of the target's cameras"):
                job_for(two_cameras | {"target": target, key: labels})


def test_a_run_is_judged_and_calibrated_only_for_the_cameras_that_its_labels_show(two_cameras, adapt, caplog, tmp_path):
    labels = labelled(tmp_path / "labels", {"train/other": (3, 3), "val/monday": (1, 9), "val/other": (3, 4)})
    result = adapt(two_cameras | {"target_labels": labels})
    assert result.scored_on == "the val frames of target_labels, which do not show north"
    assert [(one.name, one.fit and one.fit.frames) for one in result.calibration.cameras] == [
        ("gate", 9),
        ("north", None),
    ]
    assert "4 frames, such as val/other/0.png. They neither choose nor calibrate" in caplog.text
    unadjusted, counter = load_counter(tmp_path / "run/adapted"), load_counter(result.output)
    errors = [unadjusted.count(file) - 1 for file in labels.glob("val/monday/*")]
    assert result.score.target_mae == pytest.approx(np.abs(errors).mean()) and result.trained_frames == 3
    assert counter.estimate(frame(1, 50)).range and counter.estimate(frame(2, 50)).range is None


def test_of_cameras_that_look_alike_the_name_says_which_one_the_labels_show(smoke, tmp_path):
    for seed, folder in enumerate(["target/gate", "target/north", "labels"], 20):
        write_scenes(Location.of(tmp_path / folder), DUSK, {"val/gate" if folder == "labels" else "train": 5}, seed)
    targets = [tmp_path / "target/gate", tmp_path / "target/north"]
    job = job_for(smoke | {"target": targets, "target_labels": tmp_path / "labels", "output": tmp_path / "run"})
    assert [camera.name for camera in job.labelled.unlabelled_cameras] == ["north"]


def test_real_cameras_are_told_apart_at_other_hours(real_data):
    def looks(pattern, step):
        return [Look.of(Image.open(file).convert("RGB")) for file in sorted(real_data.glob(pattern))[::step]]

    hall, mall = looks("lecture_hall/train/*.jpg", 4), looks("mall/frames/*.jpg", 8)
    photos = looks("shanghaitech/part_B_final/train_data/images/*.jpg", 20)
    assert not Appearance.of(photos).fixed
    for own, others in ((hall, mall + photos), (mall, hall + photos)):
        first = Appearance.of(own[:9])
        assert first.fixed and min(first.similarity(look.view) for look in own[9:]) >= 0.3
        assert max(first.similarity(look.view) for look in others) < 0.3

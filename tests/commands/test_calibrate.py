import csv
import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from ifckt_ray import UserError, calibrate, evaluate, load_counter
from ifckt_ray.inference.rows import AFTER_ZONES
from tests.helpers import film, picture


def counted(folder, model, seeds, true=lambda count: 2 * count):
    """Write pictures and a counts.csv, whose counts are a function of the model's."""
    counter, rows = load_counter(model), ["image,count"]
    for name, seed in seeds.items() if isinstance(seeds, dict) else ((f"{seed}.png", seed) for seed in seeds):
        count = counter.count(picture(folder / name, (160, 120), seed))
        rows.append(f"{name},{round(true(count))}")
    (folder / "counts.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def calibrated(finished, tmp_path_factory):
    """The model counts half of the people in these frames."""
    root = tmp_path_factory.mktemp("calibrated")
    frames = counted(root / "frames", finished.output, range(9))
    return frames, root / "model.safetensors", calibrate(finished.output, frames, root / "model.safetensors")


def test_the_correction_reaches_counts_and_maps_like_those_that_set_it(finished, calibrated):
    _, model, calibration = calibrated
    before, after, image = load_counter(finished.output), load_counter(model), picture(size=(160, 120), seed=50)
    assert before.calibration is None and after.calibration == calibration
    np.testing.assert_allclose(after.density(image), 2 * before.density(image), rtol=0.05)
    crowd = after.estimate(image.resize((256, 192)))  # this model's count grows with the area
    assert crowd.people < 1.2 * before.count(image.resize((256, 192))) and crowd.range[1] > 1.5 * crowd.people


def test_calibrating_again_replaces_the_factor(calibrated, tmp_path):
    frames, model, calibration = calibrated
    assert calibrate(model, frames, tmp_path / "again.safetensors") == calibration


def test_json_csv_and_python_carry_the_same_range(calibrated, ifckt, tmp_path):
    _, model, _ = calibrated
    picture(tmp_path / "in/a.png")
    film(tmp_path / "in/b.mov", [0, 1000])
    for _ in range(2):  # the second time, from the table
        rows = ifckt("predict", model, tmp_path / "in", "--json", "--csv", tmp_path / "t.csv").json()
    assert rows == list(load_counter(model).predict(tmp_path / "in")) and len(rows) == 3
    assert all(row["low"] < row["count"] < row["high"] for row in rows)
    table = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert list(table[0]) == ["path", "count", "seconds", "low", "high", "camera", "time", *AFTER_ZONES]
    assert [float(row["high"]) for row in table] == [row["high"] for row in rows]
    assert f"to {rows[0]['high']:.1f})" in ifckt("predict", model, tmp_path / "in/a.png").out


def test_python_reports_a_bad_input_after_the_good_ones(finished, tmp_path):
    picture(tmp_path / "a.png")
    rows = load_counter(finished.output).predict([tmp_path / "gone.png", tmp_path / "a.png"])
    assert list(next(rows)) == ["path", "count", "camera", "model", "status"]
    with pytest.raises(UserError, match=r"gone\.png"):
        next(rows)


@pytest.mark.long
def test_the_onnx_file_is_corrected_and_holds_the_range(calibrated, ifckt, tmp_path):
    _, model, calibration = calibrated
    assert ifckt("export", model, tmp_path / "m.onnx").status == 0
    facts = {one.key: one.value for one in onnx.load(tmp_path / "m.onnx").metadata_props}
    assert json.loads(facts["calibration"]) == calibration.model_dump() and "trained_on" not in facts
    count, _ = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"image": np.asarray(picture())})
    assert count == pytest.approx(load_counter(model).count(picture()), rel=1e-3)


def test_too_few_frames_say_how_many_more_and_copies_do_not_count(finished, ifckt, tmp_path):
    frames = counted(tmp_path / "frames", finished.output, {f"{n}.png": n % 6 for n in range(9)})
    command = "calibrate", finished.output, frames, tmp_path / "m.safetensors"
    assert "Count 3 more, or add --level 0.85" in ifckt(*command).refusal()
    assert not (tmp_path / "m.safetensors").exists()
    assert ifckt(*command, "--level", 0.85, "--json").json()["frames"] == 6
    assert "between 0 and 1" in ifckt(*command, "--level", 90).refusal()


def test_frames_that_trained_the_model_cannot_calibrate_it(finished, smoke, ifckt, tmp_path):
    refusal = ifckt("calibrate", finished.output, smoke["source"], tmp_path / "m.safetensors").refusal()
    assert "Left out: 12 frames" in refusal and "Count 9 more." in refusal


def test_calibrate_replaces_only_its_own_file(finished, calibrated, ifckt, tmp_path):
    frames, model, _ = calibrated
    assert ifckt("calibrate", finished.output, frames, model).status == 0
    other = shutil.copy(finished.model_path, tmp_path / "other.safetensors")
    assert "--replace" in ifckt("calibrate", finished.output, frames, other).refusal()
    assert "inputs" in ifckt("calibrate", finished.output, frames, finished.model_path, "--replace").refusal()


def test_evaluate_gives_bias_interval_cameras_and_rows(finished, ifckt, tmp_path):
    names = {f"test/{camera}/{n}.png": n + 10 * len(camera) for camera in ("=a", "north") for n in range(4)}
    frames = counted(tmp_path / "frames", finished.output, names)
    found = ifckt("evaluate", finished.output, frames, "--json", "--csv", tmp_path / "rows.csv").json()
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    errors = np.array([float(row["count"]) - int(row["true"]) for row in rows])
    assert found["bias"] == pytest.approx(errors.mean()) and found["bias"] < 0
    assert 0 <= found["mae_interval"][0] < found["mae"] < found["mae_interval"][1]
    north = {"images": 4, "mae": abs(errors[4:]).mean(), "bias": errors[4:].mean()}
    assert list(found["cameras"]) == ["=a", "north"] and found["cameras"]["north"] == pytest.approx(north)
    assert rows[0]["camera"] == "'=a"
    assert "north" in ifckt("evaluate", finished.output, frames, "--csv", tmp_path / "rows.csv").out
    (tmp_path / "rows.csv").write_text("my notes")
    assert "--replace" in ifckt("evaluate", finished.output, frames, "--csv", tmp_path / "rows.csv").refusal()


def test_evaluate_knows_seen_frames_by_their_pixels(finished, calibrated, scenes, ifckt, tmp_path):
    used, model, calibration = calibrated
    frames = counted(tmp_path / "frames", finished.output, {"renamed.bmp": 3, "new.png": 20, "newer.png": 21})
    Image.open(min((scenes / "day/train").iterdir())).save(frames / "source.png")
    (frames / "counts.csv").write_text((frames / "counts.csv").read_text() + "\nsource.png,1")
    found = evaluate(model, frames)
    assert (found.images, found.left_out, found.level) == (2, 2, calibration.level)
    assert found.coverage == np.mean([row["low"] <= row["true"] <= row["high"] for row in found.rows])
    assert "renamed.bmp" in ifckt("evaluate", model, frames).err
    assert "--include-seen" in ifckt("evaluate", model, used).refusal()
    assert evaluate(model, used, include_seen=True).images == 9


def test_evaluate_never_replaces_its_labels_or_its_model(calibrated, ifckt):
    frames, model, _ = calibrated
    for file in (frames / "counts.csv", model):
        assert "inputs" in ifckt("evaluate", model, frames, "--csv", file, "--replace").refusal()

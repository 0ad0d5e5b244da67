import shutil
from pathlib import Path

import pytest

from ifckt_ray import Counter, UserError, evaluate, load_counter, run_adaptation, run_search
from ifckt_ray.data.batches import LabelledTargetCrops
from ifckt_ray.data.synthetic import DUSK, write_scenes
from ifckt_ray.engine.gain import shrunk_ratio
from ifckt_ray.evaluation import calibrating
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import Location
from tests.helpers import job_for, metrics, picture, same_weights


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    root = tmp_path_factory.mktemp("labels")
    write_scenes(Location.of(root), DUSK, {"train": 3, "val": 9}, seed=5)
    return root


@pytest.fixture(scope="module")
def with_labels(finished, labels, tmp_path_factory):
    return run_adaptation(finished.output, target_labels=labels, output=tmp_path_factory.mktemp("with-labels"))


def edited(labels, folder, keep):
    """Copy the folder with only some rows of its points.csv."""
    header, *rows = (shutil.copytree(labels, folder) / "points.csv").read_text().splitlines()
    (folder / "points.csv").write_text("\n".join([header, *filter(keep, rows)]))
    return folder


def test_only_stage_two_trains_again_and_the_result_says_so(finished, with_labels):
    assert (with_labels.reused_steps, with_labels.trained_frames, with_labels.target_labels_used) == (8, 3, True)
    assert not same_weights(finished, with_labels) and "target_density" in metrics(with_labels)[-1]
    page = Path(with_labels.output, "report.html").read_text()
    assert "trained the model: 3" in page and "90% range" in page and "trained nothing" not in page


def test_val_frames_calibrate_the_winner_and_are_then_known(with_labels, labels):
    assert load_counter(with_labels.output).calibration == with_labels.calibration
    assert (with_labels.calibration.frames, with_labels.calibration.level) == (9, 0.9)
    assert load_counter(Path(with_labels.output, "adapted")).calibration is None
    for split in ("train", "val"):
        with pytest.raises(UserError, match="would flatter"):
            evaluate(with_labels.output, labels, split=split)


def test_val_labels_train_nothing(finished, with_labels, labels, adapt, tmp_path, caplog):
    only_train = adapt({"target_labels": edited(labels, tmp_path / "a", lambda row: row.startswith("train"))}, "train")
    assert same_weights(only_train, with_labels) and only_train.calibration is None
    assert only_train.scored_on == "the frames that trained it" and "no labelled val frames" in caplog.text
    only_val = adapt({"target_labels": edited(labels, tmp_path / "b", lambda row: row.startswith("val"))}, "val")
    assert same_weights(only_val, finished) and only_val.trained_frames == 0 and only_val.calibration


def test_fewer_val_frames_give_a_lower_level_and_say_how_many_more(labels, adapt, tmp_path, caplog):
    dropped = tuple(f"val/{file.name}" for file in sorted((labels / "val").iterdir())[5:])
    result = adapt({"target_labels": edited(labels, tmp_path / "a", lambda row: not row.startswith(dropped))})
    assert (result.calibration.frames, result.calibration.level) == (5, 0.8) and "4 more val frames" in caplog.text


def test_the_unadapted_model_never_sees_the_labels(labels, adapt, tmp_path):
    counts = []
    for name, more in (("plain", {}), ("labelled", {"target_labels": labels})):
        adapt({"score.unadapted": True} | more, name)
        counts.append(load_counter(tmp_path / name / "unadapted").count(picture()))
    assert counts[0] == counts[1]


def test_labels_pull_the_counts_towards_themselves(adapt, tmp_path):
    write_scenes(Location.of(tmp_path / "empty"), DUSK, {"train": 2}, seed=5)
    names = sorted((tmp_path / "empty/train").iterdir())
    (tmp_path / "empty/points.csv").write_text("image,x,y\n" + "\n".join(f"train/{file.name},," for file in names))
    longer = {"train.stage2_steps": 30, "train.lr": 1e-2}
    plain = adapt(longer, "plain")
    taught = run_adaptation(plain.output, target_labels=tmp_path / "empty", output=tmp_path / "taught")
    assert load_counter(taught.output).count(names[0]) < load_counter(plain.output).count(names[0]) / 2


def test_a_frame_keeps_its_crops_when_more_are_labelled(smoke, labels, tmp_path):
    job = job_for(smoke | {"target_labels": labels, "output": tmp_path, "data.views": 100})

    def crops(images):
        every = LabelledTargetCrops(images, job.cfg.data)
        return {every(number)["images"].tobytes() for number in range(every.views)}

    assert len(few := crops(job.labelled.train.subset([1]))) == 24 and few < crops(job.labelled.train)


def test_a_lost_candidate_comes_back_without_the_calibration(with_labels, steps, tmp_path):
    run = shutil.copytree(with_labels.output, tmp_path / "run")
    count = load_counter(run / "adapted").count(picture())
    (run / "adapted/model.safetensors").unlink()
    again = run_adaptation(run / "config.yaml", output=run)
    assert again.calibration == with_labels.calibration and not steps
    assert load_counter(run / "adapted").count(picture()) == count


def test_a_search_trains_every_trial_with_labels_and_calibrates_its_best(finished, labels, tmp_path, monkeypatch):
    seen, chosen = [], calibrating.chosen_without_each
    monkeypatch.setattr(calibrating, "chosen_without_each", lambda *counts: seen.append(counts) or chosen(*counts))
    result = run_search(finished.output, {"method.lambda": {"float": [0.5, 1]}}, target_labels=labels, output=tmp_path)
    assert [trial.steps for trial in result.trials] == [4, 4] and result.trained_frames == 3
    assert result.calibration and load_counter(tmp_path).calibration == result.calibration
    ((models, true),) = seen  # the range allows for the choice among all trials
    errors = {round(error, 6) for error in abs(models - true).mean(1)}
    assert errors == {round(trial.score.value, 6) for trial in result.trials}


def test_mistakes_name_their_cure(smoke, labels, adapt, tmp_path):
    def refusal(changes, folder="run"):
        with pytest.raises(UserError) as caught:
            adapt(changes, folder)
        return str(caught.value)

    picture(tmp_path / "mine/train/a.png")
    assert "label.html" in refusal({"target_labels": tmp_path / "mine"})
    (tmp_path / "mine/counts.csv").write_text("image,count\ntrain/a.png,3")
    assert "counts but no points" in refusal({"target_labels": tmp_path / "mine"})
    assert "stage II" in refusal({"target_labels": labels, "method.variant": "ifckt"})
    twice = shutil.copytree(labels, tmp_path / "twice")
    shutil.copy(min((twice / "train").iterdir()), min((twice / "val").iterdir()))
    assert "Keep each in one place" in refusal({"target_labels": twice})
    adapt(folder="done")
    assert f"ifckt adapt {tmp_path / 'done'} target_labels=" in refusal({"target_labels": labels}, "done")


@pytest.mark.parametrize(
    ("true", "gain"),
    [
        ([12, 12, 12, 12], 1.2),
        ([11, 13, 11, 13], 1.2 - 1 / 300 / 0.2),
        ([6, 15, 7, 14], 1),
        ([20, 20], 1),
        ([0] * 4, 1),
    ],
)
def test_the_gain_keeps_only_what_noise_does_not_explain(true, gain):
    assert shrunk_ratio([(10.0, count) for count in true]) == pytest.approx(gain)


def test_the_total_fits_the_frames_that_trained(with_labels, labels):
    model = Path(with_labels.output, "adapted")
    found = evaluate(model, labels, split="train", include_seen=True)
    gain, counted = read_model(Location.of(model / "model.safetensors")).network.spec.gain, found.rows
    assert gain != 1 and gain == pytest.approx(shrunk_ratio([(row["count"] / gain, row["true"]) for row in counted]))
    kept = RunFolder(Location.of(model)).evidence().trained_counts
    assert sorted(kept) == [
        pytest.approx(pair, rel=1e-4) for pair in sorted((row["count"], row["true"]) for row in counted)
    ]


def test_the_gain_is_not_carried_to_far_larger_crowds(with_labels):
    network, image = read_model(Location.of(with_labels.output) / "adapted/model.safetensors").network, picture()
    counts = []
    for span in (None, [0.01, 0.02], [0.01, 1000]):
        network.spec = network.spec.model_copy(update={"gain": 0.5 if span else 1, "gain_span": span})
        counts.append(Counter(TorchEngine(network)).count(image))
    assert counts[1:] == pytest.approx([counts[0], counts[0] / 2], rel=1e-4)


def test_target_validation_calibrates_beside_labels_but_not_with_frames_of_the_source(smoke, labels, adapt, tmp_path):
    train = edited(labels, tmp_path / "a", lambda row: row.startswith("train"))
    assert adapt({"target_labels": train, "target_validation": labels}).calibration.frames == 9
    assert adapt({"target_labels": train, "target_validation": smoke["source"]}, "seen").calibration is None

"""A short run on real frames with the published weights, so that no change loses the accuracy unseen."""

import pytest

from benchmarks import runs
from ifckt_ray import run_adaptation

SHORT = {"data.views": 192, "train.warmup_steps": 250, "train.stage1_steps": 5, "train.stage2_steps": 60}
SHORT |= {"teacher.frames": 8, "teacher.enlargement": 1, "score.images": 4, "data.val_share": 0.01}
SHORT |= {"data.max_size": 640, "score.guard": False, "score.unadapted": False}


@pytest.mark.long
def test_a_short_run_counts_the_mall_within_a_ceiling(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "MAX_TRAIN_IMAGES", 16)
    settings = runs.shared("A-Mall", real_data, tmp_path) | SHORT
    result = run_adaptation(settings, output=tmp_path / "run")
    errors = runs.true_errors(runs.stored_counter(result.model_path, tmp_path), settings["target"], "train")
    assert errors["mae"] < 4.5, errors  # 2.9 on AMD Zen 4, in bfloat16; other processors round otherwise

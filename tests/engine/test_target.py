"""A long video beside a small camera."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.config import StageId
from ifckt_ray.engine.data import split_target
from ifckt_ray.engine.stage_cache import stage_file
from tests.helpers import film, job_for, picture


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_no_frame_is_on_both_sides_and_every_camera_trains(sizes):
    cameras = np.repeat(np.arange(len(sizes)), sizes)
    every, held, trained = split_target(cameras)
    assert sorted(every) == list(range(len(cameras))) and not {*held} & {*trained}
    assert len({*held}) == len(held) and len({*trained}) >= 0.7 * len(cameras)
    assert set(cameras[trained[: len(sizes)]]) >= {camera for camera, size in enumerate(sizes) if size >= 5}


@pytest.mark.parametrize("each", [1, 2])
def test_many_tiny_folders_hold_back_a_fifth_too(each):
    assert len(split_target(np.arange(300) // each).held) == 60


@pytest.mark.parametrize(
    ("frames", "stretches", "margin"), [(20, [(8, 12)], 1), (200, [(20, 30), (70, 80), (120, 130), (170, 180)], 2)]
)
def test_a_camera_holds_back_a_fifth_in_stretches_whose_neighbours_do_not_train(frames, stretches, margin):
    _, held, trained = split_target(np.zeros(frames))
    assert sorted(held) == [frame for ends in stretches for frame in range(*ends)]
    assert sorted(trained) == [frame for frame in range(frames) if np.abs(held - frame).min() > margin]


def test_a_long_video_crowds_out_no_camera_and_the_report_names_each_picture(smoke, adapt, tmp_path):
    for number in range(10):
        picture(tmp_path / f"frames/<door>/{number}.png", seed=100 + number)
    film(tmp_path / "frames/hall.mp4", range(0, 100_000, 1000))
    settings = {"target": tmp_path / "frames", "data.views": 60}
    job = job_for(smoke | settings | {"output": tmp_path / "run"})
    assert Counter(job.trained_target().cameras) == {"<door>": 10, "hall": 10}
    assert Counter(job.scored_target().cameras) == {"<door>": 2, "hall": 2}
    alike = replace(job, data=replace(job.data, target=replace(job.data.target, cameras=np.full(110, "."))))
    assert stage_file(StageId.ALIGNMENT, job) != stage_file(StageId.ALIGNMENT, alike)
    adapt(settings)
    page = (tmp_path / "run/report.html").read_text()
    assert "Camera &lt;door&gt;, &lt;door&gt;/" in page and "Camera hall, hall.mp4#t=" in page and "<door>" not in page

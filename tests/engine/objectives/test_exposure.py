"""What the teacher is shown of a dim or foggy target."""

import numpy as np
import pytest
import torch
from PIL import Image

from ifckt_ray.config import StageId
from ifckt_ray.data.batches import Batches
from ifckt_ray.engine.objectives.exposure import Exposure
from tests.helpers import job_for, objective_for

SOURCE = torch.tensor([[10.0] * 3, [250.0] * 3])


@pytest.mark.parametrize(("factor", "veil"), [(0.4, 0), (0.5, 110), (torch.tensor([0.3, 0.5, 0.9]), 5)])
def test_dimness_fog_and_a_tint_are_undone(factor, veil):
    pixels = torch.rand(2, 8, 8, 3, generator=torch.Generator().manual_seed(0)) * 255
    exposure = Exposure.between(SOURCE, SOURCE * factor + veil)
    assert torch.allclose(exposure(pixels * factor + veil), pixels, atol=1e-3)


def test_a_clear_target_is_left_alone_and_a_blank_one_is_not_stretched_without_end():
    assert Exposure.between(SOURCE, SOURCE * 0.8) is None and Exposure.between(SOURCE / 2, SOURCE) is None
    assert Exposure.between(SOURCE, SOURCE * 0).stretch.tolist() == [4] * 3


@pytest.mark.parametrize(("repaired", "brightening"), [(True, 2.5), (False, 1)])
def test_the_repaired_teacher_sees_a_dim_target_brightened(smoke, scenes, tmp_path, monkeypatch, repaired, brightening):
    (tmp_path / "dim").mkdir()
    for file in (scenes / "day/train").glob("*.png"):
        Image.fromarray((0.4 * np.asarray(Image.open(file))).astype(np.uint8)).save(tmp_path / "dim" / file.name)
    job = job_for(smoke | {"target": tmp_path / "dim", "output": tmp_path / "run", "method.repaired": repaired})
    objective = objective_for(job, StageId.ENHANCEMENT)
    seen, teacher = [], objective.teacher.average if repaired else objective.teacher.__self__
    monkeypatch.setattr(teacher, "decouple", lambda images, real=teacher.decouple: seen.append(images) or real(images))
    batch = {k: torch.tensor(v) for k, v in Batches(job.source, job.target, job.cfg.data, 0, 4, range(4))(0).items()}
    objective(batch, 0)
    assert seen[0].float().mean() / batch["target_images"].float().mean() == pytest.approx(brightening, rel=0.1)

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from ifckt_ray.evaluation import labelled


@pytest.mark.parametrize(("frames", "correlation"), [(5, 0), (100, 0), (100, 0.9)])
def test_the_interval_holds_the_true_mae_for_few_frames_and_for_neighbours(monkeypatch, frames, correlation):
    monkeypatch.setattr(labelled, "RESAMPLES", 200)
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        errors = 50 + lfilter([1], [1, -correlation], rng.normal(0, 2, 50 + frames))[50:]
        low, high = labelled._interval([[SimpleNamespace(predicted=error, true=0) for error in errors]])
        held.append(low <= 50 <= high)
    assert 0.87 <= np.mean(held) < 1

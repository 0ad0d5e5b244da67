import numpy as np
import pytest

from ifckt_ray.evaluation.conformal import fit, frames_needed


@pytest.mark.parametrize(("level", "frames"), [(0.5, 1), (0.8, 4), (0.9, 9), (0.95, 19), (0.99, 99), (0.85, 6)])
def test_frames_needed(level, frames):
    assert frames_needed(level) == frames


def test_the_margin_is_the_ranked_error_worked_out_by_hand():
    # A count of 99 has a spread of 10. The errors are 1, 2, ..., 9 with alternating signs, which shows no bias.
    counts = [(99.0, 99 + error * (-1) ** error) for error in range(1, 10)]
    assert fit(counts, 0.9).range(99) == pytest.approx((90, 108))
    assert fit(counts, 0.8).range(99) == pytest.approx((91, 107))
    assert fit(counts).factor == 1 and fit(counts).range(0)[0] == 0


def test_a_clear_bias_is_corrected_and_too_little_evidence_is_not():
    counts = [(20.0, 31), (40.0, 59), (10.0, 15), (30.0, 45)]
    assert fit(counts, 0.8).factor == pytest.approx(1.5)
    assert fit(counts[:2], 0.5).factor == 1
    assert fit([(3.0, 0)] * 9).factor == 1, "empty frames must not give a model that counts nobody"
    assert fit([(0.0, 5)] * 9).range(0) == pytest.approx((0, 5))


def test_the_frames_that_trained_count_in_the_total_but_not_in_the_range():
    val, trained = [(99.0, 99 + error) for error in (-4, 0, 4, 8, 12, 16, 20, 24, 28)], [(99.0, 84), (99.0, 114)] * 8
    assert fit(val).factor == pytest.approx(111 / 99)
    pooled = fit(val, trained=trained)
    assert (pooled.factor, pooled.frames) == (1, 9) and pooled.range(99) == pytest.approx((71, 127))
    assert fit([(99.0, 199)] * 9, trained=trained[:2]).factor == pytest.approx(1 + 900 / 1089)


@pytest.mark.parametrize(("frames", "level"), [(4, 0.8), (9, 0.9), (19, 0.9)])
@pytest.mark.parametrize("bias", [1, 1.1, 1.5])
def test_the_range_holds_its_share_of_new_frames(frames, level, bias):
    rng, held, corrected = np.random.default_rng(0), [], []
    for _ in range(150):
        predicted = rng.gamma(3, 20, frames + 40)
        true = np.round(bias * predicted * rng.lognormal(-0.01, 0.15, len(predicted)))
        calibration = fit(list(zip(predicted[:frames], true[:frames], strict=True)), level)
        low, high = np.array([calibration.range(calibration.factor * count) for count in predicted[frames:]]).T
        held.append(np.mean((low <= true[frames:]) & (true[frames:] <= high)))
        corrected.append(calibration.factor != 1)
    assert np.mean(held) == pytest.approx(level, abs=0.05)
    assert bias != 1 or np.mean(corrected) < 0.15

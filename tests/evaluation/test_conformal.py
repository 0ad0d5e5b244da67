import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.evaluation.calibrating import chosen_without_each
from ifckt_ray.evaluation.conformal import fit, frames_needed
from ifckt_ray.runs.correction import Correction, Fit


def holds(found, predicted, true):
    ranges = (found.range(float(found.corrected(count))) for count in predicted)
    return np.mean([low <= count <= high for (low, high), count in zip(ranges, true, strict=True)])


def hall(true, rng):
    """Empty seats count as 27 people, and those who sit in them add little."""
    return 27 + 0.75 * true + rng.normal(0, 2, len(true))


@pytest.mark.parametrize(("level", "frames"), [(0.5, 1), (0.8, 4), (0.9, 9), (0.95, 19), (0.99, 99), (0.85, 6)])
def test_frames_needed(level, frames):
    assert frames_needed(level) == frames


def test_the_margin_is_the_ranked_error_worked_out_by_hand():
    # A count of 99 has a spread of 10. The errors are 1, 2, ..., 9 with alternating signs, which shows no bias.
    counts = [(99.0, 99 + error * (-1) ** error) for error in range(1, 10)]
    found, odd = fit(counts, 0.9)
    assert found.range(99) == pytest.approx((90, 108)) and fit(counts, 0.8).fit.range(99) == pytest.approx((91, 107))
    assert (found.factor, found.offset, odd) == (1, 0, []) and found.range(0)[0] == 0


@pytest.mark.parametrize(("factor", "offset"), [(1.5, 0), (1, -27), (2, -50), (0, 0)])
def test_the_correction_has_the_form_of_the_error(factor, offset):
    found = fit([(count, round(factor * count + offset)) for count in range(30, 48, 2)]).fit
    assert (found.factor, found.offset, found.span) == (pytest.approx(factor), pytest.approx(offset), [30, 46])


def test_too_little_evidence_corrects_nothing():
    assert fit([(20.0, 31), (40.0, 59)], 0.5).fit.factor == 1
    assert fit([(1.0, 0)] * 9).fit.corrected(1.0) == pytest.approx(1)
    assert fit([(0.0, 5)] * 9).fit.range(0)[1] == pytest.approx(5, abs=0.01)


def test_a_correction_fades_beyond_its_span_as_worked_out_by_hand():
    found = Fit(offset=-20, span=[30, 50], margin=1, level=0.9, frames=9)
    assert found.corrected(np.array([0, 15, 30, 50, 70, 90, 200])) == pytest.approx([0, 5, 10, 30, 60, 90, 200])
    assert found.range(24) == pytest.approx((19, 29))
    assert found.range(99) == pytest.approx((30 - 31**0.5, 168 + 13))  # as far past the count as that is past the span
    assert found.range(5) == pytest.approx((0, 10 + 11**0.5))


@given(st.floats(0, 5), st.floats(-100, 100), st.lists(st.floats(0, 300), min_size=2, max_size=2))
def test_more_people_never_count_fewer_and_far_counts_stay(factor, offset, span):
    found, counts = Correction(factor=factor, offset=offset, span=sorted(span)), np.linspace(0, 4000, 4001)
    corrected = found.corrected(counts)
    assert corrected[0] == 0 and np.diff(corrected).min() > -1e-6 and corrected[-1] == pytest.approx(4000)
    assert found.applied(np.array([[1.0, 3.0]])) == pytest.approx(corrected[4] * np.array([[0.25, 0.75]]))


def test_no_draw_of_a_hall_makes_its_full_lectures_worse():
    rng, full = np.random.default_rng(0), np.arange(76, 87)
    for most in [18, 40, 86] * 40:
        true = rng.integers(1, most + 1, 9)
        found, predicted = fit(np.stack([hall(true, rng), true], axis=1)).fit, hall(full, rng)
        assert np.abs(found.corrected(predicted) - full).mean() < np.abs(predicted - full).mean() + 2
        assert most > 40 or holds(found, predicted, full) == 1


def test_many_quiet_frames_do_not_set_the_shift_of_one_busy_one():
    quiet = [(23.0, 1), (24.0, 1), (26.0, 3), (27.0, 1), (30.0, 5), (35.0, 5), (39.0, 22), (46.0, 28)]
    found = fit([*quiet, (94.0, 79)]).fit
    assert found.corrected(25.0) == pytest.approx(2, abs=2) and found.corrected(84.0) == pytest.approx(80, abs=8)


@pytest.mark.parametrize("typed", [400, 4])
@pytest.mark.parametrize("place", [0, 4, 8])
def test_one_mistyped_count_cancels_nothing_and_is_found(typed, place):
    counts = [(20 + n / 2, 40 + n + (-1) ** n) for n in range(9)]
    counts[place] = counts[place][0], typed
    found, odd = fit(counts)
    assert found.corrected(22.0) == pytest.approx(44, abs=1) and odd == [place]


def test_the_frames_that_trained_count_in_the_total_but_not_in_the_range():
    val, trained = [(99.0, 99 + error) for error in (-4, 0, 4, 8, 12, 16, 20, 24, 28)], [(99.0, 84), (99.0, 114)] * 8
    assert fit(val).fit.corrected(99.0) == pytest.approx(111)
    pooled = fit(val, trained=trained).fit
    assert (pooled.factor, pooled.frames) == (1, 9) and pooled.range(99) == pytest.approx((71, 127))


@pytest.mark.parametrize(("frames", "level"), [(4, 0.8), (9, 0.9), (19, 0.9)])
@pytest.mark.parametrize("bias", [1, 1.5])
def test_the_range_holds_its_share_of_new_frames(frames, level, bias):
    rng, held, corrected = np.random.default_rng(0), [], []
    for _ in range(100):
        predicted = rng.gamma(3, 20, frames + 20)
        true = np.round(bias * predicted * rng.lognormal(-0.01, 0.15, len(predicted)))
        found = fit(np.stack([predicted, true], axis=1)[:frames], level).fit
        held.append(holds(found, predicted[frames:], true[frames:]))
        corrected.append((found.factor, found.offset) != (1, 0))
    assert np.mean(held) == pytest.approx(level, abs=0.05)
    assert bias != 1 or np.mean(corrected) < 0.2


def test_the_range_holds_although_the_same_frames_chose_the_model():
    rng, held = np.random.default_rng(0), []
    for _ in range(150):  # 24 models that are equally good, and err independently: the worst case
        true = rng.integers(95, 105, 9 + 20)
        models = true + rng.normal(0, 10, (24, len(true)))
        pairs = [np.stack([counts[:9], true[:9]], axis=1) for counts in models]
        best = np.abs(models - true)[:, :9].sum(1).argmin()
        stand_ins = [pairs[model] for model in chosen_without_each(models[:, :9], true[:9])]
        fits = fit(pairs[best]).fit, fit(pairs[best], stand_ins=stand_ins).fit
        held.append([holds(found, models[best, 9:], true[9:]) for found in fits])
    ignoring_the_choice, ours = np.mean(held, axis=0)
    assert ignoring_the_choice < 0.85 and ours == pytest.approx(0.9, abs=0.04)

"""Ways to pick one of a pair's models, each judged by the models' true errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from ifckt_ray.runs.results import INCONSISTENCY_WEIGHT

LABELS, REPEATS = 10, 500
PARTS = ("source_error", "count_inconsistency", "map_inconsistency", "reverse_error")


class Verdict(NamedTuple):
    mae: float
    """Of the model that is picked."""
    spearman: float
    """Between the score and the true MAE, over the models."""


def judge(scores: np.ndarray, maes: np.ndarray) -> Verdict:
    return Verdict(float(maes[scores.argmin()]), float(spearmanr(scores, maes).statistic))


def label_free_scores(models: Sequence[dict[str, str]]) -> dict[str, np.ndarray]:
    parts = {name: np.array([float(model[name]) for model in models]) for name in PARTS}
    counts = _numbers(models, "target_counts")
    parts["ensemble_distance"] = np.abs(counts - counts.mean(0)).mean(1) / counts.mean()
    sums = {f"source_error + {name}": parts["source_error"] + part for name, part in list(parts.items())[1:]}
    weighted = parts["source_error"] + INCONSISTENCY_WEIGHT * parts["count_inconsistency"] + parts["reverse_error"]
    return parts | sums | {"the search's score": weighted}


def verdicts(models: Sequence[dict[str, str]]) -> dict[str, Verdict]:
    """The random pick and the labelled counts are means over their draws."""
    errors, rng = _numbers(models, "errors"), np.random.default_rng(0)
    maes = errors.mean(1)
    few = [judge(errors[:, rng.permutation(errors.shape[1])[:LABELS]].mean(1), maes) for _ in range(REPEATS)]
    return {
        "the best model": judge(maes, maes),
        "a random pick": Verdict(float(maes.mean()), 0),
        "ten labelled counts": Verdict(*np.mean(few, axis=0).tolist()),
    } | {name: judge(scores, maes) for name, scores in label_free_scores(models).items()}


def comparison(models: Sequence[dict[str, str]]) -> str:
    """A Markdown table."""
    judged = verdicts(models)
    best = judged["the best model"].mae
    lines = [f"| {name} | {v.mae:.2f} | {v.mae / best - 1:+.0%} | {v.spearman:.2f} |" for name, v in judged.items()]
    return "\n".join([f"| Of {len(models)} models | MAE | Over the best | Spearman |", "|---|---|---|---|", *lines])


def _numbers(models: Sequence[dict[str, str]], column: str) -> np.ndarray:
    return np.array([model[column].split() for model in models], dtype=float)

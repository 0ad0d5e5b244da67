"""The report's figures, as data URIs. Each is small, so that the page can lay them out for any width."""

import base64
import io
from itertools import accumulate, groupby
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score, Trial
from ifckt_ray.runs.tensorboard import NOT_SCALARS

Figures = dict[str, str]
"""Images as data URIs, by caption."""

STAGE_COLOURS = ("#777777", "#1f77b4", "#e8710a")
_GREY, _BLUE = STAGE_COLOURS[:2]
_SPANS_DECADES = 30
_TIMES_DIFFER = 2


def losses(rows: list[dict[str, Any]]) -> Figures:
    """Plot each logged value against the step, with one colour for each stage."""
    stages = [(stage, list(group)) for stage, group in groupby(rows, lambda row: row["stage"])]
    figures: Figures = {}
    for name in dict.fromkeys(key for row in rows for key in row if key not in NOT_SCALARS):
        axes = _axes("step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        for stage, group in stages:
            if logged := [row for row in group if name in row]:
                colour = STAGE_COLOURS[min(stage.count("I"), 2)]  # by the stage's Roman numeral
                steps, values = [row["step"] for row in logged], [row[name] for row in logged]
                axes.plot(steps, values, ".-", color=colour, markersize=3, label=stage)
        if not figures:
            axes.legend(frameon=False)
        figures[name.replace("_", " ")] = _data_uri(axes)
    return figures


def errors(after: Evidence, before: Evidence | None) -> Figures:
    """Plot predicted against true counts, for each data set that has labels."""
    figures = {}
    for field, caption in (
        ("target_counts", "Labelled target frames"),
        ("source_counts", "The source's validation slice"),
    ):
        if getattr(after, field):
            axes = _axes("true count", "predicted")
            axes.axline((0, 0), slope=1, color="#cccccc", zorder=0)
            for evidence, label, colour in (
                (before, "unadapted", _GREY),
                (after, "adapted" if before else "this model", _BLUE),
            ):
                if evidence and getattr(evidence, field):
                    predicted, true = zip(*getattr(evidence, field), strict=True)
                    axes.plot(true, predicted, ".", color=colour, label=label)
            axes.legend(frameon=False)
            figures[caption] = _data_uri(axes)
    return figures


def scores(trials: list[Trial], unadapted: Score | None) -> Figures:
    """Plot each trial's score, and the best so far, against the total training time up to that trial's end."""
    minutes = accumulate(trial.seconds / 60 for trial in trials)
    scored = [(at, score) for at, trial in zip(minutes, trials, strict=True) if (score := _score(trial)) is not None]
    if not scored:
        return {}
    (times, values), axes = zip(*scored, strict=True), _axes("minutes of training", "score")
    axes.plot(times, values, "o", color=_BLUE)
    axes.step(times, list(accumulate(values, min)), where="post", color=_BLUE, label="best so far")
    if unadapted:
        axes.axhline(unadapted.value, color=_GREY, linestyle="--", label="unadapted")
    axes.legend(frameon=False)
    return {"Scores over time": _data_uri(axes)}


def effects(trials: list[Trial], importance: dict[str, float]) -> Figures:
    """Plot the scores against the values of each searched key. Trials without a score are crosses along the top."""
    figures, scored = {}, [_score(trial) for trial in trials]
    for key in trials[0].values if trials else ():
        values, axes = [trial.values[key] for trial in trials], _axes("", "score")
        if not all(type(value) in (int, float) for value in values):
            values = [str(value).replace("$", r"\$") for value in values]
        elif 0 < min(values) < max(values) / _SPANS_DECADES:
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        elif isinstance(values[0], int):
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.plot(values, [float("nan") if score is None else score for score in scored], "o", color=_BLUE)
        others = [value for value, score in zip(values, scored, strict=True) if score is None]
        axes.plot(others, [1] * len(others), "x", color=_GREY, transform=axes.get_xaxis_transform(), clip_on=False)
        share = f", importance {importance[key]:.0%}" if key in importance else ""
        figures[key + share] = _data_uri(axes)
    return figures


def front(trials: list[Trial], max_ms: float | None) -> Figures:
    """Plot each trial's score against its time for a frame, if time was a part of the search."""
    timed = [(1000 * one.seconds_per_frame, _score(one)) for one in trials if one.seconds_per_frame]
    points = sorted((ms, score) for ms, score in timed if score is not None)
    if not points or not (max_ms or points[-1][0] > _TIMES_DIFFER * points[0][0]):
        return {}
    (times, values), axes = zip(*points, strict=True), _axes("milliseconds a frame", "score")
    axes.plot(times, values, "o", color=_BLUE)
    axes.step(times, list(accumulate(values, min)), where="post", color=_BLUE)
    if max_ms:
        axes.axvline(max_ms, color=_GREY, linestyle="--", label="search.max_ms")
        axes.legend(frameon=False)
    return {"Score against time a frame": _data_uri(axes)}


def _score(trial: Trial) -> float | None:
    return trial.score.value if trial.score and not trial.failure else None


def _axes(xlabel: str, ylabel: str = "") -> Axes:
    """Create the axes of a new figure. The margins are fixed, since a layout engine would draw it twice."""
    axes = Figure(figsize=(3.6, 2.5)).add_axes((0.26, 0.18, 0.7, 0.75), xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=4)
    return axes


def _data_uri(axes: Any) -> str:
    content = io.BytesIO()
    axes.figure.savefig(content, format="png", dpi=130, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()

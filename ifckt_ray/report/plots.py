"""The report's figures, as data URIs."""

import base64
import io
import math
from itertools import accumulate, groupby
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ifckt_ray.runs.results import Trial

_COLUMNS = 3


def losses(rows: list[dict[str, Any]]) -> str | None:
    """A panel for each logged value, and a colour for each stage."""
    names = [
        name for name in dict.fromkeys(key for row in rows for key in row) if name not in ("step", "stage", "seconds")
    ]
    if not names:
        return None
    lines = math.ceil(len(names) / _COLUMNS)
    figure = Figure(figsize=(10, 2.3 * lines + 0.4), layout="constrained")
    stages = [(stage, list(group)) for stage, group in groupby(rows, lambda row: row["stage"])]
    for place, name in enumerate(names, start=1):
        axes = figure.add_subplot(lines, _COLUMNS, place, title=name.replace("_", " "), xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for colour, (stage, group) in enumerate(stages):
            if name in group[0]:
                steps, values = [row["step"] for row in group], [row[name] for row in group]
                axes.plot(steps, values, ".-", color=f"C{colour}", markersize=3, label=stage)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return _data_uri(figure)


def scores(trials: list[Trial]) -> str:
    """Each trial's score, and the best so far."""
    scored = {trial.number: trial.score.value for trial in trials if trial.score and not trial.failure}
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="trial", ylabel="score")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.plot(list(scored), list(scored.values()), "o", label="trial")
    axes.step(list(scored), list(accumulate(scored.values(), min)), where="post", label="best so far")
    axes.legend(frameon=False)
    return _data_uri(figure)


def _data_uri(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()

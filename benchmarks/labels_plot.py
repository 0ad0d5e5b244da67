"""Draws ``docs/labels.svg`` from ``labels.csv``: the test MAE against the number of labelled frames.

python -m benchmarks.labels_plot
"""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks import rows

SCORES, PLOT = Path(__file__).with_name("labels.csv"), Path(__file__).parents[1] / "docs/labels.svg"
TITLES = {"A-B": "ShanghaiTech B", "A-Mall": "Mall", "A-Bus": "Bus stations"}


def main() -> None:
    measured = [row for row in rows.read(SCORES) if (row["choice"], row["split"]) == ("ours", "test")]
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, (pair, title) in zip(figure.subplots(1, len(TITLES)), TITLES.items(), strict=True):
        frames, errors = np.array([(row["frames"], row["mae"]) for row in measured if row["pair"] == pair], float).T
        numbers = np.unique(frames)
        axes.plot(frames, errors, ".", color="#999999")
        axes.plot(numbers, [errors[frames == number].mean() for number in numbers], color="#1f77b4")
        axes.set(
            title=title, xlabel="labelled training frames", ylabel="MAE", xticks=numbers, ylim=(0, 1.1 * errors.max())
        )
        axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ifckt"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()

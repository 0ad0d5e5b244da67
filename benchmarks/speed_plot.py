"""Draws ``docs/speed.svg``: each counter's test MAE on four cameras, against its time for a frame in ``speed.csv``.

python -m benchmarks.speed_plot
"""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks import rows

HERE = Path(__file__).parent
CAMERAS = {"Hall": "Lecture hall", "Shop": "Shop street", "Mall": "Mall", "Bus": "Bus stations"}
RECIPES = {"edge": "edge", "resnet18": "resnet18", "cpu": "default"}
"""The recipe in ``accuracy.csv`` of each model in ``speed.csv``."""


def errors_on(camera: str) -> dict[str, float]:
    adapted = {
        row["recipe"]: float(row["mae"])
        for row in rows.read(HERE / "accuracy.csv")
        if (row["pair"], row["split"], row["model"], row["seed"]) == (f"A-{camera}", "test", "adapted", "0")
    }
    (alone,) = (row for row in rows.read(HERE / "detector.csv") if (row["target"], row["split"]) == (camera, "test"))
    return {model: adapted[recipe] for model, recipe in RECIPES.items()} | {"detector": float(alone["mae"])}


def main() -> None:
    times = {row["model"]: float(row["ms"]) for row in reversed(rows.read(HERE / "speed.csv"))}  # the first engine
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for (camera, title), marker in zip(CAMERAS.items(), "os^D", strict=True):
        errors = errors_on(camera)
        axes.plot([times[model] for model in errors], [*errors.values()], marker, label=title)
    for model in errors:
        axes.axvline(times[model], color="#dddddd", zorder=0)
        axes.text(times[model], 1.02, model, transform=axes.get_xaxis_transform(), ha="center", rotation=90)
    axes.set(xscale="log", yscale="log", xlabel="milliseconds of one core for a frame of the hall", ylabel="test MAE")
    axes.set_yticks(ticks := [0.3, 1, 3, 10], [f"{tick:g}" for tick in ticks])
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ifckt"}):
        figure.savefig(HERE.parent / "docs/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()

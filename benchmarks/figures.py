"""Draws the manual's pictures: the README's from the demo's generated scenes, and the method's from its example.

python -m benchmarks.figures WORK
"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.runs import labelled
from ifckt_ray import Config, load_counter, run_adaptation
from ifckt_ray.commands import demo
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.inference.overlay import overlay
from ifckt_ray.teaching.joining import raised, whole_people
from ifckt_ray.utils import Location

DOCS = Path(__file__).parents[1] / "docs"


def adaptation(work: Path) -> None:
    """Show the test frame on which the adapted model's error is the median."""
    paths = demo.write_data(Location.of(work))
    run = run_adaptation(demo.RECIPE | paths, runtime="local", output=work / "run").output
    ingest(RawData.open(Location.of(paths["target"])), Location.of(work / "target"))
    source, frames = labelled(f"{run}/data/source", "train"), labelled(str(work / "target"), "test")
    counters = {name: load_counter(f"{run}/{name.lower()}") for name in ("Unadapted", "Adapted")}
    errors = [abs(counters["Adapted"].count(frames.image(one)) - frames.count(one)) for one in range(len(frames))]
    shown = int(np.argsort(errors)[len(errors) // 2])
    panels = {
        "A labelled photo": source.image(0),
        f"Your camera: {frames.count(shown)} people": frames.image(shown),
    }
    for name, counter in counters.items():
        density = counter.density(frames.image(shown))
        panels[f"{name}: {density.sum():.0f}"] = overlay(frames.image(shown), density, 384)
    figure = Figure(figsize=(10, 2.05), layout="constrained")
    rows = figure.subplots(1, len(panels))
    for axes, (title, picture) in zip(rows, panels.items(), strict=True):
        axes.imshow(picture)
        axes.set(title=title, xticks=[], yticks=[])
    rows[0].plot(*source.points(0).T - 0.5, ".", color="red", markersize=3, scalex=False, scaley=False)
    figure.savefig(DOCS / "adaptation.jpg", dpi=110)


def pseudo_label() -> None:
    (first, second), settings = np.zeros((2, 12, 12)), Config().teacher
    first[[2, 9], [2, 9]], second[[2, 9], [2, 9]] = (0.5, 0.03), (0.9, 2)
    joined = raised(first, [second], settings)
    maps = {"First counter, a": first, "Second counter, b": second, "Raised, r": joined}
    maps["Pseudo-label, y"] = whole_people(joined, settings)
    figure = Figure(figsize=(8, 2.3), layout="constrained")
    for axes, (title, density) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
        axes.imshow(density**0.5, cmap="Oranges", vmin=0, vmax=1.2)
        axes.set(title=title, xticks=[], yticks=[])
        axes.text(3, 2, f"person: {density[2, 2]:.2g}", va="center")
        axes.text(8, 9, f"sign: {density[9, 9]:.2g}", va="center", ha="right")
    figure.savefig(DOCS / "pseudo-label.png", dpi=100)


def main(work: Path) -> None:
    pseudo_label()
    adaptation(work)


if __name__ == "__main__":
    typer.run(main)

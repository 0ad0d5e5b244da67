"""Results, on standard output."""

import json
from typing import TYPE_CHECKING

from ifckt_ray.runs.results import RunResult, SearchResult

if TYPE_CHECKING:
    from ifckt_ray.data.manifest import Manifest


def print_data(manifest: "Manifest", as_json: bool) -> None:
    if as_json:
        print(json.dumps(manifest.summary(), indent=2))
        return
    print(f"Format: {manifest.format}")
    for name, split in manifest.splits.items():
        points = "as counts" if split.outside is None else f"{split.outside:,} outside their image"
        labels = "no labels" if split.heads is None else f"{split.heads:,} heads, {points}"
        print(f"{name}: {split.images:,} images, {labels}")


def print_result(result: RunResult | SearchResult, as_json: bool) -> None:
    if as_json:
        print(result.to_json(), end="")
        return
    if isinstance(result, SearchResult):
        best = next((trial for trial in result.trials if trial.number == result.best_trial), None)
        winner = f"trial {best.number} of {len(result.trials)}, {best.describe()}" if best else "the unadapted model"
        print(f"Best:   {winner}")
    if result.score:
        beside = f", unadapted {result.unadapted_score.value:.3f}" if result.unadapted_score else ""
        print(f"Score:  {result.score.value:.3f}{beside} ({result.evidence()}; lower is better)")
    print(f"Model:  {result.model_path}")
    print(f"Report: {result.output}/report.html")

"""Prints results to standard output."""

import json
from typing import TYPE_CHECKING

from ifckt_ray.runs.cost import Cost
from ifckt_ray.runs.results import RunResult, SearchPlan, SearchResult
from ifckt_ray.utils import number_of

if TYPE_CHECKING:
    from ifckt_ray.data.ingest.cameras import Camera
    from ifckt_ray.data.manifest import Manifest


def print_survey(manifest: "Manifest", cameras: "dict[str, Camera]", as_json: bool, most: int = 50) -> None:
    if as_json:
        described = {name: camera._asdict() for name, camera in cameras.items()}
        print(json.dumps(manifest.summary() | {"cameras": described}, indent=2))
        return
    print_data(manifest, as_json)
    print(f"\n{'Frames':>7}  {'Size':<13}Camera")
    for name, camera in list(cameras.items())[:most]:
        others = f"  ({camera.sizes:,} different sizes)" if camera.sizes > 1 else ""
        print(f"{camera.frames:>7,}  {f'{camera.width} x {camera.height}':<13}{name}{others}")
    if len(cameras) > most:
        print(f"And {len(cameras) - most:,} more, which --json lists.")


def print_data(manifest: "Manifest", as_json: bool) -> None:
    if as_json:
        print(json.dumps(manifest.summary(), indent=2))
        return
    print(f"Format: {manifest.format}", *(f"{key}={value}" for key, value in manifest.options.items()))
    for name, split in manifest.splits.items():
        points = "as counts" if split.outside is None else f"{split.outside:,} outside their image"
        labels = "no labels" if split.heads is None else f"{number_of(split.heads, 'head')}, {points}"
        regions = f"; {split.regions:,} have a region" if split.regions else ""
        regions += f", and {split.counted:,} heads count" if split.regions and split.labelled else ""
        print(f"{name}: {number_of(split.images, 'image')}, {labels}{regions}")


def print_plan(plan: SearchPlan, as_json: bool) -> None:
    if as_json:
        print(plan.model_dump_json(indent=2))
        return
    hours = f", none started after {number_of(plan.hours, 'hour')}" if plan.hours else ""
    print(f"{number_of(plan.trials, 'trial')} of the {plan.preset} preset{hours}")
    print(f"Resources: {plan.resources}\n")
    print(f"{'Stage':<18}{'Steps':>9}{'Times':>7}  Searched")
    for stage in plan.stages:
        print(f"{stage.name:<18}{stage.steps:>9,}{stage.times:>7}  {' '.join(stage.searched)}".rstrip())
    print(f"\n{plan.most_steps:,} steps{', less those of trials that stop early' if plan.early_stopping else ''}.")
    print()
    print_cost(plan, as_json)


def print_cost(cost: Cost, as_json: bool) -> None:
    if as_json:
        print(cost.model_dump_json(indent=2))
        return
    if cost.parts:
        print(f"{'Minutes':>9}{'Disk, GB':>10}  For")
        for part in cost.parts:
            print(f"{part.minutes:>9,.1f}{part.disk_gb:>10,.2f}  {part.name}")
        gpu = "" if cost.gpu_gb is None else f", {cost.gpu_gb:.1f} GB of each GPU"
        sizes = f"{cost.memory_gb:.1f} GB of memory{gpu} and {cost.disk_gb:,.2f} GB of disk"
        print(f"\nAbout {cost.minutes:,.1f} minutes, {sizes}.")
    if cost.note:
        print(cost.note)


def print_result(result: RunResult | SearchResult, as_json: bool) -> None:
    if as_json:
        print(result.to_json(), end="")
        return
    if isinstance(result, SearchResult):
        best = next((trial for trial in result.trials if trial.number == result.best_trial), None)
        winner = f"trial {best.number} of {len(result.trials)}, {best.describe()}" if best else "the unadapted model"
        print(f"Best:   {winner}")
        if not best and (trial := result.leader()):
            print(f"Trials: the best is trial {trial.number} of {len(result.trials)}, {trial.describe()}")
        for finding in result.findings():
            print(f"Search: {finding}")
    elif result.unadapted_wins and result.winner == "adapted":  # a run of version 1 keeps the model that lost
        print(result.verdict())
    else:
        print(f"Winner: the {result.winner} model. {result.reason.removesuffix(result.warning())}".rstrip())
    if result.trusted is False:
        print(f"Trust:  {result.warning()}")
    for advice in result.teachers.advice if result.teachers else ():
        print(f"Advice: {advice}")
    scores = {"adapted": result.adapted_score, "unadapted": result.unadapted_score}
    listed = ", ".join(f"{name} {score.value:.3f}" for name, score in scores.items() if score)
    print(f"Score:  {listed} ({result.evidence()}; lower is better)")
    if result.trained_frames:
        print(f"Labels: {number_of(result.trained_frames, 'labelled target frame')} trained the model")
    if result.calibration and result.score:
        print(f"Range:  {result.calibration.describe(result.score.target_mean_count)}")
    print(f"Model:  {result.model_path}")
    if result.seconds_per_frame is not None:
        enlarged = f", enlarged up to {result.scale:g} times" if result.scale > 1 else ""
        enlarged = f", shrunk to {result.scale:g} of its size" if result.scale < 1 else enlarged
        print(f"Cost:   {result.seconds_per_frame:.2g} s a frame on the device that trained it{enlarged}")
    print(f"Report: {result.output}/report.html")

"""The paper's Tables 1-4, for whoever has its data sets and GPUs. Run again, it resumes.

    python -m benchmarks.paper_tables DATA WORK [KEY=VALUE ...]

DATA holds the sets as downloaded, in the folders that ``paper_tables.yaml`` names. Settings such as ``workers=8``
apply to every run. Runs share their stages, and each score is added to ``WORK/tables.csv`` as it arrives.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from benchmarks import rows
from ifckt_ray import evaluate, run_adaptation
from ifckt_ray.config import load_config
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.utils import Location

TABLES = Path(__file__).with_name("paper_tables.yaml")
COMMON = {"preset": "paper", "score.guard": False, "score.unadapted": False}


def shards(spec: dict[str, Any], data: Path, work: Path) -> Location:
    options = spec.get("options", {})
    destination = Location.of(work / "data" / "-".join([spec["folder"], *options.values()]))
    if Manifest.find(destination) is None:
        ingest(RawData.open(Location.of(data / spec["folder"]), options=options), destination)
    return destination


def main(
    data: Path,
    work: Path,
    settings: Annotated[list[str] | None, typer.Argument(help="Changes to every run's config")] = None,
    table: Annotated[list[int] | None, typer.Option(help="By default, all")] = None,
    scene_filter: Annotated[bool, typer.Option(help="Train on the scenes of GCC that resemble the target")] = False,
    tables: Path = TABLES,
) -> None:
    """Train each row from GCC, and score it on its target's test split."""
    document, scores = yaml.safe_load(tables.read_text("utf-8")), work / "tables.csv"
    for row in (row for row in document["rows"] if not table or row["table"] in table):
        like = row["target"] if scene_filter else "any"
        key = {name: row[name] for name in ("table", "target", "name")} | {"gcc_like": like}
        if rows.holds(scores, key):
            continue
        source = shards({"folder": document["source"], "options": {"like": like}}, data, work)
        target = shards(document["targets"][row["target"]], data, work)
        paths = {"source": str(source), "target": str(target), "cache": str(work / "stages")}
        cfg = load_config(COMMON | row.get("settings", {}) | paths, settings or [])
        name = hashlib.sha256(json.dumps(cfg.flat()).encode()).hexdigest()[:8]  # rows that agree share a run
        result = run_adaptation(cfg.changed({"output": str(work / f"runs/{row['target']}-{name}")}))
        errors = evaluate(result.model_path, str(target), split="test")
        rows.add(scores, key | {"mae": round(errors.mae, 2), "rmse": round(errors.rmse, 2), "paper_mae": row["mae"]})


if __name__ == "__main__":
    typer.run(main)

"""Run and search folders: their files, and the rule that a folder serves one experiment only."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

import yaml

from ifckt_ray.config import Config, load_config
from ifckt_ray.errors import UserError, bullets
from ifckt_ray.runs import formats
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.formats import FOLDER, RUN_RESULT, SEARCH_RESULT
from ifckt_ray.runs.results import RunResult, Score, SearchResult
from ifckt_ray.storage import Location

CLAIM = "run.json"
CONFIG = "config.yaml"
EVIDENCE = "evidence.json"
METRICS = "metrics.jsonl"
MODEL = "model.safetensors"
REPORT = "report.html"
RESULT = "result.json"
SPACE = "space.yaml"
STAGES = "stages"
STUDY_FILE = "study.log"
TRIALS = "trials.csv"
UNADAPTED = "unadapted"

# These say where and how much, not what, so they may change when a folder is resumed.
FREE_KEYS = (
    "output",
    "cache",
    "runtime",
    "workers",
    "gpus_per_worker",
    "cpus_per_worker",
    "search.trials",
    "search.hours",
    "search.concurrent",
)


@dataclass(frozen=True)
class Folder:
    """An output folder. ``run.json`` records the experiment that claimed it."""

    root: Location
    job: ClassVar[str]

    def claimed(self) -> dict[str, Any] | None:
        """The settings and inputs of the experiment that this folder holds, if any."""
        if not (self.root / CLAIM).is_file():
            return None
        claim = FOLDER.read(self.root / CLAIM)
        if claim["job"] != self.job:
            raise UserError(f"{self.root} holds a {claim['job']}, not a {self.job}. Choose another output.")
        return dict(claim["experiment"])

    def finished(self) -> bool:
        return (self.root / RESULT).is_file()

    def check(self, cfg: Config, inputs: dict[str, Any]) -> None:
        """Refuse to mix two experiments, or to overwrite files that no experiment wrote."""
        before = self.claimed()
        if before is None:
            names = [CONFIG, EVIDENCE, METRICS, MODEL, REPORT, RESULT, SPACE, STUDY_FILE, TRIALS]
            names += [f"best/{MODEL}", f"{UNADAPTED}/{MODEL}"]
            if taken := [name for name in names if (self.root / name).is_file()]:
                raise UserError(f"{self.root} already holds {', '.join(taken)}. Choose another output.")
            return
        changes = [
            f"{key}: was {before[key]}, now {value}"
            for key, value in _experiment(cfg, inputs).items()
            if key in before and before[key] != value
        ]
        if changes:
            heading = f"{self.root} holds a different {self.job}. Choose another output, or change back:"
            raise UserError(bullets(heading, changes))

    def claim(self, cfg: Config, inputs: dict[str, Any]) -> None:
        self.check(cfg, inputs)
        (self.root / CLAIM).write(FOLDER.dumps({"job": self.job, "experiment": _experiment(cfg, inputs)}))
        self.write_config(cfg)

    def write_config(self, cfg: Config) -> None:
        settings = cfg.model_dump(mode="json") | {"output": str(self.root)}
        (self.root / CONFIG).write(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


def _experiment(cfg: Config, inputs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in cfg.flat().items() if key not in FREE_KEYS} | inputs


class RunFolder(Folder):
    job = "run"

    @property
    def unadapted(self) -> "RunFolder":
        return RunFolder(self.root / UNADAPTED)

    def usable_score(self) -> Score | None:
        """None unless the run has finished with a model that can be chosen."""
        result = self.result() if self.finished() else None
        return result.score if result and not result.failure else None

    def result(self) -> RunResult:
        return RunResult(**RUN_RESULT.read(self.root / RESULT)).moved(str(self.root))

    def write_result(self, result: RunResult) -> None:
        (self.root / RESULT).write(result.moved(str(self.root)).to_json())

    def evidence(self) -> Evidence | None:
        file = self.root / EVIDENCE
        return Evidence(**formats.EVIDENCE.read(file)) if file.is_file() else None

    def write_evidence(self, evidence: Evidence) -> None:
        (self.root / EVIDENCE).write(formats.EVIDENCE.dumps(evidence.model_dump()))

    def replace_with(self, other: "RunFolder", unadapted: "RunFolder | None" = None) -> None:
        """Become a copy of a finished run, without its checkpoints, and of the run that it has beaten.

        The result marks it whole, so it comes last.
        """
        for name in (RESULT, f"{UNADAPTED}/{EVIDENCE}"):
            (self.root / name).remove()
        for name in (CLAIM, MODEL, EVIDENCE):
            (self.root / name).write((other.root / name).read())
        self.write_config(load_config(str(other.root / CONFIG)))
        self.write_metrics(other.metrics())
        result = other.result()
        if unadapted and (score := unadapted.usable_score()):
            self.unadapted.replace_with(unadapted)
            result = result.model_copy(update={"unadapted_score": score})
        self.write_result(result)

    def metrics(self) -> list[dict[str, Any]]:
        file = self.root / METRICS
        return [json.loads(line) for line in file.read().splitlines()] if file.is_file() else []

    def write_metrics(self, rows: list[dict[str, Any]]) -> None:
        """Written whole each time, because S3 cannot append."""
        (self.root / METRICS).write("".join(json.dumps(row) + "\n" for row in rows))


class SearchFolder(Folder):
    job = "search"

    @property
    def best(self) -> RunFolder:
        return RunFolder(self.root / "best")

    @property
    def common(self) -> RunFolder:
        """The run that trains what all trials share."""
        return RunFolder(self.root / "common")

    def trial(self, number: int) -> RunFolder:
        return RunFolder(self.root / f"trials/{number:03d}")

    def result(self) -> SearchResult:
        return SearchResult(**SEARCH_RESULT.read(self.root / RESULT)).moved(str(self.root))


def open_folder(root: Location) -> RunFolder | SearchFolder:
    if not (root.reach() / CLAIM).is_file():
        raise UserError(f"{root} is not a run or search folder: it has no {CLAIM}.")
    return folder_at(root)


def folder_at(root: Location) -> RunFolder | SearchFolder:
    """A run folder, unless a search has claimed it."""
    searched = (root / CLAIM).is_file() and FOLDER.read(root / CLAIM)["job"] == SearchFolder.job
    return SearchFolder(root) if searched else RunFolder(root)


def find_model(given: Location) -> Location:
    """The model file that a file, a run folder or a search folder stands for."""
    for file in (given.reach(), given / MODEL, SearchFolder(given).best.root / MODEL):
        if file.is_file():
            return file
    raise UserError(f"{given}: no model there. Give a {MODEL}, or the folder of a finished run or search.")

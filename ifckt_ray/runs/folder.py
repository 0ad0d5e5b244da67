"""The files of run and search folders."""

import json
import re
from dataclasses import dataclass
from typing import Any, ClassVar

import yaml

from ifckt_ray.config import Config
from ifckt_ray.config.inheriting import chosen_keys
from ifckt_ray.runs import formats
from ifckt_ray.runs.claim import Claim
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.formats import FOLDER, RUN_RESULT, SEARCH_RESULT
from ifckt_ray.runs.results import RunResult, SearchResult
from ifckt_ray.utils import Location, UserError, log, some_of, would_replace

CLAIM = "run.json"
CONFIG = "config.yaml"
EVIDENCE = "evidence.json"
METRICS = "metrics.jsonl"
MODEL = "model.safetensors"
RECORD = "trial.json"
REPORT = "report.html"
RESULT = "result.json"
SPACE = "space.yaml"
STAGES = "stages"
STUDY_FILE = "study.log"
TRIALS = "trials.csv"

_FILES = (CLAIM, CONFIG, EVIDENCE, METRICS, MODEL, RECORD, REPORT, RESULT, SPACE, STUDY_FILE, TRIALS)
_FOLDERS = ("adapted", "unadapted", "best", "common", "trials", "checkpoints", "tensorboard")
_WRITTEN_BY_RUNS = re.compile(
    r"((adapted|unadapted|best|common|trials/\d+(/again|/full)?)/)*"
    rf"({'|'.join(map(re.escape, _FILES))}|checkpoints/step-\d+\.pt|tensorboard/events\.out\.tfevents\.\d{{10}})"
)


@dataclass(frozen=True)
class Folder:
    """An output folder."""

    root: Location
    kind: ClassVar[str]

    def claimed(self) -> Claim | None:
        return FOLDER.read(self.root / CLAIM, Claim) if (self.root / CLAIM).is_file() else None

    def claim(self, cfg: Config, contents: dict[str, Any], preset_by_hardware: bool = False) -> None:
        """Record the experiment, unless the folder has one already, and the config of this command."""
        if not (self.root / CLAIM).is_file():
            claim = Claim(
                job=self.kind,
                experiment=cfg.flat() | contents,
                preset_by_hardware=preset_by_hardware,
                chosen=chosen_keys(cfg),
            )
            (self.root / CLAIM).write(FOLDER.dumps(claim.model_dump()))
        self.write_config(cfg)

    def resumed_claim(self, cfg: Config, replace: bool) -> Claim | None:
        """Return the claim if these settings resume it. Refuse a folder that holds anything else, unless `replace`."""
        claim, changes = self.claimed(), list[str]()
        if claim is None:
            names = [file.uri.removeprefix(f"{self.root}/") for file in self.files_in_the_way()]
            problem = f"already holds {some_of(names)}, which this {self.kind} would replace" if names else ""
        elif claim.job != self.kind:
            problem = f"holds a {claim.job}, not a {self.kind}"
        elif changes := claim.changed_settings(cfg):
            problem = f"holds a different {self.kind}"
        else:
            return claim
        if problem and not replace:
            raise would_replace(f"{self.root} {problem}.", changes)
        return None

    def write_config(self, cfg: Config) -> None:
        settings = cfg.model_dump(mode="json") | {"output": str(self.root)}
        (self.root / CONFIG).write(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))

    def finished(self) -> bool:
        return (self.root / RESULT).is_file()

    def files_in_the_way(self) -> list[Location]:
        """List the existing files that a run or search would overwrite. Cached stages, named by content, never are."""
        names = self.root.files(deep=False) + [
            f"{sub}/{name}" for sub in _FOLDERS for name in (self.root / sub).files()
        ]
        return [self.root / name for name in names if _WRITTEN_BY_RUNS.fullmatch(name)]

    def clear(self) -> None:
        """Remove the `files_in_the_way`. The claim goes first, so that a half-cleared folder is never resumed."""
        for file in (self.root / CLAIM, self.root / RESULT, *self.files_in_the_way()):
            file.remove()


class RunFolder(Folder):
    """Where one model trains, or is kept with its result. ``adapted/`` and ``unadapted/`` are such folders too."""

    kind = "run"

    @property
    def adapted(self) -> "RunFolder":
        return RunFolder(self.root / "adapted")

    @property
    def unadapted(self) -> "RunFolder":
        return RunFolder(self.root / "unadapted")

    @property
    def model(self) -> Location:
        return self.root / MODEL

    def result(self) -> RunResult:
        result = RUN_RESULT.read(self.root / RESULT, RunResult).moved(str(self.root))
        if result.scoring is None and (claim := self.claimed()):
            return result.model_copy(update={"scoring": claim.scoring()})
        return result

    def write_result(self, result: RunResult) -> None:
        (self.root / RESULT).write(result.moved(str(self.root)).to_json())

    def remove_result(self) -> None:
        (self.root / RESULT).remove()

    def evidence(self) -> Evidence | None:
        file = self.root / EVIDENCE
        return formats.EVIDENCE.read(file, Evidence) if file.is_file() else None

    def write_evidence(self, evidence: Evidence) -> None:
        (self.root / EVIDENCE).write(formats.EVIDENCE.dumps(evidence.model_dump()))

    def copy_model(self, other: "RunFolder", result: RunResult, model: bytes | None = None) -> None:
        """Copy another folder's evidence and its model, or `model`. The result marks the copy complete, so is last."""
        self.remove_result()
        for name, content in ((MODEL, model), (EVIDENCE, None)):
            if (other.root / name).is_file():
                (self.root / name).write(content or (other.root / name).read())
            else:
                (self.root / name).remove()
        self.write_result(result)

    def metrics(self) -> list[dict[str, Any]]:
        """Return the rows of ``metrics.jsonl``. Skip a damaged line with a warning, since no result depends on it."""
        file, rows = self.root / METRICS, []
        for number, line in enumerate(file.read().splitlines() if file.is_file() else [], start=1):
            try:
                row = json.loads(line)
                rows.append(row | {name: row[name] for name in ("step", "stage", "seconds")})
            except formats.MALFORMED:
                log.warning(f"{file}, line {number} is damaged, and is left out of the plots.")
        return rows

    def write_metrics(self, rows: list[dict[str, Any]]) -> None:
        """Rewrite the whole of ``metrics.jsonl``, because S3 cannot append."""
        (self.root / METRICS).write("".join(json.dumps(row) + "\n" for row in rows))


class SearchFolder(Folder):
    kind = "search"

    @property
    def best(self) -> RunFolder:
        return RunFolder(self.root / "best")

    @property
    def common(self) -> RunFolder:
        """The folder of the run that trains the stages that all trials share."""
        return RunFolder(self.root / "common")

    @property
    def unadapted(self) -> RunFolder:
        """The folder of the unadapted baseline. In version 1 of the format, it is inside the first trial."""
        within_trial = self.trial(0).unadapted
        return within_trial if within_trial.claimed() else RunFolder(self.root).unadapted

    def trial(self, number: int) -> RunFolder:
        return RunFolder(self.root / f"trials/{number:03d}")

    def result(self) -> SearchResult:
        return SEARCH_RESULT.read(self.root / RESULT, SearchResult).moved(str(self.root))


def open_folder(root: Location) -> RunFolder | SearchFolder:
    if not (root.reachable() / CLAIM).is_file():
        raise UserError(f"{root} is not a run or search folder: it has no {CLAIM}.")
    return folder_at(root)


def folder_at(root: Location) -> RunFolder | SearchFolder:
    """Return a `SearchFolder` if a search has claimed `root`, and otherwise a `RunFolder`."""
    claim = RunFolder(root).claimed()
    return SearchFolder(root) if claim and claim.job == SearchFolder.kind else RunFolder(root)


def owner_of(root: Location) -> Location:
    """Return the run or search that holds the stages and data of `root`, which may be its ``best/`` or a trial."""
    if root.name in ("again", "full") and root.parent.parent.name == "trials":
        root = root.parent
    parent = root.parent.parent if root.parent.name == "trials" else root.parent
    is_part = (root.name in _FOLDERS or root.parent.name == "trials") and (parent / CLAIM).is_file()
    return owner_of(parent) if is_part else root

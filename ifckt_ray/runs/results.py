"""What a run and a search return; ``result.json`` holds the same."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from ifckt_ray.runs.formats import RUN_RESULT, SEARCH_RESULT, Format


class Score(BaseModel):
    """The score by which models are chosen, and its parts. Lower is better."""

    model_config = ConfigDict(frozen=True)

    value: float
    made_of: str
    """`value` in terms of the fields below: label-free, unless the user gave `target_validation`."""
    target_mae: float | None = None
    """On `target_validation`."""
    source_error: float
    """`source_mae` over the mean true count of the source's validation slice."""
    target_inconsistency: float
    """How far the counts of altered views of a target image lie from their mean, over the mean count."""
    reverse_error: float
    """As `source_error`, of a learner that has seen only the model's maps of the target."""
    source_mae: float
    constant_mae: float
    """What always answering the source's mean count scores on the same slice."""
    target_mean_count: float
    target_variation: float
    """The standard deviation of the target images' predicted mean densities, over their mean."""


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)
    format: ClassVar[Format]

    output: str
    model_path: str
    preset: str
    variant: str
    target_labels_used: bool
    """Whether `target_validation` gave the scores. No target label ever trains."""
    unadapted_score: Score | None
    """Of `no-adapt` from the same warm-up; None if that was not trained, or failed."""
    unadapted_wins: bool
    """It scored best. A search then returns it; a run keeps it in ``unadapted/``."""

    def to_json(self) -> str:
        return self.format.dumps(self.model_dump(mode="json"))

    def evidence(self) -> str:
        return "the MAE on target_validation" if self.target_labels_used else "the label-free score"

    def moved(self, output: str) -> Self:
        """The result as it reads from a folder that was copied or moved to `output`."""
        model_path = output + self.model_path.removeprefix(self.output)
        return self.model_copy(update={"output": output, "model_path": model_path})


class RunResult(Result):
    format = RUN_RESULT

    steps: int
    reused_steps: int = 0
    """Those of `steps` that another run trained. `seconds` leaves them out."""
    seconds: float
    score: Score | None
    stopped: str | None = None
    """Where a search stopped this trial early. It then has no model."""
    failure: str | None = None
    """Why the run gave no usable model. `run_adaptation` raises it as a `TrainingError`."""


class Trial(BaseModel):
    """A row of ``trials.csv``."""

    number: int
    values: dict[str, Any]
    parent: int | None
    """The trial whose stage I it continued."""
    steps: int
    """Those that it trained itself."""
    seconds: float
    score: Score | None
    stopped: str | None
    failure: str | None

    def describe(self) -> str:
        return " ".join(f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in self.values.items())


class SearchResult(Result):
    format = SEARCH_RESULT

    best_trial: int | None
    """None if the unadapted model wins."""
    best_values: dict[str, Any]
    score: Score
    trials: list[Trial]
    importance: dict[str, float]
    """Of each searched key; empty if the trials are too few."""


class PlannedStage(BaseModel):
    name: str
    steps: int
    times: int
    searched: list[str]


class SearchPlan(BaseModel):
    """What ``--dry-run`` prints."""

    preset: str
    trials: int
    hours: float | None
    early_stopping: bool
    stages: list[PlannedStage]
    most_steps: int
    """From an empty folder and cache, if no trial is stopped."""
    resources: str

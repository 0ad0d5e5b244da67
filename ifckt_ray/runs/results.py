"""What a run and a search return; ``result.json`` holds the same."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict

from ifckt_ray.runs.formats import RUN_RESULT, SEARCH_RESULT, Format

INCONSISTENCY_WEIGHT = 4
"""It varies between models about a quarter as much as the two errors do."""


def evidence_name(labels_used: bool) -> str:
    return "the MAE on target_validation" if labels_used else "the label-free score"


class Scoring(BaseModel):
    """What a score was measured on. Scores compare only if this is the same."""

    model_config = ConfigDict(frozen=True)

    images: int
    """`score.images`."""
    regions: str = ""
    """A digest of the target's regions, if it has any."""
    validation: str = ""
    """A digest of `target_validation`, if there is one."""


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

    def validated(self, counts: Sequence[tuple[float, int]]) -> Self:
        """This score by the predicted and true `counts` of `target_validation`; without any, the label-free one."""
        if counts:
            mae = sum(abs(predicted - true) for predicted, true in counts) / len(counts)
            return self.model_copy(update={"value": mae, "made_of": "target_mae", "target_mae": mae})
        value = self.source_error + INCONSISTENCY_WEIGHT * self.target_inconsistency + self.reverse_error
        made_of = f"source_error + {INCONSISTENCY_WEIGHT} * target_inconsistency + reverse_error"
        return self.model_copy(update={"value": value, "made_of": made_of, "target_mae": None})


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)
    format: ClassVar[Format]

    output: str
    model_path: str
    """The model that won. `variant` and `score` are that model's."""
    preset: str
    variant: str
    winner: Literal["adapted", "unadapted"] | None
    """None if there is no usable model."""
    reason: str = ""
    """Why it won, if there was a choice."""
    target_labels_used: bool
    """Whether `target_validation` gave the scores. No target label ever trains."""
    adapted_score: Score | None = None
    """Of the best adapted model; None if none was trained, or all failed."""
    unadapted_score: Score | None = None
    """Of `no-adapt` from the same warm-up; None if that was not trained, or failed."""
    unadapted_wins: bool = False

    def to_json(self) -> str:
        return self.format.dumps(self.model_dump(mode="json"))

    def evidence(self) -> str:
        return evidence_name(self.target_labels_used)

    def verdict(self) -> str:
        """Which model is handed out, and why."""
        if self.unadapted_wins and self.winner == "adapted":  # only a result of version 1
            return f"Adapting did not help, by {self.evidence()}. The better model is in {self.output}/unadapted."
        return f"{self.reason} The {self.winner} model is the result.".strip()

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
    scoring: Scoring | None = None
    stopped: str | None = None
    """Where a search stopped this trial early. It then has no model."""
    failure: str | None = None
    """Why the run gave no usable model. `run_adaptation` raises it as a `TrainingError`."""

    def alone(self) -> Self:
        """The result of this model by itself, without the choice that it was part of."""
        choice = {"reason": "", "adapted_score": None, "unadapted_score": None, "unadapted_wins": False}
        return self.model_copy(update=choice)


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

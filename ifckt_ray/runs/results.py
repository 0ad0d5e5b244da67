"""What a run and a search return; ``result.json`` holds the same."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict

from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.cost import Cost
from ifckt_ray.runs.formats import RUN_RESULT, SEARCH_RESULT, Format

JUDGE = "the teachers' maps"
DISTRUST = "Do not trust this model's counts."
LAGS = "This small network cannot keep up with its teachers"


class Scoring(BaseModel):
    """What a score was measured on. Scores compare only if this is the same."""

    model_config = ConfigDict(frozen=True)

    images: int
    """`score.images`."""
    regions: str = ""
    """A digest of the target's regions, if it has any."""
    validation: str = ""
    """A digest of `target_validation`, if there is one."""
    judge: str = ""
    """`score.judge` and a digest of its code, if the user gave one."""


class Score(BaseModel):
    """The score by which models are chosen, and its parts. Lower is better."""

    model_config = ConfigDict(frozen=True)

    value: float
    made_of: str
    """`value` in terms of the fields below: label-free, unless the user gave labelled target frames."""
    target_mae: float | None = None
    """The mean absolute error on those frames, before any calibration."""
    target_mean_true: float | None = None
    """Their mean true count."""
    source_error: float | None = None
    """`source_mae` over the mean true count of the source's validation slice. None without a source."""
    target_error: float
    """How far held-back target images lie from the teachers' maps, in total and by place, over their mean count."""
    judge: str = "teachers"
    """Who gave `target_error`. A score from an earlier release may have another judge, and then does not compare."""
    source_mae: float | None = None
    constant_mae: float | None = None
    """The MAE, on the same slice, of always predicting the source's mean count."""
    target_mean_count: float
    teachers_mean_count: float | None = None
    teachers_mae: float | None = None
    """The mean absolute difference between the model's and the teachers' counts of those images."""
    lagging: tuple[str, ...] = ()
    """The cameras on which that difference is too large for the model to stand in for the teachers."""
    target_variation: float
    """The standard deviation of the target images' predicted mean densities, over their mean."""

    def validated(self, counts: Sequence[tuple[float, int]]) -> Self:
        """Return a copy valued by the (predicted, true) `counts` of `target_validation`; if none, label-free."""
        if not counts:
            labelled = {"target_mae": None, "target_mean_true": None}
            return self.model_copy(update=labelled | {"value": self.target_error, "made_of": "target_error"})
        mae = sum(abs(predicted - true) for predicted, true in counts) / len(counts)
        mean = sum(true for _, true in counts) / len(counts)
        return self.model_copy(
            update={"value": mae, "made_of": "target_mae", "target_mae": mae, "target_mean_true": mean}
        )


class Verdict(BaseModel):
    """How far the teachers' labels of a target can be relied on."""

    model_config = ConfigDict(frozen=True)

    doubt: str = ""
    """Why they support no count of some camera. It is empty if they do."""
    doubted: list[str] = []
    """The names of those cameras."""
    advice: list[str] = []
    """What would make them better, such as longer footage."""
    can_judge: bool = True
    """Whether they can tell a better model from a worse one."""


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
    """Why it won, if there was a choice. If it is not `trusted`, also why not, and what to do."""
    trusted: bool | None = None
    """False if the evidence supports no count. None without a model, and where an earlier release did not check."""
    teachers: Verdict | None = None
    target_labels_used: bool
    """Whether the scores come from labelled target frames."""
    scored_on: str = "target_validation"
    """Which frames those are, in words."""
    trained_frames: int = 0
    """The number of frames of `target_labels` that trained the model."""
    calibration: Calibration | None = None
    adapted_score: Score | None = None
    """The score of the best adapted model; None if none was trained, or all failed."""
    unadapted_score: Score | None = None
    """The score of `no-adapt` from the same warm-up; None if that was not trained, or failed."""
    unadapted_wins: bool = False
    scale: float = 1
    """The factor by which the model resizes the frames of the camera that has the most, within its size cap."""
    seconds_per_frame: float | None = None
    """The time that the model took to count one target frame, on the device that trained it."""

    def to_json(self) -> str:
        return self.format.dumps(self.model_dump(mode="json"))

    def evidence(self) -> str:
        return f"the MAE on {self.scored_on}" if self.target_labels_used else "the label-free score"

    def verdict(self) -> str:
        """Return a message that says which model is the result, and why."""
        if self.unadapted_wins and self.winner == "adapted":  # only a result of version 1
            return f"Adapting did not help, by {self.evidence()}. The better model is in {self.output}/unadapted."
        if self.trusted is False:
            return self.reason
        return f"{self.reason} The {self.winner} model is the result.".strip()

    def warning(self) -> str:
        """Return the end of `reason`, which says why the model is not `trusted`. It is empty if the model is."""
        return "".join(self.reason.partition(DISTRUST)[1:])

    def moved(self, output: str) -> Self:
        """Return a copy with its paths updated for a folder that was copied or moved to `output`."""
        model_path = output + self.model_path.removeprefix(self.output)
        return self.model_copy(update={"output": output, "model_path": model_path})


class RunResult(Result):
    format = RUN_RESULT

    steps: int
    reused_steps: int = 0
    """How many of `steps` came from the stage cache. `seconds` does not include them."""
    seconds: float
    score: Score | None
    scoring: Scoring | None = None
    stopped: str | None = None
    """The milestone at which a search pruned this trial. A pruned trial has no model."""
    failure: str | None = None
    """Why the run gave no usable model. `run_adaptation` raises it as a `TrainingError`."""

    def of_training(self) -> dict[str, Any]:
        """Return the fields that stay as they are when the model is scored again."""
        return self.model_dump(include={"reused_steps", "scale", "seconds_per_frame"})

    def without_choice(self) -> Self:
        """Return a copy without the fields that compare this model with another."""
        choice = {"reason": self.warning(), "adapted_score": None, "unadapted_score": None, "unadapted_wins": False}
        return self.model_copy(update=choice | {"calibration": None})


class Trial(BaseModel):
    """A row of ``trials.csv``."""

    number: int
    values: dict[str, Any]
    parent: int | None
    """The trial whose stage I it continued."""
    steps: int
    """The steps that this trial trained itself, without the reused ones."""
    seconds: float
    score: Score | None
    stopped: str | None
    failure: str | None
    seconds_per_frame: float | None = None
    too_slow: bool = False
    """It takes longer than `search.max_ms` for a frame, so it cannot win."""
    combined_score: float | None = None
    """With labelled target frames, trials are ranked by this: their MAE, combined with the label-free score."""

    @classmethod
    def of(cls, result: RunResult, number: int, values: dict[str, Any], parent: int | None) -> Self:
        facts = result.model_dump(include={"seconds", "score", "stopped", "failure", "seconds_per_frame"})
        return cls(number=number, values=values, parent=parent, steps=result.steps - result.reused_steps, **facts)

    @property
    def objective(self) -> float:
        """The value that a search minimises. It is infinite if the trial cannot win."""
        if not self.score or self.failure or self.too_slow:
            return math.inf
        return self.score.value if self.combined_score is None else self.combined_score

    def describe(self) -> str:
        return " ".join(f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in self.values.items())


def best_of(trials: Sequence[Trial]) -> Trial | None:
    """Return the trial with the lowest score among those that can win. Its lead may be chance."""
    return min((one for one in trials if one.objective < math.inf), key=lambda one: one.objective, default=None)


class AgainstDefaults(BaseModel):
    """The best of the other trials against trial 0, which has the config's own values."""

    trial: int | None = None
    """None if no other trial gave a model that could win."""
    difference: float = 0
    """Its score less the defaults'. A negative one is a gain."""
    noise: float = 0
    """A gain of up to this much could come from the frames and the seeds alone."""
    kept_defaults: bool = True
    defaults_score: float
    measured: Literal["as trials", "with another seed", "at full length"] = "as trials"
    """Which of the two's runs gave the difference."""
    frame_error: float = 0
    """The standard error of the difference over the scored frames."""
    seed_error: float | None = None
    """The same over seeds. None if no trial was trained with a second one."""
    remark: str = ""
    """What else decided, such as a run that failed."""

    def describe(self) -> str:
        if self.trial is None:
            return "No other trial can be compared with the defaults."
        noise = "frames alone" if self.seed_error is None else "frames and seeds"
        said = (
            f"Trial {self.trial} scores {self.defaults_score + self.difference:.3f} against the defaults' "
            f"{self.defaults_score:.3f}, {self.measured}. The noise of {noise} is {self.noise:.3f}."
        )
        choice = "The defaults are kept." if self.kept_defaults else f"Trial {self.trial} is chosen."
        return " ".join(filter(None, [said, self.remark, choice]))


class SearchResult(Result):
    format = SEARCH_RESULT

    best_trial: int | None
    """None if the unadapted model wins."""
    best_values: dict[str, Any]
    score: Score
    trials: list[Trial]
    importance: dict[str, float]
    """The importance of each searched key; empty if there are too few trials."""
    mattered: list[str] | None = None
    """The keys that moved the score by more than its noise; None if there are too few trials to tell."""
    chosen_trial: int | None = None
    """The trial that the search chose, before it was compared with the unadapted model."""
    against_defaults: AgainstDefaults | None = None
    """None if trial 0 gave no model, or if an earlier release made the choice."""
    minutes: float | None = None
    """The training time of the trials and of the finalists' further runs, added up."""
    screening: float = 1
    confirm: int | None = None
    max_ms: float | None = None
    """These three are the `search` settings under which the choice was made."""

    def leader(self) -> Trial | None:
        """Return the trial whose values are to be used from now on, even if the unadapted model won."""
        number = self.chosen_trial if self.best_trial is None else self.best_trial
        return next((trial for trial in self.trials if trial.number == number), best_of(self.trials))

    def findings(self) -> list[str]:
        """Return sentences on whether the search paid, on what mattered, and on what it cost."""
        said = [self.against_defaults.describe()] if self.against_defaults else []
        if slow := [trial.number for trial in self.trials if trial.too_slow]:
            who = f"{len(slow)} of the trials{', the defaults among them,' if 0 in slow else ''}"
            said.append(f"{who} took longer than {self.max_ms:g} ms a frame.")
        if self.mattered is not None:
            said.append(f"Beyond the noise, the score depends on {', '.join(self.mattered) or 'no key'}.")
        return said + ([] if self.minutes is None else [f"The search trained for {self.minutes:.1f} minutes."])


class PlannedStage(BaseModel):
    name: str
    steps: int
    times: int
    searched: list[str]


class SearchPlan(Cost):
    """What ``--dry-run`` prints."""

    preset: str
    trials: int
    hours: float | None
    early_stopping: bool
    stages: list[PlannedStage]
    most_steps: int
    """The total steps if the folder and the cache start empty, and no trial is pruned."""
    resources: str

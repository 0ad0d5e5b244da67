"""``trials/NNN/trial.json``: a trial's values, and its scores at the milestones."""

from dataclasses import dataclass
from itertools import count, takewhile

from pydantic import BaseModel

from ifckt_ray.runs.folder import RECORD, SearchFolder
from ifckt_ray.runs.formats import TRIAL
from ifckt_ray.runs.results import Scoring
from ifckt_ray.tune.space import Params
from ifckt_ray.utils import Location


class Verdict(BaseModel):
    score: float | None
    """None if the model had collapsed."""
    goes_on: bool


class Record(BaseModel):
    params: Params
    parent: int | None = None
    """The trial whose stage I this one continues."""
    screening: float = 1
    """The share of its steps that it trains."""
    milestones: dict[str, Verdict] = {}
    scoring: Scoring | None = None
    """What the milestones were scored on."""
    started: float | None = None
    """When it was proposed, in seconds since 1970."""

    def scores(self) -> dict[int, float]:
        """Return the scores on the way, by step. A milestone's name ends with its step."""
        return {int(name.split()[-1]): one.score for name, one in self.milestones.items() if one.score is not None}


@dataclass(frozen=True)
class Records:
    """The records of a search's trials. The driver creates each; during training only the main rank writes it."""

    folder: SearchFolder

    def holds(self, number: int) -> bool:
        return self._file(number).is_file()

    def numbers(self) -> list[int]:
        return list(takewhile(self.holds, count()))

    def all(self) -> list[Record]:
        return [self.read(number) for number in self.numbers()]

    def read(self, number: int) -> Record:
        return TRIAL.read(self._file(number), Record)

    def write(self, number: int, record: Record) -> None:
        self._file(number).write(TRIAL.dumps(record.model_dump()))

    def _file(self, number: int) -> Location:
        return self.folder.trial(number).root / RECORD

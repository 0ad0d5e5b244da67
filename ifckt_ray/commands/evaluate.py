"""``evaluate``: the errors of a model, or of two, on labelled frames that had no part in making them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ifckt_ray.evaluation.frames import ScoredFrame, count_frames, labelled_images
from ifckt_ray.evaluation.labelled import Evaluation, summarise
from ifckt_ray.evaluation.paired import Comparison, compared
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import Engine, open_engine
from ifckt_ray.runs.models import find_model
from ifckt_ray.runs.outputs import check_place, mark_of, not_ours, receipt_of
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.utils import Location, PathLike, UserError, log, number_of, some_of


def evaluate(
    model: PathLike,
    data: PathLike,
    *,
    split: str | None = None,
    options: Mapping[str, str] | None = None,
    csv: PathLike | None = None,
    include_seen: bool = False,
    device: str | None = None,
    replace: bool = False,
) -> Evaluation:
    """Measure a model's errors on `split` of a labelled data set; by default `test`, or the only split.

    Frames whose labels trained, chose or calibrated the model are left out, unless `include_seen`. `options` are for
    the data set's reader. `csv` takes a row a frame; to overwrite a table of something else, set `replace`.
    """
    request = _Request.of([model], data, split, options, include_seen)
    table = request.table(csv, replace)
    [(_, evaluation)] = request.measure(device)
    if table:
        table.write(evaluation.rows)
    return evaluation


def compare(
    a: PathLike,
    b: PathLike,
    data: PathLike,
    *,
    split: str | None = None,
    options: Mapping[str, str] | None = None,
    csv: PathLike | None = None,
    include_seen: bool = False,
    device: str | None = None,
    replace: bool = False,
) -> Comparison:
    """Measure two models' errors on the same frames, and their paired difference. The options are `evaluate`'s.

    A frame whose label trained, chose or calibrated either model is left out for both, unless `include_seen`.
    """
    request = _Request.of([a, b], data, split, options, include_seen)
    table = request.table(csv, replace)
    (frames_a, errors_a), (frames_b, errors_b) = request.measure(device)
    comparison = compared(list(zip(frames_a, frames_b, strict=True)), errors_a, errors_b)
    if table:
        table.write(comparison.rows)
    return comparison


class _Table(NamedTuple):
    file: Location
    settings: str
    """A digest of what the table is made from."""

    def write(self, rows: Sequence[Mapping[str, str | int | float | None]]) -> None:
        self.file.write(to_csv(list(rows[0]), [list(row.values()) for row in rows]))
        receipt_of(self.file).write(self.receipt())

    def receipt(self) -> str:
        return mark_of("evaluate", self.settings, self.file.read())


class _Request(NamedTuple):
    models: list[Location]
    engines: list[Engine]
    root: Location
    split: str | None
    options: Mapping[str, str] | None
    include_seen: bool

    @classmethod
    def of(
        cls,
        models: Sequence[PathLike],
        data: PathLike,
        split: str | None,
        options: Mapping[str, str] | None,
        include_seen: bool,
    ) -> "_Request":
        places = [Location.of(model) for model in models]
        return cls(places, [open_engine(place) for place in places], Location.of(data), split, options, include_seen)

    def table(self, csv: PathLike | None, replace: bool) -> _Table | None:
        """Return the table to write, if one is wanted. Refuse a file that is in the way."""
        if csv is None:
            return None
        file, digests = Location.of(csv), [engine.sha256 for engine in self.engines]
        settings = mark_of("evaluate", *digests, self.root.real(), self.split, self.options, self.include_seen)
        table, receipt = _Table(file, settings), receipt_of(file)
        is_data = self.root.real() in file.real().above() and not receipt.is_file()
        check_place(file, [*map(find_model, self.models), self.root, *([file] if is_data else [])])
        in_the_way = not replace and file.is_file() and file.read(limit=1)
        if in_the_way and not (receipt.is_file() and receipt.read() == table.receipt().encode()):
            raise not_ours(file)
        return table

    def measure(self, device: str | None) -> list[tuple[list[ScoredFrame], Evaluation]]:
        """Have each model count the same frames. Return its frames and their summary."""
        seen = {one for engine in self.engines for one in engine.seen if not self.include_seen}
        counters = [Counter(engine.to(device)) for engine in self.engines]
        with labelled_images(self.root, ["test"], self.split, self.options) as (chosen, images):
            counted = [count_frames(counter, images, seen) for counter in counters]
        (frames, left_out), whom = counted[0], "this model" if len(counters) == 1 else "one of the models"
        if not frames:
            raise UserError(
                f"{self.root}: every labelled frame of its {chosen} split trained, chose or calibrated {whom}, so its "
                "error on them would flatter it. Label other frames, or add --include-seen."
            )
        if left_out:
            frames_seen = f"{number_of(len(left_out), 'frame')} that trained, chose or calibrated {whom}"
            log.warning(f"Left out: {frames_seen} ({some_of(left_out, 3)}).")
        return [
            (frames, summarise(frames, engine.spec.calibration, len(left_out)))
            for (frames, _), engine in zip(counted, self.engines, strict=True)
        ]

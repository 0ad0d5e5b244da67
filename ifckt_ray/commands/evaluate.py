"""``evaluate``: a model's errors on labelled frames that had no part in making it."""

from collections.abc import Mapping

from ifckt_ray.evaluation.frames import count_frames, labelled_images
from ifckt_ray.evaluation.labelled import Evaluation, summarise
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import open_engine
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
    engine, root = open_engine(Location.of(model)), Location.of(data)
    table = None if csv is None else Location.of(csv)
    settings = mark_of("evaluate", engine.sha256, root.real(), split, options, include_seen)
    if table:
        _check_table(table, settings, replace, find_model(Location.of(model)), root)
    seen = () if include_seen else engine.seen
    counter = Counter(engine.to(device))
    with labelled_images(root, ["test"], split, options) as (chosen, images):
        frames, left_out = count_frames(counter, images, chosen, seen)
    if not frames:
        raise UserError(
            f"{root}: every labelled frame of its {chosen} split trained, chose or calibrated this model, so its "
            "error on them would flatter it. Label other frames, or add --include-seen."
        )
    if left_out:
        frames_seen = f"{number_of(len(left_out), 'frame')} that trained, chose or calibrated this model"
        log.warning(f"Left out: {frames_seen} ({some_of(left_out, 3)}).")
    evaluation = summarise(frames, engine.spec.calibration, len(left_out))
    if table:
        table.write(to_csv(list(evaluation.rows[0]), [list(row.values()) for row in evaluation.rows]))
        receipt_of(table).write(_receipt(table, settings))
    return evaluation


def _check_table(table: Location, settings: str, replace: bool, model: Location, data: Location) -> None:
    receipt = receipt_of(table)
    is_data = data.real() in table.real().above() and not receipt.is_file()
    check_place(table, [model, data, *([table] if is_data else [])])
    in_the_way = not replace and table.is_file() and table.read(limit=1)
    if in_the_way and not (receipt.is_file() and receipt.read() == _receipt(table, settings).encode()):
        raise not_ours(table)


def _receipt(table: Location, settings: str) -> str:
    return mark_of("evaluate", settings, table.read())

"""``calibrate``: from counted frames, a copy of a model with a corrected total and an error range."""

from collections.abc import Mapping
from statistics import median

from ifckt_ray.evaluation.calibrating import calibration_of
from ifckt_ray.evaluation.conformal import LEVEL, frames_needed
from ifckt_ray.evaluation.frames import count_frames, labelled_images
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import open_model, save_model
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.models import find_model
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import Location, PathLike, UserError, log, number_of, some_of


def calibrate(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    level: float = LEVEL,
    split: str | None = None,
    options: Mapping[str, str] | None = None,
    device: str | None = None,
    replace: bool = False,
) -> Calibration:
    """Write the model to `out`, with a range that holds the share `level` of true counts.

    `data` needs only counts. Each of its cameras that has enough frames gets a correction and a range of its own. Its
    `split` is by default `val`, else `train`, or the only one. Frames whose labels trained the model are left out. An
    earlier calibration is replaced, and not added to.
    """
    given, root, file = map(Location.of, (model, data, out))
    if not 0 < level < 1:
        raise UserError(f"--level: give a share between 0 and 1, such as 0.9, not {level:g}.")
    if not file.name.lower().endswith(".safetensors"):
        raise UserError(f"{file}: give a name that ends in .safetensors.")
    network, provenance, sha256 = open_model(given)
    mark = mark_of("calibrate", sha256, root.real())
    check_output(file, mark, replace, [find_model(given)])
    network.calibrate(None)
    counter = Counter(TorchEngine(network).to(device))
    with labelled_images(root, ["val", "train"], split, options) as (chosen, images):
        counted, left_out = count_frames(counter, images, {*provenance.trained_on})
    if left_out:
        log.warning(f"Left out: {number_of(len(left_out), 'frame')} that trained this model ({some_of(left_out, 3)}).")
    frames = list({frame.fingerprint: frame for frame in counted}.values())  # a copy is no more evidence
    if (missing := frames_needed(level) - len(frames)) > 0:
        lower = f", or add --level {100 * len(frames) // (len(frames) + 1) / 100:g}" if frames else ""
        raise UserError(
            f"{root}: a range of {100 * level:g}% needs {number_of(frames_needed(level), 'frame')} that did not train "
            f"the model, and its {chosen} split has {len(frames)} different ones. Count {missing} more{lower}."
        )
    calibration = calibration_of(frames, [level])
    assert calibration is not None  # the cameras have enough frames together
    network.calibrate(calibration)
    judged_on = sorted({*provenance.judged_on, *(frame.fingerprint for frame in frames)})
    save_model(network, provenance.model_copy(update={"judged_on": judged_on, "mark": mark}), file)
    log.info(calibration.describe(median(frame.predicted for frame in frames)))
    return calibration

"""The commands that a report offers. Each is complete and quoted, so that it can be pasted into a shell."""

import json
import shlex
from contextlib import suppress
from typing import NamedTuple

from ifckt_ray.config import load_config
from ifckt_ray.config.documents import read_document
from ifckt_ray.config.schema import numbered_paths
from ifckt_ray.config.teaching import teachers_preset
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.runs.claim import SEARCH_SPACE, Claim, content_key
from ifckt_ray.runs.folder import CONFIG, RunFolder, SearchFolder, owner_of
from ifckt_ray.runs.results import LAGS
from ifckt_ray.utils import Location, UserError


class Step(NamedTuple):
    purpose: str
    command: str
    """Empty if the command needs a path that only the user knows. `purpose` then shows its form."""


def next_steps(folder: RunFolder | SearchFolder) -> list[Step]:
    """Return what to do with a finished run or search. A folder without a model has no next step."""
    result, claim = folder.result(), folder.claimed()
    if not (result.winner and claim):
        return []
    root, owner, stem = folder.root, owner_of(folder.root), output_stem(folder.root)
    config, steps = claim.experiment | read_document(root / CONFIG), []
    targets = numbered_paths("target", config["target"])
    copies = {key: _own_copy(owner, key, claim) for key in targets}
    if result.preset == "smoke":
        data = [f"{key}={_as_value(config[key])}" for key in ("source", "target") if config[key]]
        steps.append(
            _step("Train in full, with the preset that suits your hardware.", "adapt", *data, f"output={stem}-full")
        )
    if LAGS in result.warning():
        larger = teachers_preset(load_config(str(root / CONFIG)))
        purpose = "Train the larger network, on the frames that are labelled already."
        steps.append(_step(purpose, "adapt", owner, f"preset={larger}", f"output={stem}-{larger}"))
    if not result.trained_frames:
        some = "the first target" if len(targets) > 1 else "the target"
        frames, labels = copies["target"] or targets["target"], f"{stem}-labels"
        choose = f"Choose a few frames of {some}, and mark their heads on the page that this writes."
        learn = "Once those labels are saved, learn from them. With enough frames, each count gets an error range."
        steps.append(_step(choose, "label", root, frames, labels))
        steps.append(Step(learn, shlex.join(learning_command(owner, labels))))
    footage = [_copied_from(Location.of(path), key, claim) or (copies[key] and path) for key, path in targets.items()]
    if any(footage):
        outputs = "--csv", f"{stem}-predicted.csv", "--report", f"{stem}-predicted.html"
        count = "Count the target, into a table and a chart. Other footage or a camera's URL can take its place."
        steps.append(_step(count, "predict", root, *filter(None, footage), *outputs))
    else:
        form = shlex.join(["ifckt", "predict", str(root)])
        steps.append(Step(f"To count, give a video, a folder of frames or a camera's URL after: {form}", ""))
    if result.preset in ("cpu", "gpu") and result.trusted:
        purpose = "For fixed cameras, teach a small network that counts in milliseconds."
        steps.append(_step(purpose, "adapt", owner, "preset=edge", f"output={stem}-edge"))
    steps.append(_step("Export the model for other programs.", "export", root, f"{stem}.onnx"))
    if isinstance(folder, SearchFolder) and not any("grid" in one for one in claim.experiment[SEARCH_SPACE].values()):
        more = f"search.trials={2 * len(folder.result().trials)}"
        steps.append(Step("Search on, to twice as many trials.", f"{resume_command(folder)} {more}"))
    return steps


def learning_command(run: Location, labels: object) -> list[str]:
    """Return the words of the command that trains a run or search again with these labels."""
    return ["ifckt", "adapt", str(run), f"target_labels={labels}", f"output={output_stem(run)}-labelled"]


def resume_command(search: SearchFolder) -> str:
    return _step("", "tune", search.root / CONFIG, f"output={search.root}").command


def repeat_command(run: RunFolder, root: Location) -> str:
    """Return the command that trains the model of `run` again, beside the folder `root`."""
    return _step("", "adapt", run.root / CONFIG, f"output={output_stem(root)}-again").command


def _step(purpose: str, *words: object) -> Step:
    return Step(purpose, shlex.join(["ifckt", *map(str, words)]))


def output_stem(root: Location) -> str:
    """Return the start of the outputs' paths. They lie beside the run or search, so they outlive it."""
    owner = owner_of(root)
    stem = owner if owner.above() else owner / owner.name  # beside a bucket lies another bucket
    return f"{stem}" if root == owner else f"{stem}-{root.name}"


def _as_value(paths: str | list[str]) -> str:
    return paths if isinstance(paths, str) else json.dumps(paths, ensure_ascii=False)


def _own_copy(owner: Location, key: str, claim: Claim) -> Location | None:
    """Return the run's copy of the frames that it trained on. It has one only if it was given raw footage."""
    manifest = Manifest.find(copy := owner / f"data/{key}")
    split = manifest.splits.get("train") if manifest else None
    return copy if split and claim.knows_images(key, split.images_sha256) else None


def _copied_from(data_set: Location, key: str, claim: Claim) -> str | None:
    """Return the raw footage behind a data set that is an earlier run's copy. `predict` reads no data set."""
    with suppress(UserError):  # the earlier run may be out of reach
        earlier = RunFolder(data_set.parent.parent).claimed() if data_set.parent.name == "data" else None
        digest = earlier and earlier.experiment.get(content_key(data_set.name, "images"))
        if earlier and digest and claim.knows_images(key, digest):
            return numbered_paths("target", earlier.experiment["target"]).get(data_set.name)
    return None

"""Decides what the user's labelled target frames are for: training, choosing the model, or calibrating it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.data import LabelledFrames
from ifckt_ray.runs.calibration import UNNAMED
from ifckt_ray.runtime.continuing import name_of
from ifckt_ray.runtime.labelled_cameras import TargetCameras
from ifckt_ray.runtime.run_data import Shards, joined
from ifckt_ray.utils import UserError, log, number_of, some_of

TRAIN, VAL = "the train frames of target_labels", "the val frames of target_labels"


def labelled_frames(
    cfg: Config, labels: dict[str, Shards], validation: Shards | None, target: Images
) -> LabelledFrames:
    """`labels` holds the labelled splits of `target_labels`, and `validation` is `target_validation`."""
    if not (labels or validation):
        return LabelledFrames()
    train = joined(LabelledImages, [labels["train"]]) if "train" in labels else None
    if train and not (cfg.adapts and steps_of(cfg)[StageId.ENHANCEMENT]):
        raise UserError(
            "target_labels: its train frames train in stage II, and this config has none. "
            "Set method.variant=ifckt-plus, and train.stage2_steps above 0."
        )
    cameras = TargetCameras(target)
    given = {TRAIN: labels.get("train"), VAL: labels.get("val"), "target_validation": validation}
    parts = {name: _of_the_target(name, shards, cameras) for name, shards in given.items() if shards}
    parts = {name: frames for name, frames in parts.items() if len(frames)}
    if not parts:
        key = "target_labels" if labels else "target_validation"
        raise UserError(
            f"{key}: {getattr(cfg, key)} shows none of the target's cameras, so it cannot tell their error. Label "
            "frames of the target. Or, to count with that camera too, add footage of it: target=[FIRST, SECOND]."
        )
    if not (judges := [name for name in parts if name != TRAIN]):
        # The label-free score would punish a model for following the labels where they differ from the teachers.
        log.warning(
            f"{cfg.target_labels} has no labelled val frames of the target, so the error is not known, "
            "and counts get no range."
        )
    frames = LabelledImages.joined(*(parts[name] for name in judges or [TRAIN]))
    digest = "+".join(_digest(shards, parts[name]) for name in judges or [TRAIN] if (shards := given[name]))
    frames, unlabelled = cameras.named(_held_out(frames, train) if labels and judges else frames)
    scored_on = " and ".join(judges) or "the frames that trained it"
    if unlabelled:
        others = some_of([camera.name for camera in unlabelled])
        log.warning(f"No frame that judges the model shows {others}. The error there is not known, and has no range.")
        scored_on += f", which do not show {others}"
    return LabelledFrames(train, parts.get(TRAIN), frames, digest, scored_on, bool(labels and judges), unlabelled)


def named_target(cfg: Config, targets: Sequence[Shards]) -> Images:
    """Join the target's data sets. Of several, one whose frames lie in no folder is named as the set is.

    Cameras of different sets stay apart: a name that is taken gets the number of its set.
    """
    whole, cameras = joined(Images, targets), list[str]()
    for number, (shards, path) in enumerate(zip(targets, cfg.paths("target").values(), strict=True), 1):
        own, taken = Images.of(shards.root, shards.split).cameras, {*cameras}
        own = np.where(own == UNNAMED, name_of(path), own) if len(targets) > 1 else own
        cameras += [f"{name} of set {number}" if name in taken else name for name in own]
    return replace(whole, cameras=np.array(cameras, object))


def _of_the_target(part: str, shards: Shards, cameras: TargetCameras) -> LabelledImages:
    frames = joined(LabelledImages, [shards])
    shown = cameras.frames_among(frames)
    if others := np.setdiff1d(np.arange(len(frames)), shown).tolist():
        does = "They train, but do not set the total" if part == TRAIN else "They neither choose nor calibrate"
        examples = f"{number_of(len(others), 'frame')}, such as {frames.name(others[0])}"
        log.warning(f"Of {part}, these show no camera of the target: {examples}. {does}.")
    return frames.subset(shown)


def _digest(shards: Shards, used: LabelledImages) -> str:
    some = f", {len(used)} of them" if len(used) < shards.split.labelled else ""
    return shards.split.images_sha256[:8] + shards.split.labels_sha256[:8] + some


def _held_out(frames: LabelledImages, train: LabelledImages | None) -> LabelledImages:
    """Return the frames with each picture once. Refuse any that also trains."""
    contents, trained = frames.fingerprints(), {*train.fingerprints()} if train else set()
    if both := [frames.name(index) for index, content in enumerate(contents) if content in trained]:
        raise UserError(
            f"target_labels: its train frames include {number_of(len(both), 'picture')} that should only judge the "
            f"model ({some_of(both, 3)}). Keep each in one place, or set target_validation=null."
        )
    return frames.subset(np.sort(np.unique(contents, return_index=True)[1]))

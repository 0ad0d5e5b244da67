"""Decides what the user's labelled target frames are for: training, choosing the model, or calibrating it."""

from typing import NamedTuple

import numpy as np

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.runtime.run_data import Shards, joined
from ifckt_ray.utils import UserError, log, number_of, some_of


class LabelledFrames(NamedTuple):
    """The fields of a `Job` that have the same names."""

    target_labels: LabelledImages | None
    target_validation: LabelledImages | None
    validation_digest: str
    scored_on: str = "target_validation"
    calibrates: bool = False


def labelled_frames(cfg: Config, labels: dict[str, Shards], validation: Shards | None) -> LabelledFrames:
    """`labels` holds the labelled splits of `target_labels`, and `validation` is `target_validation`."""
    judges = {"the val frames of target_labels": labels.get("val"), "target_validation": validation}
    parts = {name: shards for name, shards in judges.items() if shards}
    train = joined(LabelledImages, [labels["train"]]) if "train" in labels else None
    if train and not (cfg.adapts and steps_of(cfg)[StageId.ENHANCEMENT]):
        raise UserError(
            "target_labels: its train frames train in stage II, and this config has none. "
            "Set method.variant=ifckt-plus, and train.stage2_steps above 0."
        )
    if not parts:
        if train is None:
            return LabelledFrames(None, None, "")
        # The label-free score would punish a model for following the labels where they differ from the teachers.
        log.warning(
            f"{cfg.target_labels} has no labelled val frames, so the error is not known, and counts get no range."
        )
        return LabelledFrames(train, train, _digest(labels["train"]), "the frames that trained it")
    frames = joined(LabelledImages, list(parts.values()))
    if labels:
        frames = _held_out(frames, train)
    digest = "+".join(map(_digest, parts.values()))
    return LabelledFrames(train, frames, digest, " and ".join(parts), calibrates=bool(labels))


def _digest(shards: Shards) -> str:
    return shards.split.images_sha256[:8] + shards.split.labels_sha256[:8]


def _held_out(frames: LabelledImages, train: LabelledImages | None) -> LabelledImages:
    """Return the frames with each picture once. Refuse any that also trains."""
    contents, trained = frames.fingerprints(), {*train.fingerprints()} if train else set()
    if both := [frames.name(index) for index, content in enumerate(contents) if content in trained]:
        raise UserError(
            f"target_labels: its train frames include {number_of(len(both), 'picture')} that should only judge the "
            f"model ({some_of(both, 3)}). Keep each in one place, or set target_validation=null."
        )
    return frames.subset(np.sort(np.unique(contents, return_index=True)[1]))

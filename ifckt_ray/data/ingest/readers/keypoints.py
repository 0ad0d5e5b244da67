"""Find a person's head among keypoints, as COCO and YOLO store them."""

import re
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.marks import Mark

_ON_THE_HEAD = re.compile(r"(?<![a-z])(head|face|nose|eye|ear)(?![a-z])", re.IGNORECASE)


def head_mark(box: Mark, keypoints: np.ndarray, names: Sequence[str]) -> Mark:
    """Return the mean of the labelled keypoints on the head, or else go by `box`. A row is (x, y, visibility)."""
    if skeleton := len(keypoints) > 1:
        on_head = [n for n, name in enumerate(names) if _ON_THE_HEAD.search(name)]
        if not on_head or len(keypoints) > len(names):
            return Mark(box.kind, "skeleton", None, fault="which has no keypoint named head, face, nose, eye or ear")
        keypoints = keypoints[[n for n in on_head if n < len(keypoints)]]
    if len(labelled := keypoints[keypoints[:, 2] > 0]):
        return Mark(box.kind, "box", (labelled[:, 0].mean(), labelled[:, 1].mean()))
    if skeleton and box.point and box.size:  # a skeleton's box covers the whole body, so the head is near its top
        return Mark(box.kind, box.shape, (box.point[0], box.point[1] - box.size[1] * 7 / 16))
    return box

"""Turns counted frames into a `Calibration`: groups them by camera, fits each group, and says what looks wrong."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ifckt_ray.evaluation.conformal import Pairs, far_apart, fit, frames_needed
from ifckt_ray.evaluation.frames import ScoredFrame
from ifckt_ray.runs.appearance import Appearance
from ifckt_ray.runs.calibration import UNNAMED, Calibration, Camera
from ifckt_ray.runs.correction import Fit
from ifckt_ray.utils import log, number_of, some_of

Cameras = dict[str, list[int]]
"""The places of each camera's frames in a list."""


def calibration_of(
    frames: Sequence[ScoredFrame],
    levels: Sequence[float],
    trained: Pairs = (),
    rivals: Sequence[Sequence[float]] = (),
    unlabelled: Sequence[Camera] = (),
) -> Calibration | None:
    """Fit each camera that has enough frames for the first of `levels`. The other cameras share a fit, if they can.

    `rivals` are the counts of the models from which these frames chose this one. `unlabelled` are cameras that are
    known, and that no frame shows. Return None if there are too few frames for any range.
    """
    needed = frames_needed(levels[0])
    cameras = _joined_by_view(frames, needed)
    few = [name for name, places in cameras.items() if len(places) < needed]
    groups = [[name] for name in cameras if name not in few] + ([few] if few else [])
    fits: dict[str, Fit] = {}
    for names in groups:
        places = [place for name in names for place in cameras[name]]
        if level := next((level for level in levels if frames_needed(level) <= len(places)), None):
            found = _fit(frames, places, level, trained if len(groups) == 1 else (), rivals)
            fits |= dict.fromkeys(names, found)
        if level != levels[0]:
            of_them = "" if len(groups) == 1 else f" of {some_of(names)}"
            more = number_of(needed - len(places), "more val frame")
            log.warning(f"For an error range of {100 * levels[0]:g}%, label {more}{of_them}.")
    if len(few) > 1 and few[0] in fits:
        log.info(f"{some_of(few)} share one range. With {needed} frames, a camera gets its own.")
    described = [
        Camera(
            name=name,
            appearance=_appearance(frames, places),
            regions=[list(region) for region in sorted({tuple(frames[place].region) for place in places})],
            fit=fits.get(name),
        )
        for name, places in cameras.items()
    ]
    return Calibration.of([*described, *unlabelled])


def _joined_by_view(frames: Sequence[ScoredFrame], needed: int) -> Cameras:
    """Group the frames by camera. Clips and folders of one view are one camera, unless each has enough frames."""
    by_name: Cameras = defaultdict(list)
    for place, frame in enumerate(frames):
        by_name[frame.camera].append(place)
    cameras: Cameras = {}
    appearances: dict[str, Appearance] = {}
    for name, places in sorted(by_name.items(), key=lambda item: -len(item[1])):
        own = _appearance(frames, places)
        same = (other for other in cameras if len(places) < needed and appearances[other].shares_view(own))
        joined = next(same, name)
        cameras[joined] = cameras.get(joined, []) + places
        appearances[joined] = _appearance(frames, cameras[joined])
    return cameras


def _appearance(frames: Sequence[ScoredFrame], places: Sequence[int]) -> Appearance:
    return Appearance.of([frames[place].look for place in places])


def _fit(
    frames: Sequence[ScoredFrame], places: list[int], level: float, trained: Pairs, rivals: Sequence[Sequence[float]]
) -> Fit:
    own = [frames[place] for place in places]
    models = np.array([[frame.predicted for frame in frames], *rivals])
    true = np.array([frame.true for frame in frames])
    pairs = [np.stack([counts[places], true[places]], axis=1) for counts in models]
    chosen = chosen_without_each(models, true)[places]
    found, odd = fit(pairs[0], level, trained, [pairs[model] for model in chosen])
    for frame in (own[place] for place in odd):
        log.warning(
            f"{frame.name}: its count of {frame.true:,} is far from the {found.corrected(frame.predicted):.0f} that "
            "the other frames suggest. It is left out of the correction, but it widens the range. Check that count."
        )
    predicted, counted = np.delete(pairs[0], odd, axis=0).mean(0)
    if far_apart(predicted, counted):
        cameras = sorted({frame.camera for frame in own} - {UNNAMED})
        log.warning(
            f"The model is far from the counts{f' of {some_of(cameras)}' if cameras else ''}: it finds {predicted:.1f} "
            f"people in an average frame, and they have {counted:.1f}. Check that they are these frames' counts. If "
            "so, a correction helps only on frames like these; to mend the model, label frames with `ifckt label`."
        )
    return found


def chosen_without_each(models: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return, for each frame, the model that the next half of the frames chooses. `models` is [models, frames].

    If all the other frames chose, a model that is lucky on most frames would win every time, and its luck would
    narrow the range.
    """
    errors = np.abs(models - true)
    following = (np.roll(errors, -shift, axis=1) for shift in range(1, len(true) // 2 + 1))
    return sum(following, np.zeros_like(errors)).argmin(0)

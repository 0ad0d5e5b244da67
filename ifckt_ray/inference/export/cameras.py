"""Chooses the scales and the correction of the graph. Unlike `Counter`, it knows a frame only by its size."""

from typing import NamedTuple

from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.runs.calibration import WHOLE_FRAME, Calibration, Camera, same_name
from ifckt_ray.runs.scales import CameraScale
from ifckt_ray.utils import UserError, log, some_of

_CURE = "`ifckt predict` tells them apart. For another program, export a file for each camera with --camera NAME."


class GraphSettings(NamedTuple):
    scale: float
    scales: dict[tuple[int, int], float]
    """The frame sizes, as width and height, that have another scale than `scale`."""
    calibration: Calibration | None


def graph_settings(spec: CountingSpec, name: str | None) -> GraphSettings:
    """Return the settings for the camera `name`, or for all cameras. Warn of those that the graph cannot serve."""
    scaled, calibrated = spec.cameras, spec.calibration.cameras if spec.calibration else []
    if name is None:
        return GraphSettings(spec.scale, _scales_by_size(spec), _calibration(spec, calibrated, len(scaled)))
    if len({one.scale for one in scaled}) < 2 and not calibrated:
        return GraphSettings(spec.scale, {}, spec.calibration)
    both: list[CameraScale | Camera] = [*scaled, *calibrated]
    named = [one for one in both if one.name == name] or [one for one in both if same_name(one.name, name)]
    if not named:
        names = some_of(list(dict.fromkeys(one.name for one in both)), 20)
        raise UserError(f"--camera: this model has no camera {name}. Give one of {names}.")
    # The frames that calibrated a camera may have come from a folder of another name.
    same = named + [one for one in both if one.appearance.shares_view(named[0].appearance)]
    if len(scaled) <= 1 and len(calibrated) <= 1:
        same = both
    calibration = _calibration(spec, [one for one in same if isinstance(one, Camera)][:1], 1)
    if own := next((one for one in same if isinstance(one, CameraScale)), None):
        return GraphSettings(own.scale, {}, calibration)
    return GraphSettings(spec.scale, _scales_by_size(spec), calibration)


def _scales_by_size(spec: CountingSpec) -> dict[tuple[int, int], float]:
    """Of cameras with one size, the first decides, as it does in `Counter` for a frame of that size and a new view."""
    scales = {one.size: one.scale for one in reversed(spec.cameras) if one.size}
    if wrong := [one.name for one in spec.cameras if one.scale != (scales[one.size] if one.size else spec.scale)]:
        log.warning(
            f"By itself, the file knows cameras only by their frames' size, so it counts {some_of(wrong)} at the "
            f"scale of another camera. {_CURE}"
        )
    return {size: scale for size, scale in scales.items() if scale != spec.scale}


def _calibration(spec: CountingSpec, cameras: list[Camera], served: int) -> Calibration | None:
    """Return the calibration of `cameras`, if it holds for whole frames of all the `served` cameras of the file."""
    if spec.calibration is None or not spec.calibration.cameras:
        return spec.calibration
    if cameras and (len(cameras) < served or any(one.fit != cameras[0].fit for one in cameras)):
        log.warning(f"The cameras' calibrations differ, so by itself the file corrects no count. {_CURE}")
        return None
    if not cameras or not all(one.fit and one.was_counted_within(WHOLE_FRAME) for one in cameras):
        log.warning("By itself, the file counts whole frames. No calibration holds for those, so it corrects no count.")
        return None
    return Calibration.of(cameras)

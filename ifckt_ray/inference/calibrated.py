"""Applies a model's calibration to a frame, if counted frames vouch for its camera and its region."""

import numpy as np

from ifckt_ray.data.picture import Picture
from ifckt_ray.inference.estimate import Estimate
from ifckt_ray.runs.calibration import WHOLE_FRAME, Calibration, outline
from ifckt_ray.runs.correction import Fit
from ifckt_ray.utils import log


class Calibrated:
    def __init__(self, calibration: Calibration | None) -> None:
        self._calibration, self._said = calibration, set[str]()

    def __call__(self, density: np.ndarray, picture: Picture, within: np.ndarray | None, name: str | None) -> Estimate:
        """Turn the `density` of a whole `picture` into the estimate `within` a region, for the camera `name`."""
        inside, calibration = density if within is None else density * within, self._calibration
        if calibration is None or not calibration.cameras:
            return _estimate(inside, calibration)
        camera = calibration.camera_of(picture.look(), name)
        frames = f"frames of {name}" if name else "frames"
        if camera is None or camera.fit is None:
            self._say(f"Some {frames} are unlike those that calibrated the model. They get no correction and no range.")
            return _estimate(inside, None)
        if camera.was_counted_within(outline(within)):
            return _estimate(inside, camera.fit)
        if within is not None and camera.was_counted_within(WHOLE_FRAME):  # a part of the frame, as a zone is
            self._say(f"The model was calibrated on whole frames, so {frames} get no range within a region.")
            return _estimate(camera.fit.applied(density) * within, None)
        self._say(f"The model was calibrated within another region, so {frames} get no correction and no range.")
        return _estimate(inside, None)

    def _say(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning(warning)


def _estimate(density: np.ndarray, fit: Fit | None) -> Estimate:
    density = (fit.applied(density) if fit else density).astype(np.float32)
    people = float(density.sum(dtype=np.float64))
    return Estimate(density, people, fit.range(people) if fit else None)

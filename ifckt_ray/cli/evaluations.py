"""Prints what ``evaluate`` has measured."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ifckt_ray.utils import number_of

if TYPE_CHECKING:
    from ifckt_ray.evaluation.labelled import Evaluation
    from ifckt_ray.evaluation.paired import Comparison


def print_evaluation(found: "Evaluation", as_json: bool) -> None:
    if as_json:
        print(json.dumps(_fields(found)))
        return
    print(f"MAE {found.mae:.2f}, RMSE {found.rmse:.2f}, on {number_of(found.images, 'image')}")
    if found.scenes:
        print("The MAE is the mean of the scenes'.")
    if found.images > 1:
        print("With 95% confidence, the MAE is from {:.2f} to {:.2f}.".format(*found.mae_interval))
    print(f"The bias is {found.bias:+.2f} people an image.")
    if found.grid_error is not None:
        print(f"The error by place, summed over a 4 x 4 grid, is {found.grid_error:.2f}.")
    if found.level and found.coverage is not None:
        print(f"The {100 * found.level:g}% range holds {found.coverage:.0%} of the true counts.")
    if found.without_range:
        print(f"Without a range: {number_of(found.without_range, 'frame')}, since no counted frames vouch for them.")
    if found.left_out:
        print(f"Left out: {number_of(found.left_out, 'frame')} that trained, chose or calibrated the model.")
    if len(found.cameras) > 1:
        print(f"\n{'Images':>7}{'MAE':>9}{'Bias':>9}  Camera")
        for name, camera in found.cameras.items():
            print(f"{camera.images:>7}{camera.mae:>9.2f}{camera.bias:>+9.2f}  {name}")


def print_comparison(found: "Comparison", names: Sequence[str], as_json: bool) -> None:
    a, b = found.a, found.b
    if as_json:
        print(json.dumps(found.model_dump() | {"a": _fields(a), "b": _fields(b)}))
        return
    print(f"{'':<3}{'MAE':>9}{'RMSE':>9}{'Bias':>9}{'By place':>10}  Model")
    for letter, one, name in zip("AB", (a, b), names, strict=True):
        grid = "" if one.grid_error is None else f"{one.grid_error:.2f}"
        print(f"{letter:<3}{one.mae:>9.2f}{one.rmse:>9.2f}{one.bias:>+9.2f}{grid:>10}  {name}")
    print(f"\nOn the same {number_of(a.images, 'image')}, the MAE of A less that of B is {found.difference:+.2f}.")
    if a.scenes:
        print("Each MAE is the mean of the scenes'.")
    if found.difference_interval:
        print("With 95% confidence, it is from {:+.2f} to {:+.2f}.".format(*found.difference_interval))
    print(f"{found.better.upper()} is better." if found.better else "These frames do not show that either is better.")
    if a.left_out:
        print(f"Left out for both: {number_of(a.left_out, 'frame')} that trained, chose or calibrated one of them.")
    if len(a.cameras) > 1:
        print(f"\n{'Images':>7}{'MAE of A':>10}{'MAE of B':>10}  Camera")
        for name, camera in a.cameras.items():
            print(f"{camera.images:>7}{camera.mae:>10.2f}{b.cameras[name].mae:>10.2f}  {name}")


def _fields(found: "Evaluation") -> dict[str, Any]:
    return found.model_dump(exclude_none=True) | {"grid_error": found.grid_error}

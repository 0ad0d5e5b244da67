"""What can be measured of a model without target labels: the parts from which a score may be made."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ifckt_ray import load_counter
from ifckt_ray.data.batches import WholeImages
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.objectives.pseudo_labels import regrid
from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.label_free import altered_views
from ifckt_ray.model.file import read_model
from ifckt_ray.utils import Location


class ReverseValidation:
    """The product's, with the features computed once for all models."""

    def __init__(self, warm_up: str, target: Images, source: LabelledImages) -> None:
        warmup_network = read_model(Location.of(warm_up)).network

        def features(images: Images) -> Iterator[Tensor]:
            whole = WholeImages(images, warmup_network.spec.max_size)
            return (reverse.features(warmup_network, whole(index)["image"]) for index in range(len(images)))

        self._target = list(features(target))
        self._totals = np.array([cells.sum((1, 2)).double().numpy() for cells in features(source)])
        self._true = np.array([source.count(index) for index in range(len(source))])

    def error(self, densities: list[Tensor]) -> float:
        equations = [
            reverse.normal_equations(cells, one.numpy()) for cells, one in zip(self._target, densities, strict=True)
        ]
        learnt = reverse.ridge_counts(torch.stack(equations).sum(0), self._totals)
        return float(np.abs(learnt - self._true).sum() / self._true.sum())


def measure(model: str, target: Images, validation: ReverseValidation) -> dict[str, float | str]:
    counter = load_counter(model)
    maps = []
    for index in range(len(target)):
        plain, mirrored, *others = (torch.tensor(counter.density(v)) for v in altered_views(target.image(index)))
        maps.append(torch.stack([plain, mirrored.flip(1), *(regrid(other, *plain.shape) for other in others)]))
    counts = torch.stack([views.sum((1, 2)) for views in maps])
    return {
        "count_inconsistency": _inconsistency(counts),
        "map_inconsistency": _inconsistency(torch.cat([reverse.squares(views) for views in maps])),
        "reverse_error": round(validation.error([views[0] for views in maps]), 4),
        "target_counts": " ".join(f"{count:.1f}" for count in counts[:, 0].tolist()),
    }


def _inconsistency(values: Tensor) -> float:
    """Of [places, views]: how far the views lie from their mean, over the mean."""
    return round(float((values - values.mean(1, keepdim=True)).abs().mean() / values.mean()), 4)

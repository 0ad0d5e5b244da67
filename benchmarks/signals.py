"""What can be measured of a model without target labels: the parts from which a score may be made."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ifckt_ray import load_counter
from ifckt_ray.data.images import cap_factor, resized
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.pseudo_labels import NEARBY, regrid
from ifckt_ray.evaluation.label_free import altered_views
from ifckt_ray.model.file import load_model
from ifckt_ray.storage import Location

RIDGE = 0.01


class ReverseValidation:
    """Learn the target's pseudo-labels, then count the source's slice.

    The learner is a ridge regression on the warm-up encoder's features, which are computed once for all models.
    """

    def __init__(self, warm_up: str, target: Images, source: LabelledImages) -> None:
        self._network = load_model(Location.of(warm_up))
        squares = torch.cat([_squares(self._features(target.image(i))) for i in range(len(target))]).double()
        gram = squares.T @ squares
        self._fit = torch.linalg.solve(gram + RIDGE * gram.diag().diag() + 1e-9 * torch.eye(len(gram)), squares.T)
        self._source = torch.stack([self._features(source.image(i)).sum((1, 2)) for i in range(len(source))]).double()
        self._true = torch.tensor([source.count(i) for i in range(len(source))])

    def error(self, densities: list[Tensor]) -> float:
        weights = self._fit @ torch.cat([_squares(density[None]) for density in densities]).double()
        return float(((self._source @ weights)[:, 0] - self._true).abs().sum() / self._true.sum())

    @torch.no_grad()
    def _features(self, image: Image.Image) -> Tensor:
        """[C + 1, H, W]; the last channel is constant."""
        network = self._network
        pixels = torch.tensor(np.array(resized(image, cap_factor(image, network.spec.max_size))))
        features = network.encoder(((pixels - network.mean) / network.std).permute(2, 0, 1)[None])[0]
        return F.pad(features, (0, 0, 0, 0, 0, 1), value=1)


def _squares(cells: Tensor) -> Tensor:
    """[C, H, W] to the means of its squares, [squares, C]."""
    return F.avg_pool2d(cells, NEARBY, ceil_mode=True).flatten(1).T


def measure(model: str, target: Images, reverse: ReverseValidation) -> dict[str, float | str]:
    counter = load_counter(model)
    maps = []
    for index in range(len(target)):
        plain, mirrored, *others = (torch.tensor(counter.density(v)) for v in altered_views(target.image(index)))
        maps.append(torch.stack([plain, mirrored.flip(1), *(regrid(other, *plain.shape) for other in others)]))
    counts = torch.stack([views.sum((1, 2)) for views in maps])
    return {
        "count_inconsistency": _inconsistency(counts),
        "map_inconsistency": _inconsistency(torch.cat([_squares(views) for views in maps])),
        "reverse_error": round(reverse.error([views[0] for views in maps]), 4),
        "target_counts": " ".join(f"{count:.1f}" for count in counts[:, 0].tolist()),
    }


def _inconsistency(values: Tensor) -> float:
    """Of [places, views]: how far the views lie from their mean, over the mean."""
    return round(float((values - values.mean(1, keepdim=True)).abs().mean() / values.mean()), 4)

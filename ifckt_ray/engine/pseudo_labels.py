"""Pseudo-labels and their uncertainty, from two teachers that are built differently and so make different mistakes.

The first teacher, a transformer, seldom sees a person where there is none, but counts a doubtful person as a
fraction. The second, a convolutional network, counts such people fully, but also finds people in signs and hedges.

Shapes: images [B, 16H, 16W, 3]; densities [B, 1, H, W].
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ifckt_ray.inference.resampling import regrid, resize
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.arrays import NO_STORE, Arrays, ArrayStore

ENLARGEMENT = 2
"""Unless the camera's scale enlarges its frames, the first teacher also sees them this many times as large."""
NEARBY = 3
"""The teachers are compared over squares of this many cells."""
CROWD = 5
"""How crowded a place is, is measured over squares of this many cells."""
MAX_GAIN = 4
NOBODY, SOMEBODY = 0.2, 0.5
"""A patch that holds under the first of these numbers of people is empty. From the second on, it is occupied."""
MAX_COMPLETION = 1.25


@dataclass(frozen=True)
class Teachers:
    """Two frozen counters that trained on the source alone. Called with images, it returns their pseudo-labels."""

    first: Network
    second: Network
    scale: float = 1
    """The camera's scale, at which the images arrive."""
    store: ArrayStore = NO_STORE

    @property
    def spec(self) -> Spec:
        return self.second.spec.model_copy(update={"scale": self.scale})

    @property
    def device(self) -> torch.device:
        return self.second.device

    def __call__(self, images: Tensor) -> Tensor:
        scale = self.spec.density_scale
        return whole_people(combine(*self.maps(images)) / scale) * scale

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return each teacher's density."""

        def stored(image: Tensor) -> Tensor:
            def compute() -> Arrays:
                return {"maps": self._maps(image[None])[0].cpu().numpy()}

            return torch.from_numpy(self.store.within(self.scale).get(image.cpu().numpy(), compute)["maps"])

        both = torch.stack([*map(stored, images)]).to(images.device) if self.store.root else self._maps(images)
        return both[:, :1], both[:, 1:]

    @torch.no_grad()
    def _maps(self, images: Tensor) -> Tensor:
        second = self.second(images)
        first = regrid(self.first(images), *second.shape[-2:])
        if self.scale == 1:
            larger = resize(images, ENLARGEMENT * images.shape[1], ENLARGEMENT * images.shape[2])
            first = blend(first, regrid(self.first(larger), *second.shape[-2:]), self.spec.density_scale)
        return torch.cat([first, second], dim=1)


def blend(plain: Tensor, enlarged: Tensor, density_scale: float) -> Tensor:
    """Mix the maps of two views. Enlarging resolves small heads, but overcounts a crowd that stays a blur.

    So the enlarged view has all the weight where people stand apart, and half of it at one person a cell.
    """
    return plain.lerp(enlarged, 1 / (1 + nearby(plain, CROWD) / density_scale))


def combine(first: Tensor, second: Tensor) -> Tensor:
    """Return the first teacher's map, raised to the second's count where that is higher nearby.

    The second can only multiply what the first sees. So people that it alone finds are left out, and go to no
    other cell.
    """
    ratio = nearby(second) / nearby(first).clamp(min=1e-9)
    return first * ratio.clamp(1, MAX_GAIN)


def whole_people(density: Tensor) -> Tensor:
    """Move each patch that holds less than one person towards nobody, or towards one.

    That removes the haze over empty ground, and completes a doubtful person. Crowds stay as they are.
    """
    squares = F.avg_pool2d(density, CROWD, 1, CROWD // 2, divisor_override=1)
    people = F.max_pool2d(squares, NEARBY, 1, NEARBY // 2)  # so that a person's fringe goes with their centre
    occupied = ((people - NOBODY) / (SOMEBODY - NOBODY)).clamp(0, 1)
    return density * occupied / people.clamp(1 / MAX_COMPLETION, 1)


def disagreement(first: Tensor, second: Tensor) -> Tensor:
    """Return how far the maps lie apart, and how much they hold: [B, 2]. The ratio of the two is from 0 to 1."""
    first, second = nearby(first), nearby(second)
    return torch.stack([(first - second).abs().sum((1, 2, 3)), (first + second).sum((1, 2, 3))], dim=1)


def nearby(density: Tensor, side: int = NEARBY) -> Tensor:
    """Return the mean of the square around each cell."""
    return F.avg_pool2d(density, side, 1, side // 2, count_include_pad=False)

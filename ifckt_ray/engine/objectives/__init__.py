"""What each stage trains. To add an objective, write its file and name it in a recipe below."""

from ifckt_ray.config import Config
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.base import Objective
from ifckt_ray.engine.objectives.enhancement import Enhancement
from ifckt_ray.engine.objectives.repaired import RepairedAlignment, RepairedEnhancement, TaughtEnhancement
from ifckt_ray.engine.objectives.source_only import SourceOnly

Recipe = tuple[type[Objective], ...]
"""The objectives of the warm-up, stage I and stage II."""

UNADAPTED: Recipe = (SourceOnly, SourceOnly, SourceOnly)
PRINTED: Recipe = (SourceOnly, Alignment, Enhancement)
REPAIRED: Recipe = (SourceOnly, RepairedAlignment, RepairedEnhancement)
TAUGHT: Recipe = (SourceOnly, RepairedAlignment, TaughtEnhancement)


def recipe_of(cfg: Config) -> Recipe:
    if not cfg.adapts:
        return UNADAPTED
    if cfg.taught:
        return TAUGHT
    return REPAIRED if cfg.method.repaired else PRINTED

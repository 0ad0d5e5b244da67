"""What each stage trains: the paper's recipe and ours. A user's own objective may replace a stage's.

``docs/method.md`` gives the reason for each difference between the two.
"""

from ifckt_ray.config import Config
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.base import Objective as Objective
from ifckt_ray.engine.objectives.base import Recipe
from ifckt_ray.engine.objectives.enhancement import Distillation, SelfTraining
from ifckt_ray.engine.objectives.source_only import SourceOnly

PRINTED = Recipe(
    objectives=(SourceOnly, Alignment, SelfTraining),
    cell_weights=lambda source, target: 1.0,
    weights={
        "density": 1,
        "specific": 1,  # times γ0
        "invariant": 1,  # times γ0
        "mutual_information": 1,  # times γ0
        "density_bridge": 1,  # times γ1
        "feature_bridge": 1,  # times γ2
        "pseudo_adversarial": 1,  # times γ3
        "pseudo_label": 1,
        "target_density": 1,
    },
    with_target_labels={},
)

REPAIRED = Recipe(
    objectives=(SourceOnly, Alignment, Distillation),
    cell_weights=losses.likeness,
    weights={
        "density": 1,
        "specific": 0.1,  # times γ0
        "invariant": 0.1,  # times γ0
        "mutual_information": 0.1,  # times γ0
        "density_bridge": 0.1,  # times γ1
        "feature_bridge": 0.1,  # times γ2
        "pseudo_adversarial": 0.1,  # times γ3
        "pseudo_label": 4,
        "target_density": 8,
    },
    with_target_labels={"pseudo_label": 1},  # where the user's labels and the teachers differ, the labels must win
)


def recipe_of(cfg: Config) -> Recipe:
    return REPAIRED if cfg.method.repaired else PRINTED

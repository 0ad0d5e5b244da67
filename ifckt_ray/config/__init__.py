"""The configuration of a run: the schema, the presets, and how they combine."""

from ifckt_ray.config.loading import ConfigLike, load_config
from ifckt_ray.config.schema import Config
from ifckt_ray.config.settings import StageId

__all__ = ["Config", "ConfigLike", "StageId", "load_config"]

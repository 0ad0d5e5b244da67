"""How a setting declares what it affects. Cache keys, resuming, the search and the manual all follow from that."""

from enum import IntEnum
from typing import Any, NamedTuple

from pydantic import BaseModel, Field


class StageId(IntEnum):
    WARM_UP = 0
    ALIGNMENT = 1
    ENHANCEMENT = 2

    @property
    def title(self) -> str:
        return ("warm-up", "stage I", "stage II")[self]


class Affects(NamedTuple):
    stage: StageId | None
    """The first stage whose weights the setting can change."""
    adapting: bool = False
    """The `no-adapt` variant ignores it."""
    graph: bool = False
    """It shapes the graph, so it also affects a warm-up that trains the graph."""
    path: bool = False
    """It names files, which are compared by content and not by path."""


NOTHING, PATH = Affects(None), Affects(None, path=True)
WARM_UP, STAGE_I, STAGE_II = map(Affects, StageId)
GRAPH = Affects(StageId.ALIGNMENT, graph=True)
ADAPTING_I, ADAPTING_II = STAGE_I._replace(adapting=True), STAGE_II._replace(adapting=True)


class Setting(NamedTuple):
    affects: Affects
    searchable: bool
    description: str
    also: list[str]
    """Its names in other software. A user who types one of these is pointed to this key."""


def setting(default: Any, affects: Affects, text: str, *, fixed: bool = False, also: str = "", **limits: Any) -> Any:
    """Declare a field. One that affects a stage can be searched, unless it must be `fixed` for all trials."""
    declared = Setting(affects, affects.stage is not None and not fixed, text, also.split())
    return Field(default, description=text, json_schema_extra={"setting": declared}, **limits)  # type: ignore[dict-item]


def declared_settings(section: type[BaseModel], prefix: str = "") -> dict[str, Setting]:
    """Collect the declarations of a config class and its sections, by dotted key."""
    found: dict[str, Setting] = {}
    for name, field in section.model_fields.items():
        key, extra = prefix + (field.alias or name), field.json_schema_extra
        if isinstance(field.default, BaseModel):
            found |= declared_settings(type(field.default), f"{key}.")
        else:
            assert isinstance(extra, dict) and isinstance(extra["setting"], Setting), f"declare {key} with setting()"
            found[key] = extra["setting"]
    return found

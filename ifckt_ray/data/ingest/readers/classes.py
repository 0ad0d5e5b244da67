"""Choose the classes of labels that are counted as people."""

import re
from collections.abc import Collection, Mapping

from ifckt_ray.data.ingest.readers.paths import folded
from ifckt_ray.utils import Location, UserError, log, some_of

_HEADS = {"head", "heads"}
_PEOPLE = {"person", "persons", "people", "pedestrian", "pedestrians", "human", "humans", "adult", "adults"}
_PEOPLE |= {"man", "men", "woman", "women", "child", "children", "male", "female"}
_NEUTRAL = re.compile(r"[\W\d]*|unnamed|(?:dot|face|item|object|point)s?")
"""Names that say nothing against heads."""
_POINTS_DROPPED = "Some exports drop points: from CVAT, export as 'CVAT for images'."


def class_name(label: str) -> str:
    return folded(label.strip()) or "unnamed"


def names_heads(kind: str) -> bool:
    return not _HEADS.isdisjoint(_words(kind))


def names_people(kind: str) -> bool:
    """Return whether a class is named for people or their heads, as ``person`` and ``human_head`` are."""
    return not (_HEADS | _PEOPLE).isdisjoint(_words(kind))


def _words(kind: str) -> list[str]:
    return re.findall("[a-z]+", kind)


def counted_classes(
    kinds: Mapping[str, bool], offered: Collection[str], option: str | None, root: Location
) -> list[str]:
    """Return the classes to count. `option` is the user's own list, if any.

    `kinds` has each class that has marks, and whether all of those are outlines.
    """
    listed = some_of(sorted(kinds), 20)
    if option is not None:
        chosen = sorted(kinds if option == "all" else set(map(class_name, option.split(","))))
        if unknown := [kind for kind in chosen if kind not in kinds and kind not in offered]:
            raise UserError(f"--option classes: {root} has no class {unknown[0]}. Choose from {listed}; or all.")
        if not any(kind in kinds for kind in chosen):
            raise UserError(f"--option classes: {root} has no label of {option}. Choose from {listed}; or all.")
        return chosen
    if chosen := _by_name(kinds):
        counted = f"{' and '.join(chosen)} {'is' if len(chosen) == 1 else 'are'} counted"
        if len(kinds) > 1:
            which = f"of the classes {listed}, only" if len(chosen) < len(kinds) else "the classes"
            log.warning(f"{root}: {which} {counted}. To choose, ingest with --option classes=NAME,NAME.")
        return chosen
    if unused := sorted(filter(names_people, set(offered).difference(kinds))):
        raise UserError(
            f"{root} has labels of {'several classes:' if len(kinds) > 1 else 'the class'} {listed}, and none of "
            f"{unused[0]}. {_POINTS_DROPPED} If these are heads, ingest with --option classes=all."
        )
    if len(kinds) > 1:
        raise UserError(
            f"{root} has labels of several classes: {listed}. To name those that count, "
            "ingest with --option classes=NAME,NAME, or classes=all."
        )
    if not _NEUTRAL.fullmatch(listed):
        if kinds[listed]:
            raise UserError(
                f"{root} has only outlines of the class {listed}, which look like regions. {_POINTS_DROPPED} "
                "If these are heads, ingest with --option classes=all."
            )
        log.warning(
            f"{root}: its only class, {listed}, is counted as heads. To confirm, ingest with --option classes=all."
        )
    return list(kinds)


def _by_name(kinds: Collection[str]) -> list[str]:
    """Prefer heads to people. Longer names count only alone: ``head_box`` and ``head_point`` may mark the same."""
    for plain, named in ((_HEADS, names_heads), (_PEOPLE, names_people)):
        if found := sorted(plain.intersection(kinds)):
            return found
        if len(found := list(filter(named, kinds))) == 1:
            return found
    return []

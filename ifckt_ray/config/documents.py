"""YAML documents and their dotted keys, for configs and search spaces."""

from collections.abc import Mapping
from typing import Any, ClassVar

import yaml

from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.urls import check_not_address

MAX_BYTES = 1 << 20
MAX_LEVELS = 32


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, for the schema to convert: YAML misreads ``1e-6``, ``no`` and ``010``."""

    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_document(file: Location) -> dict[str, Any]:
    document = parse(file.reachable().read_text(limit=MAX_BYTES), str(file))
    if not isinstance(document, dict | None):
        raise UserError(f"{file} must hold `key: value` lines, with a space after each colon.")
    return document or {}


def parse(text: str, origin: str) -> Any:
    try:
        loader = _TextLoader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check(root, origin)
        return loader.construct_document(root)
    except RecursionError:
        raise UserError(f"{origin} nests deeper than the limit of {MAX_LEVELS} levels.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{origin}: not valid YAML: {error}") from None


def _check(root: yaml.Node, origin: str) -> None:
    """Check the size and depth limits with aliases expanded, and refuse repeated keys."""
    pending, size = [(root, 0)], 0
    while pending:
        node, level = pending.pop()
        size += max(1, len(node.value))
        if size > MAX_BYTES:
            raise UserError(f"{origin} expands to over the limit of {MAX_BYTES:,} bytes.")
        if level > MAX_LEVELS:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            pending += [(child, level + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise UserError(f"{origin}, line {line}: a key must be plain text.")
                if key.value in seen:
                    check_not_address(key.value, f"{origin}, line {line}")
                    raise UserError(f"{origin}, line {line}: {key.value} is given twice. Keep one.")
                seen.add(key.value)
                pending += [(key, level + 1), (value, level + 1)]


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten ``{"a": {"b": 1}}`` to ``{"a.b": 1}``. The input may mix nested and dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        entries = flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        if twice := flat.keys() & entries.keys():
            raise UserError(f"{min(twice)} is given twice. Keep one.")
        flat |= entries
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested dicts: the inverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree

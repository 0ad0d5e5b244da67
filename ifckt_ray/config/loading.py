"""Turns the user's input into a `Config`, or into one error that lists every mistake.

Precedence, lowest first: the schema's defaults, the preset, the file, the command line.
"""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ifckt_ray.config.documents import flatten, nest, parse, read_document
from ifckt_ray.config.schema import SETTINGS, Config
from ifckt_ray.utils import Location, PathLike, UserError, bullets
from ifckt_ray.utils.urls import check_not_address, masked

ConfigLike = Config | Mapping[str, Any] | PathLike

DEFAULTS = Config().flat()
REQUIRED = ("target", "output")
_SECTIONS = {key.partition(".")[0] for key in DEFAULTS if "." in key}
_SYMBOLS = {"γ": "gamma", "λ": "lambda"}


def load_config(
    given: ConfigLike, assignments: Sequence[str] = (), required: Sequence[str] = (), changes: Mapping[str, Any] = {}
) -> Config:
    """Combine a config with `changes` and ``KEY=VALUE`` assignments. The `required` keys must end up with a value."""
    if isinstance(given, Config):
        settings = given.given()
    else:
        settings = flatten(given if isinstance(given, Mapping) else read_document(Location.of(given)))
    settings |= flatten(changes)
    problems = []
    for assignment in _rejoined(assignments):
        key, equals, text = assignment.partition("=")
        if equals:
            settings[key] = _value(key, text)
        else:
            check_not_address(assignment)
            problems.append(f"{assignment}: expected KEY=VALUE; only the first argument can be a file")
    problems += [f"{key}: missing; add {key}=PATH" for key in required if not settings.get(key)]
    problems += find_problems(settings)
    if problems:
        raise UserError(bullets("The config has mistakes:", [*map(masked, problems)]))
    return Config.model_validate(nest(_known(settings)))


def _rejoined(assignments: Sequence[str]) -> Iterator[str]:
    """Join a list that the shell split at its spaces, as it does ``source=[a, b]``."""
    words = iter(assignments)
    for word in words:
        while word.partition("=")[2].startswith("[") and word.endswith(",") and (following := next(words, None)):
            word = f"{word} {following}"
        yield word


def is_assignment(argument: str) -> bool:
    """Return whether an argument is ``KEY=VALUE``, and not a config file, whose name may also contain ``=``."""
    key, equals, _ = argument.partition("=")
    return bool(equals) and (key in DEFAULTS or not ("/" in key or os.path.isfile(argument)))


def find_problems(settings: Mapping[str, Any]) -> list[str]:
    """Return a message for each problem in these dotted settings. Raise at once for a URL, which none may quote."""
    for key, value in settings.items():
        for one in value if isinstance(value, list | tuple) else [value]:
            check_not_address(str(one), key if key in DEFAULTS else "")
    problems = [
        unknown_key(key)
        for key, value in settings.items()
        if key not in DEFAULTS and not (key in _SECTIONS and value is None)  # an empty section is harmless
    ]
    try:
        Config.model_validate(nest(_known(settings)))
    except ValidationError as error:
        for found in error.errors():
            names = [".".join(map(str, found["loc"][:length])) for length in (2, 1)]
            key = next((name for name in names if name in DEFAULTS), names[0])
            problems.append(f"{key}: {found['msg'].removeprefix('Input ')}, not {found['input']!r}")
    return problems


def unknown_key(key: str) -> str:
    check_not_address(key)
    if key in _SECTIONS:
        example = next(known for known in DEFAULTS if known.startswith(f"{key}."))
        return f"{key}: a section takes no value; set a key in it, such as {example}"
    typed = key.lower().translate(str.maketrans(_SYMBOLS))

    def likeness(known: str) -> float:
        spellings = known.lower(), known.lower().rpartition(".")[2], *SETTINGS[known].also
        names = typed[:100], typed.rpartition(".")[2][:100]
        return max(difflib.SequenceMatcher(None, name, one).ratio() for name in names for one in spellings)

    nearest = max(SETTINGS, key=likeness)
    hint = f"the nearest is {nearest}" if likeness(nearest) >= 0.75 else "docs/configuration.md lists the keys"
    return f"{key}: unknown key; {hint}"


def _known(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in DEFAULTS}


def _value(key: str, text: str) -> Any:
    """Parse a command-line value. Only lists and ``null`` are YAML; the rest stays text, so any path is safe."""
    if isinstance(DEFAULTS.get(key), list) or (key == "teacher.settings" and text != "null"):
        return parse(text if text.startswith("[") else f"[{text}]", key)
    if (
        key in ("source", "target", "reuse")
        and text.startswith("[")
        and text.endswith("]")
        and not os.path.exists(text)
    ):
        return parse(text, key)
    return None if text == "null" else text

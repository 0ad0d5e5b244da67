"""Parse JSON and XML label files, with messages that name the place of a mistake."""

import json
from functools import cache
from typing import Any, TypeVar
from xml.etree import ElementTree

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from ifckt_ray.utils import Location, UserError

T = TypeVar("T")
_adapter = cache(TypeAdapter)


class Loose(BaseModel):
    """An object as tools write it: null stands for a missing key, and a number may stand for text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


def read_json(file: Location, shape: type[T]) -> T:
    return checked(parse_json(file.read_text(), file), shape, file)


def parse_json(text: str, place: Location | str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{place} is not JSON: {error}. Export it again.") from None


def checked(document: Any, shape: type[T], place: Location | str) -> T:
    try:
        valid: T = _adapter(shape).validate_python(document)  # type: ignore[arg-type]
    except ValidationError as error:
        first: Any = error.errors()[0]
        raise UserError(f"{place}, at {'.'.join(map(str, first['loc']))}: {first['msg']}. Export it again.") from None
    return valid


def read_xml(file: Location) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(file.read_text().lstrip())
    except ElementTree.ParseError as error:
        raise UserError(f"{file} is not XML: {error}. Export it again.") from None

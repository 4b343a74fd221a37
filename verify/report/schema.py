"""Checks a stored run against results.schema.json."""

import json
import math
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from verify.core import show

_TEXT = files("verify.report").joinpath("results.schema.json").read_text(encoding="utf-8")
SCHEMA = json.loads(_TEXT)
_WORDS = frozenset(re.findall(r'"(\w+)"', _TEXT))
_SCALARS = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
_TYPES = {**_SCALARS, "array": "a list", "object": "an object"}
_DEPTH = 8  # more levels than the schema describes below a test


def first_violation(document: Any) -> str | None:
    """The place, the value and what it should be."""
    strict = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    # Python reads NaN, which JSON does not have.
    strict = strict.redefine("number", lambda _, value: type(value) in (int, float) and abs(value) < math.inf)
    validator = validators.extend(Draft202012Validator, {"items": _distinct_items}, type_checker=strict)
    for error in validator(SCHEMA).iter_errors(document):
        place, wanted = error.json_path, error.validator_value
        if error.validator == "required":
            missing = next(name for name in wanted if name not in error.instance)
            return f"{place}.{missing} is missing".removeprefix("$.")
        if error.validator == "enum":
            wanted = f"one of {', '.join(wanted)}"
        else:
            wanted = _TYPES[wanted if isinstance(wanted, str) else wanted[0]]
        return f"{place} is {show(error.instance)} and should be {wanted}".removeprefix("$.")
    return None


def _distinct_items(validator: Any, schema: Any, items: Any, _: Any) -> Iterator[ValidationError]:
    """jsonschema would take seconds over thousands of results, so it sees the first item of each outline."""
    firsts: dict[object, int] = {}
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if firsts.setdefault(_outline(item), index) == index:
            yield from validator.descend(item, schema, path=index)


def _outline(value: Any, depth: int = _DEPTH) -> object:
    """All that the schema can tell of a value: names, types and its own words."""
    if (kind := type(value)) is str:
        return value if value in _WORDS else str
    if kind is dict and depth:
        return tuple([(name, _outline(part, depth - 1)) for name, part in value.items()])
    if kind is list and depth:
        return frozenset([_outline(item, depth - 1) for item in value])
    return kind if kind is not float or math.isfinite(value) else None

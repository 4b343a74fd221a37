"""Checks a stored run against results.schema.json."""

import json
import math
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator, validators

from verify.core import show

SCHEMA = json.loads(files("verify.report").joinpath("results.schema.json").read_bytes())
_SCALARS = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
_TYPES = {**_SCALARS, "array": "a list", "object": "an object"}


def first_violation(document: Any) -> str | None:
    """The place, the value and what it should be."""
    strict = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    # Python reads NaN, which JSON does not have.
    strict = strict.redefine("number", lambda _, value: type(value) in (int, float) and abs(value) < math.inf)
    validator = validators.extend(Draft202012Validator, type_checker=strict)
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

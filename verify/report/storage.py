"""Reading results.json, and writing files whole."""

import json
import math
import os
from pathlib import Path
from typing import Any

from pytest_sampler_verify.run import FORMAT, OUTCOMES, Record
from verify.core.arguments import show
from verify.core.errors import UsageError

# A shape is a type, a set of words, [items], {str: values}, {field: shape}, or (shape, None) if null will do.
_NUMBERS = [(float, None)]
_FIGURE = {"kind": str, "x_label": str, "y_label": str, "series": {str: _NUMBERS}}
_RESULT = {
    **dict.fromkeys(("check", "summary", "rules_out", "hint", "subject", "target", "example", "replay"), str),
    "verdict": {"passed", "failed", "undecided"},
    "raised": bool,
    "details": [str],
    "alpha": float,
    "seed": (int, None),
    "draws": int,
    "resolution": (float, None),
    "evidence": [_NUMBERS],
    "figure": (_FIGURE, None),
    "formulas": {str: str},
}
_TEST = {
    **dict.fromkeys(("id", "sampler", "message", "traceback", "replay"), str),
    "outcome": set(OUTCOMES),
    "seconds": float,
    "results": [_RESULT],
}
_RUN = {
    "verdict": {"passed", "failed", "undecided", "unfinished", "empty"},
    "exit_status": (int, None),
    "false_alarm_bound": float,
    "seed": int,
    "started": str,
    "seconds": float,
    "versions": {str: str},
    "problems": [str],
    "benchmarks": [
        {"name": str, "group": str, "peer": bool, "seconds": float, "saved_seconds": (float, None)}
    ],
    "tests": [_TEST],
}
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def replace(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(path: Path) -> Record:
    """A stored run, or a `UsageError` that says what is wrong with the file."""
    remedy = "Pass a results.json as sampler-verify wrote it, or run the tests again."
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged or is not JSON: {error}. {remedy}") from None
    if not isinstance(document, dict) or "format" not in document:
        raise UsageError(f'{path} has no "format", so it does not hold the results of a run. {remedy}')
    if document["format"] != FORMAT or isinstance(document["format"], bool):
        raise UsageError(
            f"{path} has format {show(document['format'])}, and this release reads format {FORMAT}. "
            "Upgrade sampler-verify, or run the tests again."
        )
    try:
        _require(document, _RUN, "")
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}. {remedy}") from None
    return document


def _require(value: Any, shape: Any, where: str) -> None:
    def expect(holds: bool, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{where.lstrip('.')} is {show(value)} and should be {wanted}")

    if isinstance(shape, tuple):
        if value is not None:
            _require(value, shape[0], where)
    elif isinstance(shape, set):
        expect(isinstance(value, str) and value in shape, f"one of {', '.join(sorted(shape))}")
    elif isinstance(shape, list):
        expect(isinstance(value, list), "a list")
        for index, item in enumerate(value):
            _require(item, shape[0], f"{where}[{index}]")
    elif isinstance(shape, dict):
        expect(isinstance(value, dict), "an object")
        for name, inner in (dict.fromkeys(value, shape[str]) if str in shape else shape).items():
            if name not in value:
                raise ValueError(f"{where}.{name} is missing".lstrip("."))
            _require(value[name], inner, f"{where}.{name}")
    elif shape is float:
        expect(type(value) in (int, float) and abs(value) < math.inf, _WORDS[float])
    else:
        expect(type(value) is shape, _WORDS[shape])

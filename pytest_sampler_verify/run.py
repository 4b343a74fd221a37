"""A run as plain data, in the shape of results.json, and what it adds up to."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

FORMAT = 1
Record = dict[str, Any]

BAD = ("failed", "error", "undecided")
"""The outcomes of a test that turn a run red."""


def update(tests: dict[str, Record], change: Record) -> None:
    """Fold what one phase of a test found into the test's record."""
    texts = dict.fromkeys(("id", "sampler", "message", "traceback", "replay"), "")
    blank = {**texts, "outcome": "unfinished", "line": 0, "seconds": 0.0, "results": []}
    test = tests.setdefault(change["id"], blank)
    for name, value in change.items():
        if name in ("seconds", "results"):
            test[name] += value
        elif name in ("message", "traceback"):
            test[name] = f"{test[name]}\n\n{value}".strip()
        elif name != "outcome" or test["outcome"] not in BAD:
            test[name] = value


def verdict(exit_status: int | None, tests: Iterable[Record]) -> str:
    """The run's verdict. It is "passed" only if pytest exited with 0 and no test says otherwise."""
    outcomes = {test["outcome"] for test in tests}
    if bad := outcomes.intersection(BAD):
        return "undecided" if bad == {"undecided"} else "failed"
    if exit_status is None or "unfinished" in outcomes:
        return "unfinished"
    return {0: "passed", 1: "failed", 5: "empty"}.get(exit_status, "unfinished")


def standing(test: Record, result: Record) -> str:
    """A result's verdict, unless its test expected it ("expected") or went on without it ("set aside")."""
    if result["verdict"] == "passed" or (result["raised"] and test["outcome"] in BAD):
        return result["verdict"]
    if result["verdict"] == "undecided":
        return "undecided" if test["outcome"] == "unfinished" else "set aside"
    return "expected" if test["outcome"] in ("passed", "xfailed", "skipped") else "failed"


def set_aside(test: Record, results: Iterable[Record]) -> list[Record]:
    """The examples that `for_all` went on without. It records the simplest last."""
    return [result for result in results if result["example"] and standing(test, result) == "set aside"]


def tally(tests: Iterable[Record]) -> str:
    """Such as "12 checks: 11 passed, 1 failed"."""
    counts = Counter(standing(test, result) for test in tests for result in test["results"])
    words = {"expected": "failed as expected"}
    order = ("failed", "undecided", "passed", "expected", "set aside")
    parts = [f"{counts[kind]:,} {words.get(kind, kind)}" for kind in order if counts[kind]]
    return f"{count(counts.total(), 'check')}: {', '.join(parts)}" if parts else "no checks"


def false_alarm_bound(tests: Iterable[Record]) -> float:
    """The union bound, which holds however the checks depend on each other."""
    return min(1.0, math.fsum(result["alpha"] for test in tests for result in test["results"]))


def show_bound(bound: float) -> str:
    """Three digits, rounded up so that it stays a bound."""
    text = f"{bound:.3g}"
    if float(text) < bound * (1 - 1e-12):
        text = f"{float(text) + 10 ** (math.floor(math.log10(bound)) - 2):.3g}"
    return text.replace("e-0", "e-")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

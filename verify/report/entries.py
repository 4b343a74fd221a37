"""Folds a run's tests and results into the entries that a reader sees."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_sampler_verify.run import BAD, Record, set_aside, standing

ALGEBRA = ("claim", "identity", "pushforward", "erratum")
STATES = ("failed", "error", "undecided", "unfinished", "passed", "expected", "set aside", "skipped")
"""An entry's states, in the order in which they speak for a group of entries."""
TROUBLE = STATES[:4]

# A closure called `step` says nothing about which sampler it is.
_NAMELESS = {"", "step", "sample", "sampler", "kernel", "estimate", "draw", "rvs", "move", "transition"}


@dataclass(frozen=True)
class Entry:
    """One check of a test, with all its examples, or a test that no check speaks for."""

    anchor: str
    test: Record
    state: str
    result: Record | None
    """The one that speaks for the entry: its failure, or its weakest pass."""
    examples: list[Record]

    @property
    def check(self) -> str:
        return self.result["check"] if self.result else ""

    @property
    def name(self) -> str:
        return self.test["id"].partition("::")[2] or self.test["id"]

    @property
    def file(self) -> str:
        return self.test["id"].partition("::")[0]

    @property
    def subject(self) -> str:
        return self.result["subject"] if self.result and self.result["subject"] not in _NAMELESS else ""

    @property
    def sampler(self) -> str:
        if self.test["sampler"]:
            return self.test["sampler"]
        if self.check in ALGEBRA:
            return "other algebra"
        return self.subject or self.name.partition("[")[0]

    @property
    def headline(self) -> str:
        if self.result:
            return sentence(self.result["summary"])
        if self.state == "unfinished":
            return "The run ended during this test."
        return self.test["message"].partition("\n")[0]

    @property
    def set_aside(self) -> list[Record]:
        return set_aside(self.test, self.examples)

    @property
    def draws(self) -> int:
        return sum(example["draws"] for example in self.examples)


def sentence(text: str) -> str:
    """Capitalise a first word, but not a name such as x[0]."""
    return text[0].upper() + text[1:] if re.match(r"(a|[a-z]{2,})[ ,]", text) else text


def fold(tests: list[Record]) -> list[Entry]:
    parts = (part for test in tests for part in _parts(test))
    return [Entry(f"e{number}", *part) for number, part in enumerate(parts)]


def _parts(test: Record) -> Iterator[tuple[Record, str, Record | None, list[Record]]]:
    groups: dict[object, list[Record]] = defaultdict(list)
    for index, result in enumerate(test["results"]):
        # A plain @given names no examples, but its many calls fold as well.
        apart = result["check"] in ALGEBRA and not result["example"]
        groups[index if apart else (result["check"], "" if result["example"] else result["subject"])].append(
            result
        )
    explained = False
    for results in groups.values():
        result = min(reversed(results), key=lambda result: _rank(test, result))
        state = standing(test, result)
        explained |= state in TROUBLE and (result["raised"] or test["outcome"] == "unfinished")
        yield test, state, result, results
    if not groups or (test["outcome"] in (*BAD, "unfinished") and not explained):
        yield test, test["outcome"].replace("xfailed", "expected"), None, []


def _rank(test: Record, result: Record) -> tuple[int, bool, float]:
    return STATES.index(standing(test, result)), not result["raised"], -(result["resolution"] or 0)

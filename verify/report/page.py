"""Builds index.html from the contents of results.json."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import jinja2
from markupsafe import Markup

from pytest_sampler_verify import run
from pytest_sampler_verify.run import Record
from verify.report import coverage, mathml
from verify.report.entries import ALGEBRA, STATES, TROUBLE, Entry, fold, sentence

Item = TypeVar("Item")

# A huge run gives up detail, never entries, so that its page stays quick to build and to open.
_LIMITS = {"pictures": 40, "cards": 200, "formulas": 300, "detailed": 1000, "rows": 200, "examples": 25}


def render(document: Record) -> str:
    entries = fold(document["tests"])
    trouble = sorted((e for e in entries if e.state in TROUBLE), key=lambda e: STATES.index(e.state))
    calm = [entry for entry in entries if entry.state not in TROUBLE]
    algebra = sorted((e for e in calm if e.check in ALGEBRA), key=_in_reading_order)
    checks = [e for e in calm if e.check not in ALGEBRA and (e.result or e.test["sampler"])]
    return (
        environment()
        .get_template("page.html")
        .render(
            run=document,
            headline=_headline(document),
            tally=run.tally(document["tests"]),
            draws=sum(entry.draws for entry in entries),
            outcomes=Counter(test["outcome"] for test in document["tests"]),
            trouble=trouble,
            grid=coverage.build(entries),
            samplers=sorted(_grouped(checks, lambda entry: entry.sampler).items()),
            claims=[entry for entry in algebra if entry.check != "erratum"],
            errata=[entry for entry in algebra if entry.check == "erratum"],
            others=[entry for entry in calm if not (entry.result or entry.test["sampler"])],
            benchmarks=_grouped(document["benchmarks"], lambda row: row["group"]),
            limits=_LIMITS,
            roomy=len(entries) <= _LIMITS["detailed"],
        )
    )


@functools.cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("verify.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "bound": run.show_bound,
        "clip": _clip,
        "counted": run.count,
        "duration": _duration,
        "mathml": mathml.sanitize,
        "property": coverage.property_of,
        "sentence": sentence,
    }
    templates.tests["refuted"] = mathml.is_refuted
    templates.globals |= {"pictures": _pictures, "chart": _chart, "standing": run.standing}
    return templates


def _pictures(result: Record, name: str) -> list[tuple[str, Markup]]:
    if not (result["figure"] or result["evidence"]):
        return []
    from verify.report import plots  # matplotlib is slow to import, and a green run draws nothing

    return plots.of_result(result, name)


def _chart(rows: list[Record], name: str) -> Markup:
    from verify.report import plots

    return plots.of_benchmarks(rows, name)


def _headline(document: Record) -> str:
    tests = document["tests"]
    outcomes = Counter(test["outcome"] for test in tests)
    failed, total = outcomes["failed"] + outcomes["error"], run.count(len(tests), "test")
    match document["verdict"]:
        case "passed" if not any(test["results"] for test in tests) and not document["benchmarks"]:
            return "Passed, but no sampler was checked"
        case "passed":
            return (
                f"All {total} passed"
                if outcomes["passed"] == len(tests) > 1
                else f"{run.count(outcomes['passed'], 'test')} passed"
            )
        case "failed":
            return f"{failed:,} of {total} failed" if failed else "The run failed"
        case "undecided":
            return f"{outcomes['undecided']:,} of {total} undecided"
        case "empty":
            return "No tests ran"
    return "The run did not finish"


def _grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _in_reading_order(entry: Entry) -> str:
    """11.2 comes before 11.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(8), entry.subject)


def _clip(text: str, most: int = 2000) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most * 2 // 3]} […] {text[-most // 3 :]}"


def _duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"

"""The process that writes a run's report. It reads the run's events, one a line, from standard input.

If the input ends early, pytest has died, and the report says how far it got.
"""

import json
import sys
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from pytest_sampler_verify import run
from verify.report import storage
from verify.report.page import render

_PACKAGES = ("sampler-verify", "numpy", "scipy", "sympy", "hypothesis", "pytest")


def follow(lines: Iterable[bytes], folder: Path) -> None:
    began = time.monotonic()
    facts: run.Record = {"exit_status": None, "seconds": 0.0, "problems": [], "benchmarks": []}
    tests: dict[str, run.Record] = {}
    for line in lines:
        if not line.endswith(b"\n"):  # cut short by the crash
            break
        match json.loads(line):
            case {"start": start}:
                facts |= start
                facts["versions"] = {name: version(name) for name in _PACKAGES} | start["versions"]
                # If this process is killed too, the last run's report must not stand for this one.
                _write(facts, tests, folder)
            case {"test": change}:
                run.update(tests, change)
            case {"problem": problem}:
                facts["problems"].append(problem)
            case {"benchmarks": benchmarks}:
                facts["benchmarks"] = benchmarks
            case {"end": end}:
                facts |= end
                break
    facts["seconds"] = facts["seconds"] or time.monotonic() - began
    _write(facts, tests, folder)


def _write(facts: run.Record, tests: dict[str, run.Record], folder: Path) -> None:
    # xdist finishes tests in any order.
    ordered = sorted(
        tests.values(), key=lambda test: (test["id"].partition("::")[0], test["line"], test["id"])
    )
    document = {
        "format": run.FORMAT,
        "verdict": run.verdict(facts["exit_status"], ordered),
        "false_alarm_bound": run.false_alarm_bound(ordered),
        **facts,
        "tests": ordered,
    }
    storage.replace(folder / "results.json", json.dumps(document, allow_nan=False) + "\n")
    storage.replace(folder / "index.html", render(document))


if __name__ == "__main__":
    try:
        follow(sys.stdin.buffer, Path(sys.argv[1]))
    except OSError as error:
        sys.exit(f"sampler-verify: cannot write the report: {error}")

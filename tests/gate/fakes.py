"""Results and runs made to order, so that the gate's tests need no sampler."""

from pytest_sampler_verify import run
from verify import Result
from verify.core import scope, seeds

BAND = {
    "kind": "band",
    "x_label": "x",
    "y_label": "share",
    "labels": ["a", "b", "c"],
    "series": {"observed": [1, 5, None], "expected": [2, 2, 2], "low": [1, 1, 1], "high": [3, 3, 3]},
}
BARS = {"kind": "bars", "x_label": "x", "y_label": "flow", "labels": ["a"], "series": {"to": [1], "fro": [2]}}
CURVES = {"kind": "curves", "x_label": "x", "y_label": "y", "x": [0, 1], "series": {"p": [0, 1], "q": [1, 0]}}


def check(verdict="passed", **fields):
    """Behaves as a check does."""
    seed = seeds.choose_seed(None)
    defaults = {"check": "invariance", "summary": f"it {verdict} with {seed}.", "alpha": 1e-9, "seed": seed}
    return scope.conclude(Result(verdict=verdict, **defaults | fields))


def result(verdict="passed", **fields):
    defaults = {"check": "invariance", "summary": f"it {verdict}.", "alpha": 1e-9}
    plain = vars(Result(verdict=verdict, **defaults | fields))
    lists = {name: list(plain[name]) for name in ("details", "evidence")}
    return plain | lists | {"raised": verdict != "passed"}


def record(name, *results, **fields):
    """One test of a run."""
    tests = {}
    outcome = results[-1]["verdict"] if results else "passed"
    run.update(tests, {"id": f"test_a.py::{name}", "outcome": outcome, "results": list(results)} | fields)
    return tests.popitem()[1]


def document(*tests, **fields):
    status = int(any(test["outcome"] in run.BAD for test in tests))
    return {
        "format": run.FORMAT,
        "verdict": run.verdict(status, tests),
        "false_alarm_bound": run.false_alarm_bound(tests),
        "exit_status": status,
        "seed": 7,
        "started": "2027-01-01T00:00:00+00:00",
        "seconds": 1.0,
        "versions": {"python": "3.11"},
        "problems": [],
        "benchmarks": [],
        "tests": list(tests),
    } | fields


def large(size, failing):
    """A run of tests with one wordy result each, of which the first `failing` fail."""
    fields = {
        "summary": "the kernel does not leave its target invariant (50,000 transitions).",
        "details": ["The mean score of x[0] is too low by 0.1629 ± 0.0180 after one step."] * 3,
        "rules_out": "Caught 9 times in 10: a fault that shifts any coordinate by 0.0091 deviations. " * 2,
        "target": "multivariate_normal(mean=[0.0, 0.0], cov=[[1.0, 0.8], [0.8, 1.0]])",
        "evidence": [[256 * 2**step, 1.5 * step] for step in range(8)],
        "figure": BAND,
    }
    tests = []
    for number in range(size):
        name = f"test_kernel_keeps_its_target[case-{number}]"
        replay = f"pytest 'tests/test_kernels.py::{name}' --verify-seed=3070067504"
        found = result("failed" if number < failing else "passed", replay=replay, **fields)
        traceback = "a line of a traceback\n" * 200 * (number < failing)
        tests.append(record(name, found, sampler=f"sampler {number}", traceback=traceback))
    return document(*tests)

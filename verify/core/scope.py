"""What surrounds a check: the run's seed, and who hears of the result.

The pytest plugin opens a scope for each test, and `for_all` one for each example. A script has none.
"""

from dataclasses import replace

from pytest_sampler_verify.scope import Scope, current, entered, fresh_seed
from verify.core.errors import Failure, Undecided
from verify.core.result import Result

__all__ = ["Scope", "conclude", "current", "entered", "fresh_seed", "record"]


def record(result: Result) -> Result:
    """Add the way to replay a result, and pass it on to the run's summary and report."""
    scope = current()
    if scope and scope.replay:
        result = replace(result, replay=scope.replay)
    elif result.seed is not None:
        result = replace(result, replay=f"call {result.check} again with seed={result.seed}")
    if scope:
        result = replace(result, example=scope.case)
        scope.record(result)
    return result


def conclude(result: Result) -> Result:
    """The last step of every check: record the result, then return a pass or raise anything else."""
    __tracebackhide__ = True
    result = record(result)
    if result.passed:
        return result
    outcome = Failure(result) if result.verdict == "failed" else Undecided(result)
    if scope := current():
        scope.raised(outcome)
    raise outcome

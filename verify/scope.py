"""What surrounds a check: where its seed comes from and who hears of its result.

The pytest plugin opens a scope for each test, and `for_all` one for each example. A script has none.
"""

import hashlib
import numbers
import sys
from dataclasses import replace

from pytest_sampler_verify.scope import Scope, current, entered, fresh_seed
from verify.errors import Failure, Undecided, UsageError
from verify.result import Result

__all__ = ["Scope", "choose_seed", "conclude", "current", "derive_seed", "entered", "fresh_seed", "record"]

_PROCESS_SEED = fresh_seed()


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest())


def choose_seed(seed: int | None) -> int:
    """The seed of one check: the caller's, or one that the run's seed determines, or a fresh one."""
    if seed is not None:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
            raise UsageError(f"seed={seed!r} is not a seed. Pass an integer from 0 up, or leave it out.")
        return int(seed)
    scope = current()
    # A plain @given runs a failing example twice and must see it fail twice, so calls are not counted there.
    given = "hypothesis" in sys.modules and sys.modules["hypothesis"].currently_in_test_context()
    if given and not (scope and scope.case):
        return derive_seed(scope.seed, scope.key) if scope else _PROCESS_SEED
    return derive_seed(scope.seed, scope.key, next(scope.calls)) if scope else fresh_seed()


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

"""What surrounds a check: where its seed comes from and who hears of its result.

The pytest plugin opens a scope for each test, and `for_all` one for each example. A script has none.
"""

import hashlib
import itertools
import numbers
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from verify.errors import Failure, Undecided, UsageError
from verify.result import Result


@dataclass(frozen=True, eq=False)
class Scope:
    seed: int
    """The run's seed."""
    key: str
    """Names the test, and the example, in a way that does not depend on where pytest was started."""
    replay: str = ""
    """The command that runs this test again with this seed."""
    example: str | None = None
    """The value of --verify-example, which makes `for_all` run that example alone."""
    case: str = ""
    """The arguments that `for_all` generated, if this is one of its examples."""
    record: Callable[[Result], None] = lambda result: None
    shrinking: bool = False
    """While `for_all` shrinks, only a fault that shows quickly counts."""
    calls: Iterator[int] = field(default_factory=itertools.count)


def fresh_seed() -> int:
    return secrets.randbits(32)


_current: ContextVar[Scope | None] = ContextVar("scope", default=None)
_open: list[Scope] = []
_PROCESS_SEED = fresh_seed()


def current() -> Scope | None:
    """This context's scope. A thread that a test started has none, and takes the latest to be opened."""
    return _current.get() or (_open[-1] if _open else None)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    _open.append(scope)
    try:
        yield
    finally:
        _open.remove(scope)
        _current.reset(token)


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
    if result.verdict == "failed":
        raise Failure(result)
    if result.verdict == "undecided":
        raise Undecided(result)
    return result

"""What the plugin and the checks share: the scope of a test, and the exceptions that carry a result."""

import itertools
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verify.core.result import Result


class Outcome(Exception):
    """A check did not pass."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result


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
    record: Callable[["Result"], None] = lambda result: None
    raised: Callable[[Outcome], None] = lambda outcome: None
    """Hears of each exception that a check raises, in case nothing else does."""
    shrinking: bool = False
    """While `for_all` shrinks, only a fault that shows quickly counts."""
    calls: Iterator[int] = field(default_factory=itertools.count)


def fresh_seed() -> int:
    return secrets.randbits(32)


_current: ContextVar[Scope | None] = ContextVar("scope", default=None)
_open: list[Scope] = []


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

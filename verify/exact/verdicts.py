"""How an exact check ends."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from verify import scope
from verify.checks.experiment import Defect, Finding
from verify.errors import Undecided
from verify.result import Result, Verdict


class Obstacle(BaseException):
    """The reason that no verdict can be proved. No `except Exception` in the user's step swallows it."""

    moves: int | None = None


class Stuck(Obstacle):
    """The kernel never moves, so there is nothing to compare."""

    moves = 0


@dataclass
class Inquiry:
    """One run of an exact check."""

    check: str
    instead: str
    """The statistical check to use if this one cannot decide."""
    subject: str = ""
    target: str = ""
    seed: int | None = None
    draws: int = 0
    started: float = field(default_factory=time.perf_counter)

    def conclude(self, decide: Callable[[], Finding]) -> Result:
        """`decide` returns what a pass found, or raises `Defect` or `Obstacle`."""
        __tracebackhide__ = True
        try:
            # The checks visit points far in the tails, where overflow is no news.
            with np.errstate(all="ignore"):
                result = self._result("passed", decide())
        except Defect as defect:
            result = self._result("failed", defect.finding)
        except Obstacle as obstacle:
            raise self.undecided(obstacle) from None
        return scope.conclude(result)

    def undecided(self, obstacle: Obstacle) -> Undecided:
        hint = f"Use the statistical check {self.instead}."
        finding = Finding(f"no exact verdict: {obstacle}.", hint=hint, moves=obstacle.moves)
        return Undecided(scope.record(self._result("undecided", finding)))

    def _result(self, verdict: Verdict, finding: Finding) -> Result:
        return Result(
            check=f"exact.{self.check}",
            verdict=verdict,
            subject=self.subject,
            target=self.target,
            seed=self.seed,
            draws=self.draws,
            seconds=time.perf_counter() - self.started,
            **vars(finding),
        )

"""One run of an exact check: its own random numbers, and the ways in which it ends."""

from collections.abc import Callable

import numpy as np

from verify.core import CheckRun, Defect, Finding, Result, Undecided, scope
from verify.core.docstrings import documented
from verify.core.figures import Figure

MOST_BARS = 8  # in the figure of a failure
documented_exactly = documented(
    target="A `Density` with a start, or any law with a log density. Its draws only say where to look.",
    seed="Fixes the points that are visited.",
)


class Obstacle(BaseException):
    """The reason that no verdict can be proved. No `except Exception` in the user's step swallows it."""

    moves: int | None = None


class Unrepeatable(Obstacle):
    """The step is not a function of its state and its draws, so nothing seen of it can be trusted."""

    def __str__(self) -> str:
        return (
            "the step gives different results for the same state and the same draws, "
            "so it has a generator of its own or keeps state between calls"
        )


class NeverMoves(Obstacle):
    """The kernel never moves, so there is nothing to compare."""

    moves = 0


def defect(summary: str, *details: str, hint: str = "", figure: Figure | None = None) -> Defect:
    """A proved fault, to raise."""
    return Defect(Finding(summary, details, hint, figure=figure))


class OwnBits(np.random.PCG64):
    """Marks the generators of the checks themselves, which a step is not blamed for."""


def own_generator(seed: int | None) -> np.random.Generator:
    return np.random.Generator(OwnBits(seed))


class ExactCheck(CheckRun):
    """One run of an exact check. `instead` is the statistical check to use if this one cannot decide."""

    def __init__(
        self, check: str, instead: str, subject: str = "", target: str = "", seed: int | None = None
    ) -> None:
        super().__init__(f"exact.{check}", subject, target, seed)
        self.instead = instead

    def conclude(self, decide: Callable[[], Finding]) -> Result:
        """`decide` returns what a pass found, or raises `Defect` or `Obstacle`."""
        __tracebackhide__ = True
        try:
            # The checks visit points far in the tails, where overflow is no news.
            with np.errstate(all="ignore"):
                result = self.result(decide(), "passed")
        except Defect as fault:
            result = self.result(fault.finding, "failed")
        except Obstacle as obstacle:
            raise self.undecided(obstacle) from None
        return scope.conclude(result)

    def undecided(self, obstacle: Obstacle) -> Undecided:
        hint = f"Use the statistical check {self.instead}."
        finding = Finding(f"no exact verdict: {obstacle}.", hint=hint, moves=obstacle.moves)
        return Undecided(scope.record(self.result(finding)))

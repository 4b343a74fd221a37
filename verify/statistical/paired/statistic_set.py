"""A family of paired statistics: functions of the scores before and after a move."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verify.statistical.paired.normal_scores import LIMIT, Floats, clipped

BINS = 16
EDGES = np.linspace(-LIMIT, LIMIT, BINS + 1)
FACTOR_LIMIT = 2.2
"""Factors of a product are clipped harder than scores, to keep the product's range small."""

_MAX_CURVED = 12


def _bins(scores: Floats) -> Floats:
    # Slightly wide bins keep the top score inside, and keep an edge away from exactly 0.
    return ((scores + LIMIT) * (BINS / (2 * LIMIT) * 0.99999)).astype(np.int16)


def factors(scores: Floats, joint: list[int]) -> Floats:
    """Terms for products: the joint scores and, if there are few, their sizes too."""
    own = scores[joint]
    return clipped(
        np.concatenate([own, (abs(own) - 0.8) / 0.6]) if len(joint) <= _MAX_CURVED else own, FACTOR_LIMIT
    )


def factor_names(names: list[str]) -> list[str]:
    return names + [f"the size of {name}" for name in names if len(names) <= _MAX_CURVED]


@dataclass
class Move:
    """Scores `(quantities, rows)` before and after, with what several families derive from them."""

    before: Floats
    after: Floats
    joint: list[int]
    rounding: float = 0.0
    calls: int = 1
    path: tuple[Any, ...] = ()
    """After several moves: coordinates around the first and around the last, and their grain of rounding."""

    @cached_property
    def _binned(self) -> tuple[Floats, Floats]:
        return _bins(self.before), _bins(self.after)

    @cached_property
    def flows(self) -> Floats:
        """For each quantity, how many rows went from each bin to each bin."""
        count, (old, new) = len(self.before), self._binned
        cells = np.arange(count)[:, None] * BINS**2 + (old * BINS + new)
        return np.bincount(cells.ravel(), minlength=count * BINS**2).reshape(count, BINS, BINS).astype(float)

    def gains(self) -> Floats:
        """How many rows each bin gained: `(quantities, bins, calls)`."""
        if self.calls == 1:
            return (self.flows.sum(axis=1) - self.flows.sum(axis=2))[..., None]
        size = len(self.before) * self.calls
        first = np.arange(size)[:, None] * BINS
        old, new = (
            np.bincount((first + bins.reshape(size, -1)).ravel(), minlength=size * BINS)
            for bins in self._binned
        )
        return (new - old).astype(float).reshape(-1, self.calls, BINS).mT

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        return factors(self.before, self.joint), factors(self.after, self.joint)

    def products(self, first: Floats, second: Floats) -> Floats:
        """Sums over each call's rows of every product: `(calls, len(first), len(second))`."""
        left, right = (each.reshape(len(each), self.calls, -1).swapaxes(0, 1) for each in (first, second))
        return left @ right.mT


Sums = tuple[Floats, Floats, Floats]
"""For each statistic: the sum of `before`, that of `after - before` in each call, and that of its square."""


def sums_of(before: Floats, after: Floats, calls: int = 1) -> Sums:
    change = after - before
    return before.sum(axis=-1), call_totals(change, calls), np.vecdot(change, change)


def call_totals(terms: Floats, calls: int) -> Floats:
    by_call = terms.reshape(len(terms), calls, -1)
    return by_call @ np.ones(by_call.shape[2])  # several times faster than a sum over a short axis


@dataclass(frozen=True)
class Description:
    """How a message speaks of one statistic."""

    what: str
    quantity: int | None = None
    """The quantity whose histogram shows the fault."""
    is_share: bool = False
    faults: tuple[str, str] = ("too low", "too high")
    measure: str = ""
    """Introduces the numbers, if `what` does not say what they are."""


class Family(ABC):
    weights: Floats
    """The prior share of each statistic."""
    spans: Floats
    """No `after - before` is larger in size."""
    steepness: Floats | float = 1.0
    """How much faster than a score the terms cross their span, and so how much more rounding moves them."""

    @abstractmethod
    def sums(self, move: Move) -> Sums: ...

    @abstractmethod
    def describe(self, index: int) -> Description: ...

    def learn(self, move: Move) -> None:  # noqa: B027
        """Adapt to a batch whose bets are settled: a batch must not choose its own statistic."""

    def moments(self, pilot: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of `before` in a pilot's scores. Zeros mean that they are not known."""
        return np.zeros(len(self.weights)), np.zeros(len(self.weights))

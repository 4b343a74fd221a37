"""A set of paired statistics: functions of the scores before and after a move."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verify.core import Array
from verify.evalues.clusters import call_totals
from verify.statistical.paired.normal_scores import LIMIT, clipped
from verify.statistical.paired.observables import Observations

BINS = 16
EDGES = np.linspace(-LIMIT, LIMIT, BINS + 1)
FACTOR_LIMIT = 2.2
"""Factors of a product are clipped harder than scores, to keep the product's range small."""

_MAX_CURVED = 12


def _bins(scores: Array) -> Array:
    # Slightly wide bins keep the top score inside, and keep an edge away from exactly 0.
    return ((scores + LIMIT) * (BINS / (2 * LIMIT) * 0.99999)).astype(np.int16)


def factors(scores: Array, joint: list[int]) -> Array:
    """Terms for products: the joint scores and, if there are few, their sizes too."""
    own = scores[joint]
    return clipped(
        np.concatenate([own, (abs(own) - 0.8) / 0.6]) if len(joint) <= _MAX_CURVED else own, FACTOR_LIMIT
    )


def factor_names(names: list[str]) -> list[str]:
    return names + [f"the size of {name}" for name in names if len(names) <= _MAX_CURVED]


@dataclass
class Move:
    """Scores `(features, rows)` before and after, with what several sets derive from them."""

    before: Array
    after: Array
    joint: list[int]
    rounding: float = 0.0
    calls: int = 1
    ratios: Array | None = None
    """If the starts are weighted, each row's factor on a statistic after the move."""
    observations: tuple[Observations, ...] = ()
    """What the two sets of scores were made of."""
    path: tuple[Any, ...] = ()
    """After several moves: coordinates around the first and around the last, and their grain of rounding."""

    @cached_property
    def _binned(self) -> tuple[Array, Array]:
        return _bins(self.before), _bins(self.after)

    @cached_property
    def transition_counts(self) -> Array:
        """For each feature, how many rows went from each bin to each bin."""
        return self.weighted_counts(None)

    def weighted_counts(self, weights: Array | None) -> Array:
        count, (old, new) = len(self.before), self._binned
        cells = np.arange(count)[:, None] * BINS**2 + (old * BINS + new)
        counts = np.bincount(cells.ravel(), self._for_each_feature(weights), count * BINS**2)
        return counts.reshape(count, BINS, BINS).astype(float)

    def _for_each_feature(self, weights: Array | None) -> Array | None:
        return None if weights is None else np.tile(weights, len(self.before))

    def gains(self) -> Array:
        """How many rows each bin gained: `(features, bins, calls)`."""
        if self.calls == 1 and self.ratios is None:
            return (self.transition_counts.sum(axis=1) - self.transition_counts.sum(axis=2))[..., None]
        size = len(self.before) * self.calls
        first = np.arange(size)[:, None] * BINS
        old, new = (
            np.bincount(
                (first + bins.reshape(size, -1)).ravel(), self._for_each_feature(weights), size * BINS
            )
            for bins, weights in zip(self._binned, (None, self.ratios), strict=True)
        )
        return (new - old).astype(float).reshape(-1, self.calls, BINS).mT

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        return factors(self.before, self.joint), factors(self.after, self.joint)

    def products(self, first: Array, second: Array) -> Array:
        """Sums over each call's rows of every product: `(calls, len(first), len(second))`."""
        left, right = (each.reshape(len(each), self.calls, -1).swapaxes(0, 1) for each in (first, second))
        return left @ right.mT


Sums = tuple[Array, Array, Array]
"""For each statistic: the sum of `before`, that of `after - before` in each call, and that of its square."""


def sums_of(before: Array, after: Array, calls: int = 1, ratios: Array | None = None) -> Sums:
    change = (after if ratios is None else ratios * after) - before
    return before.sum(axis=-1), call_totals(change, calls), np.vecdot(change, change)


@dataclass(frozen=True)
class Description:
    """How a message speaks of one statistic."""

    what: str
    feature: int | None = None
    """The feature whose histogram shows the fault."""
    is_share: bool = False
    faults: tuple[str, str] = ("too low", "too high")
    measure: str = ""
    """Introduces the numbers, if `what` does not say what they are."""


class StatisticSet(ABC):
    weights: Array
    """The prior share of each statistic."""
    spans: Array
    """No `after - before` is larger in size."""
    lows: Array
    """For a statistic of one state, its least value. Its greatest is a span above."""
    steepness: Array | float = 1.0
    """How much faster than a score the terms cross their span, and so how much more rounding moves them."""

    @abstractmethod
    def sums(self, move: Move) -> Sums: ...

    @abstractmethod
    def describe(self, index: int) -> Description: ...

    def learn(self, move: Move) -> None:  # noqa: B027
        """Adapt to a batch that is already in the evidence: a batch must not choose its own statistic."""

    def moments(self, pilot: Array) -> tuple[Array, Array]:
        """The mean and variance of `before` in a pilot's scores. Zeros mean that they are not known."""
        return np.zeros(len(self.weights)), np.zeros(len(self.weights))

"""A family of paired statistics: functions of the scores before and after a move."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verify.evidence.scores import LIMIT, Floats, clipped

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


class Move:
    """Scores `(quantities, rows)` before and after, with what several families derive from them."""

    def __init__(self, before: Floats, after: Floats, joint: list[int], rounding: float = 0.0) -> None:
        self.before, self.after, self._joint, self.rounding = before, after, joint, rounding

    @cached_property
    def flows(self) -> Floats:
        """For each quantity, how many rows went from each bin to each bin."""
        count = len(self.before)
        cells = np.arange(count)[:, None] * BINS**2 + (_bins(self.before) * BINS + _bins(self.after))
        return np.bincount(cells.ravel(), minlength=count * BINS**2).reshape(count, BINS, BINS).astype(float)

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        return factors(self.before, self._joint), factors(self.after, self._joint)


Sums = tuple[Floats, Floats, Floats]
"""For each statistic: the sums of `before`, of `after - before`, and of its square."""


def sums_of(before: Floats, after: Floats) -> Sums:
    change = after - before
    return before.sum(axis=-1), change.sum(axis=-1), np.vecdot(change, change)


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

    @abstractmethod
    def sums(self, move: Move) -> Sums: ...

    @abstractmethod
    def describe(self, index: int) -> Description: ...

    def moments(self, pilot: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of `before` in a pilot's scores. Zeros mean that they are not known."""
        return np.zeros(len(self.weights)), np.zeros(len(self.weights))

"""Too few collisions within a call: sampling without replacement."""

import math
from collections.abc import Sequence

import numpy as np

from verify.core import Array, Finding
from verify.evalues.products import Products
from verify.statistical.dependence.eprocess import DEPENDENT, Call, CallEProcess, suspicion_level

_STAKES = np.array([0.999, 0.5, 0.1])  # for a sampler that never repeats a value, and for ones that seldom do
_MOST_READ = 2**14  # of the draws of two calls, which bounds the time


def collisions(first: Array, second: Array) -> tuple[Array, Array, float]:
    """For sorted rows: how many values occur exactly twice, how many of these once in each, and its chance.

    Given the pooled draws, every split into two calls is as likely. Reveal the calls of these values one
    at a time. With t draws still hidden, the next two are in different calls with chance at most
    t / (2 (t - 1)). Only the lowest draws are read, so that t stays large.
    """
    total = first.shape[1] + second.shape[1]
    read = min(total * 7 // 8, _MOST_READ)
    pooled = np.sort(np.concatenate([first[:, : read + 1], second[:, : read + 1]], axis=1))[:, : read + 1]
    same = pooled[:, 1:] == pooled[:, :-1]
    twice = same[:, :-1] & ~same[:, 1:]
    twice[:, 1:] &= ~same[:, :-2]
    apart = np.zeros(len(pooled))
    for row in np.flatnonzero(twice.any(axis=1)):
        values = pooled[row, :-2][twice[row]]
        apart[row] = (first[row].searchsorted(values, "right") - first[row].searchsorted(values) == 1).sum()
    hidden = total - read + 2
    return twice.sum(axis=1), apart, hidden / (2 * (hidden - 1))


class Replacement(CallEProcess):
    """Two equal draws are no more likely to be in different calls than in the same one.

    Each such collision multiplies the evidence by 1 + b (apart / chance - 1), whose mean is at most 1.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._products = Products(_STAKES, len(names))
        self._twice, self._apart = np.zeros((2, len(names)))

    def observe(self, call: Call, partner: Call | None) -> None:
        if partner:
            twice, apart, chance = collisions(partner.ascending, call.ascending)
            self._products.add([1 / chance - 1, -1], np.c_[apart, twice - apart])
            self._twice += twice
            self._apart += apart

    def log_evidence(self) -> float:
        return self._products.log_evidence()

    def is_suspicious(self, progress: float) -> bool:
        return self.log_evidence() > -math.log(suspicion_level(progress))

    def explain(self) -> Finding:
        row = int(self._products.logs.max(axis=1).argmax())
        twice, within = self._twice[row], self._twice[row] - self._apart[row]
        line = (
            f"Values repeat too seldom within a call: of {twice:,.0f} collisions in {self._names[row]} among the "
            f"draws of two calls, {within:,.0f} were within one call, where chance gives half or more."
        )
        return Finding(
            DEPENDENT, (line,), "Often caused by: sampling without replacement, or dropping duplicates."
        )

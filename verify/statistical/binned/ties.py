"""Values that come up again: atoms, coarse grids, and calls that repeat each other."""

import numpy as np

from verify.core import Array, Finding
from verify.evalues import counts
from verify.evalues.products import Products
from verify.statistical import priors
from verify.statistical.binned.statistic_set import (
    WRONG_LAW,
    BinnedBatch,
    BinnedStatistics,
    Histogram,
    share_against,
)
from verify.statistical.dependence.eprocess import COARSE, COARSE_HINT, DEPENDENT

POOL = 2**15
"""Calls are pooled up to this many draws, which are compared with each other. A larger call is its own pool."""

_SUSPECTS = 32
_COMPARED = 256
_STAKES = 0.1, 0.5, 0.99  # for calls that repeat a few draws, up to all


def _repeated(ascending: Array) -> tuple[Array, Array]:
    """The values that occur more than once, and how often each comes back."""
    return np.unique(ascending[1:][ascending[1:] == ascending[:-1]], return_counts=True)


class Ties(BinnedStatistics):
    """Statistic 0: one value keeps coming back. Statistic 1: too many values come back at all.

    For the first, draw j has a share 1 / (j (j + 1)) of the weight, on later draws that equal it.
    The second reads the bins where no value is likely. A draw in these equals one of i earlier draws of its
    pool with a chance of at most i times that of one value, over that of the bins.
    """

    weights = np.array([priors.ATOM, priors.TIES])
    is_specific = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        self._pool = np.empty(0)
        # Of the pools that are closed, and of the present one.
        self._ties, self._pairs = np.zeros((2, 2))
        self._values, self._returns, self._chances = np.empty((3, 0))
        bins, self._unlikely = self.bins, self.bins.tolerance.absolute
        gathered = np.maximum(np.r_[0, bins.blur], np.r_[bins.blur, 0])
        if bins.law.is_discrete:
            heights = bins.masses / np.r_[1, np.diff(bins.edges), 1]
            likeliest = heights[1:-1].max(initial=0)
            self._unlikely += 1.01 * likeliest if likeliest < 1e-3 else 0
            gathered += heights
        self._is_fine = gathered <= self._unlikely

    def observe(self, draws: BinnedBatch) -> None:
        ascending = draws.ascending
        self._returns += np.searchsorted(ascending, self._values, "right") - np.searchsorted(
            ascending, self._values
        )
        if len(self._pool) + len(ascending) > POOL:
            self._pool, self._ties[0], self._pairs[0] = ascending, self._ties.sum(), self._pairs.sum()
        else:
            self._pool = np.sort(np.concatenate([self._pool, ascending]))
        values, returns = _repeated(self._pool)
        self._count_ties(values, returns)
        self._suspect(values, returns)

    @property
    def _tie_chance(self) -> float:
        """The most chance that two draws in the fine bins tie at an unlikely value."""
        bins = self.bins
        least = 1 - float(bins.highest_mean(1.0 * ~self._is_fine))
        most = self._unlikely + self.bins.tolerance.atom + 2 * bins.doubt * bins.law.is_discrete
        return most / max(least, most)

    def _count_ties(self, values: Array, returns: Array) -> None:
        """Leaving ties out is safe, so the law is asked only about as many as could matter."""
        self._ties[1], self._pairs[1] = 0, (self.histogram.count(self._pool) @ self._is_fine) ** 2 / 2
        fine = self._is_fine[np.searchsorted(self.bins.edges, values)]
        values, returns, allowed = values[fine], returns[fine], self._pairs[1] * self._tie_chance
        if returns.sum() > allowed:
            asked = np.argsort(-returns, kind="stable")[: int(4 * allowed) + 256]
            self._ties[1] = returns[asked][self.bins.rounding_mass(values[asked]) <= self._unlikely].sum()

    def _suspect(self, values: Array, returns: Array) -> None:
        """Follow the most frequent values from here on."""
        new = np.flatnonzero(returns >= 2)
        new = new[np.argsort(-returns[new], kind="stable")[:_SUSPECTS]]
        if len(new) and len(new := new[~np.isin(values[new], self._values)]):
            chances = self.bins.rounding_mass(values[new])
            table = np.c_[[self._values, self._returns, self._chances], [values[new], returns[new], chances]]
            self._values, self._returns, self._chances = table[:, np.argsort(-table[1])[: 2 * _SUSPECTS]]

    def _most(self) -> Array:
        """The most chance that each suspect has."""
        return np.minimum(self._chances + self.bins.tolerance.atom + self.bins.doubt_at(self._values), 1)

    def has_atom_against_cdf(self, alpha: float) -> bool:
        """Whether a value is too frequent for the cdf as stated, whatever doubt the density casts on it."""
        total, chances = self.histogram.total, np.minimum(self._chances + self.bins.tolerance.atom, 1)
        needed = np.log(total * (total + 1.0) / alpha)
        return any(
            counts.binomial(count, total, chance) >= needed
            for count, chance in zip(self._returns, chances, strict=True)
        )

    def _value_scores(self) -> Array:
        return counts.excess_score(self._returns, self.histogram.total, self._most())

    def z_scores(self) -> Array:
        # The most frequent of n values is picked, which inflates its deviance by about 2 log n.
        deviance = (
            self._value_scores().max() ** 2 - 2 * np.log(self.histogram.total) if len(self._values) else 0
        )
        ties = self._ties.sum()
        many = counts.excess_score(ties, self._pairs.sum(), self._tie_chance) if ties > 1 else 0
        return np.array([np.sqrt(max(deviance, 0)), many])

    def log_evidence(self, index: int) -> float:
        if index == 1:
            return counts.poisson(self._ties.sum(), self._pairs.sum() * self._tie_chance)
        if not len(self._values):
            return -np.inf
        worst, total = np.argmax(self._value_scores()), self.histogram.total
        return counts.binomial(self._returns[worst], total, self._most()[worst]) - np.log(
            total * (total + 1.0)
        )

    def explain(self, index: int) -> Finding:
        if index == 0:
            worst = np.argmax(self._value_scores())
            chance = self._chances[worst]
            seen = share_against(self._returns[worst] + 1, self.histogram.total, chance * (chance > 1e-12))
            line = f"The value {self.bins.law.show(self._values[worst])} is {seen}, rounding included."
            return Finding(
                WRONG_LAW, (line,), "Often caused by: clipping, a fallback value, or cancellation."
            )
        line = (
            f"Values repeat: {self.histogram.total:,} draws hold at least {self._ties.sum():,.0f} ties, "
            f"where the law and rounding explain about {self._pairs.sum() * self._tie_chance:,.0f}."
        )
        return Finding(COARSE, (line,), COARSE_HINT)


class RepeatedCalls(BinnedStatistics):
    """Does a call start with the same draws as the call before?"""

    weights = np.array([priors.REPEATED_CALLS])
    is_specific = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        self._last = np.empty(0)
        self._products = Products(_STAKES)
        self._same = self._compared = 0

    def observe(self, draws: BinnedBatch) -> None:
        last, self._last = self._last[: len(draws.in_order)], draws.in_order[:_COMPARED].copy()
        same = last == self._last[: len(last)]
        self._products.add(-1, (~same).sum())
        if same.any():
            index = np.searchsorted(self.bins.edges, last[same])
            self._products.add(1 / self.bins.bounds(index, index + 1)[1] - 1)
        self._same += int(same.sum())
        self._compared += len(same)

    def log_evidence(self, index: int) -> float:
        return self._products.log_evidence()

    def explain(self, index: int) -> Finding:
        line = (
            f"Calls return the same draws: {self._same:,} of {self._compared:,} equal the draw "
            "at the same place in the call before."
        )
        return Finding(
            DEPENDENT, (line,), "Often caused by: a fixed seed in place of rng, or a cached result."
        )

"""Values that come up again: atoms, coarse grids, and calls that repeat each other."""

import numpy as np

from verify.core.finding import Finding
from verify.core.states import Array
from verify.evalues import counts
from verify.evalues.mixtures import log_mean_exp
from verify.statistical.binned import tolerance
from verify.statistical.binned.statistic_set import WRONG_LAW, Draws, Tally, Watch, share_against
from verify.statistical.dependence.call import COARSE, DEPENDENT

POOL = 2**15
"""Calls are pooled up to this many draws, which are compared with each other. A larger call is its own pool."""

_SUSPECTS = 32
_COMPARED = 256
_ECHO_STAKES = np.array([0.1, 0.5, 0.99])


def _repeated(ascending: Array) -> tuple[Array, Array]:
    """The values that occur more than once, and how often each comes back."""
    again = ascending[1:][ascending[1:] == ascending[:-1]]
    return np.unique(again, return_counts=True) if len(again) else (again, np.empty(0, dtype=int))


class Repeats(Watch):
    """Statistic 0: one value keeps coming back. Statistic 1: too many values come back at all.

    For the first, draw j has a share 1 / (j (j + 1)) of the stake, to bet that later draws equal it.
    The second reads the cells where no value is likely. A draw in these equals one of i earlier draws of its
    pool with a chance of at most i times that of one value, over that of the cells.
    """

    weights = np.array([0.02, 0.005])
    is_specific = True

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._pool = np.empty(0)
        # Of the pools that are closed, and of the present one.
        self._ties, self._pairs = np.zeros((2, 2))
        self._values, self._returns, self._chances = np.empty((3, 0))
        cells, self._unlikely = self.cells, tolerance.ABSOLUTE
        gathered = np.maximum(np.r_[0, cells.blur], np.r_[cells.blur, 0])
        if cells.law.is_discrete:
            heights = cells.masses / np.r_[1, np.diff(cells.edges), 1]
            likeliest = heights[1:-1].max(initial=0)
            self._unlikely += 1.01 * likeliest if likeliest < 1e-3 else 0
            gathered += heights
        self._is_fine = gathered <= self._unlikely

    def observe(self, draws: Draws) -> None:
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
        """The most chance that two draws in the fine cells tie at an unlikely value."""
        cells = self.cells
        least = 1 - float(cells.highest_mean(1.0 * ~self._is_fine))
        most = self._unlikely + tolerance.ATOM + 2 * cells.doubt * cells.law.is_discrete
        return most / max(least, most)

    def _count_ties(self, values: Array, returns: Array) -> None:
        """Leaving ties out is safe, so the law is asked only about as many as could matter."""
        self._ties[1], self._pairs[1] = 0, (self.tally.count(self._pool) @ self._is_fine) ** 2 / 2
        fine = self._is_fine[np.searchsorted(self.cells.edges, values)]
        values, returns, allowed = values[fine], returns[fine], self._pairs[1] * self._tie_chance
        if returns.sum() > allowed:
            asked = np.argsort(-returns, kind="stable")[: int(4 * allowed) + 256]
            self._ties[1] = returns[asked][self.cells.rounding_mass(values[asked]) <= self._unlikely].sum()

    def _suspect(self, values: Array, returns: Array) -> None:
        """Follow the most frequent values from here on."""
        new = np.flatnonzero(returns >= 2)
        new = new[np.argsort(-returns[new], kind="stable")[:_SUSPECTS]]
        if len(new) and len(new := new[~np.isin(values[new], self._values)]):
            chances = self.cells.rounding_mass(values[new])
            table = np.c_[[self._values, self._returns, self._chances], [values[new], returns[new], chances]]
            self._values, self._returns, self._chances = table[:, np.argsort(-table[1])[: 2 * _SUSPECTS]]

    def _most(self) -> Array:
        """The most chance that each suspect has."""
        return np.minimum(self._chances + tolerance.ATOM + self.cells.doubt_at(self._values), 1)

    def has_atom_against_cdf(self, alpha: float) -> bool:
        """Whether a value is too frequent for the cdf as stated, whatever doubt the density casts on it."""
        total, chances = self.tally.total, np.minimum(self._chances + tolerance.ATOM, 1)
        needed = np.log(total * (total + 1.0) / alpha)
        return any(
            counts.binomial(count, total, chance) >= needed
            for count, chance in zip(self._returns, chances, strict=True)
        )

    def _value_scores(self) -> Array:
        return counts.excess_score(self._returns, self.tally.total, self._most())

    def scores(self) -> Array:
        # The most frequent of n values is picked, which inflates its deviance by about 2 log n.
        deviance = self._value_scores().max() ** 2 - 2 * np.log(self.tally.total) if len(self._values) else 0
        ties = self._ties.sum()
        many = counts.excess_score(ties, self._pairs.sum(), self._tie_chance) if ties > 1 else 0
        return np.array([np.sqrt(max(deviance, 0)), many])

    def log_evidence(self, index: int) -> float:
        if index == 1:
            return counts.poisson(self._ties.sum(), self._pairs.sum() * self._tie_chance)
        if not len(self._values):
            return -np.inf
        worst, total = np.argmax(self._value_scores()), self.tally.total
        return counts.binomial(self._returns[worst], total, self._most()[worst]) - np.log(
            total * (total + 1.0)
        )

    def explain(self, index: int) -> Finding:
        if index == 0:
            worst = np.argmax(self._value_scores())
            chance = self._chances[worst]
            seen = share_against(self._returns[worst] + 1, self.tally.total, chance * (chance > 1e-12))
            line = f"The value {self.cells.law.show(self._values[worst])} is {seen}, rounding included."
            return Finding(
                WRONG_LAW, (line,), "Often caused by: clipping, a fallback value, or cancellation."
            )
        line = (
            f"Values repeat: {self.tally.total:,} draws hold at least {self._ties.sum():,.0f} ties, "
            f"where the law and rounding explain about {self._pairs.sum() * self._tie_chance:,.0f}."
        )
        hint = (
            "Often caused by: cancellation that leaves a coarse grid, too few random bits, or reused draws."
        )
        return Finding(COARSE, (line,), hint)


class Echo(Watch):
    """Bets that a call starts with the same draws as the call before."""

    weights = np.array([0.005])
    is_specific = True

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._last = np.empty(0)
        self._gains = np.zeros(len(_ECHO_STAKES))
        self._same = self._compared = 0

    def observe(self, draws: Draws) -> None:
        last, self._last = self._last[: len(draws.in_order)], draws.in_order[:_COMPARED].copy()
        same = last == self._last[: len(last)]
        self._gains += (~same).sum() * np.log1p(-_ECHO_STAKES)
        if same.any():
            cell = np.searchsorted(self.cells.edges, last[same])
            self._gains += np.log1p(np.outer(_ECHO_STAKES, 1 / self.cells.bounds(cell, cell + 1)[1] - 1)).sum(
                axis=1
            )
        self._same += int(same.sum())
        self._compared += len(same)

    def scores(self) -> Array:
        return np.sqrt([2 * max(self._gains.max(), 0)])

    def log_evidence(self, index: int) -> float:
        return float(log_mean_exp(self._gains))

    def explain(self, index: int) -> Finding:
        line = (
            f"Calls return the same draws: {self._same:,} of {self._compared:,} equal the draw "
            "at the same place in the call before."
        )
        return Finding(
            DEPENDENT, (line,), "Often caused by: a fixed seed in place of rng, or a cached result."
        )

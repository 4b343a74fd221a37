"""Values that come up again: atoms, coarse grids, and calls that repeat each other."""

import numpy as np

from verify.checks.experiment import Finding
from verify.checks.univariate import tolerance
from verify.checks.univariate.watch import DEPENDENT, WRONG_LAW, Draws, Tally, Watch, share, share_against
from verify.evidence import counts
from verify.evidence.bets import log_mean_exp
from verify.states import Array

POOL = 2**15
"""This many of the first draws are compared with each other. Later ones are compared within their batch."""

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
    For the second, the chance that a draw equals one of i earlier, unlikely values is at most i times a bound.
    """

    weights = np.array([0.02, 0.005])
    is_specific = True

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._pool = np.empty(0)
        self._ties = 0
        self._values, self._returns, self._chances = np.empty((3, 0))
        self._unlikely = tolerance.ABSOLUTE
        if self.cells.law.is_discrete:
            likeliest = (self.cells.masses[1:-1] / np.diff(self.cells.edges)).max(initial=0)
            self._unlikely += 1.01 * likeliest if likeliest < 1e-3 else 0

    def observe(self, draws: Draws) -> None:
        ascending = draws.ascending
        self._returns += np.searchsorted(ascending, self._values, "right") - np.searchsorted(
            ascending, self._values
        )
        if draws.earlier < POOL:
            self._pool = np.sort(np.concatenate([self._pool, draws.in_order[: POOL - draws.earlier]]))
            values, returns = _repeated(self._pool)
            self._count_ties(values, returns)
            self._suspect(values, returns)
        if draws.earlier + len(ascending) > POOL:
            self._suspect(*_repeated(ascending))

    @property
    def _allowed_ties(self) -> float:
        return (self._unlikely + tolerance.ATOM) * len(self._pool) ** 2 / 2

    def _count_ties(self, values: Array, returns: Array) -> None:
        """Leaving ties out is safe, so the law is asked only about as many as could matter."""
        self._ties = 0
        if returns.sum() > self._allowed_ties:
            asked = np.argsort(-returns, kind="stable")[: int(4 * self._allowed_ties) + 256]
            self._ties = int(returns[asked][self.cells.rounding_mass(values[asked]) <= self._unlikely].sum())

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

    def _value_scores(self) -> Array:
        return counts.excess_score(self._returns, self.tally.total, self._most())

    def scores(self) -> Array:
        # The most frequent of n values is picked, which inflates its deviance by about 2 log n.
        deviance = self._value_scores().max() ** 2 - 2 * np.log(self.tally.total) if len(self._values) else 0
        many = counts.excess_score(self._ties, 1e12, self._allowed_ties / 1e12) if self._ties > 1 else 0
        return np.array([np.sqrt(max(deviance, 0)), many])

    def log_evidence(self, index: int) -> float:
        if index == 1:
            return counts.poisson(self._ties, self._allowed_ties)
        if not len(self._values):
            return -np.inf
        worst, total = np.argmax(self._value_scores()), self.tally.total
        return counts.binomial(self._returns[worst], total, self._most()[worst]) - np.log(
            total * (total + 1.0)
        )

    def explain(self, index: int) -> Finding:
        distinct = len(np.unique(self._pool))
        if index == 0:
            worst = np.argmax(self._value_scores())
            chance = self._chances[worst]
            seen = share_against(self._returns[worst] + 1, self.tally.total, chance * (chance > 1e-12))
            line = f"The value {self.cells.law.show(self._values[worst])} is {seen}, rounding included."
            return Finding(
                WRONG_LAW, (line,), "Often caused by: clipping, a fallback value, or cancellation."
            )
        line = (
            f"Values repeat: {len(self._pool):,} draws hold only {distinct:,} different ones. "
            f"{share(self._ties / len(self._pool))} are ties that neither the law nor rounding explains."
        )
        hint = (
            "Often caused by: cancellation that leaves a coarse grid, too few random bits, or reused draws."
        )
        return Finding(WRONG_LAW, (line,), hint)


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

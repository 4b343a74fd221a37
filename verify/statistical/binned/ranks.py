"""Bins of a table's outcomes in order of probability, and the count of each outcome within them."""

import math

import numpy as np
from scipy.special import softmax

from verify.core import Array, Finding
from verify.evalues import counts
from verify.statistical import priors
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.binned.statistic_set import (
    WRONG_LAW,
    BinnedBatch,
    BinnedStatistics,
    Histogram,
    share_against,
)
from verify.targets.table import SINGLE_STEP, Table

_GROWTH = 1 + 1 / 32  # of the draws between searches of all outcomes, which would outweigh small calls


class RankBins(Bins):
    """A sampler adds up probabilities in an order of its own, so their rounding errors add up at random in ours.

    It may also give what their sum lacks of 1 to any one outcome.
    """

    def __init__(self, rounding: LawRounding, table: Table) -> None:
        super().__init__(rounding)
        self.table, self._starts = table, np.r_[0, self.edges + 1].astype(int)
        self.widths = np.diff(self._starts, append=len(table.masses))
        roundings = np.cumsum(np.minimum(table.masses / SINGLE_STEP, 1))
        before = roundings[self._starts[1:] - 1]
        self.added = self.tolerance.absolute * np.sqrt(np.minimum(before, roundings[-1] - before))
        self.added += table.sum_error
        self._doubts += table.sum_error
        self._widen(self.added, self.added)

    def outcome_bounds(self, ranks: Array | slice) -> tuple[Array, Array]:
        """The least and the most probability of each."""
        masses = self.table.masses[ranks]
        error = self.tolerance.atom + self.tolerance.relative * masses + self.doubt
        return np.maximum(masses - error, 0), np.minimum(masses + error, 1)

    def tempered(self, temperatures: Array) -> Array:
        """About the masses of the bins, along a new last axis, if the logits were divided by each of these."""
        logits = np.log(np.maximum(self.masses, np.finfo(float).tiny) / np.maximum(self.widths, 1))
        return softmax(logits / temperatures[..., None] + np.log(self.widths), axis=-1)

    def span(self, first: int, stop: int) -> str:
        low, high = self._starts[first], self._starts[first] + self.widths[first:stop].sum() - 1
        if low >= high:
            return f"x = {self.table.show(high)}"
        ends = (", ..., " if high > low + 1 else ", ").join(map(self.table.show, (low, high)))
        return f"ranks {low + 1:,} to {high + 1:,} by probability (x = {ends})"


class OutcomeCounts(BinnedStatistics):
    """Statistic 0: one outcome is too frequent. Statistic 1: one is too rare. All outcomes weigh the same."""

    weights = np.full(2, priors.OUTCOME)
    bins: RankBins

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        self.seen = np.zeros(len(self.bins.table.masses), dtype=int)
        self.selection = math.log(len(self.seen))
        """The log evidence that picking one outcome costs."""
        self._worst, self._searched = np.zeros(2, dtype=int), 0

    def observe(self, draws: BinnedBatch) -> None:
        np.add.at(self.seen, draws.exact, 1)
        if (total := draws.earlier + len(draws.exact)) >= _GROWTH * self._searched:
            self._searched = total
            # No other outcome could pay for its selection, short of one that has a bin to itself.
            suspects = self.seen > 1, self.bins.table.masses > self.selection / total
            for side, ranks in enumerate(map(np.flatnonzero, suspects)):
                if len(ranks):
                    self._worst[side] = ranks[counts.excess_score(*self._events(side, ranks, total)).argmax()]

    def _events(self, side: int, ranks: Array, total: int) -> tuple[Array, int, Array]:
        least, most = self.bins.outcome_bounds(ranks)
        return (total - self.seen[ranks], total, 1 - least) if side else (self.seen[ranks], total, most)

    def deviances(self) -> Array:
        events = (self._events(side, self._worst[side], self.histogram.total) for side in (0, 1))
        return np.array([counts.excess_score(*each) for each in events]) ** 2

    def z_scores(self) -> Array:
        return np.sqrt(np.maximum(self.deviances() - 2 * self.selection, 0))

    def log_evidence(self, index: int) -> float:
        seen, total, chance = self._events(index, self._worst[index], self.histogram.total)
        return counts.binomial(float(seen), total, float(chance)) - self.selection

    def explain(self, index: int) -> Finding:
        table, rank = self.bins.table, self._worst[index]
        amount = share_against(self.seen[rank], self.histogram.total, table.masses[rank])
        line = f"There are too {'few' if index else 'many'} with x = {table.show(rank)}: {amount}."
        return Finding(WRONG_LAW, (line,))

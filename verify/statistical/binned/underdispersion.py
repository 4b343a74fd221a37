"""Draws that fit the law too well, as stratified or quasi-random ones do."""

import math

import numpy as np

from verify.core import Array, Finding
from verify.evalues import counts
from verify.statistical import priors
from verify.statistical.binned.statistic_set import BinnedBatch, BinnedStatistics, Histogram, share
from verify.statistical.dependence.eprocess import DEPENDENT

_WINDOW = 3  # counts
_PEAK = (2 * math.e) ** -0.5  # no binomial probability is above this over the standard deviation


class CountUnderdispersion(BinnedStatistics):
    """Given how many of a call's draws fall in two neighbouring bins, their split is binomial.

    So it is seldom within one or two draws of its mean, wherever in the band that mean lies.
    """

    weights = np.array([priors.COUNT_UNDERDISPERSION])

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        self._left = np.arange(0, len(self.bins.edges), 2)
        self._pairs = self._hits = 0
        self._expected = 0.0

    def observe(self, draws: BinnedBatch) -> None:
        left, masses = self._left, self.bins.masses
        least, most = self.bins.bounds(np.array([left, left + 1]), np.array([left + 1, left + 2]))
        both = draws.counts[left] + draws.counts[left + 1]
        variances = both * least.prod(axis=0) / most.sum(axis=0) ** 2
        chances = _WINDOW * _PEAK / np.sqrt(variances)
        gaps = draws.counts[left] - both * masses[left] / (masses[left] + masses[left + 1])
        telling = chances < 0.5
        self._pairs += int(telling.sum())
        self._hits += int((np.abs(gaps[telling]) < _WINDOW / 2).sum())
        self._expected += float(chances[telling].sum())

    def z_scores(self) -> Array:
        return counts.excess_score([self._hits], max(self._pairs, 1), self._expected / max(self._pairs, 1))

    def log_evidence(self, index: int) -> float:
        return counts.poisson(self._hits, self._expected)

    def explain(self, index: int) -> Finding:
        line = (
            f"They are spread too evenly within a call: {share(self._hits / self._pairs)} of counts in narrow "
            f"ranges are within one or two of their mean, where chance gives {share(self._expected / self._pairs)}."
        )
        return Finding(
            DEPENDENT, (line,), "Often caused by: stratified or quasi-random numbers, or a shuffled list."
        )

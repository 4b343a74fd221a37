"""The counts of draws in bins, and what every set of statistics on them provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from verify.core import Array, Finding
from verify.statistical import priors
from verify.statistical.binned.bins import Bins

WRONG_LAW = "the draws do not follow the law."

_IN_FULL = 2**18


@dataclass(frozen=True)
class BinnedBatch:
    """One batch, on the scale of the bins."""

    exact: Array
    """In the order drawn. Integers keep all their digits."""
    in_order: Array
    ascending: Array
    counts: Array
    earlier: int
    """How many draws came before."""

    @property
    def inspected(self) -> int:
        """How many of these to look at one by one: all at first and then an eighth, which keeps long runs fast."""
        return len(self.in_order) // (1 if self.earlier < _IN_FULL else 8)


class Histogram:
    """All draws so far, by bin."""

    def __init__(self, bins: Bins) -> None:
        self.bins = bins
        self.counts = np.zeros(len(bins.masses))
        self.total = 0

    def count(self, ascending: Array) -> Array:
        below = np.searchsorted(ascending, self.bins.edges, side="right")
        return np.diff(np.concatenate([[0], below, [len(ascending)]]))

    def add(self, counts: Array) -> None:
        self.counts += counts
        self.total += int(counts.sum())


class BinnedStatistics(ABC):
    """One-sided statistics, each with a score that says when to go on and an e-value that says when to fail."""

    weights: Array
    """For each statistic, about how often it may prolong a correct run."""
    share_of_alpha = priors.SHARE_OF_ALPHA["each other set"]
    """Its statistics divide this by weight. The shares of all sets add up to at most 1."""
    needs_location = False
    """Whether its account of a failure does not say where the draws are too many or too few."""
    is_specific = False
    """Whether its account of a failure comes before those with more evidence."""

    def __init__(self, histogram: Histogram) -> None:
        self.histogram = histogram
        self.bins = histogram.bins

    def observe(self, draws: BinnedBatch) -> None:  # noqa: B027
        """Take in a batch that is not yet in the histogram."""

    def z_scores(self) -> Array:
        """For each statistic, a number that is at most about standard normal for a correct sampler."""
        return np.sqrt([2 * max(self.log_evidence(0), 0)])  # for one statistic, by Ville's inequality

    @abstractmethod
    def log_evidence(self, index: int) -> float: ...

    @abstractmethod
    def explain(self, index: int) -> Finding: ...


def share(probability: float, digits: int = 3) -> str:
    return (
        f"{100 * probability:.{digits}g}%"
        if probability >= 1e-4 or probability == 0
        else f"{probability:.2g}"
    )


def share_against(count: float, total: float, expected: float) -> str:
    """Such as "1,204 of 10,000 draws (12%), where the law has 10%"."""
    seen = count / total
    digits = int(np.clip(2 - np.log10(abs(seen - expected) / max(seen, expected, 1e-300) + 1e-9), 3, 9))
    return f"{count:,.0f} of {total:,.0f} draws ({share(seen, digits)}), where the law has {share(expected, digits)}"


def inspected_draws(draws: int) -> float:
    """At least this many of a run's draws are looked at one by one."""
    return min(draws, _IN_FULL) + max(draws - _IN_FULL, 0) / 8

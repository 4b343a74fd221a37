"""Sums over clusters of rows that may depend on each other. A cluster is one call of the sampler."""

import numpy as np

from verify.evalues import mixtures
from verify.statistical.paired.normal_scores import Floats

_CLEAR_EXCESS = 1.6  # independent rows in a few dozen clusters reach this design effect once in 50 times
_STAKES = np.array([0.98, 0.9, 0.7, *(0.5 ** np.arange(1, 12))])


class ClusterVariance:
    """For each statistic, the variance that its total would have if its mean were 0."""

    def __init__(self, statistics: int) -> None:
        self._up, self._up_squares, self._total, self._squares = np.zeros((4, statistics))
        self.count = 0

    def add(self, columns: Floats | slice, totals: Floats) -> None:
        """`totals` is `(statistics, clusters)`."""
        up = np.maximum(totals, 0)
        self.count += totals.shape[1]
        self._up[columns] += up.sum(axis=1)
        self._up_squares[columns] += np.vecdot(up, up)
        self._total[columns] += totals.sum(axis=1)
        self._squares[columns] += np.vecdot(totals, totals)

    def at_least(self, squares: Floats) -> Floats:
        """The rows' own sum of squares, or the clusters' where that is clearly more.

        The heavier side is weighted down until it balances the other. So a rare branch that always errs
        one way does not pass for noise, and branches that cancel do.
        """
        up, down = self._up, self._up - self._total
        lighter = np.minimum(up, down)
        balanced = lighter * (
            self._up_squares / (up + 1e-300) + (self._squares - self._up_squares) / (abs(down) + 1e-300)
        )
        return np.where(balanced > _CLEAR_EXCESS * squares, balanced, squares)


class ClusterEvidence:
    """An e-process for the means of whole clusters, which needs no independence within them.

    Each term is at least -1 and has mean at most 0, and so has a cluster's mean d. So the product of
    1 + b d over clusters is a nonnegative supermartingale. The first statistic has half of the weight.
    """

    def __init__(self, statistics: int) -> None:
        self._log_wealth = np.zeros((statistics, len(_STAKES)))
        self._weights = np.full(statistics, 0.5 / statistics)
        self._weights[0] += 0.5

    def add(self, means: Floats) -> None:
        """`means` is `(statistics, clusters)`."""
        self._log_wealth += np.log1p(means[:, None] * _STAKES[:, None]).sum(axis=2)

    def log_evidence(self) -> float:
        return float(mixtures.log_mean_exp(mixtures.log_mean_exp(self._log_wealth), self._weights))


def growth(mean: float, variance: float) -> float:
    """About how much log evidence a cluster adds, if its mean has this expectation and variance."""
    return float(np.max(_STAKES * mean - _STAKES**2 * (variance + mean**2) / 2))

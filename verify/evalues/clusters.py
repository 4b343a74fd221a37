"""Sums over clusters of rows that may depend on each other. A cluster is one call of the sampler."""

import numpy as np

from verify.core import Array

_CLEAR_EXCESS = 1.6  # independent rows in a few dozen clusters reach this design effect once in 50 times


def call_totals(terms: Array, calls: int) -> Array:
    by_call = terms.reshape(len(terms), calls, -1)
    return by_call @ np.ones(by_call.shape[2])  # several times faster than a sum over a short axis


class ClusterVariance:
    """For each statistic, the variance that its total would have if its mean were 0."""

    def __init__(self, statistics: int) -> None:
        self._up, self._up_squares, self._total, self._squares = np.zeros((4, statistics))
        self.count = 0

    def add(self, columns: Array | slice, totals: Array) -> None:
        """`totals` is `(statistics, clusters)`."""
        up = np.maximum(totals, 0)
        self.count += totals.shape[1]
        self._up[columns] += up.sum(axis=1)
        self._up_squares[columns] += np.vecdot(up, up)
        self._total[columns] += totals.sum(axis=1)
        self._squares[columns] += np.vecdot(totals, totals)

    def at_least(self, squares: Array) -> Array:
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

"""E-values as exact products of 1 + b d, for terms d that are at least -1 and have a mean of at most 0."""

import numpy as np
from numpy.typing import ArrayLike

from verify.core import Array
from verify.evalues.mixtures import log_mean_exp

CAUTIOUS_STAKES = 0.5, 0.1, 0.02, 0.004
"""For terms with a long upper tail, most of which are near -1."""


class Products:
    """One product for each statistic and each stake b in [0, 1)."""

    def __init__(self, stakes: ArrayLike, statistics: int = 1) -> None:
        self._stakes = np.asarray(stakes)
        self.logs = np.zeros((statistics, len(self._stakes)))

    def add(self, terms: ArrayLike, counts: ArrayLike = 1) -> None:
        """`terms`, and how often each occurred, broadcast to `(statistics, any number)`."""
        logs = np.log1p(np.atleast_2d(terms)[:, None] * self._stakes[:, None])
        self.logs += (logs * np.atleast_2d(counts)[:, None]).sum(axis=2)

    def log_evidence(self, weights: Array | None = None) -> float:
        """Averaged over the stakes, and over the statistics with these weights or equal ones."""
        return float(log_mean_exp(log_mean_exp(self.logs), weights))

"""Values of a flat law that are too likely, scattered so finely that each bin holds its fair share."""

import numpy as np

from verify.core import Array, Finding
from verify.evalues.products import CAUTIOUS_STAKES, Products
from verify.statistical import priors
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.statistic_set import WRONG_LAW, BinnedBatch, BinnedStatistics, Histogram

_MOST_VALUES = 2**18  # beyond this the tolerance on one value's probability hides any such fault


def is_flat(bins: Bins) -> bool:
    law = bins.law
    size = law.high - law.low + 1
    if not (law.is_discrete and law.is_scipys_own and size <= _MOST_VALUES):
        return False
    return bool(np.allclose(bins.masses[1:-1] / np.diff(bins.edges), 1 / size, rtol=1e-9, atol=0))


class Collisions(BinnedStatistics):
    """Is a draw too often a value that earlier batches drew often?

    If no value has a probability above p, that value's count among n earlier draws has a mean of at most n p.
    """

    weights = np.array([priors.COLLISIONS])
    share_of_alpha = priors.SHARE_OF_ALPHA["collisions"]
    needs_location = True

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        self._seen = np.zeros(int(self.bins.law.high - self.bins.law.low + 1), dtype=int)
        self._products = Products(CAUTIOUS_STAKES)
        self._total = self._squares = 0.0

    def observe(self, draws: BinnedBatch) -> None:
        values = (draws.in_order - self.bins.law.low).clip(0, len(self._seen) - 1).astype(int)
        if draws.earlier:
            most = draws.earlier * (1 / len(self._seen) + self.bins.tolerance.atom + 2 * self.bins.doubt)
            often = np.bincount(self._seen[values])
            excess = np.arange(len(often)) / most - 1
            self._products.add(excess, often)
            # Later batches are far less noisy, so they count for more.
            self._total += float(most * excess @ often)
            self._squares += float((most * excess) ** 2 @ often)
        self._seen += np.bincount(values, minlength=len(self._seen))

    def z_scores(self) -> Array:
        return np.array([self._total / np.sqrt(self._squares + 1)])

    def log_evidence(self, index: int) -> float:
        return self._products.log_evidence()

    def explain(self, index: int) -> Finding:
        line = "Some values, scattered over the range, are more likely than the rest."
        return Finding(WRONG_LAW, (line,), "Often caused by: scaling too few random bits to the range.")

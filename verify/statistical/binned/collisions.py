"""Values of a flat law or a table that are too likely, scattered so finely that each bin holds its fair share."""

import numpy as np

from verify.core import Array, Finding
from verify.evalues.products import CAUTIOUS_STAKES, Products
from verify.statistical import priors
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.ranks import RankBins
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

    If no value x has a probability above p(x), a draw's count among n earlier ones, over n p(x), has a mean of
    at most 1.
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
            bins, share = self.bins, draws.earlier / len(self._seen)
            if isinstance(bins, RankBins):
                most = bins.outcome_bounds(values)[1]
            else:
                most = np.array(1 / len(self._seen) + bins.tolerance.atom + 2 * bins.doubt)
            excess = self._seen[values] / (draws.earlier * most) - 1
            self._products.add(excess)
            # Later batches are far less noisy, so they count for more.
            self._total += share * float(excess.sum())
            self._squares += share**2 * float(excess @ excess)
        np.add.at(self._seen, values, 1)

    def z_scores(self) -> Array:
        return np.array([self._total / np.sqrt(self._squares + 1)])

    def log_evidence(self, index: int) -> float:
        return self._products.log_evidence()

    def explain(self, index: int) -> Finding:
        line = "Some values, scattered over the range, are more likely than the law says."
        return Finding(WRONG_LAW, (line,), "Often caused by: scaling too few random bits to the range.")

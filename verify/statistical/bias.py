"""E-processes for the mean of estimates that are limited by bounds or by a variance."""

import math

import numpy as np

from verify.core import Array
from verify.evalues import mixtures
from verify.evalues.clusters import ClusterVariance, call_totals
from verify.evalues.eprocess import EProcess
from verify.evalues.means import MeanEProcess
from verify.evalues.products import CAUTIOUS_STAKES, Products
from verify.statistical import priors

VARIANCE_GRACE = 2  # a variance understated by less than this is allowed for, not reported
_WILD = 3.0  # a log e-value that a correct run seldom reaches
_MOST_FORMS = 5  # share alpha: two ways to bound an error, each with two signs, and the excess variance


class Bias(MeanEProcess):
    """The errors e = estimate - mean, upwards and downwards.

    With bounds, an error is at least minus its `floor`, as a `MeanEProcess` needs. With a variance v,
    exp(b e - b^2 (e^2 + 2 v) / 6) has expectation at most 1 (Delyon, 2009). That is the form of
    `mixtures.symmetric`, with (e^2 + 2 v) / 3 for the square.
    """

    def __init__(self, floors: Array | None, variance: float | None, rounding: float) -> None:
        super().__init__(
            np.ones(2), np.ones(2) if floors is None else floors, symmetric=False, one_sided=True
        )
        self.is_bounded, self._variance = floors is not None, variance
        self.weights, self.slack = np.full(2, priors.ESTIMATOR), np.full(2, rounding)

    def _padded_square(self, variance: float) -> float:
        """In units of the variance. The observed square stands in when it is larger, which lowers the evidence."""
        square = self.squares[0] / self.rows[0]
        return ((square + 2 * max(variance, square)) / 3 + self.slack[0] ** 2) / variance

    def log_terms(self, columns: Array) -> Array:
        forms = [super().log_terms(columns)] if self.is_bounded else []
        if (variance := self._variance) is not None:
            gains = (self.total - self.rows * self.slack)[columns] / math.sqrt(variance)
            squares = self.rows[columns] * self._padded_square(variance)
            forms.append(mixtures.symmetric(gains, squares) - math.log(2))
        return mixtures.log_mean_exp(np.transpose(forms))

    def detectable(self, rows: int, limit: int, alpha: float, most_calls: int | None, jump: float) -> float:
        """The bias that fails 9 runs in 10. `jump` is the size of the errors that make the variance."""
        both, proved = np.arange(2), []
        noticed, needed = self.noticed(both, rows, jump).max(), math.log(_MOST_FORMS / alpha)
        if self.is_bounded:
            # Where a few large estimates make the variance, it is known only roughly, and a bias adds to it.
            extra = jump * (2 * np.sqrt(self.squares) + jump) / self.rows + noticed * jump
            proved.append(self.provable(both, limit, alpha * 2 / _MOST_FORMS, most_calls, extra).max())
        if (variance := self._variance) is not None:
            square = self._padded_square(variance) * (VARIANCE_GRACE if most_calls else 1)
            relative = mixtures.symmetric_detectable(square, needed, most_calls or limit)
            proved.append(math.sqrt(variance) * relative + self.slack[0])
        return float(max(noticed, min(proved)))


class ExcessVariance(EProcess):
    """Wild estimates would drown the evidence of a bias. They show here: e^2 / v - 1 has mean at most 0."""

    def __init__(self, allowed: float) -> None:
        self._allowed, self._squares = allowed, np.full(1, 1e-300)
        self._products, self._clusters = Products(CAUTIOUS_STAKES), ClusterVariance(1)

    def terms(self, errors: Array) -> Array:
        return errors**2 / self._allowed - 1

    def add(self, errors: Array, calls: int) -> None:
        terms = self.terms(errors)
        self._products.add(terms)
        self._squares += terms @ terms
        self._clusters.add(slice(None), call_totals(terms[None], calls))

    @property
    def _design_effect(self) -> float:
        return float(np.fmax(self._clusters.at_least(self._squares) / self._squares, 1)[0])

    def log_evidence(self) -> float:
        return (
            self._products.log_evidence() / self._design_effect
        )  # a supermartingale to a power below 1 is one

    def is_suspicious(self, progress: float) -> bool:
        return bool(self._products.logs.max() > _WILD * self._design_effect)

    def is_overdispersed(self) -> bool:
        return self._design_effect > 1

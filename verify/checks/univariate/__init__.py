"""`distribution` for one-dimensional scipy laws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from verify.arguments import name_of
from verify.checks import driver
from verify.checks.experiment import Defect, Experiment, Finding
from verify.evidence import bets, stopping
from verify.states import as_batch


class _Cells(Experiment):
    default_draws = 100_000
    largest_batch = 2**16

    def __init__(self, sample: Callable[..., Any], law: Any) -> None:
        self.produce = lambda rng, n: as_batch(sample(rng, n), n, "sample")
        self.subject = name_of(sample)
        self.edges = np.unique((law.ppf if hasattr(law, "ppf") else law.icdf)(ndtr(np.linspace(-3, 3, 13))))
        self.below = law.cdf(self.edges)
        self.counts, self.n = np.zeros(len(self.edges)), 0

    def observe(self, batch: Any) -> None:
        if not np.isfinite(batch).all():
            raise Defect(Finding("the sampler returned NaN or an infinity."))
        self.counts += np.searchsorted(np.sort(batch.ravel()), self.edges, side="right")
        self.n += len(batch)

    def _sums(self) -> tuple[Any, Any]:
        p, k = self.below, self.counts
        return k - self.n * p, k * (1 - p) ** 2 + (self.n - k) * p**2

    def log_evidence(self) -> float:
        total, squares = self._sums()
        return float(bets.log_mean_exp(bets.bounded(np.r_[total, -total], np.tile(squares, 2))))

    def is_suspicious(self, progress: float) -> bool:
        total, squares = self._sums()
        return stopping.suspicious(abs(total) / np.sqrt(squares + 1), 0.5 / len(total), progress)

    def resolution(self, rows: int, alpha: float) -> float:
        return 4 / rows**0.5

    def explain_failure(self, alpha: float) -> Finding:
        return Finding("the draws do not follow the law.")

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        return Finding("the draws follow the law")


def design(sample: Callable[..., Any], law: Any) -> driver.Design:
    return lambda rng, draws: _Cells(sample, law)

"""Dependence between draws that follow each other, and between the two halves of a call."""

import numpy as np

from verify.core import Array, Finding
from verify.evalues import mixtures, stopping
from verify.statistical import priors
from verify.statistical.binned.smooth_tests import mid_quantiles, normal_scores, standardised
from verify.statistical.binned.statistic_set import BinnedBatch, BinnedStatistics, Histogram, inspected_draws
from verify.statistical.dependence.eprocess import DEPENDENT

_QUANTILES = np.array([0.04, 0.14, 0.31, 0.5, 0.69, 0.86, 0.96])
_FEATURES = ("value", "distance from the median", "place within the quantiles")
_LAGS = (3, 4, 5, 6, 7, 8, 16)
_LAGGED_DRAWS = 4096  # of each call
_PAIRINGS = (
    "the next",
    "the next but one",
    "the one half a call later",
    *(f"the one {lag} later" for lag in _LAGS),
)


class Autocorrelation(BinnedStatistics):
    """Products g(earlier draw) h(later draw), on up to 8 classes of bins.

    h has mean 0 under the law, up to the band, so given the past each product has too.
    """

    def __init__(self, histogram: Histogram) -> None:
        super().__init__(histogram)
        cuts = self.bins.nearest_edges(_QUANTILES)
        self._thresholds = self.bins.edges[cuts]
        self._class_of_bin = np.searchsorted(cuts, np.arange(len(self.bins.masses)))
        masses = np.bincount(self._class_of_bin, self.bins.masses)
        z = normal_scores(masses)
        self._features = standardised(np.array([z, z**2, np.cos(4 * np.pi * mid_quantiles(masses))]), masses)
        self._tables = np.zeros((len(_PAIRINGS), len(masses), len(masses)))
        weights = np.full(
            (2, len(_PAIRINGS), len(_FEATURES), len(_FEATURES)), priors.AUTOCORRELATION["other"]
        )
        weights[:, 0] = weights[:, :, 0, 0] = priors.AUTOCORRELATION["next or value"]
        weights[:, 0, 0, 0] = priors.AUTOCORRELATION["next value"]
        self._shape = weights.shape
        self.weights = weights.ravel()

    def _classes(self, x: Array) -> Array:
        return (x > self._thresholds[:, None]).sum(axis=0, dtype=np.uint8)

    def observe(self, draws: BinnedBatch) -> None:
        x, size = draws.in_order, len(self._thresholds) + 1
        near = self._classes(x[: draws.inspected])
        half, pairs = (len(x) + 1) // 2, len(near) // 2
        far = near[half:] if len(near) == len(x) else self._classes(x[half : half + pairs])
        triples = (near[:-2] * size + near[1:-1]).astype(np.uint16) * size + near[2:]
        table = np.bincount(triples, minlength=size**3).reshape(size, size, size)
        self._tables[0] += table.sum(axis=0)
        self._tables[1] += table.sum(axis=1)
        self._tables[2] += np.bincount(near[:pairs] * size + far, minlength=size**2).reshape(size, size)
        start = near[:_LAGGED_DRAWS]
        for lagged, lag in zip(self._tables[3:], _LAGS, strict=True):
            lagged += np.bincount(start[:-lag] * size + start[lag:], minlength=size**2).reshape(size, size)

    def _slack(self) -> Array:
        by_bin = self._features[:, self._class_of_bin]
        return np.maximum(self.bins.highest_mean(by_bin), self.bins.highest_mean(-by_bin))

    def z_scores(self) -> Array:
        g, tables = self._features, self._tables
        totals = g @ tables @ g.T
        allowed = (tables.sum(axis=2) @ np.abs(g).T)[..., None] * self._slack()
        # Under a law with rare classes either estimate of the variance alone can be far too small.
        variances = np.maximum(g**2 @ tables @ g.T**2, tables.sum(axis=(1, 2), keepdims=True) + 1)
        return ((np.array([totals, -totals]) - allowed) / np.sqrt(variances)).ravel()

    def log_evidence(self, index: int) -> float:
        negative, pairing, earlier, later = np.unravel_index(index, self._shape)
        g, h = self._features[earlier], self._features[later]
        terms = np.outer(-g if negative else g, h) - np.abs(g)[:, None] * self._slack()[later]
        terms /= max(-terms.min(), 1e-9)
        table = self._tables[pairing]
        return float(mixtures.bounded((terms * table).sum(), (terms**2 * table).sum()))

    def detectable_correlation(self, pairs: float) -> float:
        """For a Gaussian copula: the classes keep only part of the correlation of the normal scores."""
        masses = self.bins.masses
        pairs *= min(self._tables[0].sum() / inspected_draws(self.histogram.total), 1)  # none spans two calls
        kept = (self._features[0, self._class_of_bin] * normal_scores(masses)) @ masses
        needed = stopping.detectable(priors.AUTOCORRELATION["next value"]) / np.sqrt(pairs) + self._slack()[0]
        return float(needed / max(kept**2, 1e-9))

    def explain(self, index: int) -> Finding:
        _, pairing, earlier, later = np.unravel_index(index, self._shape)
        table = self._tables[pairing]
        shares = table / table.sum()
        g, h = (standardised(self._features, shares.sum(axis=axis)) for axis in (1, 0))
        correlations, margin = g @ shares @ h.T, 2 / np.sqrt(table.sum())
        if abs(correlations[0, 0]) > 0.8 * abs(correlations[earlier, later]):  # the plainest account will do
            earlier = later = np.intp(0)
        correlation = correlations[earlier, later]
        line = (
            f"The {_FEATURES[earlier]} of a draw and the {_FEATURES[later]} of {_PAIRINGS[pairing]} have "
            f"correlation {correlation:.3f} ({max(correlation - margin, -1):.3f} to "
            f"{min(correlation + margin, 1):.3f}); it should be 0."
        )
        hint = "Often caused by: a random number used twice, sorted output, or draws from one Markov chain."
        return Finding(DEPENDENT, (line,), hint)

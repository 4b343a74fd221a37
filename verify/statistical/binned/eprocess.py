"""All the statistics on one set of bins, as one e-process."""

import numpy as np

from verify.core import Array
from verify.evalues import stopping
from verify.evalues.eprocess import ScoredEProcess
from verify.statistical import priors
from verify.statistical.binned.autocorrelation import Autocorrelation
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.collisions import Collisions, is_flat
from verify.statistical.binned.control_variates import QuantileControl
from verify.statistical.binned.intervals import Intervals, Pattern
from verify.statistical.binned.ranks import OutcomeCounts, RankBins
from verify.statistical.binned.residues import Residues
from verify.statistical.binned.selection import FORMATS
from verify.statistical.binned.smooth_tests import SmoothTests
from verify.statistical.binned.statistic_set import BinnedStatistics, Histogram
from verify.statistical.binned.ties import RepeatedCalls, Ties
from verify.statistical.binned.underdispersion import CountUnderdispersion

_WORTH_AN_E_VALUE = 3.0  # a z-score below this has no evidence to speak of


class BinnedEProcess(ScoredEProcess):
    def __init__(self, bins: Bins) -> None:
        self.bins, self.histogram = bins, Histogram(bins)
        law, histogram = bins.law, self.histogram
        self.smooth, self.intervals = SmoothTests(histogram), Intervals(histogram)
        self.autocorrelation = Autocorrelation(histogram)
        self.sets: list[BinnedStatistics] = [RepeatedCalls(histogram), self.smooth, self.intervals]
        self.sets += [Pattern(histogram), self.autocorrelation, CountUnderdispersion(histogram)]
        if isinstance(bins, RankBins):
            self.sets.append(OutcomeCounts(histogram))  # with the share of alpha that ties have elsewhere
            self.sets += [Collisions(histogram)] if bins.widths.max() > 1 else []
        elif not law.is_discrete or (np.diff(bins.edges) > 1).any():
            if law.is_discrete and law.is_scipys_own:
                self.sets.append(Residues(histogram))
            if is_flat(bins):
                self.sets.append(Collisions(histogram))
            self.sets.append(Ties(histogram))
        self.control = QuantileControl(self.smooth)
        self.weights = np.concatenate([each.weights for each in self.sets])
        self._log_shares = [
            np.log(each.share_of_alpha / FORMATS * each.weights / each.weights.sum()) for each in self.sets
        ]
        self._z_scores: list[Array] = []
        self.leaders: list[tuple[float, BinnedStatistics, int]] = []
        """Weighted log e-value, set and index of the leading statistic of each set."""

    def update(self) -> None:
        self._z_scores, self.leaders = [each.z_scores() for each in self.sets], []
        for each, z, log_shares in zip(self.sets, self._z_scores, self._log_shares, strict=True):
            index = int(np.argmax(np.maximum(z, 0) ** 2 / 2 + log_shares))
            if z[index] > _WORTH_AN_E_VALUE or each is self.smooth:
                self.leaders.append((each.log_evidence(index) + log_shares[index], each, index))

    def log_evidence(self) -> float:
        """Leaving out all but the leaders only lowers it."""
        return float(np.logaddexp.reduce([evidence for evidence, _, _ in self.leaders]))

    def z_scores(self) -> Array:
        return np.concatenate(self._z_scores)

    def is_suspicious(self, progress: float) -> bool:
        # Where each draw is seen to be the right function of its noise, a drift in the bulk is that noise.
        weights = np.minimum(self.weights, priors.EXCUSED) if self.control.is_exact else self.weights
        stands_out = stopping.suspicious(self.z_scores(), weights, progress)
        return stands_out or self.control.shows_fault(self.histogram.total / progress)

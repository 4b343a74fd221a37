"""Draws set beside the random numbers that they were made from.

Many samplers are close to a monotone function of one random number. Putting that number through the
law's own quantile function gives a correct draw with the same noise, so the difference shows a fault
long before the draws alone do. This only decides when to go on: it is never evidence for a failure.
"""

import numpy as np

from verify.core import Array
from verify.statistical.binned.recorded_quantiles import RecordedQuantiles, recorded_rows
from verify.statistical.binned.smooth_tests import SmoothTests, mid_quantiles
from verify.statistical.binned.statistic_set import BinnedBatch

_CLOSE = 0.8  # correlation
_CLEAR = 4.0  # standard errors
_WITHIN_REACH = 0.3  # the score at `draws` below which even the longest run would not convict


class QuantileControl:
    def __init__(self, smooth: SmoothTests) -> None:
        self._bins, self._values = smooth.bins, smooth.values
        self._source: tuple[int, bool] | None = None
        self._rows = 0
        self._sums, self._squares = np.zeros((2, len(smooth.values)))
        self.is_exact = False
        """Whether every draw so far is the law's quantile at one of numpy's basic draws."""

    def observe(self, draws: BinnedBatch, recorded: list[RecordedQuantiles]) -> None:
        bins = self._bins
        seen = np.searchsorted(bins.edges, draws.in_order[recorded_rows(len(draws.in_order))])
        if not draws.earlier:
            self._start(seen, recorded)
        if self._source is None or self._source[0] >= len(recorded):
            self.is_exact = False
            return
        index, reverses = self._source
        uniforms = 1 - recorded[index].uniforms if reverses else recorded[index].uniforms
        lowest, highest = np.concatenate([[0], bins.lowest]), np.concatenate([bins.highest, [1]])
        moved = (uniforms < lowest[seen]) | (uniforms > highest[seen])
        self._rows += len(seen)
        self.is_exact &= recorded[index].is_basic and not moved.any()
        if moved.any():
            gaps = (
                self._values[:, seen[moved]] - self._values[:, np.searchsorted(bins.below, uniforms[moved])]
            )
            self._sums += gaps.sum(axis=1)
            self._squares += np.vecdot(gaps, gaps)

    def _start(self, seen: Array, recorded: list[RecordedQuantiles]) -> None:
        quantiles = mid_quantiles(self._bins.masses)[seen]
        correlations = np.nan_to_num([np.corrcoef(quantiles, call.uniforms)[0, 1] for call in recorded])
        if len(recorded) and np.abs(correlations).max() > _CLOSE:
            index = int(np.abs(correlations).argmax())
            self._source, self.is_exact = (index, bool(correlations[index] < 0)), True

    def shows_fault(self, planned: float) -> bool:
        if not self._rows:
            return False
        drifts = self._sums / self._rows - self._bins.highest_mean(self._values)
        clear = drifts * self._rows > _CLEAR * np.sqrt(self._squares)
        return bool((clear & (drifts * np.sqrt(planned) > _WITHIN_REACH)).any())

"""Invariance from starts that follow the target only up to a weight.

The starts are drawn in proportion to p / w, with w at least 1. Let r = w(x) / w(y) for a move from x to y.
If the kernel keeps p, then r h(y) - h(x) has mean 0 for every bounded h. For h of at least 0 it is bounded
below, and clipping r only lowers its mean. So each statistic v is tested upwards as v less its least value,
and downwards as its greatest value less v.
"""

import numpy as np

from verify.core import Array
from verify.statistical.paired.comparison import Comparison
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.statistic_set import Move, StatisticSet, Sums


class WeightedComparison(Comparison):
    """The running sums are of r v(y) - v(x). A valid term adds r - 1 times an end of the range of v."""

    def __init__(
        self,
        feature_map: FeatureMap,
        pilot: Array,
        drift: list[StatisticSet],
        further: list[StatisticSet],
        *,
        symmetric: bool,
    ) -> None:
        super().__init__(feature_map, pilot, drift, further, symmetric=symmetric)
        self._lows = np.concatenate([each.lows for each in self._sets])
        self._largest = np.maximum(-self._lows, self._lows + self.spans)
        self._excess, self._excess_squares = np.zeros((2, len(self.spans)))

    def _add_move(self, columns: Array | slice, move: Move, sums: Sums, by_call: bool) -> None:
        excess = np.asarray(move.ratios) - 1
        self._excess[columns] += excess.sum()
        self._excess_squares[columns] += excess @ excess
        super()._add_move(columns, move, sums, by_call)

    def _ends(self, columns: Array) -> Array:
        """The factor of r - 1, for the sign that each total leans to."""
        return np.where(self.total[columns] > 0, -self._lows[columns], (self._lows + self.spans)[columns])

    def _leaning_sums(self, columns: Array) -> tuple[Array, Array]:
        size, squares, ends = *super()._leaning_sums(columns), self._ends(columns)
        # Minkowski's inequality bounds the squares, and larger ones only lower the evidence.
        squares = (np.sqrt(squares) + abs(ends) * np.sqrt(self._excess_squares[columns])) ** 2
        return size + ends * self._excess[columns], squares

    def call_means(self, columns: Array, move: Move) -> Array:
        excess = np.asarray(move.ratios).reshape(move.calls, -1).mean(axis=1) - 1
        return super().call_means(columns, move) + np.outer(
            np.sign(self.total[columns]) * self._ends(columns), excess
        )

    @property
    def allowance(self) -> Array:
        """Mass that flows in from where starts are rare is seldom seen, and its absence is no fault."""
        return self.slack + self._largest * np.maximum(-self._excess, 0) / np.maximum(self.rows, 1)

    def provable(
        self,
        columns: Array,
        limit: int,
        alpha: float,
        most_calls: int | None,
        more_variance: Array | float = 0.0,
    ) -> Array:
        added = self._largest * np.sqrt(self._excess_squares)
        more = (added * (added + 2 * np.sqrt(self.squares)) / self.rows)[columns]
        return super().provable(columns, limit, alpha, most_calls, more_variance + more)

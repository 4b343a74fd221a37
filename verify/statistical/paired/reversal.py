"""Statistics that change sign when a move is reversed. Detailed balance makes them symmetric about 0.

Here `before` is the statistic of the reversed move and `after` that of the move itself.
"""

import numpy as np

from verify.statistical import priors
from verify.statistical.paired.drift import PairStatistics, feature_weights
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.normal_scores import LIMIT
from verify.statistical.paired.statistic_set import Description, Move, StatisticSet, Sums, sums_of

_SMALL_STEP = 0.02  # below this a step's direction could be rounding error


def reversal_statistics(feature_map: FeatureMap) -> list[StatisticSet]:
    return [Directions(feature_map), Rotations(feature_map)]


class Directions(StatisticSet):
    """Whether steps up are as frequent, and as long, as steps down."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self._features = feature_map.features
        self.weights = np.outer(priors.DIRECTIONS, feature_weights(feature_map)).ravel()
        self.spans = np.repeat([1, 4 * LIMIT**2], len(feature_map.features))
        self.steepness = np.repeat([LIMIT / _SMALL_STEP, 1], len(feature_map.features))

    def sums(self, move: Move) -> Sums:
        step = move.after - move.before
        values = np.vstack([(step / _SMALL_STEP).clip(-1, 1), step * abs(step)])
        return sums_of(np.maximum(-values, 0), np.maximum(values, 0), move.calls)

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._features))
        name = self._features[row].name
        if kind:
            return Description(f"the mean squared step up in {name}", row)
        return Description(f"the share of moves that raise {name}", row, is_share=True)


class Rotations(PairStatistics):
    """f(x) h(x') against h(x) f(x'). A sweep in fixed order keeps every marginal and shows only here."""

    def __init__(self, feature_map: FeatureMap) -> None:
        super().__init__(
            feature_map, priors.ROTATIONS if len(feature_map.joint) > 1 else priors.ROTATIONS_ON_A_LINE
        )

    def sums(self, move: Move) -> Sums:
        old, new = move.factors
        lagged, both = move.products(old, new), old * new
        squares = (old * old) @ (new * new).T - both @ both.T
        totals = (lagged - lagged.mT)[:, *self._pairs].T
        return lagged.sum(axis=0).T[self._pairs], totals, (squares + squares.T)[self._pairs]

    def describe(self, index: int) -> Description:
        return Description("the correlation of {} before a move with {} after it".format(*self._pair(index)))
